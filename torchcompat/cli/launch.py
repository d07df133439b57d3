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
_WRAPPER_COMMANDS = "env", "nice", "nohup", "setsid", "stdbuf", "time", "timeout"
_NOTEBOOK = "torchcompat.cli.notebook"
#: Enough of a file to tell what kind of program it is.
_BYTES_TO_READ = 1 << 18


def command_for(words: List[str], environment: Dict[str, str]) -> List[str]:
    """The command to start. It may add to PATH in `environment`.

    Raises ValueError if there is no such program, or if it would start without our hook.
    """
    name = words[0]
    if name.lower().endswith(".ipynb"):
        _activate(environment)  # Its `!python` lines should get this Python too.
        command = [sys.executable] + _interpreter_options() + ["-m", _NOTEBOOK] + words
    elif name.startswith("-") or _is_for_python(name):
        command = [sys.executable] + _interpreter_options() + words
    elif os.path.isfile(name):
        _activate(environment)
        command = _command_for_file(name) + words[1:]
    else:
        _activate(environment)
        command = _command_on_path(name, environment["PATH"]) + words[1:]
    _check_that_the_hook_runs(command)
    return command


def _command_for_file(file: str) -> List[str]:
    """A checkout's scripts often lack the permission to run by themselves, so we start their interpreter."""
    interpreter = _interpreter_of(file)
    if not interpreter and file.endswith(_SHELL_SCRIPTS):
        interpreter = ["bash"]
    return interpreter + [os.path.join(".", file)]


def _command_on_path(name: str, path: str) -> List[str]:
    found = shutil.which(name, path=path)
    if found is not None:
        return [found]
    if re.match(r"\w+=", name):
        raise ValueError("set {} before the word torchcompat".format(name.partition("=")[0]))
    if name.endswith(".py") or os.path.dirname(name) or os.path.isdir(name):
        return [sys.executable, name]  # It was meant as a script, and Python's own error says what is wrong with it.
    raise ValueError("{!r} is no file here, and no command on PATH".format(name))


def _check_that_the_hook_runs(command: List[str]) -> None:
    """With -I or -E, Python ignores PYTHONPATH. With -S it imports no sitecustomize."""
    interpreter = _interpreter_of(command[0])
    program, *arguments = interpreter + command
    if not _PYTHON.fullmatch(os.path.basename(program)):
        return
    for letter in CommandLine(arguments).switches:
        if letter in "IES":
            where = ", in the first line of {},".format(command[0]) if interpreter else ""
            text = "python -{}{} would skip our start-up hook. Drop it, or `import torchcompat` instead"
            raise ValueError(text.format(letter, where))


def code_of(command: List[str]) -> Optional[str]:
    """The path of the user's script, module, notebook or shell script that the command starts."""
    code = _file_started_by(command)
    if code and os.path.exists(code) and is_users_code(os.path.realpath(code)):
        return code
    return None


def _file_started_by(command: List[str]) -> Optional[str]:
    program, arguments = os.path.basename(command[0]), command[1:]
    if _PYTHON.fullmatch(program):
        line = CommandLine(arguments)
        return arguments[arguments.index(_NOTEBOOK) + 1] if line.module == _NOTEBOOK else line.code()
    if program in _WRAPPER_COMMANDS:
        for index, word in enumerate(arguments):
            if os.path.isfile(word) or shutil.which(word):
                return _file_started_by(arguments[index:])
        return None
    if _SHELL.fullmatch(program):
        runs_a_string = any(re.fullmatch("-[a-z]*c", word) for word in arguments[:2])
        return None if runs_a_string else next(filter(os.path.isfile, arguments), None)
    return command[0]


def _is_for_python(name: str) -> bool:
    """Whether `python name` is the way to run this file or folder."""
    if os.path.isdir(name):
        return any(os.path.exists(os.path.join(name, main)) for main in ("__main__.py", "__main__.pyc"))
    if not os.path.isfile(name):
        return os.path.exists(name)  # It may be a pipe, such as /dev/stdin.
    if name.endswith((".py", ".pyw", ".pyc", ".pyz", ".zip")):
        return True
    if name.lower().endswith(_SHELL_SCRIPTS + (".exe", ".bat", ".cmd")):
        return False
    interpreter = " ".join(_interpreter_of(name))
    if not interpreter:
        return not _is_a_binary_program(name)
    # Where the path of Python is long, pip's scripts begin with `#!/bin/sh` and still are Python.
    return "python" in interpreter or _parses_and_imports(name)


def _is_a_binary_program(file: str) -> bool:
    start = _first_bytes(file)
    is_a_zip_archive = start.startswith(b"PK")
    return os.access(file, os.X_OK) and b"\0" in start and not is_a_zip_archive


def _parses_and_imports(file: str) -> bool:
    try:
        tree = ast.parse(_first_bytes(file))
    except (SyntaxError, ValueError):
        return False
    return any(isinstance(statement, _IMPORTS) for statement in tree.body)


def _first_bytes(file: str) -> bytes:
    try:
        with open(file, "rb") as opened:
            return opened.read(_BYTES_TO_READ)
    except OSError:
        return b""


def _interpreter_of(file: str) -> List[str]:
    """The program in its `#!` line, and that line's one argument if it has one. Empty without such a line."""
    line = _first_bytes(file).partition(b"\n")[0]
    return os.fsdecode(line[2:]).strip().split(None, 1) if line.startswith(b"#!") else []


def _activate(environment: Dict[str, str]) -> None:
    """Put this environment's scripts on PATH, so that `python` and `torchrun` mean its own, as after `activate`."""
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    ours = dict.fromkeys([os.path.dirname(sys.executable), sysconfig.get_path("scripts")])
    absent = [folder for folder in ours if os.path.realpath(folder) not in map(os.path.realpath, folders)]
    environment["PATH"] = os.pathsep.join(absent + folders)


def _interpreter_options() -> List[str]:
    """The options that this Python got, as in `python -O -m torchcompat run`, without those that skip the hook."""
    options: List[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    unbuffered = ["-u"] if getattr(sys.stdout, "write_through", False) else []
    return [option for option in options if option not in ("-I", "-E", "-S")] + unbuffered
