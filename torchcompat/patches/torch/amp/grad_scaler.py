"""Dynamic loss scaling, with the interface and the state dict of torch's GradScaler."""

import warnings
from typing import Any, Dict, Optional, Set

import torch

SETTINGS = "scale", "growth_factor", "backoff_factor", "growth_interval"


class GradScaler:
    """Scales the loss up, skips a step whose gradients overflowed, and adapts the scale."""

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ):
        if enabled and device == "cuda" and not torch.cuda.is_available():
            warnings.warn("GradScaler is off, because it is for CUDA and there is no GPU.", stacklevel=3)
            enabled = False
        if enabled and not backoff_factor < 1 < growth_factor:
            raise ValueError("growth_factor must be above 1, and backoff_factor below 1")
        self._enabled = enabled
        self._scale = float(init_scale)
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._growth_tracker = 0
        # Both are by id() of the optimizer, and last until the next update().
        self._overflowed: Dict[int, bool] = {}
        self._stepped: Set[int] = set()

    def scale(self, outputs: Any) -> Any:
        if not self._enabled:
            return outputs
        if isinstance(outputs, torch.Tensor):
            # The default scale is itself too large for half.
            return (outputs.float() if outputs.dtype == torch.float16 else outputs) * self._scale
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled

    def unscale_(self, optimizer: Any) -> None:
        if not self._enabled:
            return
        if id(optimizer) in self._overflowed:
            raise RuntimeError("this optimizer's gradients have been unscaled already since the last update()")
        gradients = [p.grad.data for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        if any(gradient.dtype == torch.float16 for gradient in gradients):
            raise ValueError("half gradients cannot be unscaled: keep the parameters in float")
        from .unscaling import unscale

        self._overflowed[id(optimizer)] = unscale(gradients, self._scale, check=True)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("an enabled GradScaler cannot step with a closure")
        if id(optimizer) in self._stepped:
            raise RuntimeError("this optimizer has stepped already since the last update()")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return None if self._overflowed[id(optimizer)] else optimizer.step(*args, **kwargs)

    def update(self, new_scale: Optional[Any] = None) -> None:
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = float(new_scale)
        elif not self._overflowed:
            raise RuntimeError("update() needs a step() or an unscale_() before it")
        elif any(self._overflowed.values()):
            self._scale *= self._backoff_factor
            self._growth_tracker = 0
        else:
            self._growth_tracker += 1
            if self._growth_tracker == self._growth_interval:
                self._growth_tracker = 0
                if self._scale * self._growth_factor <= torch.finfo(torch.float32).max:
                    self._scale *= self._growth_factor
        self._overflowed.clear()
        self._stepped.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> Dict[str, Any]:
        if not self._enabled:
            return {}
        return {**{name: getattr(self, "_" + name) for name in SETTINGS}, "_growth_tracker": self._growth_tracker}

    def load_state_dict(self, state_dict: Dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("the state dict is empty, as that of a disabled GradScaler is")
        for name in SETTINGS:
            setattr(self, "_" + name, state_dict[name])
        self._growth_tracker = state_dict["_growth_tracker"]


class CudaGradScaler(GradScaler):
    """`torch.cuda.amp.GradScaler`, which takes no device."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__("cuda", *args, **kwargs)
