"""The loss scale. torch's GradScaler unscales once a step, while apex does so after every backward pass."""

from typing import Any, Optional

_FIRST_SCALE = 2.0**16
_PASSES_BEFORE_GROWTH = 2000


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
