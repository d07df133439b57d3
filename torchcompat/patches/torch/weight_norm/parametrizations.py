"""Weight norm and spectral norm as parametrizations, with the state-dict keys of torch's own."""

from functools import partial
from typing import Any, Dict, Optional, Tuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, find, running

from .parametrize import register_parametrization

# torch's own: this module is imported before the name is supplied.
NATIVE = find("torch.nn.utils.parametrize.register_parametrization")
#: 1.9 cannot compute one tensor from several, and up to 1.12 a parametrized module cannot be deep-copied.
NATIVE_SUFFICES = NATIVE is not None and not running(Releases(before="1.13"))


class _WeightNorm(nn.Module):
    def __init__(self, dim: Optional[int]):
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return torch._weight_norm(direction, length, self.dim)

    def right_inverse(self, weight: Tensor) -> Tuple[Tensor, Tensor]:
        return torch.norm_except_dim(weight, 2, self.dim), weight


def weight_norm(module: Any, name: str = "weight", dim: Optional[int] = 0) -> Any:
    """Train the length and the direction of a weight separately. State dicts of the hook form load too."""
    (NATIVE if NATIVE_SUFFICES else register_parametrization)(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(partial(_rename_hook_keys, name))
    return module


def _rename_hook_keys(name: str, state: Dict[str, Any], prefix: str, *unused: Any) -> None:
    keys = prefix + name + "_g", prefix + name + "_v"
    if all(key in state for key in keys):
        for index, key in enumerate(keys):
            state["{}parametrizations.{}.original{}".format(prefix, name, index)] = state.pop(key)


class _SpectralNorm(nn.Module):
    def __init__(self, weight: Tensor, iterations: int, dim: int, eps: float):
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = iterations, dim % weight.dim(), eps
        if weight.dim() > 1:
            matrix = self._matrix(weight.detach())
            for name, size in zip(("_u", "_v"), matrix.shape):
                self.register_buffer(name, F.normalize(matrix.new_empty((size,)).normal_(), dim=0, eps=eps))
            self._iterate(matrix, 15)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.dim() == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = self._matrix(weight)
        if self.training:
            self._iterate(matrix.detach(), self.n_power_iterations)
        # A discriminator runs twice before backward, and the second run overwrites the buffers.
        left, right = (vector.clone() for vector in self.buffers())
        return weight / torch.dot(left, torch.mv(matrix, right))

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight

    def _matrix(self, weight: Tensor) -> Tensor:
        order = [self.dim] + [axis for axis in range(weight.dim()) if axis != self.dim]
        return weight.permute(order).reshape(weight.size(self.dim), -1)

    def _iterate(self, matrix: Tensor, times: int) -> None:
        left, right = self.buffers()
        for _ in range(times):
            left.copy_(F.normalize(torch.mv(matrix, right), dim=0, eps=self.eps))
            right.copy_(F.normalize(torch.mv(matrix.t(), left), dim=0, eps=self.eps))


def spare_saved_vectors(update: Function, args: Args, kwargs: Kwargs) -> Any:
    """1.9's own overwrites the vectors that the previous forward pass saved for backward, and copies them too late."""
    norm = args[0]
    if norm.u is not None and norm.v is not None:
        norm.u, norm.v = norm.u.clone(), norm.v.clone()
    return DECLINED


def spectral_norm(
    module: Any, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: Optional[int] = None
) -> Any:
    """Divide a weight by its largest singular value, which power iteration estimates."""
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError("{} has no parameter or buffer named {!r}".format(type(module).__name__, name))
    if n_power_iterations <= 0:
        raise ValueError("n_power_iterations must be positive, but is {}".format(n_power_iterations))
    if dim is None:
        dim = int(isinstance(module, (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)))
    return register_parametrization(module, name, _SpectralNorm(weight, n_power_iterations, dim, eps))
