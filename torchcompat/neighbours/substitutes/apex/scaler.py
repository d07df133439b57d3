"""The loss scale. torch's GradScaler unscales once a step, while apex does so after every backward pass."""

from typing import Any, Dict, List, Optional

import torch

from ....engine import Releases, running

_FIRST_SCALE = 2.0**16
_PASSES_BEFORE_GROWTH = 2000
_FUSED_SINCE = {"cuda": "1.8", "cpu": "2.4"}


class LossScaler:
    """`_loss_scale` and `_unskipped` have apex's names, since programs read and set them."""

    def __init__(self, scale: Any, lowest: Optional[float], highest: float):
        self.dynamic = scale == "dynamic"
        self._loss_scale: float = min(_FIRST_SCALE, highest) if self.dynamic else scale
        self._unskipped = 0
        self._min_loss_scale = lowest
        self._max_loss_scale = highest

    def loss_scale(self) -> float:
        return self._loss_scale

    def update(self, overflowed: bool) -> None:
        self._unskipped = 0 if overflowed else self._unskipped + 1
        if overflowed:
            self._loss_scale = max(self._loss_scale / 2, self._min_loss_scale or 0.0)
        elif self.dynamic and self._unskipped >= _PASSES_BEFORE_GROWTH:
            self._loss_scale, self._unskipped = min(self._loss_scale * 2, self._max_loss_scale), 0


def unscale(gradients: List[torch.Tensor], scale: float, check: bool) -> bool:
    """Divide in place. If asked to `check`, tell whether any is not finite, with one sync for each device and dtype."""
    kinds: Dict[Any, List[torch.Tensor]] = {}
    for gradient in gradients:
        values = gradient.data._values() if gradient.is_sparse else gradient.data
        kinds.setdefault((values.device, values.dtype), []).append(values)
    verdicts = [_unscale_alike(alike, scale) for alike in kinds.values()]
    return check and any(verdict.item() != 0 for verdict in verdicts)


def _unscale_alike(gradients: List[torch.Tensor], scale: float) -> torch.Tensor:
    """Returns zero if all are finite."""
    device, dtype = gradients[0].device, gradients[0].dtype
    verdict = torch.zeros(1, dtype=torch.float32, device=device)
    since = _FUSED_SINCE.get(device.type)
    if since and dtype in (torch.float16, torch.float32) and running(Releases(since=since)):
        inverse = torch.full((1,), 1 / scale, dtype=torch.float32, device=device)
        torch._amp_foreach_non_finite_check_and_unscale_(gradients, verdict, inverse)
        return verdict
    for gradient in gradients:
        verdict += (gradient.mul_(1 / scale) * 0).abs().sum().float()  # Zero times infinity is NaN.
    return verdict
