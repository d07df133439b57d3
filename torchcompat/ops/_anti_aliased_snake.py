"""Snake between an upsampler and a downsampler: its checks, its derivative, and the choice of who computes it."""

from typing import Any, List, Optional, Sequence, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Releases, running
from torchcompat.engine.tensors.dtypes import autocasts, floating, widened
from torchcompat.engine.tensors.modes import is_scripting, is_symbolic, is_tracing, runs_eagerly

from . import _formulas
from ._arguments import check_per_channel, check_real
from ._backends import Layout, PlanCache, layout_of
from ._snake import KeepingInputs, alike

_NAME = "anti_aliased_snake"
#: What the kernels are written for, which is what BigVGAN uses.
RATIO, TAPS = 2, 12


def anti_aliased_snake(
    x: Tensor,
    up_filter: Tensor,
    down_filter: Tensor,
    alpha: Tensor,
    beta: Optional[Tensor] = None,
    up_ratio: int = 2,
    down_ratio: int = 2,
) -> Tensor:
    """BigVGAN's activation: upsample `x`, apply `snake(x, alpha, beta)`, then low-pass and downsample.

    `x` is `(batch, channels, time)`. A filter is `(taps,)`, `(1, 1, taps)` or `(channels, 1, taps)`.
    Each of the two filters sees its input with the ends replicated. It computes in at least float32.
    The result is half only if every input is, and under autocast it has a convolution's dtype.
    """
    if not is_scripting():
        return _from_python(x, up_filter, down_filter, alpha, beta, up_ratio, down_ratio)
    else:
        return _formulas.anti_aliased_snake(x, up_filter, down_filter, alpha, beta, up_ratio, down_ratio)


def _from_python(x: Any, up: Any, down: Any, alpha: Any, beta: Any, up_ratio: Any, down_ratio: Any) -> Tensor:
    divisor = alpha if beta is None else beta
    tensors = x, up, down, alpha, divisor
    if [each for each in tensors if is_symbolic(each)]:  # Early torch.compile cannot trace any().
        arguments = x, up, down, alpha, beta, up_ratio, down_ratio
        return torch.overrides.handle_torch_function(anti_aliased_snake, tensors, *arguments)
    for name, tensor in zip(("x", "up_filter", "down_filter", "alpha", "beta"), tensors):
        check_real(_NAME, name, tensor)
    for name, ratio in (("up_ratio", up_ratio), ("down_ratio", down_ratio)):
        if type(ratio) is not int or ratio < 1:
            raise ValueError("{}(): {} must be a positive int, not {!r}".format(_NAME, name, ratio))
    if not is_tracing():  # There a size is a tensor, and a check would be frozen into the trace with a warning.
        _check_shapes(x.shape, up.shape, down.shape, alpha.shape, divisor.shape, up_ratio)
    result = by_kernel(x, up, down, alpha, beta) if up_ratio == down_ratio == RATIO else None
    return _formulas.anti_aliased_snake(x, up, down, alpha, beta, up_ratio, down_ratio) if result is None else result


def _check_shapes(
    x: Sequence[int], up: Sequence[int], down: Sequence[int], alpha: Sequence[int], beta: Sequence[int], up_ratio: int
) -> None:
    if len(x) != 3 or x[1] == 0 or x[2] == 0:
        raise ValueError("{}(): x must be (batch, channels, time) with samples, not {}".format(_NAME, tuple(x)))
    for name, shape, fewest in (("up_filter", up, up_ratio), ("down_filter", down, 1)):
        if len(shape) == 0 or tuple(shape[:-1]) not in ((), (1, 1), (x[1], 1)) or shape[-1] < fewest:
            text = "{}(): {} must be (taps,), (1, 1, taps) or ({}, 1, taps) with at least {} taps, not {}"
            raise ValueError(text.format(_NAME, name, x[1], fewest, tuple(shape)))
    check_per_channel(_NAME, "alpha", alpha, x)
    check_per_channel(_NAME, "beta", beta, x)


def by_kernel(x: Tensor, up: Tensor, down: Tensor, alpha: Tensor, beta: Optional[Tensor]) -> Optional[Tensor]:
    """None if no kernel takes the call. The shapes must be valid."""
    divisor = alpha if beta is None else beta
    if not (runs_eagerly(x, alpha) and runs_eagerly(up, down) and runs_eagerly(divisor, divisor)):
        return None
    records = torch.is_grad_enabled()
    if not up.shape[-1] == down.shape[-1] == TAPS or (records and (up.requires_grad or down.requires_grad)):
        return None
    if beta is not None:
        alpha, beta = alike(alpha, beta)
    if not x.dtype == up.dtype == down.dtype == alpha.dtype:
        shared = widened([up.dtype, down.dtype, alpha.dtype])
        up, down, alpha, beta = (
            up.to(shared),
            down.to(shared),
            alpha.to(shared),
            None if beta is None else beta.to(shared),
        )
    x = x.to(_result_dtype(x, alpha))
    divisor = alpha if beta is None else beta
    plan = _plans.get((layout_of(x), layout_of(alpha), layout_of(divisor), layout_of(up), layout_of(down)))
    if plan is None:
        return None
    if records and (x.requires_grad or alpha.requires_grad or divisor.requires_grad):
        return _AntiAliasedSnake.apply(plan, x, alpha, beta, up, down)
    return plan.forward(x, alpha, beta, up, down)


def _result_dtype(x: Tensor, alpha: Tensor) -> torch.dtype:
    dtype = floating([widened([x.dtype, alpha.dtype])])
    if dtype == torch.float64 or not autocasts(x.device.type):
        return dtype
    if hasattr(torch, "get_autocast_dtype"):
        return torch.get_autocast_dtype(x.device.type)
    if running(Releases(before="1.10")):
        return torch.float16
    return torch.get_autocast_gpu_dtype() if x.is_cuda else torch.get_autocast_cpu_dtype()


def _shape(x: Layout, *parameters: Layout) -> Tuple[int, ...]:
    return tuple(x.shape)


_plans = PlanCache(_NAME, _shape)


class _AntiAliasedSnake(KeepingInputs):
    @staticmethod
    def backward(ctx: Any, grad: Any) -> Any:
        inputs = ctx.saved_tensors
        if not torch.is_grad_enabled() and runs_eagerly(grad, inputs[0]):
            return (None, *ctx.plan.backward(grad, *inputs), None, None)
        return (None, *_gradients_of_formula(grad, inputs, ctx.needs_input_grad[1:4]), None, None)


def _gradients_of_formula(grad: Tensor, inputs: Sequence[Any], are_needed: Sequence[bool]) -> List[Optional[Tensor]]:
    """Those of x, alpha and beta, for a double backward or a batched one."""
    is_recorded = torch.is_grad_enabled()
    with torch.enable_grad():
        # One input may have been computed from another. Through a view, each gets only its own part.
        views: List[Any] = [None if each is None else each.view_as(each) for each in inputs]
        x, alpha, beta, up, down = views
        result = _formulas.anti_aliased_snake(x, up, down, alpha, beta, RATIO, RATIO)
    wanted = [each for each, is_needed in zip((x, alpha, beta), are_needed) if is_needed]
    gradients = iter(torch.autograd.grad(result, wanted, grad.to(result.dtype), create_graph=is_recorded))
    return [next(gradients) if is_needed else None for is_needed in are_needed]
