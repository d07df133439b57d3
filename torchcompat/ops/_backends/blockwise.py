"""The CPU's way without a compiler: torch's own vectorised ops, in place, on blocks that stay in the cache.

The plain formula is bound by memory: it writes five intermediate tensors, each in freshly mapped pages.
"""

from typing import Any, Iterator, Optional, Sequence, Tuple

import torch
from torch import Tensor

from torchcompat.engine.dtypes import at_least_float, promoted
from torchcompat.ops._formulas import SNAKE_EPSILON

from . import Layout

_BLOCK_PER_THREAD = 1 << 17  # Elements. Fewer, and Python's overhead shows. More, and a block leaves the cache.


def _blocks(tensors: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Matching pieces of tensors of one shape. A None stays None."""
    shape, size = tensors[0].shape, _BLOCK_PER_THREAD * torch.get_num_threads()
    per_item = tensors[0].numel() // shape[0]
    if per_item * shape[0] <= size:
        yield tensors
        return
    items, channels = max(1, size // per_item), max(1, size * shape[1] // per_item)
    for item in range(0, shape[0], items):
        for channel in range(0, shape[1], channels):
            index = slice(item, item + items), slice(channel, channel + channels)
            yield [None if tensor is None else tensor[index] for tensor in tensors]


def _multiply_add(out: Tensor, base: Tensor, first: Tensor, second: Tensor, scale: int) -> None:
    if out.dtype == base.dtype:
        torch.addcmul(base, first, second, value=scale, out=out)
    else:  # The addcmul of torch 1.x cannot narrow its result.
        out.copy_(torch.addcmul(base, first, second, value=scale))


class _Plan:
    def __init__(self, first: Layout, second: Layout, shape: Tuple[int, ...]):
        self._shape = shape
        self._dtype = promoted([first.dtype, second.dtype])
        self._wide = at_least_float(self._dtype)
        self._already_wide = first.dtype == second.dtype == self._wide
        self._is_small = torch.Size(shape).numel() <= _BLOCK_PER_THREAD


class GatePlan(_Plan):
    def __init__(self, a: Layout, b: Layout, shape: Tuple[int, ...]):
        super().__init__(a, b, shape)
        self._broadcasts = not a.shape == b.shape == shape
        # A Python number would be made into a tensor on every call.
        self._minus_one = torch.tensor(-1, dtype=self._wide, device="cpu")

    def forward(self, a: Tensor, b: Tensor, keep: bool) -> Tuple[Tensor, Optional[Tensor]]:
        if self._broadcasts:
            a, b = a.expand(self._shape), b.expand(self._shape)
        if self._is_small and self._already_wide:  # Here each op's overhead counts for more than memory does.
            total = a + b
            return torch.mul(*self._activate(*total.chunk(2, 1))), total
        inputs = a.chunk(2, 1) + b.chunk(2, 1)
        result = a.new_empty(inputs[0].shape, dtype=self._dtype)
        activations = result.new_empty(self._shape) if keep else None
        kept = (None, None) if activations is None else activations.chunk(2, 1)
        for a_tanh, a_sigmoid, b_tanh, b_sigmoid, out, tanh, sigmoid in _blocks((*inputs, result, *kept)):
            if self._already_wide:
                sums = (
                    torch.add(a_tanh, b_tanh, out=tanh if keep else out),
                    torch.add(a_sigmoid, b_sigmoid, out=sigmoid),
                )
                torch.mul(*self._activate(*sums), out=out)
                continue
            sums = a_tanh.to(self._wide, copy=True).add_(b_tanh), a_sigmoid.to(self._wide, copy=True).add_(b_sigmoid)
            out.copy_(torch.mul(*self._activate(*sums)))
            if keep:
                tanh.copy_(sums[0])
                sigmoid.copy_(sums[1])
        return result, activations

    def backward(self, grad: Tensor, activations: Tensor) -> Tensor:
        total = activations.new_empty(self._shape)
        for g, tanh, sigmoid, via_tanh, via_sigmoid in _blocks((grad, *activations.chunk(2, 1), *total.chunk(2, 1))):
            if not self._already_wide:
                g, tanh, sigmoid = g.to(self._wide), tanh.to(self._wide), sigmoid.to(self._wide)
            scaled = g * sigmoid
            product = scaled * tanh
            _multiply_add(via_tanh, scaled, product, tanh, -1)
            _multiply_add(via_sigmoid, product, product, sigmoid, -1)
        return total

    def _activate(self, tanh: Tensor, sigmoid: Tensor) -> Tuple[Tensor, Tensor]:
        """In place. torch's sigmoid is several times faster than its tanh, and 2 * sigmoid(2x) - 1 is within 2e-7."""
        if self._wide == torch.float64:
            return tanh.tanh_(), sigmoid.sigmoid_()
        return torch.add(self._minus_one, tanh.add_(tanh).sigmoid_(), alpha=2, out=tanh), sigmoid.sigmoid_()


class SnakePlan(_Plan):
    def forward(self, x: Tensor, alpha: Tensor) -> Tensor:
        result = x.new_empty(self._shape, dtype=self._dtype)
        for values, rate, inverse, out in _blocks((x, *self._rates(alpha), result)):
            values = values.to(self._wide)
            sine = torch.mul(values, rate, out=out if self._already_wide else None).clamp_(-3e38, 3e38).sin_()
            _multiply_add(out, values, sine.mul_(sine), inverse, 1)
        return result

    def backward(self, grad: Tensor, x: Tensor, alpha: Tensor) -> Tuple[Tensor, Tensor]:
        grad_x = x.new_empty(self._shape)
        rows = x.new_empty(self._shape[:2] + (1,) * (x.dim() - 2), dtype=self._wide)
        for values, g, rate, inverse, out, row in _blocks((x, grad, *self._rates(alpha), grad_x, rows)):
            values, g = values.to(self._wide), g.to(self._wide)
            phase = (values * rate).clamp_(-3e38, 3e38)
            scaled = phase.sin().mul_(inverse)
            weighted = scaled * g
            slope = phase.cos_().mul_(weighted)
            _multiply_add(out, g, slope, rate, 2)
            row.copy_(weighted.mul_(scaled).addcmul_(slope, values, value=-2).sum_to_size(row.shape))
        return grad_x, (rows.sum() if alpha.numel() == 1 else rows.sum(0)).neg_().reshape(alpha.shape)

    def _rates(self, alpha: Tensor) -> Tuple[Tensor, Tensor]:
        ones = (1,) * (len(self._shape) - 2)
        rate = alpha.to(self._wide).reshape((1, -1) + ones)
        return rate.expand(self._shape[:2] + ones), (rate + SNAKE_EPSILON).reciprocal_().expand(self._shape[:2] + ones)


gate, snake = GatePlan, SnakePlan
