"""The `torchcompat` command."""

import argparse
import sys
from typing import Optional, Sequence

from .. import __version__
from . import run


def main(argv: Optional[Sequence[str]] = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="torchcompat", description="Run code written for one torch release on the others."
    )
    parser.add_argument("--version", action="version", version="torchcompat " + __version__)
    parser.add_argument("command", choices=["run"], help="run: start a Python program with the patches on")
    parser.parse_args(words[:1])
    return run.main(words[1:])
