"""Gives each commit a version of its own, so that pip replaces the package when a user moves their pin."""

import re
import shutil
import subprocess
import time
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
#: `git archive` puts the commit's time and hash here.
ARCHIVED = "$Format:%ct %h$"
#: It must lie at the top of site-packages, where no option of setuptools can put a file.
HOOK = "torchcompat/cli/startup/torchcompat-run.pth"
VERSION_LINE = re.compile(r'(?m)^__version__ = "(.+?)\+source"$')


def commits():
    """The time and hash of each commit that is known, oldest first."""
    if not ARCHIVED.startswith("$"):
        return [ARCHIVED]
    if not ((ROOT / ".git").exists() and shutil.which("git")):  # A folder above may be someone else's repository.
        return []
    command = ["git", "-c", "log.showSignature=false", "log", "--first-parent", "--reverse", "--format=%ct %h"]
    return subprocess.run(command, cwd=str(ROOT), stdout=subprocess.PIPE, universal_newlines=True).stdout.splitlines()


def version():
    """Such as 0.2.20261226093000+g1a2b3c4. The time needs no tag, and unlike a count it survives a shallow clone."""
    if (ROOT / "PKG-INFO").exists():  # A source distribution was given its version when it was made.
        return re.search(r"(?m)^Version: (.+)", (ROOT / "PKG-INFO").read_text(encoding="utf-8")).group(1)
    series = VERSION_LINE.search((ROOT / "torchcompat" / "__init__.py").read_text(encoding="utf-8")).group(1)
    seconds, commit = 0, None
    for line in commits():
        stamp, commit = line.split()
        seconds = max(seconds + 1, int(stamp))  # A rebase makes several commits in one second.
    if commit is None:
        return series + "+source"
    return "{}.{}+g{}".format(series, time.strftime("%Y%m%d%H%M%S", time.gmtime(seconds)), commit[:7])


class Build(build_py):
    def run(self):
        package = Path(self.build_lib, "torchcompat")
        shutil.rmtree(str(package), ignore_errors=True)  # An earlier build may hold files that have gone since.
        super().run()
        # An editable wheel is made of what lies in `install_lib`, and any other of what was built.
        is_editable = getattr(self, "editable_mode", False)
        top = self.get_finalized_command("install").install_lib if is_editable else self.build_lib
        self.mkpath(top)
        self.copy_file(str(ROOT / HOOK), top)
        if package.exists():  # An editable install builds nothing.
            source = (package / "__init__.py").read_text(encoding="utf-8")
            line = '__version__ = "{}"'.format(self.distribution.get_version())
            (package / "__init__.py").write_text(VERSION_LINE.sub(line, source), encoding="utf-8")


setup(
    version=version(),
    cmdclass={"build_py": Build},
    # Installed, the benchmarks lie inside the package: a top-level `benchmarks` would shadow a repository's own.
    packages=find_packages(str(ROOT), include=["torchcompat", "torchcompat.*"]) + ["torchcompat.benchmarks"],
    package_dir={"torchcompat.benchmarks": "benchmarks"},
)
