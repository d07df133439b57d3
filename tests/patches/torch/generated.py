"""Seeded inputs that are the same on every Python and torch, and results that fit on a line."""

import math

import torch

from tests.tensors import numbers, with_gradients

from .seeded import Seeded

FLOATS = [torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int16, torch.int32, torch.int64]


class Draw(Seeded):
    def flag(self):
        return self.random() < 0.5

    def shape(self, least=1, most=3):
        return [1 + self.below(4) for _ in range(least + self.below(most - least + 1))]

    def dim(self, shape):
        return self.below(2 * len(shape)) - len(shape)

    def tensor(self, shape, dtype=None, zeros=True):
        """Few distinct values, so that ties are common. Floating tensors record a gradient."""
        dtype = dtype or self.choice(FLOATS + INTEGERS)
        pool = [1, 2, 3, 7] + [0] * zeros + [-1, -3, -8] * (dtype != torch.uint8) + [0.5, -2.25] * (dtype in FLOATS)
        values = [float(self.choice(pool)) for _ in range(int(torch.Size(shape).numel()))]
        return torch.tensor(values).view(shape).to(dtype).requires_grad_(dtype in FLOATS)


def digest(result, *inputs):
    """The dtype, shape and a weighted sum of `result`, then of each input's gradient.

    Masks are uint8 on the oldest releases, so the two dtypes read alike.
    """
    leaves = [each for each in inputs if isinstance(each, torch.Tensor) and each.requires_grad]
    tensors = with_gradients(result, *leaves) if result.requires_grad else [result]
    kinds = " ".join("{}{}".format(str(t.dtype)[6:].replace("bool", "uint8"), list(t.shape)) for t in tensors)
    return [kinds] + [float(sum(math.cos(i) * value for i, value in enumerate(numbers(t)))) for t in tensors]
