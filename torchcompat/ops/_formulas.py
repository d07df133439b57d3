"""The fused ops in plain torch: what compilers and tracers see, and what kernels are checked against.

`gate` and `snake` are valid TorchScript.
"""

from typing import Optional, Tuple

import torch
from torch import Tensor

#: What BigVGAN and DAC add to alpha before they divide by it.
SNAKE_EPSILON = 1e-9


def gate(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == torch.float64 or b.dtype == torch.float64:
        total = a.to(torch.float64) + b.to(torch.float64)
    else:
        total = a.to(torch.float32) + b.to(torch.float32)
    n = total.size(1) // 2
    result = torch.tanh(total[:, :n]) * torch.sigmoid(total[:, n:])
    if a.dtype == b.dtype and a.is_floating_point():
        result = result.to(a.dtype)
    return result


def snake(x: Tensor, alpha: Tensor) -> Tensor:
    if x.dtype == torch.float64 or alpha.dtype == torch.float64:
        wide, rate = x.to(torch.float64), alpha.to(torch.float64)
    else:
        wide, rate = x.to(torch.float32), alpha.to(torch.float32)
    rate = rate.reshape([-1] + [1] * (x.dim() - 2))
    # The clamp keeps a product that overflows from making the sine NaN.
    sine = torch.sin((wide * rate).clamp(-3e38, 3e38))
    result = wide + sine * sine / (rate + 1e-9)
    if x.dtype == alpha.dtype and x.is_floating_point():
        result = result.to(x.dtype)
    return result


def gate_gradient(grad: Optional[Tensor], activations: Tensor, grad_activations: Optional[Tensor] = None) -> Tensor:
    """The gradient of `a + b`. `activations` holds the tanh and the sigmoid, side by side."""
    wide = torch.float64 if activations.dtype == torch.float64 else torch.float32
    tanh, sigmoid = activations.to(wide).chunk(2, 1)
    via_tanh, via_sigmoid = (0, 0) if grad is None else (grad * sigmoid, grad * tanh)
    if grad_activations is not None:
        extra_tanh, extra_sigmoid = grad_activations.chunk(2, 1)
        via_tanh, via_sigmoid = via_tanh + extra_tanh, via_sigmoid + extra_sigmoid
    return torch.cat([via_tanh * (1 - tanh * tanh), via_sigmoid * sigmoid * (1 - sigmoid)], 1).to(activations.dtype)


def snake_gradients(grad: Tensor, x: Tensor, alpha: Tensor) -> Tuple[Tensor, Tensor]:
    wide = torch.float64 if grad.dtype == torch.float64 else torch.float32
    grad, values, rate = grad.to(wide), x.to(wide), alpha.to(wide).reshape([-1] + [1] * (x.dim() - 2))
    phase = (values * rate).clamp(-3e38, 3e38)
    scaled = torch.sin(phase) / (rate + SNAKE_EPSILON)
    slope = 2 * scaled * torch.cos(phase)
    grad_alpha = (grad * (slope * values - scaled * scaled)).sum_to_size(rate.shape)
    return (grad * (1 + slope * rate)).to(x.dtype), grad_alpha.reshape(alpha.shape).to(alpha.dtype)
