"""The WaveNet gate: its checks, its derivative, and the choice of who computes it."""

import operator
from typing import Any, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Releases, running
from torchcompat.engine.tensors.modes import is_scripting, is_symbolic, is_tracing, runs_eagerly, script_as

from . import _formulas
from ._arguments import check_real, check_real_dtype
from ._backends import Layout, PlanCache, layout_of, scripted

_NAME = "fused_add_tanh_sigmoid_multiply"


def fused_add_tanh_sigmoid_multiply(input_a: Tensor, input_b: Tensor, n_channels: Any) -> Tensor:
    """`tanh(x[:, :n]) * sigmoid(x[:, n:])`, where `x = input_a + input_b` has `2 * n` channels.

    The inputs broadcast, and may differ in dtype. It computes in at least float32, and the
    result is half only if both inputs are. `n_channels` is an int or a tensor that holds one.
    """
    if not is_scripting():
        return _from_python(input_a, input_b, n_channels)
    else:
        _check_in_script(torch.broadcast_tensors([input_a, input_b])[0].size(1), n_channels)
        return _formulas.gate(input_a, input_b)


def _check_count(channels: int, n_channels: Any) -> None:
    if isinstance(n_channels, int):
        assert channels == 2 * n_channels, "the inputs must have twice n_channels channels"
    elif isinstance(n_channels, Tensor):
        assert channels == 2 * int(n_channels.sum()), "the inputs must have twice n_channels channels"


def _check_evenness(channels: int, n_channels: Any) -> None:
    assert channels % 2 == 0, "the inputs must have twice n_channels channels"


# The compiler of older releases crashes on asking an `Any` for its type.
_check_in_script = _check_evenness if running(Releases(before="1.10")) else _check_count


def _scriptable_version() -> Any:
    def fused_add_tanh_sigmoid_multiply(input_a: Tensor, input_b: Tensor, n_channels: int) -> Tensor:
        total = input_a + input_b
        return torch.tanh(total[:, :n_channels]) * torch.sigmoid(total[:, n_channels:])

    return fused_add_tanh_sigmoid_multiply


if running(Releases(before="1.6")):
    script_as(fused_add_tanh_sigmoid_multiply, _scriptable_version())


def _from_python(a: Any, b: Any, n_channels: Any) -> Tensor:
    if runs_eagerly(a, b):
        plan = plan_for(a, b, channel_count(n_channels))
        return scripted(_formulas.gate, a)(a, b) if plan is None else run(plan, a, b)
    if is_symbolic(a) or is_symbolic(b):
        return torch.overrides.handle_torch_function(fused_add_tanh_sigmoid_multiply, (a, b), a, b, n_channels)
    check_real(_NAME, "input_a", a)
    check_real(_NAME, "input_b", b)
    if not is_tracing():  # There a size is a tensor, and a check would be frozen into the trace with a warning.
        _checked_shape(a.shape, b.shape, None if isinstance(n_channels, Tensor) else n_channels)
    return _formulas.gate(a, b)


def channel_count(n_channels: Any) -> Optional[int]:
    """None for a count on an accelerator: reading it would wait for the device, and the shape tells it too."""
    if type(n_channels) is int:
        return n_channels
    if isinstance(n_channels, Tensor) and n_channels.is_cuda:
        return None
    try:
        return operator.index(n_channels)
    except TypeError:
        raise TypeError(
            "{}(): n_channels must be an int or a tensor of one integer, not {!r}".format(_NAME, n_channels)
        ) from None


def plan_for(a: Tensor, b: Tensor, n: Optional[int]) -> Any:
    """Checks the call, and returns None if no kernel takes it."""
    return _plans.get((layout_of(a), layout_of(b), n))


def run(plan: Any, a: Tensor, b: Tensor) -> Tensor:
    if (a.requires_grad or b.requires_grad) and torch.is_grad_enabled():
        return _Gate.apply(a, b, plan)[0]
    return plan.forward(a, b, False)[0]


def _check(a: Layout, b: Layout, n: Optional[int]) -> Tuple[int, ...]:
    check_real_dtype(_NAME, "input_a", a.dtype)
    check_real_dtype(_NAME, "input_b", b.dtype)
    return _checked_shape(a.shape, b.shape, n)


_plans = PlanCache("gate", _check)


def _checked_shape(a: Tuple[int, ...], b: Tuple[int, ...], n: Optional[int]) -> Tuple[int, ...]:
    """The shape of the sum."""
    rank = max(len(a), len(b))
    pairs = list(zip((1,) * (rank - len(a)) + tuple(a), (1,) * (rank - len(b)) + tuple(b)))
    shape = tuple([y if x == 1 else x for x, y in pairs])
    if rank < 2:
        problem = "have no channel dimension"
    elif [(x, y) for x, y in pairs if x != y and x != 1 and y != 1]:  # Early torch.compile cannot trace any().
        problem = "do not broadcast"
    elif n is not None and shape[1] != 2 * n:
        problem = "must have {} channels in dimension 1, twice n_channels={}".format(2 * n, n)
    elif shape[1] % 2:
        problem = "must have an even number of channels in dimension 1"
    else:
        return shape
    raise ValueError("{}(): inputs of shapes {} and {} {}".format(_NAME, tuple(a), tuple(b), problem))


class _Gate(torch.autograd.Function):
    """Keeps the two activations for backward. Keeping `a` and `b` would hold twice the memory.

    They are a second output, so that a double backward can flow through them.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, plan: Any) -> Any:
        result, activations = plan.forward(a, b, True)
        ctx.plan = plan
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(activations)
        return result, activations

    @staticmethod
    def backward(ctx: Any, grad: Any, grad_activations: Any) -> Any:
        if grad is None and grad_activations is None:
            return None, None, None
        (activations,) = ctx.saved_tensors
        if grad_activations is None and not torch.is_grad_enabled() and runs_eagerly(grad, activations):
            total = ctx.plan.backward(grad, activations)
        else:
            total = _formulas.gate_gradient(grad, activations, grad_activations)
        return total, total, None  # The engine sums and casts each to its input's shape and dtype.
