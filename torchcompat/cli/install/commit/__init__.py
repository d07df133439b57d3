"""The one step of `install` that changes the environment: renames, under a lock, all of them or none.

It needs only the standard library, since it must run while `packaging` is half replaced.
"""

import shutil
import signal
import sys
import sysconfig
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterable, Iterator, List, Mapping

from ..errors import InstallError
from . import renames
from .locks import Busy, file_lock

#: site-packages. Our folders lie in it, so that they share its file system, under names that cannot be imported.
SITE = Path(sysconfig.get_path("purelib"))
#: What `install` remembers. It is written through `commit`, like any package's files.
RECORDS = SITE / ".torchcompat"
_LOCK, _WORKSPACE, _IN_USE = ".torchcompat-lock", ".torchcompat-work-", "in-use"
_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"


def recover() -> None:
    """Undo the renames of a commit that was killed, and delete what killed installs had staged."""
    if any(SITE.glob(_WORKSPACE + "*")):
        with locked():
            pass


@contextmanager
def locked() -> Iterator[None]:
    """Inside, no other install commits, and no commit is half done."""
    with _released_whole() as held:
        try:
            try:
                held.enter_context(file_lock(SITE / _LOCK, wait=False))
            except Busy:
                print("Waiting for another install into this environment", file=sys.stderr, flush=True)
                held.enter_context(file_lock(SITE / _LOCK, wait=True))
        except OSError as error:
            raise InstallError("cannot write to this environment ({}). Use a venv of your own.".format(error)) from None
        for folder in sorted(SITE.glob(_WORKSPACE + "*")):
            _clear_if_abandoned(folder)
        yield


@contextmanager
def workspace() -> Iterator[Path]:
    """An empty folder to stage in. It is deleted afterwards, or by the next install if this one is killed."""
    with _released_whole() as held:
        with locked(), _signals_held_back():  # Another install must not find the folder before it is marked as in use.
            folder = Path(tempfile.mkdtemp(prefix=_WORKSPACE, dir=str(SITE)))
            held.callback(_delete, folder)
            held.enter_context(file_lock(folder / _IN_USE, wait=True))
            (folder / "staged").mkdir()
        yield folder / "staged"


def commit(folder: Path, added: Mapping[Any, Any], removed: Mapping[Any, str], copies: Iterable[Any] = ()) -> None:
    """Take the `removed` files away, and give each path in `added` its staged file. Call it inside `locked()`.

    `folder` is the workspace. If this raises, the environment is as it was. If it returns, the change is whole.
    `removed` has the `stamp_of` each file when it was looked at for edits. A later edit stops the commit.
    `copies` are those of the added paths that keep a user's edit, which may outlive an undone commit.
    """
    with _signals_held_back() as arrived:
        try:
            renames.carry_out(folder.parent, added, removed, copies)
        except OSError as error:
            _undo(folder.parent)
            raise InstallError("cannot change this environment, which is as it was: {}".format(error)) from None
        # Ctrl-C has come too late to stop anything, and the user must still learn what was installed.
        arrived[:] = [number for number in arrived if number != signal.SIGINT]


def ignore_requests_to_stop() -> None:
    for name in _SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)


def _undo(folder: Path) -> None:
    set_aside = RECORDS / "set-aside" / folder.name[len(_WORKSPACE) :]
    try:
        renames.undo(folder, set_aside)
    except OSError as error:
        text = "an install stopped halfway, and cannot be undone yet ({}). Mend that, and run `install` again."
        raise InstallError(text.format(error)) from None
    if set_aside.exists():
        text = "Some files could not go back, since you have installed others in their place. They are kept in {}"
        print(text.format(set_aside), file=sys.stderr, flush=True)


def _clear_if_abandoned(folder: Path) -> None:
    try:
        with file_lock(folder / _IN_USE, wait=False), _signals_held_back():
            if renames.is_unfinished(folder):
                _undo(folder)
                print("An earlier install was killed halfway. Its changes are undone.", file=sys.stderr, flush=True)
    except (Busy, FileNotFoundError):  # Its install is still running, or has just deleted it.
        return
    _delete(folder)


def _delete(folder: Path) -> None:
    if not renames.is_unfinished(folder):  # It would hold the only copy of the user's files.
        shutil.rmtree(str(folder), ignore_errors=True)


@contextmanager
def _released_whole() -> Iterator[ExitStack]:
    """A signal during the clean-up waits for its end, so that no lock file or staged file is left."""
    held = ExitStack()
    try:
        yield held
    finally:
        with _signals_held_back():
            held.close()


@contextmanager
def _signals_held_back() -> Iterator[List[int]]:
    """Those that are still in the list at the end are sent again. A signal mask would cover only this thread."""
    arrived: List[int] = []
    gets_signals = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _SIGNALS if gets_signals and hasattr(signal, name)]
    handlers = {number: signal.signal(number, lambda number, frame: arrived.append(number)) for number in numbers}
    try:
        yield arrived
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in arrived:
            signal.raise_signal(number)
