"""A lock that the system releases when its process dies."""

import errno
import os
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Iterator

_SECONDS_BETWEEN_TRIES = 0.1


class Busy(Exception):
    """Another process holds the lock."""


@contextmanager
def file_lock(path: Path, wait: bool) -> Iterator[None]:
    """The file is there only while the lock is held."""
    while True:
        with open(path, "ab") as file:  # NFS locks only a file that is open for writing.
            if _try_to_lock(file) and _is_still_at(file, path):
                try:
                    yield
                finally:
                    with suppress(OSError):  # Windows cannot delete an open file.
                        path.unlink()
                return
        if not wait:
            raise Busy
        time.sleep(_SECONDS_BETWEEN_TRIES)


def _try_to_lock(file: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True


def _is_still_at(file: IO[bytes], path: Path) -> bool:
    """The last holder may have deleted it since we opened it."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
