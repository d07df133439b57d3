"""Putting a check in front of a torch function."""

import threading
from functools import partial
from typing import Any, Callable, Dict, Iterator, Optional

from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, Patch, Wrap, find
from torchcompat.engine.record import log
from torchcompat.engine.tensors.modes import is_compiling

from .blame import with_whereabouts

#: Takes the arguments of the function that it guards, under the same names, and describes their first fault.
#: It touches an argument only once that is known to be a tensor: fx would record whatever is done to a proxy.
Check = Callable[..., Optional[str]]


class _Thread(threading.local):
    #: Inside a call that has passed: `cross_entropy` calls `nll_loss`, which need not wait for the GPU again.
    passed = False


_thread = _Thread()


def guarded(patch: Patch, checks: Dict[str, Check]) -> Iterator[Change]:
    """A wrapper for each of these paths that this torch has."""
    for path, check in checks.items():
        if find(path) is not None:
            name = path.rpartition(".")[2]
            yield Wrap(path, handler=partial(_check_and_call, patch, name, check), counted=False)


def objection(patch: Patch, operation: str, check: Check, args: Args, kwargs: Kwargs) -> Optional[str]:
    """The message of the IndexError, if any. The caller raises it, so that the traceback ends near the user's line."""
    try:
        fault = check(*args, **kwargs)
    except Exception:  # Arguments that a check cannot read are for torch to judge, in its own words.
        log.debug("%s left a call of %s unchecked", patch.name, operation, exc_info=True)
        return None
    if fault is None:
        return None
    patch.fire()
    return with_whereabouts("{}: {}".format(operation, fault))


def _check_and_call(patch: Patch, name: str, check: Check, function: Function, args: Args, kwargs: Kwargs) -> Any:
    if is_compiling() or _thread.passed:
        return DECLINED
    _thread.passed = True
    try:
        message = objection(patch, name, check, args, kwargs)
        if message is not None:
            raise IndexError(message)
        return function(*args, **kwargs)
    finally:
        _thread.passed = False
