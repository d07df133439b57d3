"""The spellings of autocast, on top of the one that the running release has."""

import functools
from contextlib import ContextDecorator
from typing import Any, Optional

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, find, parameters_of
from torchcompat.source.paths import expand

# torch's own: this module is imported before any of these names is supplied.
ANY_DEVICE = find("torch.autocast")
CUDA_ONLY = find("torch.cuda.amp.autocast")
#: Those of every release, and of the vendors' plug-ins. Any other name is a mistake.
_DEVICE_TYPES = expand("cpu cuda mps xpu meta xla hpu ipu mtia maia lazy vulkan hip ve fpga privateuseone npu mlu musa")


def unavailable(device_type: str, dtype: Any) -> None:
    raise NotImplementedError(
        "torch {} cannot autocast{} on {}. Pass enabled=False, or set TORCHCOMPAT_ENABLE=autocast-ignored to run "
        "such regions without casts.".format(torch.__version__, " to {}".format(dtype) if dtype else "", device_type)
    )


def run_without_casts(device_type: str, dtype: Any) -> None:
    """Takes the place of `unavailable` when the user asks for that."""


def _casts(device_type: str, dtype: Any, enabled: bool) -> bool:
    """Whether to turn CUDA's autocast on. Without a GPU there is nothing to cast, on any release."""
    if device_type not in (("cuda", "cpu", "mps", "xpu") if enabled else _DEVICE_TYPES):
        raise RuntimeError("autocast knows no device type {!r}".format(device_type))
    if not enabled or (device_type != "cpu" and not (device_type == "cuda" and torch.cuda.is_available())):
        return False
    if device_type == "cuda" and CUDA_ONLY is not None and dtype in (None, torch.float16):
        return True
    if dtype != torch.float32:
        unavailable(device_type, dtype)
    return False


class Autocast(ContextDecorator):
    """`torch.autocast` for releases that can autocast only to half on CUDA, or not at all."""

    def __init__(self, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: Any = None):
        casts = _casts(device_type, dtype, enabled)
        self._native = CUDA_ONLY(casts) if device_type == "cuda" and CUDA_ONLY is not None else None

    def __enter__(self) -> "Autocast":
        if self._native is not None:
            self._native.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        if self._native is not None:
            self._native.__exit__(*error)


class CudaAutocast(Autocast):
    """`torch.cuda.amp.autocast` for releases without any."""

    def __init__(self, enabled: bool = True, dtype: Any = None, cache_enabled: bool = True):
        super().__init__("cuda", dtype, enabled)


def accept_newer_options(original: Function, args: Args, kwargs: Kwargs) -> Any:
    def construct(self: Any, enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> Any:
        return original(self, _casts("cuda", dtype, enabled))

    return construct(*args, **kwargs) if len(args) > 2 or set(kwargs) - {"enabled"} else DECLINED


class _Disabled(ANY_DEVICE or object):  # type: ignore[misc]
    """What `torch.autocast` becomes for a device that has no state to switch off."""

    def __enter__(self) -> "_Disabled":
        return self

    def __exit__(self, *error: Any) -> None:
        pass


def do_nothing_if_disabled(original: Function, args: Args, kwargs: Kwargs) -> Any:
    region, device_type = args[0], argument(args, kwargs, 1, "device_type")
    if type(region) is not ANY_DEVICE or device_type in ("cuda", "cpu") or not isinstance(device_type, str):
        return DECLINED
    unnumbered = device_type.partition(":")[0]
    # `enabled` comes second in 1.10, and third from then on.
    enabled = argument(args, kwargs, parameters_of(original).index("enabled"), "enabled")
    if enabled is None or enabled or unnumbered not in _DEVICE_TYPES or _is_known(original, device_type):
        return DECLINED
    if _is_known(original, unnumbered):  # Later releases take "cuda:0" for "cuda".
        return original(region, unnumbered, enabled=False)
    original(region, "cpu", enabled=False)
    region.__class__, region.device = _Disabled, device_type
    return None


def _is_known(initialize: Function, device_type: str) -> bool:
    """The constructor only reads state, and a plug-in may add its device at any time."""
    try:
        initialize(object.__new__(ANY_DEVICE), device_type, enabled=False)
    except (RuntimeError, AttributeError, AssertionError):
        return False
    return True


def is_autocast_enabled() -> bool:
    """False: this release never casts."""
    return False


def _region(device_type: str, enabled: Optional[bool] = None) -> Any:
    """A context that brings back the present state of autocast, or that state with `enabled` changed."""
    enabled = _is_on(device_type) if enabled is None else enabled
    if ANY_DEVICE is None:
        return Autocast(device_type, enabled=enabled)
    dtype = torch.get_autocast_cpu_dtype() if device_type == "cpu" else torch.get_autocast_gpu_dtype()
    return ANY_DEVICE(device_type, dtype=dtype, enabled=enabled)


def _is_on(device_type: str) -> bool:
    if device_type == "cpu":
        return ANY_DEVICE is not None and torch.is_autocast_cpu_enabled()
    return device_type == "cuda" and CUDA_ONLY is not None and torch.is_autocast_enabled()


def _cast(value: Any, device_type: str, dtype: Any) -> Any:
    if isinstance(value, torch.Tensor):
        eligible = value.is_floating_point() and value.device.type == device_type and value.dtype != torch.float64
        return value.to(dtype) if eligible else value
    if isinstance(value, dict):
        return {key: _cast(item, device_type, dtype) for key, item in value.items()}
    return type(value)(_cast(item, device_type, dtype) for item in value) if type(value) in (list, tuple) else value


def custom_fwd(fwd: Optional[Function] = None, *, device_type: str, cast_inputs: Any = None) -> Any:
    """Decorate a Function's forward. Under autocast, `cast_inputs` casts its inputs and turns autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if cast_inputs is None or not _is_on(device_type):
            ctx._autocast_region = _region(device_type)
            return fwd(ctx, *args, **kwargs)
        ctx._autocast_region = _region(device_type, enabled=False)
        with ctx._autocast_region:
            return fwd(ctx, *_cast(args, device_type, cast_inputs), **_cast(kwargs, device_type, cast_inputs))

    return forward


def custom_bwd(bwd: Optional[Function] = None, *, device_type: str) -> Any:
    """Decorate a Function's backward, to run in the autocast state that its forward had."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *gradients: Any) -> Any:
        with ctx._autocast_region:
            return bwd(ctx, *gradients)

    return backward


def cuda_custom_fwd(fwd: Optional[Function] = None, *, cast_inputs: Any = None) -> Any:
    """`custom_fwd` for CUDA."""
    return custom_fwd(fwd, device_type="cuda", cast_inputs=cast_inputs)


def cuda_custom_bwd(bwd: Function) -> Any:
    """`custom_bwd` for CUDA."""
    return custom_bwd(bwd, device_type="cuda")
