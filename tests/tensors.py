"""Inputs that are the same on every release, and comparisons that every release can make."""

import math
import sys

import torch
from packaging.version import Version

RELEASE = Version(torch.__version__).release[:2]


def signal(*shape, phase=0.0):
    """Irregular values between -1 and 1."""
    count = int(torch.Size(shape).numel())
    return torch.tensor([math.sin(0.37 * i * i + 1.3 * i + 0.5 + phase) for i in range(count)]).view(shape)


def leaf(*shape, phase=0.0):
    return signal(*shape, phase=phase).requires_grad_()


def with_gradients(output, *leaves):
    """`output`, and the gradient of each leaf under uneven weights."""
    output.backward((signal(*output.shape, phase=2.0) + 0.25).to(output))
    return [output] + [each.grad for each in leaves]


def with_fixed_weights(module, scale=0.5):
    for index, (_, parameter) in enumerate(sorted(module.named_parameters())):
        parameter.data.copy_(scale * signal(*parameter.shape, phase=index))
    return module


def numbers(tensor):
    return tensor.detach().double().reshape(-1).tolist()


def identical(a, b):
    return (a.dtype, a.shape, repr(numbers(a))) == (b.dtype, b.shape, repr(numbers(b)))


def close(a, b, slack=1):
    """Within the rounding of `a`'s dtype."""
    tolerance = slack * {"torch.float16": 2e-3, "torch.bfloat16": 2e-2}.get(str(a.dtype), 1e-5)
    pairs = zip(numbers(a), numbers(b))
    return a.shape == b.shape and all(math.isclose(x, y, rel_tol=tolerance, abs_tol=tolerance) for x, y in pairs)


def as_a_new_program():
    """Forget which meaning of masks the calls so far have used, or needed. On bare torch there is nothing to forget."""
    getattr(sys.modules.get("torchcompat.engine.ledger"), "used", set()).clear()
    module = sys.modules.get("torchcompat.patches.torch.masks.old_meanings")
    if module and module.History.current:
        history = module.History.current
        history.stop()
        history.start()
