"""`torchcompat install`: the author's environment, moved only as far as this Python, platform and torch force.

`project` gathers what `declared` and `imports` read. `choice` picks one package's release through `index`, and `plan`
those of all. `staging` unpacks them beside the environment, `compare` checks their files, and `proof` tries the imports
in a `preview`. `search` repeats that with `repairs` until a plan holds. Only `commit` changes the environment.
`summary` and `report` tell the user, and `steps` takes one run through all of this.
"""

import argparse
import json
import os
import signal
import sys
from datetime import datetime
from pathlib import Path
from typing import Any, Dict, List, NoReturn

from .errors import InstallError, UsageError
from .messages import masked, say, show


def main(words: List[str]) -> int:
    parser = _parser()
    options = parser.parse_args(words)
    result: Dict[str, Any] = {}
    try:
        status = _install(options, result)
    except UsageError as error:
        parser.error(str(error))
    except (InstallError, OSError, KeyboardInterrupt) as error:
        status = 130 if isinstance(error, KeyboardInterrupt) else 1
        result["error"] = str(error) or "interrupted"
        if "changed" in result:  # After the commit the packages are there, whatever else goes wrong.
            result["error"] = result["error"].rstrip(".") + ". The plan was installed."
        else:
            result["status"] = "failed"
        say("torchcompat install: " + result["error"])
    if options.json:
        show(json.dumps(result, indent=2))
    return status


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """It quotes the words that it refuses, such as pip's --index-url with a login."""
        super().error(masked(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="torchcompat install",
        description="Install what an old repository or package needs into this environment. Your torch stays.",
        epilog="It exits with 0 if the entry script's imports work, else with 1; 2 is bad usage, and 130 is Ctrl-C.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a repository's folder, a file of requirements, or a package: TTS==0.22.0")
    add("--dry-run", action="store_true", help="show the plan alone: change nothing, and run no package's code")
    add("--yes", action="store_true", help="do not ask; without it and without a terminal, stop after the plan")
    add("--as-of", metavar="DATE", type=_day, help="the author's day (default: from git, or the package's release)")
    add("--skip", action="append", default=[], metavar="NAME", help="leave this package out, or as you have it")
    text = "also install this, in place of the repository's line for it: any line that pip takes"
    add("--with", dest="added", action="append", default=[], metavar="REQUIREMENT", help=text)
    add("--output", metavar="FILE", type=_output, help="also write exact pins, which `install FILE` reproduces")
    add("--json", action="store_true", help="print the plan and the result as JSON")
    return parser


def _install(options: argparse.Namespace, result: Dict[str, Any]) -> int:
    if sys.hexversion < 0x03080000:
        raise InstallError("uv needs Python 3.8 or later. On this Python, use pip with the author's own pins.")
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _exit_on_signal)
    from .commit import recover

    recover()  # A killed commit may have left `packaging` half replaced, so nothing has imported that yet.
    try:
        from .steps import install

        return install(options, result)
    except ModuleNotFoundError as error:
        raise InstallError("{} is missing. Install us with the extra [install].".format(error.name)) from None


def _exit_on_signal(number: int, frame: object) -> None:
    """As an exception, so that uv is stopped and what was staged is deleted."""
    raise SystemExit(128 + number)


def _output(path: str) -> str:
    folder = Path(os.path.realpath(path)).parent
    needed = [path] if os.path.lexists(path) else []
    if os.path.isfile(path) or not needed:  # A file is written beside its place, and then renamed.
        needed.append(os.path.join(folder, ""))
    if os.path.isdir(path) or not all(os.access(each, os.W_OK) for each in needed):
        raise argparse.ArgumentTypeError("cannot write a file at {}".format(path))
    return path


def _day(text: str) -> str:
    try:
        return str(datetime.strptime(text, "%Y-%m-%d").date())
    except ValueError:
        raise argparse.ArgumentTypeError("{!r} is no date such as 2021-06-30".format(text)) from None
