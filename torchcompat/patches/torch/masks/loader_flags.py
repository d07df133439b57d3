"""Flags that a process shares with its DataLoader workers, whether they are forked or spawned."""

import mmap
import multiprocessing
import os
import pickle
from typing import Any, Dict, List, Tuple

import torch

WORKER_USED_NEW, USER_IS_OLD = 0, 1
#: The ranks of one run share the memory. So each flag has many places, and one holds the id of the rank that set it.
_PLACES = 256
_KEY = "torchcompat.loader_flags"


class _Blocks(List[Any]):
    """Forked workers inherit the first block. A second, which takes a file, is made only when a child is spawned."""

    def __reduce_ex__(self, protocol: Any) -> Tuple[Any, ...]:
        from multiprocessing.context import get_spawning_popen
        from multiprocessing.reduction import ForkingPickler
        from multiprocessing.sharedctypes import RawArray

        if get_spawning_popen() is None:
            return list, ()
        if len(self) == 1:
            try:
                self.append(RawArray("i", self[0].tolist()))
            except OSError:  # With nowhere to put a file, the child must still start.
                return list, ()
        # The pickler at work was made before the array's class, and does not know it.
        return pickle.loads, (bytes(ForkingPickler.dumps(self[1:])),)


def for_children() -> Dict[str, Any]:
    """The settings that multiprocessing hands to every child."""
    return getattr(multiprocessing.current_process(), "_config", {})


def start() -> None:
    for_children().setdefault(_KEY, _Blocks([memoryview(mmap.mmap(-1, 2 * _PLACES * 4)).cast("i")]))


def stop() -> None:
    for_children().pop(_KEY, None)


def is_a_worker() -> bool:
    return torch.utils.data.get_worker_info() is not None


def _owner_of_the_loader() -> int:
    # Not `getppid()`, which may be a fork server.
    return int(getattr(multiprocessing.current_process(), "_parent_pid")) if is_a_worker() else os.getpid()


def set_flag(flag: int) -> None:
    owner = _owner_of_the_loader()
    for block in for_children().get(_KEY, ()):
        block[flag * _PLACES + owner % _PLACES] = owner


def is_set(flag: int) -> bool:
    owner = _owner_of_the_loader()
    return any(block[flag * _PLACES + owner % _PLACES] == owner for block in for_children().get(_KEY, ()))
