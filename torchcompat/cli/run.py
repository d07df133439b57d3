"""`torchcompat run`: start the real `python` or any command, with a start-up hook that every child process inherits."""

import argparse
import os
import signal
import subprocess
import sys
from typing import Any, Dict, List, Tuple

from torchcompat import _registry
from torchcompat.engine import settings
from torchcompat.engine.settings import DISABLE_VARIABLE, ENABLE_VARIABLE, split_names

from . import launch
from .program import GUARD_GROUP, folder

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_NAME_OPTIONS = {"--enable": ENABLE_VARIABLE, "--disable": DISABLE_VARIABLE}
#: The variable that each adds to, its check, and what it names.
_LIST_OPTIONS: Dict[str, Any] = {
    "--trust": (settings.TRUST_VARIABLE, settings.checked_names, "modules or classes that checkpoints may hold"),
    "--own": (settings.OWN_VARIABLE, settings.checked_packages, "installed packages that count as your own code"),
}


def main(words: List[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="torchcompat run",
        usage="%(prog)s [options] [python options] (script.py | -m module | -c code) [args ...]\n"
        "       %(prog)s [options] command [args ...]",
        description="Run a Python program or any command, with the patches on in every Python that it starts.",
        allow_abbrev=False,
    )
    for option, variable in _NAME_OPTIONS.items():
        text = "patches or groups to {}, separated by commas; adds to {}".format(option[2:], variable)
        parser.add_argument(option, dest=variable, action="append", default=[], metavar="NAMES", help=text)
    for option, (variable, _, what) in _LIST_OPTIONS.items():
        text = "{}, separated by commas; adds to {}".format(what, variable)
        parser.add_argument(option, action="append", default=[], metavar="NAMES", help=text)
    text = "the torch release, such as 1.2, whose meaning the program gets; sets " + settings.WRITTEN_FOR_VARIABLE
    parser.add_argument("--written-for", metavar="RELEASE", help=text)
    text = "send hard-coded CUDA to this device, such as cpu; sets " + settings.DEVICE_VARIABLE
    parser.add_argument("--device", help=text)
    text = "raise IndexError for a bad index before a kernel sees it; the same as --enable guards"
    parser.add_argument("--guard", dest=ENABLE_VARIABLE, action="append_const", const=GUARD_GROUP, help=text)
    text = "at exit, list the patches that fired, at which of your lines, and the edit that makes each needless"
    parser.add_argument("--report", action="store_true", help=text)
    text = "a folder to import from, such as the repository's root; adds to PYTHONPATH"
    parser.add_argument("--path", action="append", default=[], metavar="FOLDER", help=text)
    ours, program = _split(words)
    options = parser.parse_args(ours)
    if not program:
        parser.error("name a script to run, a module with -m, or a command")
    for path in options.path:
        if not os.path.isdir(path):
            parser.error("--path: {} is not a folder".format(path))

    environment = dict(os.environ)
    try:
        _add_names(environment, vars(options))
        _add_settings(environment, options)
        command = launch.command_for(program, environment)
    except ValueError as error:
        parser.error(str(error))
    warning = launch.keep_the_hook(command, environment, _STARTUP)
    if warning:
        print("torchcompat: " + warning, file=sys.stderr, flush=True)
    folder.prepare(environment, options.report)
    inherited = environment.get("PYTHONPATH")
    paths = [path for path in inherited.split(os.pathsep) if path != _STARTUP] if inherited else []
    environment["PYTHONPATH"] = os.pathsep.join([_STARTUP, *map(os.path.abspath, options.path), *paths])
    try:
        return _become(command, environment)
    except OSError as error:
        parser.error("cannot start {}: {}".format(command[0], error.strerror))


def _split(words: List[str]) -> Tuple[List[str], List[str]]:
    """Our options come first. From the first word that is not one, everything belongs to the program."""
    index = 0
    while index < len(words) and words[index] != "--" and (words[index].startswith("--") or words[index] == "-h"):
        index += 2 if words[index] in (*_NAME_OPTIONS, *_LIST_OPTIONS, "--written-for", "--device", "--path") else 1
    return words[:index], words[index + 1 :] if words[index : index + 1] == ["--"] else words[index:]


def _add_names(environment: Dict[str, str], given: Dict[str, List[str]]) -> None:
    """A name on the command line overrides the same name in the opposite variable."""
    added = {variable: split_names(",".join(given[variable])) for variable in _NAME_OPTIONS.values()}
    overridden = set().union(*added.values())
    for option, variable in _NAME_OPTIONS.items():
        _registry.select(added[variable], option)
        if overridden:
            kept = [name for name in split_names(environment.get(variable, "")) if name not in overridden]
            environment[variable] = ",".join(kept + added[variable])


def _add_settings(environment: Dict[str, str], options: argparse.Namespace) -> None:
    for option, (variable, check, _) in _LIST_OPTIONS.items():
        added = check(split_names(",".join(getattr(options, option[2:]))), option)
        if added:
            environment[variable] = ",".join(split_names(environment.get(variable, "")) + added)
    if options.written_for is not None:
        environment[settings.WRITTEN_FOR_VARIABLE] = settings.checked_release(options.written_for, "--written-for")
    if options.device is not None:
        environment[settings.DEVICE_VARIABLE] = settings.checked_device(options.device, "--device")


def _become(command: List[str], environment: Dict[str, str]) -> int:
    if os.name == "posix":
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(command[0], command, environment)
    return _wait_for(command, environment)


def _wait_for(command: List[str], environment: Dict[str, str]) -> int:
    """Windows cannot replace a process. Ctrl-C reaches the whole console, so the child alone decides on it."""
    child = subprocess.Popen(command, env=environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    status = child.wait()
    # A crash there has a status such as 0xC0000005, and sys.exit makes -1 of whatever overflows a signed 32 bits.
    return status - 2**32 if status >= 2**31 else status
