"""Snake: its checks, its derivative, and the choice of who computes it."""

from typing import Any, Optional, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Releases, running
from torchcompat.engine.tensors.dtypes import autocasts, widened
from torchcompat.engine.tensors.modes import is_scripting, is_symbolic, is_tracing, runs_eagerly, script_as

from . import _formulas
from ._arguments import check_per_channel, check_real
from ._backends import Layout, PlanCache, layout_of, scripted


def snake(x: Tensor, alpha: Tensor, beta: Optional[Tensor] = None) -> Tensor:
    """`x + sin(alpha * x) ** 2 / (beta + 1e-9)`, the activation of BigVGAN and DAC. `beta` is `alpha` unless given.

    `x` is `(batch, channels, ...)`. A parameter has one value for each channel, as `(channels,)` or
    `(1, channels, 1)`, or one for all. It computes in at least float32, and the result is half
    only if every input is and CUDA autocast is off.
    """
    if not is_scripting():
        return _from_python(x, alpha, beta)
    else:
        return _formulas.snake(x, alpha, beta)


_jit: Any = torch.jit  # The compiler of 1.0 must be told that an optional holds a value, and trips on a type comment.


def _scriptable_version() -> Any:
    def snake(x: Tensor, alpha: Tensor, beta: Optional[Tensor] = None) -> Tensor:
        rows, rate = x.reshape([x.size(0), x.size(1), -1]), alpha.reshape([-1, 1])
        divisor = rate
        if beta is not None:
            divisor = _jit._unwrap_optional(beta).reshape([-1, 1])
        return (rows + torch.sin(rows * rate) ** 2 / (divisor + 1e-9)).view_as(x)

    return snake


if running(Releases(before="1.6")):
    script_as(snake, _scriptable_version())


def _from_python(x: Any, alpha: Any, beta: Any) -> Tensor:
    if is_symbolic(x) or is_symbolic(alpha) or (beta is not None and is_symbolic(beta)):
        return torch.overrides.handle_torch_function(snake, (x, alpha, beta), x, alpha, beta)
    check_real("snake", "x", x)
    check_real("snake", "alpha", alpha)
    if beta is not None:
        check_real("snake", "beta", beta)
    if x.is_cuda and x.dtype == alpha.dtype != torch.float64 and autocasts("cuda"):
        alpha = alpha.float()  # Autocast gives the usual formula's pow and reciprocal in float32.
    if not (runs_eagerly(x, alpha) and (beta is None or runs_eagerly(beta, beta))):
        if not is_tracing():
            _check_shapes(x.shape, alpha.shape, alpha.shape if beta is None else beta.shape)
        return _formulas.snake(x, alpha, beta)
    result = by_kernel(x, alpha, beta)
    return scripted(_formulas.snake, x)(x, alpha, beta) if result is None else result


def by_kernel(x: Tensor, alpha: Tensor, beta: Optional[Tensor]) -> Optional[Tensor]:
    """Checks the shapes, and returns None if no kernel takes the call."""
    if beta is not None and (beta.dtype != alpha.dtype or beta.shape != alpha.shape):
        _check_shapes(x.shape, alpha.shape, beta.shape)
        alpha, beta = alike(alpha, beta)
    divisor = alpha if beta is None else beta
    plan = _plans.get((layout_of(x), layout_of(alpha), layout_of(divisor)))
    if plan is None:
        return None
    if (x.requires_grad or alpha.requires_grad or divisor.requires_grad) and torch.is_grad_enabled():
        return _Snake.apply(plan, x, alpha, beta)
    return plan.forward(x, alpha, beta)


def alike(alpha: Tensor, beta: Tensor) -> Tuple[Tensor, Tensor]:
    """The parameters with one dtype and shape, as the kernels want them."""
    if alpha.dtype != beta.dtype or alpha.shape != beta.shape:
        dtype = widened([alpha.dtype, beta.dtype])
        alpha, beta = torch.broadcast_tensors(alpha.reshape(-1).to(dtype), beta.reshape(-1).to(dtype))
    return alpha, beta


def _check(x: Layout, alpha: Layout, beta: Layout) -> Tuple[int, ...]:
    _check_shapes(x.shape, alpha.shape, beta.shape)
    return tuple(x.shape)


_plans = PlanCache("snake", _check)


def _check_shapes(x: Tuple[int, ...], alpha: Tuple[int, ...], beta: Tuple[int, ...]) -> None:
    if len(x) < 2:
        raise ValueError("snake(): x of shape {} has no channel dimension".format(tuple(x)))
    check_per_channel("snake", "alpha", alpha, x)
    check_per_channel("snake", "beta", beta, x)


class KeepingInputs(torch.autograd.Function):
    """The forward of both Snakes. It keeps only its inputs, and backward works the rest out again."""

    @staticmethod
    def forward(ctx: Any, plan: Any, *inputs: Any) -> Any:
        ctx.plan = plan
        ctx.save_for_backward(*inputs)
        return plan.forward(*inputs)


class _Snake(KeepingInputs):
    @staticmethod
    def backward(ctx: Any, grad: Any) -> Any:
        inputs = ctx.saved_tensors
        fused = not torch.is_grad_enabled() and runs_eagerly(grad, inputs[0])
        return (None, *(ctx.plan.backward if fused else _formulas.snake_gradients)(grad, *inputs))
