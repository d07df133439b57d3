"""The fused ops in plain torch: what compilers and tracers see, and what kernels are checked against.

`gate`, `snake` and `anti_aliased_snake` are valid TorchScript.
"""

from typing import Optional, Tuple

import torch
import torch.nn.functional as F
from torch import Tensor

#: What BigVGAN and DAC add to a parameter before they divide by it.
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


def _angle(x: Tensor, alpha: Tensor) -> Tensor:
    """Finite factors whose product overflows must not make the sine NaN. An infinite factor does, by the last term."""
    return (x * alpha).clamp(-3e38, 3e38) + x.detach() * (alpha.detach() * 0)


def snake(x: Tensor, alpha: Tensor, beta: Optional[Tensor]) -> Tensor:
    other = alpha.dtype
    if beta is not None:
        other = beta.dtype
    if x.dtype == torch.float64 or alpha.dtype == torch.float64 or other == torch.float64:
        wide = x.to(torch.float64)
    else:
        wide = x.to(torch.float32)
    per_channel = [-1] + [1] * (x.dim() - 2)
    rate = alpha.to(wide.dtype).reshape(per_channel)
    divisor = rate  # Alpha is widened once, so that its two gradients are added before they are rounded.
    if beta is not None:
        divisor = beta.to(wide.dtype).reshape(per_channel)
    sine = torch.sin(_angle(wide, rate))
    result = wide + sine * sine / (divisor + 1e-9)
    if x.dtype == alpha.dtype and x.dtype == other and x.is_floating_point():
        result = result.to(x.dtype)
    return result


def anti_aliased_snake(
    x: Tensor, up: Tensor, down: Tensor, alpha: Tensor, beta: Optional[Tensor], up_ratio: int, down_ratio: int
) -> Tensor:
    wide, is_uniform = x.to(torch.float32), x.is_floating_point()
    for each in [x, up, down, alpha, alpha if beta is None else beta]:
        is_uniform = is_uniform and each.dtype == x.dtype
        if each.dtype == torch.float64:
            wide = x.to(torch.float64)
    channels, up_taps, down_taps = int(x.size(1)), int(up.size(-1)), int(down.size(-1))
    up = up.to(wide.dtype).reshape(-1, 1, up_taps).expand(channels, 1, up_taps)
    down = down.to(wide.dtype).reshape(-1, 1, down_taps).expand(channels, 1, down_taps)

    margin = up_taps // up_ratio - 1
    fine = F.conv_transpose1d(F.pad(wide, [margin, margin], "replicate"), up, stride=up_ratio, groups=channels)
    start = margin * up_ratio + (up_taps - up_ratio) // 2
    fine = snake(up_ratio * fine[:, :, start : start + up_ratio * x.size(2)], alpha, beta)
    fine = F.pad(fine.to(wide.dtype), [(down_taps - 1) // 2, down_taps // 2], "replicate")
    result = F.conv1d(fine, down, stride=down_ratio, groups=channels)
    if is_uniform and result.dtype == wide.dtype:  # Autocast's choice stands.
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


def snake_gradients(
    grad: Tensor, x: Tensor, alpha: Tensor, beta: Optional[Tensor]
) -> Tuple[Tensor, Tensor, Optional[Tensor]]:
    """Without `beta`, alpha stands in its place and gets its gradient too."""
    wide = torch.float64 if grad.dtype == torch.float64 else torch.float32
    per_channel = [-1] + [1] * (x.dim() - 2)
    grad, values, rate = grad.to(wide), x.to(wide), alpha.to(wide).reshape(per_channel)
    divisor = rate if beta is None else beta.to(wide).reshape(per_channel)
    angle = _angle(values, rate)
    scaled = torch.sin(angle) / (divisor + SNAKE_EPSILON)
    slope = 2 * scaled * torch.cos(angle)
    grad_x = (grad * (1 + slope * rate)).to(x.dtype)
    grad_alpha = (grad * slope * values).sum_to_size(rate.shape).reshape(alpha.shape)
    grad_beta = -(grad * scaled * scaled).sum_to_size(divisor.shape)
    if beta is None:
        return grad_x, (grad_alpha + grad_beta.reshape(alpha.shape)).to(alpha.dtype), None
    return grad_x, grad_alpha.to(alpha.dtype), grad_beta.reshape(beta.shape).to(beta.dtype)
