"""What amp does to an optimizer: master weights, unscaled gradients and skipped steps."""

import functools
from types import MethodType
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

import torch

from torchcompat.engine.tensors.dtypes import HALVES
from torchcompat.patches.torch.amp.unscaling import unscale

from .scaler import LossScaler


class _Master:
    """The float32 weight that the optimizer updates in the place of a model's half one."""

    def __init__(self, weight: torch.Tensor):
        self.weight = weight
        # From the rounded weight, as in apex: that is what a later broadcast makes equal on every rank.
        self.master = torch.nn.Parameter(weight.data.float())
        self.version: Optional[int] = None

    def pull(self) -> None:
        """Follow what others wrote into the model, such as a checkpoint that was loaded after `initialize`."""
        if self.version != self.weight._version:
            exact, rounded = self.master.data, self.weight.data.float()
            exact.copy_(torch.where(exact.to(self.weight.dtype).float() == rounded, exact, rounded))

    def push(self) -> None:
        self.weight.data.copy_(self.master.data)
        self.version = self.weight._version


class Managed:
    """One optimizer's state. Between backward passes, the gradients of its parameters are never scaled."""

    def __init__(self, optimizer: Any, master_weights: bool, report: Callable[[str], None]):
        self.optimizer = optimizer
        self.master_weights = master_weights
        self.report = report
        self.masters: Dict[torch.Tensor, _Master] = {}
        self.overflow: Optional[str] = None
        #: The passes whose gradients are still scaled.
        self.open: Optional["Backward"] = None
        self._override("step", self._step)
        if master_weights:
            self._override("zero_grad", self._zero_grad)

    def _override(self, name: str, replacement: Callable[..., Any]) -> None:
        original = getattr(self.optimizer, name)

        # A real method that keeps the original's marks: learning-rate schedulers need both.
        @functools.wraps(original)
        def method(_: Any, *args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(self.optimizer, name, MethodType(method, self.optimizer))

    def adopt(self) -> None:
        """Put a master in the place of each half parameter, those of groups added later included."""
        for group in self.optimizer.param_groups if self.master_weights else ():
            for position, weight in enumerate(group["params"]):
                if weight.dtype in HALVES:
                    pair = _Master(weight)
                    self.masters[pair.master] = pair
                    group["params"][position] = pair.master
                    if weight in self.optimizer.state:
                        self.optimizer.state[pair.master] = self.optimizer.state.pop(weight)

    def pairs(self) -> Iterator[Tuple[torch.Tensor, torch.Tensor]]:
        """Each parameter that backward reaches, with the one that the optimizer updates."""
        self.adopt()
        for group in self.optimizer.param_groups:
            for updated in group["params"]:
                yield (self.masters[updated].weight if updated in self.masters else updated), updated

    def pull(self) -> None:
        for pair in self.masters.values():
            pair.pull()

    def _step(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self.master_weights and callable(args[0] if args else kwargs.get("closure")):
            raise RuntimeError("amp cannot step with a closure while it keeps master weights. Use opt_level='O1'.")
        if self.open is not None:
            self.open.finish()
        result = None
        if self.overflow is not None:
            self.report(self.overflow)
        else:
            self.pull()
            result = original(*args, **kwargs)
            for pair in self.masters.values():
                pair.push()
        self.overflow = None
        for master in self.masters:  # `model.zero_grad()` cannot reach these.
            master.grad = None
        return result

    def _zero_grad(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        for master, pair in self.masters.items():
            master.grad = pair.weight.grad = None
        return original(*args, **kwargs)


class Backward:
    """Backward passes at one scale. Earlier gradients are set aside for their duration, and added back unscaled."""

    def __init__(self, optimizers: List[Managed], scaler: LossScaler, loss_id: int):
        self.optimizers = optimizers
        self.scaler = scaler
        self.scale = scaler.loss_scale()
        self.loss_id = loss_id
        # By the updated parameter, since two optimizers may share one.
        self.weights = {updated: weight for each in optimizers for weight, updated in each.pairs()}
        self.earlier = {updated: updated.grad for updated, weight in self.weights.items() if updated is weight}
        for weight in self.weights.values():
            weight.grad = None
        for each in optimizers:
            each.open = self

    def abandon(self) -> None:
        """A pass raised, as when memory runs out, and left only some of its gradients."""
        for updated, weight in self.weights.items():
            weight.grad = self.earlier.get(updated)
        for each in self.optimizers:
            each.open = None

    def finish(self, check: bool = True) -> None:
        fresh = {
            updated: weight.grad if updated is weight else weight.grad.detach().float()
            for updated, weight in self.weights.items()
            if weight.grad is not None
        }
        overflowed = unscale(list(fresh.values()), self.scale, check and self.scaler.dynamic)
        for updated in self.weights:
            earlier, new = self.earlier.get(updated, updated.grad), fresh.get(updated)
            if earlier is not None and new is not None:
                in_place = not new.requires_grad and (earlier.is_sparse or not new.is_sparse)
                new = new.add_(earlier.data) if in_place else earlier + new
            total = earlier if new is None else new
            if updated.grad is not total:  # torch 1.0 refuses to be assigned a sparse gradient, even its own.
                updated.grad = total
        if check:
            self.scaler.update(overflowed)
        for each in self.optimizers:
            each.open = None
            if overflowed:
                message = "Gradient overflow.  Skipping step, loss scaler {} reducing loss scale to {}"
                each.overflow = message.format(self.loss_id, self.scaler.loss_scale())
