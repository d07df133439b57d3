"""The `torchcompat` command. A program under `run` imports this package too, so `main` makes its own imports."""

import sys

from torchcompat import __version__, _bad_variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Optional, Sequence


def main(argv: "Optional[Sequence[str]]" = None) -> int:
    import argparse
    from importlib import import_module

    words = list(sys.argv[1:] if argv is None else argv)
    commands = {
        "run": "start a Python program, or any command, with the patches on",
        "doctor": "describe this Python, torch and GPU for a bug report, and call out what does not fit",
        "bench": "measure the kernels, whole models and our overhead, on a GPU if there is one",
        "check": "read a repository without running it, and list what a torch release would break",
        "install": "install what an old repository needs, and leave your torch as it is",
    }
    parser = argparse.ArgumentParser(
        prog="torchcompat",
        usage="%(prog)s [-h] [--version] {{{}}} ...".format(",".join(commands)),
        description="Run code written for one torch release on the others.",
        epilog="commands:\n" + "".join("  {:9}{}\n".format(*command) for command in commands.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version="torchcompat " + __version__)
    parser.add_argument("command", choices=list(commands), metavar="command", help="one of those below")
    command = parser.parse_args(words[:1]).command
    if _bad_variable is not None and command != "doctor":
        parser.error(str(_bad_variable))
    return import_module("." + command, __name__).main(words[1:])
