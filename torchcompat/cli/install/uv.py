"""Running uv on this Python. It makes every request, so the user's logins, certificates and limits all hold."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterable, List, Mapping, NamedTuple, Optional, Sequence, Set, TypeVar

from . import pip_settings
from .errors import InstallError
from .messages import say

_PROGRESS = re.compile(r"\s*Downloading ")
_STATUS_LINE = re.compile(r"\s*(Downloading|Downloaded|Using \w*Python|Resolved|Building|Built|Updating|Updated) ")
#: Most of a run of uv is spent waiting for the index.
_PARALLEL_RUNS = 8
Item = TypeVar("Item")
Result = TypeVar("Result")


class Reply(NamedTuple):
    succeeded: bool
    output: str
    errors: str

    def as_error(self) -> InstallError:
        advice = "" if "Hash mismatch" in self.errors else "\nCheck the network, and the index in pip's settings."
        return InstallError("uv says:\n" + self.errors + advice)


class Uv:
    def __init__(self, scratch: Path, pip: pip_settings.Settings):
        self.scratch = scratch
        self._program = _find_program()
        self._variables, self._options = pip_settings.as_variables(pip), pip_settings.as_options(pip)
        self._lock, self._is_stopped = threading.Lock(), False
        self._running: Set["subprocess.Popen[str]"] = set()

    def pip(
        self,
        words: Sequence[str],
        lines: Iterable[str],
        tables: str = "",
        variables: Optional[Mapping[str, str]] = None,
    ) -> Reply:
        """`words` end where a file of requirements would follow. The lines go through a pipe: they may hold a login.

        `tables` is TOML that adds to the user's settings, with `{uv}` before the name of each table.
        """
        command = [self._program, "pip", words[0], "--python", sys.executable, "--color", "never"]
        command += [*self._options, *self._settings(tables), *words[1:], "-"]
        errors: List[str] = []
        with tempfile.TemporaryFile("w+", encoding="utf-8", dir=self.scratch) as output:
            child = self._start(command, stdout=output, env={**self._variables, **(variables or {})})
            with child:
                assert child.stdin and child.stderr
                try:
                    _send(child, "".join(line + "\n" for line in lines))
                    for line in child.stderr:
                        if _PROGRESS.match(line):
                            say("  " + line.strip())
                        if not _STATUS_LINE.match(line):
                            errors.append(line)
                except BaseException:
                    child.kill()
                    raise
            with self._lock:
                self._running.remove(child)
            output.seek(0)
            return Reply(child.returncode == 0, output.read(), "".join(errors).strip())

    def file(self, lines: Iterable[str]) -> str:
        with tempfile.NamedTemporaryFile("w", suffix=".txt", dir=self.scratch, delete=False, encoding="utf-8") as file:
            file.writelines(line + "\n" for line in lines)
        return Path(file.name).as_uri()  # uv splits the path of a list at spaces.

    def for_each(self, job: Callable[[Item], Result], items: Sequence[Item]) -> List[Result]:
        """Several at once. An error or a signal ends them all before it is raised."""
        with ThreadPoolExecutor(_PARALLEL_RUNS) as pool:
            try:
                return list(pool.map(job, items))
            except BaseException:
                self._stop()
                raise

    def _start(self, command: List[str], **options: Any) -> "subprocess.Popen[str]":
        with self._lock:
            if self._is_stopped:
                raise InstallError("interrupted")
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", errors="replace", **options
            )
            self._running.add(child)
            return child

    def _stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for child in self._running:
                child.kill()

    def _settings(self, tables: str) -> List[str]:
        """uv adds a project's settings to the user's. Ours is a workspace, so no repository above it is read."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        users_file = self._variables.get("UV_CONFIG_FILE")
        project = "[tool.uv.workspace]\n" + tables.replace("{uv}", "tool.uv.")
        (folder / "pyproject.toml").write_text(project, encoding="utf-8")
        options = ["--project", str(folder)]
        if tables and (users_file or pip_settings.is_on(self._variables.get("UV_NO_CONFIG", ""))):
            # With either of these uv reads no project.
            text = Path(users_file).read_text(encoding="utf-8") if users_file else ""
            (folder / "all.toml").write_text(text + "\n" + tables.replace("{uv}", ""), encoding="utf-8")
            options += ["--config-file", str(folder / "all.toml")]
        return options


def _send(child: "subprocess.Popen[str]", text: str) -> None:
    assert child.stdin
    try:
        with child.stdin:
            child.stdin.write(text)
    except BrokenPipeError:  # It has refused its options, and says why.
        pass


def _find_program() -> str:
    try:
        from uv import find_uv_bin

        return os.fspath(find_uv_bin())
    except (ImportError, FileNotFoundError):
        program = shutil.which("uv")
    if not program:
        raise InstallError("uv is missing. Run `pip install uv`, or install us with the extra [install].")
    return program
