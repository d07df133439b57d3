"""From the command's argument to what the author asked for, and when."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from datetime import date, datetime, timezone
from importlib.util import find_spec
from pathlib import Path
from typing import Dict, List, Optional

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchcompat.cli import check
from torchcompat.source.distributions import DISTRIBUTIONS, LEFT_PYTHON, distribution_of

from . import known
from .choice import EXACT, REPOSITORY, Ask, Chooser, admits
from .contents import Reader
from .declared import Declared, Entry, text_of
from .errors import InstallError
from .imports import Imports
from .index import Index

#: The first line of a file that `--output` wrote.
PINS = "# Exact pins from torchcompat install, as of "


def name_of(requirement: Requirement) -> str:
    name = canonicalize_name(requirement.name)
    return known.RENAMED.get(name, name)


class Project:
    def __init__(self, source: str, as_of: Optional[str], index: Index, reader: Reader, chooser: Chooser):
        self.day, self.dated_by = as_of or "", "--as-of"
        self.notes: List[str] = []
        self.left_out = dict(known.LEFT_OUT)
        #: The dotted names to try after installing, each with its distribution if our table has it.
        self.imports: Dict[str, str] = {}
        #: The distributions that only an import asks for.
        self.unlisted: List[str] = []
        self.asks: List[Ask] = []
        self._index, self._folder, self._own = index, "", ""
        self.key = os.path.realpath(source) if os.path.exists(source) else source
        if os.path.exists(source):
            self._from_files(Path(source))
        else:
            self._from_index(source, reader, chooser)

    def _from_files(self, path: Path) -> None:
        declared, folder = Declared(path), path if path.is_dir() else path.parent
        self.notes += declared.notes
        entries = [each for each in declared.entries if applies(each.requirement)]
        header = None if path.is_dir() else re.match(re.escape(PINS) + r"(\d{4}-\d\d-\d\d)", text_of(path))
        if header and not self.day:
            self.day, self.dated_by = header.group(1), path.name
        self._date(folder, declared.files, entries)
        for each in entries:
            day = "" if each.is_constraint else self.day
            self.asks.append(Ask(each.requirement, EXACT if header else REPOSITORY, each.source, day))
        # A list that lies in some folder, such as the home folder, does not speak for all the code below it.
        if path.is_dir() or (not header and any(folder.glob("*.py"))):
            self._read_imports(str(folder))
        if not (self.asks or self.imports):
            raise InstallError("{} lists no requirement, and has no code that imports any".format(path))

    def _from_index(self, source: str, reader: Reader, chooser: Chooser) -> None:
        try:
            wanted = Requirement(source)
        except InvalidRequirement:
            wanted = None
        if wanted is None or wanted.url or re.search(r"\.(txt|in|toml|cfg|ya?ml|py)$", source):
            raise InstallError("{} is no folder or file here, and no package such as TTS==0.22.0".format(source))
        name = name_of(wanted)
        if name in self.left_out or known.PART_OF_TORCH.fullmatch(name):
            raise InstallError("{} is not for us to install: {}".format(name, self.left_out.get(name, "torch stays")))
        if not any(admits(wanted.specifier, each.version) for each in self._index.releases(name)):
            raise InstallError("{} is no folder or file here, and your index has no such release".format(source))
        choice = chooser.choose(name, [Ask(wanted, EXACT, "the command line", self.day or str(date.today()))])
        if not self.day:
            self.day, self.dated_by = choice.release.day or str(date.today()), "the release of " + str(choice.release)
        wanted.specifier &= "=={}".format(choice.release.version)
        self.asks.append(Ask(wanted, EXACT, "the command line", self.day))
        folder = reader.code(choice.release, choice.how)
        self._read_imports(str(folder))
        tops = sorted([*folder.glob("*/__init__.py"), *folder.glob("src/*/__init__.py")])
        packages = [each.parent.name for each in tops if each.parent.name not in ("test", "tests", "scripts")]
        self.imports.update(dict.fromkeys(packages, name))
        self._own = ",".join(filter(str.isidentifier, packages)) or name.replace("-", "_")

    def _date(self, folder: Path, lists: List[Path], entries: List[Entry]) -> None:
        if self.day:
            return
        # A README is often edited years after the code last ran.
        paths = [":(glob)**/*.py"] + [":(literal)" + each.name for each in lists]
        with suppress(OSError, subprocess.CalledProcessError, IndexError):
            command = ["git", "rev-list", "-1", "--timestamp", "HEAD", "--", *paths]
            stamp = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.split()[0]
            self.day = str(datetime.fromtimestamp(int(stamp), timezone.utc).date())
            self.dated_by = "the last commit to its code"
            return
        days = [""]
        for wanted in (each.requirement for each in entries if "==" in str(each.requirement.specifier)):
            releases = self._index.releases(name_of(wanted))
            days += [each.day for each in releases if admits(wanted.specifier, each.version)][:1]
        self.day, self.dated_by = max(days) or str(date.today()), "its newest pin" if max(days) else "today"
        self.notes.append("It has no git history to date it by. If you know the author's day, pass --as-of.")

    def _read_imports(self, folder: str) -> None:
        self._folder, found = folder, Imports(folder)
        listed = {name_of(ask.requirement) for ask in self.asks if ask.day}
        for package in set(found.stand_ins) - found.beyond_stand_in:
            self.left_out.setdefault(package, "the code uses nothing of it that the stand-in of `run` lacks")
        # A list without TensorFlow is no oversight: the file that imports it is a leftover.
        for package in sorted(found.beyond_stand_in - listed - set(self.left_out)) if listed else ():
            self.left_out[package] = "nothing lists it"
            self.notes.append("Some file imports {}, which nothing lists. It is left out.".format(package))
        for path, file in sorted(found.needed.items()):
            top, given = path.partition(".")[0], distribution_of(path)
            if top in self.left_out or (top in found.own_names and top not in DISTRIBUTIONS) or _is_standard(top):
                continue
            name = self.imports[path] = name_of(Requirement(given)) if given else ""
            # Variants such as onnxruntime-gpu and opencv-python-headless give the same import.
            has_variant = any(re.sub(r"-(cpu|gpu|headless|directml|wheels)$", "", each) == name for each in listed)
            if given and name not in listed and not has_variant and name.replace("-cpu", "-gpu") not in listed:
                listed.add(name)
                self.unlisted.append(name)
                self.asks.append(Ask(Requirement(given), REPOSITORY, "an import in " + file, self.day))

    def command(self) -> str:
        """The one that `check` prints, for what is now installed."""
        if self._folder:
            with suppress(ValueError):  # The folder has no code.
                target = check.target.choose(None, _has_gpu())
                command = check.check([self._folder], target, None, []).command
                # Source cannot tell which module that is. A run that needs it names it.
                command = command.replace(" --trust MODULE", "")
                if not self._own:
                    return command
                start = re.findall(r"^torchcompat run(?: --\S+ \S+)*", command)[0]
                return "{} --own {} SCRIPT.py".format(start, self._own)
        return "torchcompat run SCRIPT.py"


def applies(requirement: Requirement, *extras: str) -> bool:
    marker = requirement.marker
    return marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))


def _is_standard(name: str) -> bool:
    if name in DISTRIBUTIONS and name not in LEFT_PYTHON:
        return False
    spec = find_spec(name) if name != "__main__" else None
    origin = (spec and spec.origin) or ""
    in_library = origin.startswith(os.path.dirname(os.path.dirname(os.__file__))) and "-packages" not in origin
    return name in getattr(sys, "stdlib_module_names", sys.builtin_module_names) or in_library or origin == "frozen"


def _has_gpu() -> bool:
    question = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-c", question], capture_output=True).returncode == 0
