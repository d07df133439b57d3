"""The `verbose` option of schedulers, where torch has none."""

from typing import Any, Optional

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs


def keep_verbose(position: int, original: Function, args: Args, kwargs: Kwargs) -> Any:
    """`verbose` came after every other parameter. It is stored for subclasses to read."""
    if "verbose" in kwargs and len(args) <= position:
        kwargs = dict(kwargs)
        verbose = kwargs.pop("verbose")
    elif len(args) == position + 1 and isinstance(args[-1], (int, str)):
        args, verbose = args[:-1], args[-1]
    else:
        return DECLINED
    # The constructor takes the first step, which may read it. From 2.2, "deprecated" was the default.
    args[0].verbose = False if verbose == "deprecated" else verbose
    return original(*args, **kwargs)


def print_lr(self: Any, is_verbose: bool, group: int, lr: float, epoch: Optional[float] = None) -> None:
    """Show a group's new learning rate, if `is_verbose`."""
    if is_verbose:
        when = "" if epoch is None else " in epoch {}".format(epoch)
        print("Group {} has the learning rate {:.4e}{}.".format(group, lr, when))
