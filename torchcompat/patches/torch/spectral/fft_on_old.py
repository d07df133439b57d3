"""`torch.fft` for 1.6, which can hold complex tensors but computes only on real pairs."""

import inspect
import math
from functools import partial
from typing import Any, Dict, List, Optional, Sequence, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Function, by_name, find
from torchcompat.engine.tensors.dtypes import at_least_float

_OLD = {name: inspect.unwrap(find("torch." + name)) for name in ("fft", "ifft", "rfft", "irfft")}


def _resized(values: Tensor, dim: int, size: int) -> Tensor:
    if size <= values.size(dim):
        return values.narrow(dim, 0, size)
    padding = list(values.shape)
    padding[dim] = size - values.size(dim)
    return torch.cat([values, values.new_zeros(padding)], dim)


def _along(kind: str, values: Tensor, dim: int, size: int, norm: Optional[str]) -> Tensor:
    """One old transform along `dim`. Real signals are plain, and complex ones are pairs."""
    last = values.dim() - (1 if kind == "rfft" else 2)
    moved = _resized(values, dim, size // 2 + 1 if kind == "irfft" else size).transpose(dim, last).contiguous()
    result = _OLD[kind](moved, 1, signal_sizes=(size,)) if kind == "irfft" else _OLD[kind](moved, 1)
    scale = {"ortho": math.sqrt(size), "forward": size}.get(norm or "", 1)
    return (result * scale if kind.startswith("i") else result / scale).transpose(dim, last)


def _transform(
    kind: str, input: Tensor, s: Optional[Sequence[int]] = None, dim: Any = None, norm: Optional[str] = None
) -> Tensor:
    if norm not in (None, "backward", "ortho", "forward"):
        raise RuntimeError('Invalid normalization mode: "{}"'.format(norm))
    steps = _steps(kind, input, s, dim)
    if input.is_complex():
        if kind == "rfft":
            raise RuntimeError("rfft expects a real input tensor, but got {}".format(input.dtype))
        values = torch.view_as_real(input)
    else:
        values = input.to(at_least_float(input.dtype) if input.is_floating_point() else torch.get_default_dtype())
        values = values if kind == "rfft" else torch.stack([values, torch.zeros_like(values)], -1)
    # The last dimension is the one-sided one: it is transformed first going forward, and last going back.
    passes = [(kind.replace("r", ""), *step) for step in steps[:-1]]
    passes.insert(len(passes) if kind == "irfft" else 0, (kind, *steps[-1]))
    for each, axis, size in passes:
        values = _along(each, values, axis, size, norm)
    return values if kind == "irfft" else torch.view_as_complex(values.contiguous())


def _steps(kind: str, input: Tensor, sizes: Optional[Sequence[int]], dim: Any) -> List[Tuple[int, int]]:
    """Each dimension to transform, counted from the front, and its signal's length."""
    dims = range(-len(input.shape if sizes is None else sizes), 0) if dim is None else _listed(dim)
    lengths = [input.size(each) for each in dims]
    if kind == "irfft":
        lengths[-1] = 2 * (lengths[-1] - 1)
    if sizes is not None:
        if len(sizes) != len(lengths):
            raise RuntimeError("When given, dim and shape arguments must have the same length")
        lengths = [length if size == -1 else size for size, length in zip(sizes, lengths)]
    if min(lengths) < 1:
        raise RuntimeError("Invalid number of data points ({}) specified".format(min(lengths)))
    return [(each % input.dim(), length) for each, length in zip(dims, lengths)]


def _listed(dim: Any) -> List[int]:
    return [dim] if isinstance(dim, int) else list(dim)


def _family(kind: str) -> Dict[str, Function]:
    def one(input: Tensor, n: Optional[int] = None, dim: int = -1, norm: Optional[str] = None) -> Tensor:
        return _transform(kind, input, None if n is None else [n], dim, norm)

    def two(input: Tensor, s: Any = None, dim: Any = (-2, -1), norm: Optional[str] = None) -> Tensor:
        return _transform(kind, input, s, dim, norm)

    def many(input: Tensor, s: Any = None, dim: Any = None, norm: Optional[str] = None) -> Tensor:
        return _transform(kind, input, s, dim, norm)

    return {kind: one, kind + "2": two, kind + "n": many}


def _shift(sign: int, input: Tensor, dim: Any) -> Tensor:
    dims = [each % input.dim() for each in (range(input.dim()) if dim is None else _listed(dim))]
    roll = partial(torch.roll, shifts=[sign * (input.size(each) // 2) for each in dims], dims=dims)
    return torch.view_as_complex(roll(torch.view_as_real(input)).contiguous()) if input.is_complex() else roll(input)


def fftshift(input: Tensor, dim: Any = None) -> Tensor:
    return _shift(1, input, dim)


def ifftshift(input: Tensor, dim: Any = None) -> Tensor:
    return _shift(-1, input, dim)


def fftfreq(n: int, d: float = 1.0, **options: Any) -> Tensor:
    return torch.tensor([(k if 2 * k < n else k - n) / (n * d) for k in range(n)], **options)


def rfftfreq(n: int, d: float = 1.0, **options: Any) -> Tensor:
    return torch.tensor([k / (n * d) for k in range(n // 2 + 1)], **options)


FUNCTIONS: Dict[str, Function] = {
    **{name: function for kind in _OLD for name, function in _family(kind).items()},
    **by_name(fftshift, ifftshift, fftfreq, rfftfreq),
}
