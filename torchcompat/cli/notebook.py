"""`torchcompat run demo.ipynb`: the cells, in order, through IPython and without Jupyter."""

import os
import sys
import tempfile
import traceback
import warnings
from importlib.util import find_spec
from types import TracebackType
from typing import Any, List, Optional, Tuple

from torchcompat.source import files, notebooks

from .advice import to_install

_BAD_USAGE = 2


def main(words: List[str]) -> int:
    path = words[0]
    try:
        cells = notebooks.code_cells(files.read(path, notebooks.LARGEST))
    except (OSError, ValueError) as error:
        return _usage_error("{}: {}".format(path, getattr(error, "strerror", None) or error))
    if cells is None:
        return _usage_error("{}: its kernel is not Python's".format(path))
    # `python -m` has put the working directory first, whose modules must not stand in for IPython's.
    if sys.path[:1] in ([""], [os.getcwd()]):
        del sys.path[0]
    if find_spec("IPython") is None:
        return _usage_error("a notebook needs IPython, which is not installed: {}".format(to_install("IPython")))
    with tempfile.TemporaryDirectory(prefix="torchcompat-ipython-") as profile:
        runner = _Runner(profile, os.path.basename(path))
        _act_as_a_kernel(path, words[1:])
        return _run_cells(runner, path, cells)


def _usage_error(message: str) -> int:
    print("torchcompat run: error: " + message, file=sys.stderr)
    return _BAD_USAGE


def _act_as_a_kernel(path: str, arguments: List[str]) -> None:
    """A kernel starts in its notebook's folder, and imports from wherever `%cd` has led it since."""
    folder = os.path.dirname(os.path.abspath(path))
    sys.argv = [os.path.abspath(path), *arguments]
    sys.path[:0] = ["", folder]
    os.chdir(folder)
    os.environ["MPLBACKEND"] = "agg"  # `plt.show()` must not wait for a window to be closed.


def _run_cells(runner: "_Runner", path: str, cells: List[Tuple[int, str]]) -> int:
    for number, source in cells:
        error = runner.run(number, source)
        if isinstance(error, SystemExit) and error.code not in (None, 0):
            print("{}: cell {} failed: it exited with {!r}".format(path, number, error.code), file=sys.stderr)
            return 1
        if isinstance(error, (SystemExit, KeyboardInterrupt)):
            raise error
        if error is not None:
            sys.stdout.flush()
            print("{}: cell {} failed".format(path, number), file=sys.stderr)
            traceback.print_exception(type(error), error, _without_ipython_frames(error.__traceback__))
            sys.last_value = error  # As after a script's failure. The last line of `run` reads it.
            return 1
    return 0


def _without_ipython_frames(frames: Optional[TracebackType]) -> Optional[TracebackType]:
    """The traceback from the cell's own frame on."""
    while frames is not None and frames.tb_frame.f_globals.get("__name__", "").startswith("IPython."):
        frames = frames.tb_next
    return frames


class _Runner:
    """A shell that keeps no history, opens no window, and leaves the reporting of errors to us."""

    def __init__(self, profile: str, name: str):
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        self._name, self._cell = name, 0
        self._error: Optional[BaseException] = None
        config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"cache_size": 0}})
        self._shell: Any = InteractiveShell.instance(config=config, ipython_dir=profile)
        # `%run` and `%%capture` show an error and go on, so some errors never reach the cell's result.
        self._shell.showtraceback = self._shell.showsyntaxerror = self._shell.showindentationerror = self._note_error
        self._shell.enable_matplotlib = lambda gui=None: (None, "agg")
        self._shell.compile.get_code_name = self._code_name
        self._shell.events.register("post_run_cell", self._take_error)
        self._shell.user_ns.update(exit=sys.exit, quit=sys.exit)  # IPython's own would only end a prompt.
        warnings.filterwarnings("ignore", "To exit: use")
        self._compiled_parts = 0
        vars(sys).pop("ps1", None)  # Its presence says that someone sits at a prompt.

    def run(self, number: int, source: str) -> Optional[BaseException]:
        self._cell, self._compiled_parts = number, 0
        self._shell.run_cell(source, store_history=True)
        if "matplotlib.pyplot" in sys.modules:  # Each cell draws on figures of its own, as in Jupyter.
            sys.modules["matplotlib.pyplot"].close("all")
        return self._error

    def _code_name(self, *_: Any) -> str:
        """A magic may compile its body too, which then needs a name of its own."""
        self._compiled_parts += 1
        part = "" if self._compiled_parts == 1 else ", part {}".format(self._compiled_parts)
        return "<{}, cell {}{}>".format(self._name, self._cell, part)

    def _note_error(self, given: Any = None, *_: Any, **options: Any) -> None:
        """IPython calls this in place of showing an error. It may pass the result of `sys.exc_info()`."""
        given = options.get("exc_tuple", given)
        self._error = self._error or (given[1] if isinstance(given, tuple) else sys.exc_info()[1])

    def _take_error(self, result: Any) -> None:
        """The error is taken out of the result. Else it would get its hint twice: after the cell, and at exit."""
        self._error = self._error or result.error_before_exec or result.error_in_exec
        result.error_in_exec = None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
