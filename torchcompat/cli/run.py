"""`torchcompat run`: start the real `python` or any command, with a start-up hook that every child process inherits."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from typing import Dict, List, Optional, Tuple

from torchcompat.engine import options, settings_file
from torchcompat.engine.settings import VARIABLES, split_names
from torchcompat.patches import registry

from . import launch
from .program import GUARD_GROUP

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")

# The files in the folder `startup` read these variables. They spell the names out, to save every child an import.
#: That folder itself, which torchcompat-run.pth puts back on sys.path where a script has replaced PYTHONPATH.
_HOOK_VARIABLE = "_TORCHCOMPAT_RUN_HOOK"
#: The folders of `--path`.
_PATH_VARIABLE = "_TORCHCOMPAT_RUN_PATH"
#: The start of the path of the folder that the processes share. See `program.folder`.
_FOLDER_VARIABLE = "_TORCHCOMPAT_RUN_FOLDER"
#: The process id of the first Python, which sets it itself.
_ROOT_VARIABLE = "_TORCHCOMPAT_RUN_ROOT"
#: It is set by `--report`.
_REPORT_VARIABLE = "_TORCHCOMPAT_RUN_REPORT"

#: The flags that may be repeated, each with a list. They add to the variable of the same name.
_LIST_FLAGS = {
    "written-for": ("RELEASES", "releases whose meanings the program gets, such as 1.2 or 1.8,librosa=0.8.1"),
    "trust": ("NAMES", "modules or classes that checkpoints may hold"),
    "own": ("NAMES", "installed packages that count as your own code"),
    "enable": ("NAMES", "patches or groups to enable"),
    "disable": ("NAMES", "patches or groups to disable"),
}
_TAKE_A_VALUE = ["--" + key for key in (*_LIST_FLAGS, "device", "path")]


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
        _pass_on_the_settings_file(environment, code)
    except ValueError as error:
        parser.error(str(error))
    _warn_of_an_outdated_pin(environment, code)
    _name_a_shared_folder(environment, flags.report)
    _add_the_hook(environment, [os.path.abspath(path) for path in flags.path])
    try:
        return _replace_this_process(command, environment)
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
    for key, (metavar, what) in _LIST_FLAGS.items():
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
    """Our options, and the program's words. Those begin after `--`, or at the first word that is not our option."""
    index = 0
    while index < len(words):
        word = words[index]
        if word == "--":
            return words[:index], words[index + 1 :]
        if not word.startswith("--") and word != "-h":
            break
        index += 2 if word in _TAKE_A_VALUE else 1
    return words[:index], words[index:]


def _add_flags(environment: Dict[str, str], flags: argparse.Namespace) -> None:
    """Put the flags into the variables, where every child process inherits them."""
    added = {key: split_names(",".join(getattr(flags, key))) for key in _LIST_FLAGS}
    if getattr(flags, "written-for") and not added["written-for"]:
        raise ValueError("--written-for: name a release, such as 1.2")
    added["device"] = [] if flags.device is None else [flags.device]
    options.obey(registry, added, lambda key: "--" + key)  # In this process, that only serves to check them.

    for key, variable in VARIABLES.items():
        kept = _not_overridden(key, split_names(environment.get(variable, "")), added)
        if added[key] or variable in environment:
            environment[variable] = ",".join(kept + added[key])
    if added["written-for"]:
        environment[options.FROM_THE_FLAG] = ",".join(added["written-for"])


def _not_overridden(key: str, inherited: List[str], added: Dict[str, List[str]]) -> List[str]:
    """Those values of a variable that still hold beside the flags."""
    if key == "device" and added["device"]:
        return []
    names_in_flags = added["enable"] + added["disable"]
    if key in ("enable", "disable") and names_in_flags:
        # A name is dropped if the flags decide on every patch that it stands for.
        decided = set(registry.select(names_in_flags, ""))
        return [name for name in inherited if not decided.issuperset(registry.select([name], VARIABLES[key]))]
    return inherited


def _pass_on_the_settings_file(environment: Dict[str, str], code: Optional[str]) -> None:
    """Each Python looks for the torchcompat.ini of its own script. One that has none, as `python -c`, gets this one."""
    if code is not None:
        of_an_outer_run = os.environ.get(settings_file.INHERITED, "")
        environment[settings_file.INHERITED] = settings_file.nearest(code) or of_an_outer_run
    file = environment.get(settings_file.INHERITED)
    if file:
        # This checks the file, so that a shell script does not get half way before its first Python refuses it.
        options.obey_file(registry, file, found_from_code=True)


def _warn_of_an_outdated_pin(environment: Dict[str, str], code: Optional[str]) -> None:
    """Where no release is declared, the program would silently get other numbers than its author did."""
    from .pins import outdated_pin

    folder = os.path.dirname(os.path.realpath(code)) if code else os.curdir
    has_a_file = environment.get(settings_file.INHERITED) or settings_file.nearest(folder)
    if has_a_file or environment.get(VARIABLES["written-for"]):
        return
    pin = outdated_pin(folder)
    if pin is not None:
        text = (
            "torchcompat: {0.source} pins {0.library} {0.release}, whose results have since changed silently. "
            "To keep them: torchcompat check --save {0.folder}"
        )
        print(text.format(pin), file=sys.stderr, flush=True)


def _name_a_shared_folder(environment: Dict[str, str], report: bool) -> None:
    """A run inside another one gets a folder of its own, unless the outer run is to report on it."""
    if environment.get(_REPORT_VARIABLE) and not report:
        return
    try:
        environment[_FOLDER_VARIABLE] = os.path.join(tempfile.gettempdir(), "torchcompat-" + os.urandom(12).hex())
    except OSError:  # No folder is writable, so each process prints only what it knows itself.
        environment.pop(_FOLDER_VARIABLE, None)
    environment.pop(_ROOT_VARIABLE, None)
    if report:
        environment[_REPORT_VARIABLE] = "1"


def _add_the_hook(environment: Dict[str, str], import_folders: List[str]) -> None:
    """Put our sitecustomize first on PYTHONPATH, and then the folders of `--path`."""
    inherited = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    inherited = [folder for folder in inherited if folder != _STARTUP]
    environment["PYTHONPATH"] = os.pathsep.join([_STARTUP] + import_folders + inherited)
    environment[_HOOK_VARIABLE] = _STARTUP
    if import_folders:
        environment[_PATH_VARIABLE] = os.pathsep.join(import_folders)


def _replace_this_process(command: List[str], environment: Dict[str, str]) -> int:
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
