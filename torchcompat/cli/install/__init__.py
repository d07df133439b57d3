"""`torchcompat install`: the author's environment, moved only as far as this Python, platform and torch force.

`project` gathers what `declared` and `imports` read. `choice` dates one package, `plan` has uv settle them all, and
`apply` installs them, with `proof` to test the imports and `environment` to put things back.
"""

import argparse
import json
import os
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any, Dict, List

from torchcompat.cli.output import show

from .errors import InstallError


def main(words: List[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="torchcompat install",
        description="Install what an old repository or package needs into this environment. Your torch stays.",
        epilog="It exits with 0, with 1 for a failure, with 2 for bad usage, or with 130 after Ctrl-C.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a repository's folder, a file of requirements, or a package: TTS==0.22.0")
    add("--dry-run", action="store_true", help="show the plan alone: change nothing, and run no package's code")
    add("--yes", action="store_true", help="do not ask; without it and without a terminal, stop after the plan")
    add("--as-of", metavar="DATE", type=_day, help="the author's day (default: from git, or the package's release)")
    add("--output", metavar="FILE", help="also write exact pins, which `torchcompat install FILE` reproduces")
    add("--json", action="store_true", help="print the plan and the result as JSON")
    options = parser.parse_args(words)
    if options.output and (os.path.isdir(options.output) or not Path(options.output).parent.is_dir()):
        parser.error("--output: cannot write a file at {}".format(options.output))
    if options.output and os.path.realpath(options.output) == os.path.realpath(options.source):
        parser.error("--output would overwrite {}, which it is made from".format(options.source))
    result: Dict[str, Any] = {}
    status = 0
    try:
        _install(options, result)
    except (InstallError, OSError, KeyboardInterrupt) as error:
        status = 130 if isinstance(error, KeyboardInterrupt) else 1
        result.update(status="failed", error=str(error) or "interrupted")
        print("torchcompat install: " + result["error"], file=sys.stderr)
    if options.json:
        show(json.dumps(result, indent=2))
    return status


def _install(options: argparse.Namespace, result: Dict[str, Any]) -> None:
    if sys.hexversion < 0x03080000:
        raise InstallError("uv needs Python 3.8 or later. On this Python, use pip with the author's own pins.")
    try:
        from .steps import install

        with tempfile.TemporaryDirectory(prefix="torchcompat-") as scratch:
            install(options, Path(scratch), result)
    except ModuleNotFoundError as error:
        raise InstallError("{} is missing. Install us with the extra [install].".format(error.name)) from None


def _day(text: str) -> str:
    try:
        return str(datetime.strptime(text, "%Y-%m-%d").date())
    except ValueError:
        raise argparse.ArgumentTypeError("{!r} is no date such as 2021-06-30".format(text)) from None
