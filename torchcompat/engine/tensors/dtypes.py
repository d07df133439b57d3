"""The dtype in which tensors meet. Old releases have no `promote_types`."""

from typing import Iterable

import torch

from torchcompat.engine.versions import Releases, running

#: Floating dtypes narrower than float32.
HALVES = frozenset(getattr(torch, name) for name in ("float16", "bfloat16") if hasattr(torch, name))
FLOATS = HALVES | {torch.float32, torch.float64}
#: Narrowest first.
INTEGERS = tuple(
    getattr(torch, name) for name in ("bool", "uint8", "int8", "int16", "int32", "int64") if hasattr(torch, name)
)
REALS = FLOATS.union(INTEGERS)
_JOINS_CPU_HALF = not running(Releases(before="1.1"))


def promoted(dtypes: Iterable[torch.dtype]) -> torch.dtype:
    """What today's torch gives for a mix of real dtypes: any float beats any integer."""
    mix = set(dtypes)
    floats = mix & FLOATS
    if len(floats) > 1:
        return torch.float64 if torch.float64 in floats else torch.float32
    if floats:
        return floats.pop()
    widest: torch.dtype = max(mix, key=INTEGERS.index)
    return torch.int16 if widest == torch.int8 and torch.uint8 in mix else widest


def floating(dtypes: Iterable[torch.dtype]) -> torch.dtype:
    """Like `promoted`, but integers alone give the default floating dtype."""
    dtype = promoted(dtypes)
    return dtype if dtype in FLOATS else torch.get_default_dtype()


def at_least_float(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in HALVES else dtype


def widened(dtypes: Iterable[torch.dtype]) -> torch.dtype:
    """Like `promoted`, but a half meets an integer in float: half holds neither 2049 nor 70000."""
    mix = set(dtypes)
    return promoted(mix) if len(mix) == 1 else at_least_float(promoted(mix))


def autocasts(device_type: str) -> bool:
    if hasattr(torch, "get_autocast_dtype"):  # Came with the form that takes a device.
        return device_type in ("cuda", "cpu", "xpu") and torch.is_autocast_enabled(device_type)
    name = {"cuda": "is_autocast_enabled", "cpu": "is_autocast_cpu_enabled"}.get(device_type, "")
    return bool(hasattr(torch, name) and getattr(torch, name)())


def is_unjoinable(dtype: torch.dtype, device: torch.device) -> bool:
    """Whether `cat` and `view` lack a kernel for this dtype and device."""
    return not _JOINS_CPU_HALF and dtype == torch.float16 and device.type == "cpu"
