"""`torchcompat run`: start the real `python` or any command, with a start-up hook that every child process inherits."""

import argparse
import os
import signal
import subprocess
import sys
from typing import Dict, List, Optional, Tuple

from torchcompat.engine import options, settings_file
from torchcompat.engine.settings import VARIABLES, split_names
from torchcompat.patches import registry

from . import launch
from .program import GUARD_GROUP, PATH_VARIABLE, folder

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
#: torchcompat-run.pth reads it, and puts that folder back on the path where a script has replaced PYTHONPATH.
_HOOK_VARIABLE = "_TORCHCOMPAT_RUN_HOOK"
#: The flags that may be repeated, each with a list. They add to the variable of the same name.
_LISTS = {
    "written-for": ("RELEASES", "releases whose meanings the program gets, such as 1.2 or 1.8,librosa=0.8.1"),
    "trust": ("NAMES", "modules or classes that checkpoints may hold"),
    "own": ("NAMES", "installed packages that count as your own code"),
    "enable": ("NAMES", "patches or groups to enable"),
    "disable": ("NAMES", "patches or groups to disable"),
}
_TAKE_A_VALUE = ["--" + key for key in (*_LISTS, "device", "path")]


def main(words: List[str]) -> int:
    parser = _parser()
    ours, program = _split(words)
    flags = parser.parse_args(ours)
    if not program:
        parser.error("name a script or a notebook to run, a module with -m, or a command")
    for path in flags.path:
        if not os.path.isdir(path):
            parser.error("--path: {} is not a folder".format(path))

    environment = dict(os.environ)
    try:
        _add_flags(environment, flags)
        command = launch.command_for(program, environment)
        code = launch.code_of(command)
        _pass_on_the_file(environment, code)
    except ValueError as error:
        parser.error(str(error))
    _tell_of_an_outdated_pin(environment, code)
    folder.prepare(environment, flags.report)
    inherited = environment.get("PYTHONPATH")
    paths = [path for path in inherited.split(os.pathsep) if path != _STARTUP] if inherited else []
    environment["PYTHONPATH"] = os.pathsep.join([_STARTUP, *map(os.path.abspath, flags.path), *paths])
    environment[_HOOK_VARIABLE] = _STARTUP
    if flags.path:
        environment[PATH_VARIABLE] = os.pathsep.join(map(os.path.abspath, flags.path))
    try:
        return _become(command, environment)
    except OSError as error:
        parser.error("cannot start {}: {}".format(command[0], error.strerror))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="torchcompat run",
        usage="%(prog)s [options] [python options] (script.py | -m module | -c code) [args ...]\n"
        "       %(prog)s [options] (notebook.ipynb | command) [args ...]",
        description="Run a Python program or any command, with the patches on in every Python that it starts.",
        epilog="The flags beat the variables, which beat the repository's torchcompat.ini.",
        allow_abbrev=False,
    )
    for key, (metavar, what) in _LISTS.items():
        text = "{}, separated by commas; adds to {}".format(what, VARIABLES[key])
        parser.add_argument("--" + key, dest=key, action="append", default=[], metavar=metavar, help=text)
    text = "send hard-coded CUDA to cpu, or with auto do so only where there is no GPU; sets " + VARIABLES["device"]
    parser.add_argument("--device", help=text)
    text = "raise IndexError for a bad index before a kernel sees it; the same as --enable guards"
    parser.add_argument("--guard", dest="enable", action="append_const", const=GUARD_GROUP, help=text)
    text = "at exit, list the patches that fired, at which of your lines, and the edit that makes each needless"
    parser.add_argument("--report", action="store_true", help=text)
    text = "a folder to import from, such as the repository's root; adds to PYTHONPATH"
    parser.add_argument("--path", action="append", default=[], metavar="FOLDER", help=text)
    return parser


def _split(words: List[str]) -> Tuple[List[str], List[str]]:
    """Our options come first. From the first word that is not one, everything belongs to the program."""
    index = 0
    while index < len(words) and words[index] != "--" and (words[index].startswith("--") or words[index] == "-h"):
        index += 2 if words[index] in _TAKE_A_VALUE else 1
    return words[:index], words[index + 1 :] if words[index : index + 1] == ["--"] else words[index:]


def _add_flags(environment: Dict[str, str], flags: argparse.Namespace) -> None:
    """Children inherit the flags as variables. A name in a flag overrides each name of a variable that it covers."""
    added = {key: split_names(",".join(getattr(flags, key))) for key in _LISTS}
    if getattr(flags, "written-for") and not added["written-for"]:
        raise ValueError("--written-for: name a release, such as 1.2")
    added["device"] = [] if flags.device is None else [flags.device]
    options.obey(registry, added, lambda key: "--" + key)  # Here that only checks them.
    names = added["enable"] + added["disable"]
    switched = set(registry.select(names, "")) if names else set()
    for key, variable in VARIABLES.items():
        kept = split_names(environment.get(variable, ""))
        if key in ("enable", "disable") and switched:
            kept = [name for name in kept if not switched.issuperset(registry.select([name], variable))]
        if key == "device" and added[key]:
            kept = []
        if added[key] or variable in environment:
            environment[variable] = ",".join(kept + added[key])
    if added["written-for"]:
        environment[options.FROM_THE_FLAG] = ",".join(added["written-for"])


def _pass_on_the_file(environment: Dict[str, str], code: Optional[str]) -> None:
    """Each Python looks for the file of its own script. One that has none, such as `python -c`, gets this one."""
    if code is not None:
        environment[settings_file.INHERITED] = settings_file.nearest(code) or os.environ.get(
            settings_file.INHERITED, ""
        )
    file = environment.get(settings_file.INHERITED)
    if file:
        options.obey_file(registry, file, found_from_code=True)  # A shell script should not start with a bad one.


def _tell_of_an_outdated_pin(environment: Dict[str, str], code: Optional[str]) -> None:
    """Where nothing is declared, the program would silently get other numbers than its author did."""
    from .pins import outdated_pin

    start = os.path.dirname(os.path.realpath(code)) if code else os.curdir
    is_declared = environment.get(settings_file.INHERITED) or environment.get(VARIABLES["written-for"])
    pin = None if is_declared or settings_file.nearest(start) else outdated_pin(start)
    if pin is not None:
        text = "torchcompat: {0.source} pins {0.library} {0.release}, whose results have since changed silently. "
        print((text + "To keep them: torchcompat check --save {0.folder}").format(pin), file=sys.stderr, flush=True)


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
