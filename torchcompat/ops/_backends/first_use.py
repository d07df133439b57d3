"""Checking a CUDA kernel against the plain formula in float64, before it sees any of the user's data."""

from typing import Any, List, Optional, Sequence, Tuple

import torch
from torch import Tensor

from torchcompat.engine.tensors.dtypes import HALVES
from torchcompat.ops import _formulas

from . import Layout, layout_of, plans

#: Several blocks a channel with rows that start inside a pack, whole packs, and rows that are all edge.
_SNAKE_SHAPES = [(2, 3, 2101), (1, 2, 48), (3, 3, 17), (2, 3, 2), (1, 2, 1)]


def check(op: str, module: plans.Module, first: torch.dtype, second: torch.dtype, device: torch.device) -> None:
    """Raises if a forward or a backward kernel is wrong."""
    with torch.no_grad():
        if op == "gate":
            _check_gate(module, first, second, device)
            return
        for index, shape in enumerate(_SNAKE_SHAPES):
            x = _sample(shape, first, device, 1)
            alpha, beta = _sample(shape[1:2], second, device, 2), 3 + _sample(shape[1:2], second, device, 4)
            # Irregular filters, since a symmetric one would hide taps that are read in the wrong order.
            filters = [] if op == "snake" else [_sample((12,), second, device, seed) / 4 for seed in (5, 20)]
            _check_snake(op, module, x, alpha, None if index % 2 else beta, filters)
        _check_snake(op, module, x, alpha / 20, beta / 1000, filters)  # A 16-bit kernel has another sine for these.


def _sample(shape: Tuple[int, ...], dtype: torch.dtype, device: torch.device, seed: int) -> Tensor:
    """Irregular values between -2 and 2 that owe nothing to the global random state."""
    steps = torch.arange(torch.Size(shape).numel(), dtype=torch.float64, device="cpu") + seed
    return (2 * torch.sin(steps * steps)).view(shape).to(device, dtype)


def _exact(tensors: Sequence[Any]) -> List[Any]:
    return [None if tensor is None else tensor.to("cpu", torch.float64) for tensor in tensors]


def _compare(got: Sequence[Any], wanted: Sequence[Any]) -> None:
    for ours, exact, want in zip(got, _exact(got), wanted):
        error = 0 if want is None else float((exact - want).abs().max() / want.abs().max())
        if error != 0 and not error < (2e-2 if ours.dtype in HALVES else 1e-4):
            raise RuntimeError("a kernel is off the plain formula by {:.2g} of its range".format(error))


def _layouts(*tensors: Tensor) -> List[Layout]:
    return [Layout(*layout_of(tensor)) for tensor in tensors]


def _check_gate(module: plans.Module, first: torch.dtype, second: torch.dtype, device: torch.device) -> None:
    for shape, b_shape in [((2, 16, 136), (2, 16, 136)), ((2, 6, 7), (2, 6, 1))]:  # Packed, and element by element.
        a, b = _sample(shape, first, device, 1), _sample(b_shape, second, device, 2)
        plan = plans.GatePlan("gate", module, _layouts(a, b), shape)
        result, activations = plan.forward(a, b, True)
        assert activations is not None
        grad = _sample(tuple(result.shape), result.dtype, device, 3)
        exact_a, exact_b, exact_grad = _exact([a, b, grad])
        tanh, sigmoid = (exact_a + exact_b).chunk(2, 1)
        gradient = _formulas.gate_gradient(exact_grad, torch.cat([tanh.tanh(), sigmoid.sigmoid()], 1))
        _compare([result, plan.backward(grad, activations)], [_formulas.gate(exact_a, exact_b), gradient])


def _check_snake(
    op: str, module: plans.Module, x: Tensor, alpha: Tensor, beta: Optional[Tensor], filters: Sequence[Tensor]
) -> None:
    layouts = _layouts(x, alpha, alpha if beta is None else beta, *filters)
    plan = plans.SnakePlan(op, module, layouts, tuple(x.shape))
    result = plan.forward(x, alpha, beta, *filters)
    grad = _sample(tuple(x.shape), result.dtype, x.device, 3)
    got = [result, *plan.backward(grad, x, alpha, beta, *filters)]
    _compare(got, _wanted_of_snake(*_exact([grad, x, alpha, beta, *filters])))


def _wanted_of_snake(grad: Tensor, x: Tensor, alpha: Tensor, beta: Optional[Tensor], *filters: Tensor) -> List[Any]:
    """The result and the gradients, without autograd: the caller may be in inference mode, or inside a checkpoint."""
    if not filters:
        return [_formulas.snake(x, alpha, beta), *_formulas.snake_gradients(grad, x, alpha, beta)]
    up, down = filters
    length, taps = x.size(2), torch.arange(12, device="cpu")
    # For each sample of a filter's result and each tap, which sample it reads. The upsampler skips every other tap.
    doubled = torch.arange(2 * length, device="cpu")[:, None] + 5 - taps
    up_reads, up = (doubled.clamp(0, 2 * length - 1) >> 1), 2 * up * (doubled % 2 == 0).double()
    down_reads = (2 * torch.arange(length, device="cpu")[:, None] + taps - 5).clamp(0, 2 * length - 1)

    fine = (x[:, :, up_reads] * up).sum(3)
    grad_activated = torch.zeros_like(fine).index_add_(2, down_reads.view(-1), (grad[..., None] * down).flatten(2))
    grad_fine, grad_alpha, grad_beta = _formulas.snake_gradients(grad_activated, fine, alpha, beta)
    grad_x = torch.zeros_like(x).index_add_(2, up_reads.view(-1), (grad_fine[..., None] * up).flatten(2))
    return [(_formulas.snake(fine, alpha, beta)[:, :, down_reads] * down).sum(3), grad_x, grad_alpha, grad_beta]
