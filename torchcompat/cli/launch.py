"""What the words after `torchcompat run` start: this Python, or another program."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from typing import Dict, List, Optional

from torchcompat.engine.command_line import CommandLine
from torchcompat.engine.settings_file import is_users_code

_PYTHON = re.compile(r"(python|pypy)[\d.]*[a-z]?(\.exe)?", re.IGNORECASE)
_SHELL_SCRIPTS = ".sh", ".bash"
_IMPORTS = ast.Import, ast.ImportFrom
_SHELL = re.compile(r"(ba|da|z|k)?sh")
#: These start the command that follows their own options.
_PREFIXES = "env", "nice", "nohup", "setsid", "stdbuf", "time", "timeout"
_NOTEBOOK = "torchcompat.cli.notebook"


def command_for(words: List[str], environment: Dict[str, str]) -> List[str]:
    """Whatever python itself can run stays python's. Raises ValueError for what cannot be started with the hook."""
    name = words[0]
    if name.lower().endswith(".ipynb"):
        command = [sys.executable] + _interpreter_options() + ["-m", _NOTEBOOK] + words
        _activate(environment)  # For its `!python` lines.
    elif name.startswith("-") or _is_for_python(name):
        command = [sys.executable] + _interpreter_options() + words
    elif os.path.isfile(name):
        command = (_interpreter_of(name) or ["bash"] * name.endswith(_SHELL_SCRIPTS)) + [os.path.join(".", name)]
        command += words[1:]
        _activate(environment)
    else:
        _activate(environment)
        found = shutil.which(name, path=environment["PATH"])
        if found is None and re.match(r"\w+=", name):
            raise ValueError("set {} before the word torchcompat".format(name.partition("=")[0]))
        if found is None and not (name.endswith(".py") or os.path.dirname(name) or os.path.isdir(name)):
            raise ValueError("{!r} is no file here, and no command on PATH".format(name))
        command = [found] + words[1:] if found else [sys.executable] + words  # python says what is wrong with it.
    started = _interpreter_of(command[0]) + command
    blocker = _PYTHON.fullmatch(os.path.basename(started[0])) and _option_that_skips_startup(started[1:])
    if blocker:
        where = ", in the first line of {},".format(command[0]) if started != command else ""
        text = "python -{}{} would skip our start-up hook. Drop it, or `import torchcompat` instead"
        raise ValueError(text.format(blocker, where))
    return command


def code_of(command: List[str]) -> Optional[str]:
    """The user's script, module, notebook or shell script that the command starts."""
    program, arguments = os.path.basename(command[0]), command[1:]
    if _PYTHON.fullmatch(program):
        line = CommandLine(arguments)
        code = arguments[arguments.index(_NOTEBOOK) + 1] if line.module == _NOTEBOOK else line.code()
    elif program in _PREFIXES:
        starts = (index for index, word in enumerate(arguments) if os.path.isfile(word) or shutil.which(word))
        rest = arguments[next(starts, len(arguments)) :]
        return code_of(rest) if rest else None
    elif _SHELL.fullmatch(program):
        has_no_script = any(re.fullmatch("-[a-z]*c", word) for word in arguments[:2])
        code = None if has_no_script else next(filter(os.path.isfile, arguments), None)
    else:
        code = command[0]
    return code if code and os.path.exists(code) and is_users_code(os.path.realpath(code)) else None


def _is_for_python(name: str) -> bool:
    if os.path.isdir(name):
        return any(os.path.exists(os.path.join(name, "__main__" + end)) for end in (".py", ".pyc"))
    if not os.path.isfile(name) or name.endswith((".py", ".pyw", ".pyc", ".pyz", ".zip")):
        return os.path.exists(name)
    if name.lower().endswith(_SHELL_SCRIPTS + (".exe", ".bat", ".cmd")):
        return False
    interpreter = " ".join(_interpreter_of(name))
    if not interpreter:
        return not (os.access(name, os.X_OK) and b"\0" in _head(name) and not _head(name).startswith(b"PK"))
    try:  # pip starts its scripts with /bin/sh where the path of python is long.
        return "python" in interpreter or any(isinstance(each, _IMPORTS) for each in ast.parse(_head(name)).body)
    except (SyntaxError, ValueError):
        return False


def _head(file: str) -> bytes:
    try:
        with open(file, "rb") as opened:
            return opened.read(1 << 18)
    except OSError:
        return b""


def _interpreter_of(file: str) -> List[str]:
    """What its `#!` line names. A checkout's scripts often lack the permission to run by themselves."""
    line = _head(file).partition(b"\n")[0]
    return os.fsdecode(line[2:]).strip().split(None, 1) if line.startswith(b"#!") else []


def _activate(environment: Dict[str, str]) -> None:
    """After `venv/bin/torchcompat run`, `python` and `torchrun` mean those of that environment."""
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    ours = dict.fromkeys([os.path.dirname(sys.executable), sysconfig.get_path("scripts")])
    absent = [folder for folder in ours if os.path.realpath(folder) not in map(os.path.realpath, folders)]
    environment["PATH"] = os.pathsep.join(absent + folders)


def _option_that_skips_startup(words: List[str]) -> Optional[str]:
    return next((letter for letter in CommandLine(words).switches if letter in "IES"), None)


def _interpreter_options() -> List[str]:
    """Those of `python -O -W error -m torchcompat run`, but for the ones that would skip the hook."""
    options: List[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    unbuffered = ["-u"] if getattr(sys.stdout, "write_through", False) else []
    return [option for option in options if option not in ("-I", "-E", "-S")] + unbuffered
