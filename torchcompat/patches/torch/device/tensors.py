"""Making and moving tensors, with the CPU in CUDA's place."""

from typing import Any, Tuple

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument
from torchcompat.engine.callers import called_by_user

from .classes import cpu_type
from .names import CPU, check, is_cuda

#: Whatever takes `device=` and hands it to C++. Layers and the other Python functions end in one of these.
FACTORIES = {
    "torch": """
        arange as_tensor asarray bartlett_window blackman_window empty empty_like empty_permuted empty_quantized
        empty_strided eye from_dlpack from_file full full_like hamming_window hann_window kaiser_window linspace
        logspace normal ones ones_like rand rand_like randint randint_like randn randn_like randperm range
        scalar_tensor sparse_bsc_tensor sparse_bsr_tensor sparse_compressed_tensor sparse_coo_tensor
        sparse_csc_tensor sparse_csr_tensor tensor tril_indices triu_indices zeros zeros_like
    """,
    "torch.fft": "fftfreq rfftfreq",
    "torch.nested": "as_nested_tensor nested_tensor",
    "torch.Tensor": "new new_empty new_empty_strided new_full new_ones new_tensor new_zeros",
}


def create(original: Function, args: Args, kwargs: Kwargs) -> Any:
    changed: Kwargs = {"device": CPU} if "device" in kwargs and is_cuda(kwargs["device"]) else {}
    if kwargs.get("pin_memory") is True:
        changed["pin_memory"] = False
    return original(*args, **{**kwargs, **changed}) if changed else DECLINED


def _move_to(cpu: Any, original: Function, args: Args, kwargs: Kwargs) -> Any:
    if not is_cuda(argument(args, kwargs, 1, "device")):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "device", cpu)
    return original(*args, **kwargs)


def move(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """For any call whose second argument may be a device."""
    return _move_to("cpu", original, args, kwargs)


def move_storage(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """In 2.4 a storage takes no name for a device."""
    return _move_to(CPU, original, args, kwargs)


def _cuda_options(self: Any, device: Any = None, non_blocking: bool = False, **options: Any) -> Kwargs:
    check(device)
    options.pop("async", None)
    for name in options:
        if name != "memory_format":
            raise TypeError("cuda() got an unexpected keyword argument {!r}".format(name))
    return options


def tensor_cuda(original: Function, args: Args, kwargs: Kwargs) -> Any:
    return args[0].to(CPU, **_cuda_options(*args, **kwargs))


def stay(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """`cuda()` of a storage or a packed sequence."""
    _cuda_options(*args, **kwargs)
    return args[0].cpu()


def pin_memory(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """Pinning copies, and a staging buffer relies on that."""
    check(argument(args, kwargs, 1, "device"))
    return args[0].clone()


class TypeName(str):
    """The name of a CPU type that also equals CUDA's: `x.type() == "torch.cuda.HalfTensor"` is a test of the dtype."""

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, str) and str(other) in (str(self), self.replace("torch.", "torch.cuda.", 1))

    def __ne__(self, other: Any) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return str.__hash__(self)

    def __reduce_ex__(self, protocol: Any) -> Tuple[Any, ...]:
        return str, (str(self),)


def storage_type(original: Function, args: Args, kwargs: Kwargs) -> Any:
    kind = cpu_type(argument(args, kwargs, 1, "dtype"))
    if kind is None:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "dtype", kind)
    return original(*args, **kwargs)


def tensor_type(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if len(args) == 1 and not kwargs and args[0].device == CPU and called_by_user():
        return TypeName(original(*args))
    return storage_type(original, args, kwargs)


def set_default_tensor_type(original: Function, args: Args, kwargs: Kwargs) -> Any:
    kind = cpu_type(argument(args, kwargs, 0, "t"))
    return DECLINED if kind is None else original(kind)


def get_device(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """The user's code passes this on as a device, which -1 is not."""
    return 0 if len(args) == 1 and not kwargs and args[0].device == CPU and called_by_user() else DECLINED


def unpinned_loader(original: Function, args: Args, kwargs: Kwargs) -> None:
    original(*args, **kwargs)
    args[0].pin_memory = False
    if getattr(args[0], "pin_memory_device", ""):
        args[0].pin_memory_device = ""
