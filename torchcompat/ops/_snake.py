"""Snake: its checks, its derivative, and the choice of who computes it."""

from typing import Any, Tuple

import torch
from torch import Tensor

from torchcompat.engine.api import Releases, running
from torchcompat.engine.dtypes import autocasts
from torchcompat.engine.modes import compile_as, is_scripting, is_symbolic, is_tracing, runs_eagerly

from . import _formulas
from ._arguments import check_real
from ._backends import Layout, PlanCache, layout_of, scripted


def snake(x: Tensor, alpha: Tensor) -> Tensor:
    """`x + sin(alpha * x) ** 2 / (alpha + 1e-9)`, the activation of BigVGAN and DAC.

    `x` is `(batch, channels, ...)`. `alpha` has one value for each channel, as `(channels,)` or
    `(1, channels, 1)`, or one for all. It computes in at least float32, and the result is half
    only if both inputs are and CUDA autocast is off.
    """
    if not is_scripting():
        return _from_python(x, alpha)
    else:
        return _formulas.snake(x, alpha)


def _twin() -> Any:
    def snake(x: Tensor, alpha: Tensor) -> Tensor:
        rows, rate = x.reshape([x.size(0), x.size(1), -1]), alpha.reshape([-1, 1])
        return (rows + torch.sin(rows * rate) ** 2 / (rate + 1e-9)).view_as(x)

    return snake


if running(Releases(before="1.6")):
    compile_as(snake, _twin())


def _from_python(x: Any, alpha: Any) -> Tensor:
    if is_symbolic(x) or is_symbolic(alpha):
        return torch.overrides.handle_torch_function(snake, (x, alpha), x, alpha)
    check_real("snake", "x", x)
    check_real("snake", "alpha", alpha)
    if x.is_cuda and x.dtype == alpha.dtype != torch.float64 and autocasts("cuda"):
        alpha = alpha.float()  # Autocast gives the usual formula's pow and reciprocal in float32.
    if not runs_eagerly(x, alpha):
        if not is_tracing():
            _check_shapes(x.shape, alpha.shape)
        return _formulas.snake(x, alpha)
    plan = _plans.get((layout_of(x), layout_of(alpha)))
    if plan is None:
        return scripted(_formulas.snake, x)(x, alpha)
    if (x.requires_grad or alpha.requires_grad) and torch.is_grad_enabled():
        return _Snake.apply(x, alpha, plan)
    return plan.forward(x, alpha)


def _check(x: Layout, alpha: Layout) -> Tuple[int, ...]:
    _check_shapes(x.shape, alpha.shape)
    return tuple(x.shape)


_plans = PlanCache("snake", _check)


def _check_shapes(x: Tuple[int, ...], alpha: Tuple[int, ...]) -> None:
    if len(x) < 2:
        raise ValueError("snake(): x of shape {} has no channel dimension".format(tuple(x)))
    sizes = [size for size in alpha if size != 1]
    along_channels = len(alpha) == 1 or tuple(alpha[-2:]) == (x[1], 1) or (len(alpha) > 1 and alpha[1] == x[1])
    if sizes and not (sizes == [x[1]] and along_channels):
        raise ValueError(
            "snake(): alpha of shape {0} must hold one value, or one for each of the {1} channels of x {2}, "
            "as ({1},) or (1, {1}, 1)".format(tuple(alpha), x[1], tuple(x))
        )


class _Snake(torch.autograd.Function):
    """Keeps only its inputs for backward, and works the sine out again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, alpha: Tensor, plan: Any) -> Any:
        ctx.plan = plan
        ctx.save_for_backward(x, alpha)
        return plan.forward(x, alpha)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> Any:
        x, alpha = ctx.saved_tensors
        fused = not torch.is_grad_enabled() and runs_eagerly(grad, x)
        return (*(ctx.plan.backward if fused else _formulas.snake_gradients)(grad, x, alpha), None)
