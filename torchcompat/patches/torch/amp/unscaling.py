"""Taking the loss scale out of gradients, for our GradScaler and the stand-in for apex."""

from typing import Any, Dict, List

import torch

from torchcompat.engine.api import Releases, running

_FUSED_SINCE = {"cuda": "1.8", "cpu": "2.4"}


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
