"""The public base class of schedulers, for releases that have only the private one."""

from abc import ABCMeta
from typing import Any, List

from torch.optim.lr_scheduler import _LRScheduler


class LRScheduler(_LRScheduler, metaclass=ABCMeta):
    """Base class of learning-rate schedulers. torch's own count as its subclasses."""

    def __init__(self, *args: Any, **kwargs: Any):
        super().__init__(*args, **kwargs)

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        return True if cls is LRScheduler and issubclass(other, _LRScheduler) else NotImplemented


def get_last_lr(self: Any) -> List[float]:
    """The learning rate of each parameter group."""
    return [group["lr"] for group in self.optimizer.param_groups]
