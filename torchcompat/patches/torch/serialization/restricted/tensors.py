"""Our constructors for torch's values. torch's own rebuilders get only arguments that have been checked."""

import re
from collections import OrderedDict
from functools import lru_cache, partial, reduce
from operator import mul
from typing import Any, Dict, List, Sequence, Tuple

import torch
from torch import Tensor
from torch.nn import Parameter

from torchcompat.engine.api import Function, Releases, find, running

from .. import files, moved
from .instructions import Name
from .limits import Load, Refusal, expect
from .values import NONE, plain, set_attributes

_MOST_DIMENSIONS = 64
#: torch's annotations of its private functions describe one release.
_torch: Any = torch
CLASSES: Dict[str, Any] = {
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Parameter": Parameter,
    **{cls.__module__ + "." + cls.__name__: cls for cls in torch._tensor_classes if "sparse" not in cls.__module__},
}


@lru_cache(maxsize=64)
def _storage_type(module: str, name: str) -> Tuple[Any, int]:
    """What torch wants in a storage's id, and the bytes of one element."""
    home = {"torch": torch, "torch.storage": torch.storage}[module]
    cls = vars(home).get(name) or moved.substitute(module, name)
    if not (isinstance(cls, type) and cls in torch._storage_classes):
        raise TypeError("this torch has no storage named " + name)
    if "Untyped" in name:
        return cls, 1
    if not find("torch.serialization.StorageType"):
        return cls, cls().element_size()
    kind = torch.serialization.StorageType(name)
    return kind, torch._utils._element_size(kind.dtype)


def checked_storage_id(this_load: Load, name: Name, key: Any, location: Any, count: int, *view: Any) -> Tuple[Any, ...]:
    if len(view) != (0 if this_load.is_zip else 1):
        raise ValueError("the id of a storage")
    kind, element_size = _storage_type(name.module, name.name)
    size = _count(count) * element_size
    expect(location, str, bytes)
    # torch writes a number. Its reader would take a slash for a folder, and end the name at a NUL.
    if not re.fullmatch(r"[\w.-]{1,100}", key.decode("ascii") if type(key) is bytes else expect(key, str), re.ASCII):
        raise ValueError("the key of a storage")
    this_load.spend(size=size)
    if this_load.storages.setdefault(key, size) != size:
        raise ValueError("one storage with two lengths")
    if this_load.records is not None and this_load.records.get("data/{}".format(key).lower()) != {size}:
        raise Refusal("it has a storage that it never fills, or fills to another length")
    for part in [each for each in view if each is not None]:  # Before 0.4, a storage could be part of another.
        view_key, start, length = expect(part, tuple)
        this_load.weigh(expect(view_key, str, bytes))
        if _count(start) + _count(length) > count:
            raise ValueError("a view beyond its storage")
    return ("storage", kind, key, location, count, *view)


def check_that_all_are_filled(this_load: Load, keys: Any) -> None:
    """A storage that is left out would hand the program whatever its memory held before."""
    if type(keys) is not list or any(type(key) not in (str, bytes) for key in keys) or this_load.storages.keys() - keys:
        raise Refusal("it has a storage that it never fills")


def _count(value: Any) -> int:
    if not 0 <= expect(value, int) < 2**63:
        raise ValueError("a length that is out of range")
    return value


def _counts(values: Any) -> Tuple[int, ...]:
    if len(expect(values, tuple, list, torch.Size)) > _MOST_DIMENSIONS:
        raise ValueError("too many dimensions")
    return tuple(map(_count, values))


def _size(this_load: Load, lengths: Any) -> torch.Size:
    this_load.spend(len(expect(lengths, tuple, list)))
    return torch.Size([expect(each, int) for each in lengths])


def _is_storage(value: Any) -> bool:
    """On 1.11, `is_storage` does not know the class that `load` makes."""
    return torch.is_storage(value) or type(value) is find("torch.storage._TypedStorage")


def _view(storage: Any, offset: Any, size: Any, stride: Any, element_size: float = 0) -> Tuple[Any, ...]:
    """Old releases would lengthen the storage to fit. `element_size` is given if it is not the storage's."""
    if not _is_storage(storage):
        raise TypeError("a tensor without a storage")
    size, stride, untyped = _counts(size), _counts(stride), getattr(storage, "_untyped_storage", storage)
    if not element_size:
        element_size = (
            storage.element_size() if untyped is storage else torch._utils._element_size(getattr(storage, "dtype"))
        )
    end = _count(offset) + 1 + sum((length - 1) * step for length, step in zip(size, stride))
    if len(size) != len(stride) or all(size) and end * element_size > untyped.size() * untyped.element_size():
        raise ValueError("a tensor beyond its storage")
    if not all(size) and running(Releases(before="1.2")):  # These would make it longer even for an empty view.
        offset, stride = 0, tuple(int(not length) for length in size)
    return storage, offset, size, stride


def _no_hooks(hooks: Any) -> Any:
    """A new table, since the file could still add to its own."""
    if expect(hooks, OrderedDict, dict, NONE):
        raise ValueError("a tensor with hooks")
    return None if hooks is None else OrderedDict()


def _flags(this_load: Load, flags: Any = None) -> List[Dict[str, bool]]:
    this_load.pay_for_copies(list(expect(flags, dict, NONE) or ()))
    return [{expect(name, str): expect(flag, bool) for name, flag in flags.items()}] if flags else []


def _read(this_load: Load, tensor: Any) -> Tensor:
    """For one whose elements torch will go through. A stride of 0 makes one element stand for any number."""
    this_load.spend(size=reduce(mul, (max(1, length) for length in Tensor.size(expect(tensor, Tensor))), 8))
    return Tensor.detach(tensor)


def _check_that_none_is_copied(this_load: Load, given: Sequence[Any], kept: Sequence[Tensor]) -> None:
    """A pre-zip file fills its storages last of all, so a copy would hold whatever the memory held before."""
    pairs = [pair for pair in zip(given, kept) if type(pair[0]) is Tensor and pair[1].numel()]
    if not this_load.is_zip and any(first.data_ptr() != second.data_ptr() for first, second in pairs):
        raise Refusal("it has a tensor that torch would copy before the file fills it")


def _tensor(this_load: Load, *view: Any) -> Tensor:
    storage, offset, size, stride = view
    return torch._utils._rebuild_tensor(*_view(storage, offset, size, stride))


def _tensor_v2(this_load: Load, *args: Any) -> Tensor:
    requires_grad, hooks, *flags = args[4:]
    rest = [expect(requires_grad, bool), _no_hooks(hooks), *_flags(this_load, *flags)]
    return torch._utils._rebuild_tensor_v2(*_view(*args[:4]), *rest)


def _tensor_v3(this_load: Load, *args: Any) -> Tensor:
    storage, offset, size, stride, requires_grad, hooks, dtype, *flags = args
    view = _view(storage, offset, size, stride, expect(dtype, torch.dtype).itemsize)
    rest = [expect(requires_grad, bool), _no_hooks(hooks), dtype, *_flags(this_load, *flags)]
    return torch._utils._rebuild_tensor_v3(*view, *rest)


def _quantized(this_load: Load, *args: Any) -> Tensor:
    def checked(value: Any) -> Any:
        if type(value) is list:
            this_load.spend(len(value))
            return [expect(each, float, int) for each in value]
        return _read(this_load, value) if type(value) is Tensor else expect(value, float, int, torch.qscheme)

    storage, offset, size, stride, scheme, requires_grad, hooks = args
    packed = (
        {"torch.quint4x2": 1 / 2, "torch.quint2x4": 1 / 4}.get(str(getattr(storage, "dtype")), 0)
        if _is_storage(storage)
        else 0
    )
    view = _view(storage, offset, size, stride, packed)
    this_load.spend(size=4 * max(view[2] + (torch.Size(view[2]).numel(),)))  # torch makes an empty one first.
    scheme = tuple(map(checked, expect(scheme, tuple)[:4]))
    made = _torch._utils._rebuild_qtensor(*view, scheme, expect(requires_grad, bool), _no_hooks(hooks))
    if len(scheme) == 4:
        _check_that_none_is_copied(
            this_load, scheme[1:3], [made.q_per_channel_scales(), made.q_per_channel_zero_points()]
        )
    elif Tensor in map(type, scheme):
        raise TypeError("a tensor in the place of a scale")
    return made


def _parameter(this_load: Load, data: Any, requires_grad: Any, hooks: Any = None, state: Any = None) -> Tensor:
    if not isinstance(data, Tensor):
        raise TypeError("a parameter without a tensor")
    made = _torch._utils._rebuild_parameter(data, expect(requires_grad, bool), _no_hooks(hooks))
    return _of_type(this_load, made, type(made), state)


def _of_type(this_load: Load, tensor: Any, cls: Any, state: Any) -> Tensor:
    if not (isinstance(tensor, Tensor) and isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError("no tensor, or no class of one")
    if cls not in (Tensor, Parameter):  # Only trust can have given us this class.
        return moved.tensor_of_type(lambda: tensor, cls, (), state)
    if type(tensor) is not cls:
        tensor = Tensor._make_subclass(cls, tensor, tensor.requires_grad)
    set_attributes(this_load, tensor, {} if state is None else state)
    return tensor


def _before_0_4(cls: Any, this_load: Load, *args: Any) -> Tensor:
    """These were made empty, and then given their content."""

    def set_state(this_load: Load, tensor: Tensor, state: Any) -> None:
        if cls is Parameter:
            data, _, _, requires_grad, _ = expect(state, tuple)
            tensor.data, tensor.requires_grad = expect(data, Tensor), expect(requires_grad, bool)
        else:
            tensor.data = _tensor(this_load, *expect(state, tuple))

    if args and cls is Parameter:
        return _parameter(this_load, *args)
    return this_load.awaiting_state(plain(cls)(this_load, *args), set_state)


def _sparse(this_load: Load, layout: Any, parts: Any) -> Tensor:
    count = 2 if expect(layout, torch.layout) == torch.sparse_coo else 3
    given = [_read(this_load, each) for each in expect(parts, tuple)[:count]]
    coalesced = [expect(each, bool, NONE) for each in parts[count + 1 : count + 2]]
    rebuild = (count == 3 and find("torch._utils._rebuild_sparse_csr_tensor")) or torch._utils._rebuild_sparse_tensor
    size = torch.Size(_counts(parts[count]))
    made = rebuild(layout, (*given, size, *coalesced))
    names = ["_indices", "_values"] if count == 2 else ["crow_indices", "col_indices", "values"]
    if str(layout).endswith("c"):
        names[:2] = "ccol_indices", "row_indices"
    kept = [getattr(made, name)() for name in names]
    _check_that_none_is_copied(this_load, given, kept)
    this_load.sparse.append((layout, kept[:-1], kept[-1], size, coalesced))
    return made


def validate_sparse(this_load: Load) -> None:
    """An index out of range would corrupt memory later. A pre-zip file fills the indices last of all."""
    for layout, indices, content, size, coalesced in this_load.sparse:
        if content.device.type == "meta":
            continue
        try:
            if layout != torch.sparse_coo and running(Releases(since="1.12")):
                _torch._validate_sparse_compressed_tensor_args(*indices, content, size, layout)
            elif layout != torch.sparse_coo:
                _torch._validate_sparse_csr_tensor_args(*indices, content, size)
            else:  # The public function checks on releases that lack the private one.
                validate = find("torch._validate_sparse_coo_tensor_args") or _torch.sparse_coo_tensor
                validate(*indices, content, size, *coalesced)
        except RuntimeError as error:
            raise Refusal("it has a sparse tensor that is not valid: {}".format(error)) from None


def _meta(this_load: Load, dtype: Any, size: Any, stride: Any, requires_grad: Any) -> Tensor:
    layout = expect(dtype, torch.dtype), _counts(size), _counts(stride), expect(requires_grad, bool)
    return torch._utils._rebuild_meta_tensor_no_storage(*layout)


def _nested(this_load: Load, *parts: Any) -> Tensor:
    if not this_load.is_zip:
        raise ValueError("a nested tensor whose sizes are not filled yet")
    content, *layout = [_read(this_load, each) for each in parts]
    this_load.spend(size=256 * sum(each.numel() for each in layout))  # torch makes several tensors for each row.
    return torch._utils._rebuild_nested_tensor(content, *layout)


def _for_another_device(this_load: Load, data: Any, dtype: Any, device: Any, requires_grad: Any) -> Tensor:
    """XLA and its like save a copy from the CPU, or before 2.5 an array."""
    if type(data) is find("numpy.ndarray") and id(data) not in this_load.unfinished:
        data = torch.from_numpy(data)
    if not this_load.is_zip:
        raise ValueError("a copy of a tensor that is not filled yet")
    rest = expect(dtype, torch.dtype), expect(device, str, torch.device), expect(requires_grad, bool)
    return torch._utils._rebuild_device_tensor_from_cpu_tensor(_read(this_load, data), *rest)


def _wrapper(this_load: Load, cls: Any, dtype: Any, size: Any, stride: Any, *rest: Any) -> Tensor:
    if not (isinstance(cls, type) and issubclass(cls, Tensor)) or cls in CLASSES.values():
        raise TypeError("a wrapper that is of no trusted class")
    return torch._utils._rebuild_wrapper_subclass(cls, dtype, _counts(size), _counts(stride), *rest)


_REBUILDERS: Dict[str, Function] = {
    "tensor": _tensor,
    "tensor_v2": _tensor_v2,
    "tensor_v3": _tensor_v3,
    "qtensor": _quantized,
    "parameter": _parameter,
    "parameter_with_state": _parameter,
    "sparse_tensor": _sparse,
    "sparse_csr_tensor": _sparse,
    "meta_tensor_no_storage": _meta,
}
# torch has had these on its own list, and taken some off again. We allow them where it does.
_AS_TORCH_DOES: Dict[str, Function] = {
    "nested_tensor": _nested,
    "wrapper_subclass": _wrapper,
    "device_tensor_from_numpy": _for_another_device,
    "device_tensor_from_cpu_tensor": _for_another_device,
}
for _name, _construct in _AS_TORCH_DOES.items():
    if "torch._utils._rebuild_" + _name in files.torch_list("_get_allowed_globals"):
        _REBUILDERS[_name] = _construct
CONSTRUCTORS: Dict[str, Function] = {
    **{"torch._utils._rebuild_" + name: construct for name, construct in _REBUILDERS.items()},
    **{path: partial(_before_0_4, cls) for path, cls in CLASSES.items()},
    **dict.fromkeys(["torch.tensor._rebuild_from_type", "torch._tensor._rebuild_from_type"], _of_type),
    "torch._tensor._rebuild_from_type_v2": _of_type,
    "torch.Size": _size,
    "torch.device": plain(torch.device, [str], [int]),
    "torch.serialization._get_layout": plain(
        lambda name: expect(vars(torch)[name[len("torch.") :]], torch.layout), [str]
    ),
}
