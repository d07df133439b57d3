"""The CUDA back end: compile a kernel on first use, check it against the formula, and fall back if either fails."""

import re
import threading
import warnings
from typing import Any, Dict, Optional, Sequence, Tuple

import torch

from torchcompat.engine.api import find

from . import Layout, NotNow, first_use, is_capturing, nvrtc, plans
from .driver import Module

_C_TYPES = {torch.float16: "Half", torch.bfloat16: "BFloat", torch.float32: "float", torch.float64: "double"}
_lock = threading.Lock()
#: Errors that say nothing about a later attempt.
_PASSING = re.compile("out of memory|synchronizing CUDA operation|stream is capturing")

#: An op, its inputs' dtypes and their device.
Key = Tuple[str, torch.dtype, torch.dtype, torch.device]
_loaded: Dict[Key, Module] = {}
_checked: Dict[Key, Module] = {}
#: The kernels that were given up, and why.
failures: Dict[Key, str] = {}


def plan(op: str, layouts: Sequence[Layout], shape: Tuple[int, ...]) -> Any:
    module = _checked_module(op, layouts[0].dtype, layouts[1].dtype, layouts[0].device)
    return module and plans.plan(op, module, layouts, shape)


def build(op: str, first: torch.dtype, second: torch.dtype, architecture: int) -> bytes:
    """The binary for one op and pair of input dtypes."""
    return nvrtc.compile_for(architecture, plans.SOURCES / (op + ".cu"), plans.options(op, first, second, _C_TYPES))


def _architecture(device: torch.device) -> Optional[int]:
    """None where these kernels cannot serve: on ROCm, or if nothing can tell a graph capture from a plain call."""
    if find("torch.version.hip") or (
        find("torch.cuda.CUDAGraph") and not find("torch._C._cuda_isCurrentStreamCapturing")
    ):
        return None
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor


def _checked_module(op: str, first: torch.dtype, second: torch.dtype, device: torch.device) -> Optional[Module]:
    key = op, first, second, device
    with _lock:
        if key in _checked or key in failures:
            return _checked.get(key)
        if is_capturing():
            raise NotNow  # The check reads results back, which would end the capture.
        try:
            if key not in _loaded:
                architecture = _architecture(device)
                if architecture is None:
                    return None
                _loaded[key] = Module(device.index or 0, build(op, first, second, architecture))
            first_use.check(op, _loaded[key], first, second, device)
        except Exception as error:
            if isinstance(error, MemoryError) or _PASSING.search(str(error)):
                raise NotNow from None
            _give_up(key, "{}: {}".format(type(error).__name__, error))
            return None
        _checked[key] = _loaded[key]
        return _checked[key]


def _give_up(key: Key, reason: str) -> None:
    is_new = reason not in failures.values()
    failures[key] = reason
    if is_new:
        message = "torchcompat's CUDA {} for {} and {} on {} is off, and the plain formula runs in its place ({})"
        warnings.warn(message.format(*key, reason), RuntimeWarning, stacklevel=1)
