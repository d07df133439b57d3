"""Putting `_LRScheduler` back among the bases of schedulers. A metaclass would clash with those of users' classes."""

from contextlib import suppress
from typing import Any, Iterator

from torch.optim import lr_scheduler
from torch.optim.lr_scheduler import LRScheduler, _LRScheduler

from torchcompat.engine.api import Change, Supply


def _bases_for(scheduler: type) -> Any:
    return tuple(_LRScheduler if base is LRScheduler else base for base in scheduler.__bases__)


def _adopt(cls: Any, **options: Any) -> None:
    super(LRScheduler, cls).__init_subclass__(**options)
    if LRScheduler in cls.__bases__:
        with suppress(TypeError):  # It names both bases.
            cls.__bases__ = _bases_for(cls)


def changes() -> Iterator[Change]:
    """ReduceLROnPlateau never was one, and old code tells by that which `step` takes a loss."""
    for name, each in vars(lr_scheduler).items():
        if each in LRScheduler.__subclasses__() and name not in ("_LRScheduler", "ReduceLROnPlateau"):
            yield Supply("{}.{}.__bases__".format(lr_scheduler.__name__, name), value=_bases_for(each))
    adopt: Any = classmethod(_adopt)  # type: ignore[arg-type]
    yield Supply(lr_scheduler.__name__ + ".LRScheduler.__init_subclass__", value=adopt, counted=False)
