"""The WaveNet gate."""

import operator
import warnings
from functools import lru_cache
from typing import Any, Callable, Union

import torch

from ..engine import find
from ._promotion import at_least_float, check_real, floating, widened

_NAME = "fused_add_tanh_sigmoid_multiply"


def _gate(a: torch.Tensor, b: torch.Tensor, n: int) -> torch.Tensor:
    total = a + b
    return torch.tanh(total[:, :n]) * torch.sigmoid(total[:, n:])


@lru_cache(maxsize=None)
def _compiled_gate() -> Callable[..., torch.Tensor]:
    script = find("torch.jit._script.script") or find("torch.jit.script")
    if script is None:
        return _gate
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript's deprecation is our concern, not the caller's.
        return script(_gate)  # type: ignore[no-any-return]


def fused_add_tanh_sigmoid_multiply(
    input_a: torch.Tensor, input_b: torch.Tensor, n_channels: Union[int, torch.Tensor]
) -> torch.Tensor:
    """`tanh(x[:, :n]) * sigmoid(x[:, n:])`, where `x = input_a + input_b` has `2 * n` channels.

    The inputs broadcast, and may differ in dtype. It computes in at least float32, and the
    result is half only if both inputs are. `n_channels` is an int or a tensor that holds one.
    """
    check_real(_NAME, "input_a", input_a)
    check_real(_NAME, "input_b", input_b)
    n = _channel_count(n_channels)
    _check_shapes(input_a, input_b, n)
    dtype = floating([widened([input_a.dtype, input_b.dtype])])
    compute = at_least_float(dtype)
    return _compiled_gate()(input_a.to(compute), input_b.to(compute), n).to(dtype)


def _channel_count(n_channels: Any) -> int:
    try:
        return operator.index(n_channels)
    except TypeError:
        raise TypeError(
            "{}(): n_channels must be an int or a tensor of one integer, not {!r}".format(_NAME, n_channels)
        ) from None


def _check_shapes(a: torch.Tensor, b: torch.Tensor, n: int) -> None:
    rank = max(a.dim(), b.dim())
    sizes = list(zip(*([1] * (rank - t.dim()) + list(t.shape) for t in (a, b))))
    if rank < 2:
        problem = "have no channel dimension"
    elif any(x != y and x != 1 and y != 1 for x, y in sizes):
        problem = "do not broadcast"
    elif (sizes[1][1] if sizes[1][0] == 1 else sizes[1][0]) != 2 * n:
        problem = "must have {} channels in dimension 1, twice n_channels={}".format(2 * n, n)
    else:
        return
    raise ValueError("{}(): inputs of shapes {} and {} {}".format(_NAME, tuple(a.shape), tuple(b.shape), problem))
