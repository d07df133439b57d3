"""Seeded inputs with continuous values, and results, complex ones too, small enough to store."""

import torch

from tests.patches.torch.seeded import Seeded
from tests.tensors import signal


class Draw(Seeded):
    def __call__(self, *choices):
        return self.choice(choices)

    def tensor(self, *shape, dtype=torch.float32):
        values = [2 * self.random() - 1 for _ in range(int(torch.Size(shape).numel()))]
        return torch.tensor(values, dtype=torch.float64).view(shape).to(dtype)

    def leaf(self, *shape):
        return self.tensor(*shape, dtype=self(torch.float32, torch.float64)).requires_grad_()


def _is_complex(tensor):
    return "complex" in str(tensor.dtype)


def _weighted_sum(tensor, phase):
    values = torch.view_as_real(tensor.clone()) if _is_complex(tensor) else tensor
    return (values.double() * (signal(*values.shape, phase=phase).double() + 0.25)).sum()


def digest(result, *leaves):
    """Dtype, shape and two uneven sums of each tensor in `result`, and of each leaf's gradient."""
    tensors = [result] if isinstance(result, torch.Tensor) else list(result)
    if leaves:
        total = sum(_weighted_sum(tensor, 3) for tensor in tensors if tensor.requires_grad)
        tensors += torch.autograd.grad(total, leaves)
    return [[str(t.dtype)[6:], list(t.shape), *(_weighted_sum(t, phase).item() for phase in (0, 1))] for t in tensors]
