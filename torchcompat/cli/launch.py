"""What the words after `torchcompat run` start: this Python, or another program."""

import ast
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Dict, List, Optional

from torchcompat.engine.cache import cache_folder

_PYTHON = re.compile(r"(python|pypy)[\d.]*[a-z]?(\.exe)?", re.IGNORECASE)
_SHELL_SCRIPTS = ".sh", ".bash"
_IMPORTS = ast.Import, ast.ImportFrom
_REPLACES_PATH = re.compile(r"[^#]*(?<!\w)PYTHONPATH=(?!.*\$\{?PYTHONPATH)")


def command_for(words: List[str], environment: Dict[str, str]) -> List[str]:
    """Whatever python itself can run stays python's. Raises ValueError for what cannot be started with the hook."""
    name = words[0]
    if name.startswith("-") or _is_for_python(name):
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


def keep_the_hook(command: List[str], environment: Dict[str, str], startup: str) -> Optional[str]:
    """The hook travels on PYTHONPATH. Where a shell or `env` is told to replace that, a wrapper puts it back.

    Returns a warning if there is no wrapper to be had.
    """
    if not re.fullmatch(r"(ba|da|z|k)?sh|env", os.path.basename(command[0])):
        return None
    scripts = [word for word in command[1:] if os.path.isfile(word) and not word.endswith(".py")][:1]
    text = "\n".join(command[1:] + [_head(script).decode("utf-8", "replace") for script in scripts])
    if not any(map(_REPLACES_PATH.match, text.split("\n"))):
        return None
    words = {word for word in re.findall(r"[\w./-]+", text) if "/" not in word}
    found = {word: shutil.which(word, path=environment["PATH"]) for word in sorted(words)}
    line = '#!/bin/sh\nPYTHONPATH={}${{PYTHONPATH:+:$PYTHONPATH}} exec {} "$@"\n'
    wrappers = {
        word: line.format(shlex.quote(startup), shlex.quote(os.path.abspath(path)))
        for word, path in found.items()
        if path and (_PYTHON.fullmatch(word) or "python" in " ".join(_interpreter_of(path)))
    }
    cache = cache_folder()  # We are gone by the time that the command ends.
    with suppress(OSError):
        if cache and wrappers and not re.search(r"\bactivate\b", text):  # That puts another python first.
            environment["PATH"] = _folder_with(wrappers, cache) + os.pathsep + environment["PATH"]
            return None
    where = "".join(scripts) or "the command"
    return "{} replaces PYTHONPATH, which turns the patches off. End that value with :$PYTHONPATH".format(where)


def _folder_with(scripts: Dict[str, str], cache: Path) -> str:
    folder = cache / ("commands-" + hashlib.sha256(ascii(scripts).encode()).hexdigest()[:16])
    folder.mkdir(0o700, exist_ok=True)
    for name, text in scripts.items():
        draft = folder / ".{}".format(os.getpid())  # Another run may be starting it just now.
        draft.write_bytes(os.fsencode(text))
        draft.chmod(0o700)
        draft.replace(folder / name)
    return str(folder)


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


def _option_that_skips_startup(program: List[str]) -> Optional[str]:
    words = iter(program)
    for word in words:
        cluster = re.match(r"-([^-cmWX]*)([cmWX]?)(.*)", word)
        if cluster is None:
            break
        switches, takes_value, value = cluster.groups()
        for letter in "IES":
            if letter in switches:
                return letter
        if takes_value in ("c", "m") or word in ("-", "--"):
            break
        if takes_value and not value:
            next(words, None)
    return None


def _interpreter_options() -> List[str]:
    """Those of `python -O -W error -m torchcompat run`, but for the ones that would skip the hook."""
    options: List[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    unbuffered = ["-u"] if getattr(sys.stdout, "write_through", False) else []
    return [option for option in options if option not in ("-I", "-E", "-S")] + unbuffered
