"""Each commit builds a version of its own, above those before it."""

import os
import shutil
import subprocess
import sys

import pytest
from packaging.version import Version

from .processes import ROOT, python, write

pytestmark = [
    pytest.mark.releases("1.13"),
    pytest.mark.skipif(not shutil.which("git"), reason="needs git, on one release"),
]


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "source"
    shutil.copytree(str(ROOT / "torchcompat"), str(folder / "torchcompat"), ignore=lambda *_: ["__pycache__"])
    shutil.copytree(str(ROOT / "benchmarks"), str(folder / "benchmarks"), ignore=lambda *_: ["__pycache__"])
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitattributes"):
        shutil.copy(str(ROOT / name), str(folder))
    git(folder, "init")
    git(folder, "add", ".")
    return folder


def git(folder, *words, date="2026-01-02T03:04:05Z"):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, words)]
    subprocess.run(command, cwd=str(folder), env={**os.environ, "GIT_COMMITTER_DATE": date}, check=True)


def version_of(folder):
    return Version(python("setup.py", "--version", cwd=folder).stdout.split()[-1])


def test_versions_rise_with_each_commit_whatever_the_clock_says(repository):
    versions = [Version("0.1.0"), version_of(repository)]
    for date in ("2026-01-02T03:04:05Z", "2026-01-02T03:04:05Z", "2025-06-01T00:00:00Z", "2026-02-01T00:00:00Z"):
        git(repository, "commit", "--allow-empty", "-m", "Change", date=date)
        versions.append(version_of(repository))
    public = [Version(version.public) for version in versions]
    assert public == sorted(set(public)) and public[-1] == Version("0.3.20260201000000")


def test_archives_and_shallow_clones_know_their_commit(repository, tmp_path):
    git(repository, "commit", "-m", "Start", date="2026-01-01T00:00:00Z")
    git(repository, "commit", "--allow-empty", "-m", "Change")
    git(repository, "archive", "-o", tmp_path / "archive.tar", "HEAD")
    git(tmp_path, "clone", "--depth=1", repository.as_uri(), "shallow")
    shutil.unpack_archive(str(tmp_path / "archive.tar"), str(tmp_path / "archive"))
    assert python("setup.py", "sdist", "-d", tmp_path, cwd=repository).returncode == 0
    shutil.unpack_archive(str(next(tmp_path.glob("*.tar.gz"))), str(tmp_path / "sdist"))
    copies = [tmp_path / "archive", tmp_path / "shallow", next((tmp_path / "sdist").iterdir())]
    assert {version_of(folder) for folder in copies} == {version_of(repository)}


def test_moving_the_pin_upgrades(repository, tmp_path):
    assert python("-m", "venv", tmp_path / "venv").returncode == 0
    programs = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    for tag in ("first", "second"):
        git(repository, "commit", "--allow-empty", "-m", tag)
        git(repository, "tag", tag)
        requirement = "git+{}@{}#egg=torchcompat-shim".format(repository.as_uri(), tag)
        subprocess.run([str(programs / "python"), "-m", "pip", "install", "--no-deps", requirement], check=True)
        printed = subprocess.check_output([str(programs / "torchcompat"), "--version"], env={"PATH": ""})
        assert printed.decode().split() == ["torchcompat", str(version_of(repository))]


def test_the_wheel_carries_the_benchmarks_inside_the_package(repository, tmp_path):
    site = tmp_path / "site-packages"
    done = python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, repository)
    assert done.returncode == 0, done.stderr
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {
        "bin",
        "torchcompat",
        "torchcompat-run.pth",
    }
    words = "bench", "--cpu", "--only=snake 1x768x256 forward"
    done = python("-m", "torchcompat", *words, cwd=tmp_path, PYTHONPATH=str(site))
    assert done.returncode == 0 and (tmp_path / "benchmark.json").exists(), done.stderr
    built, own = (sorted(os.listdir(str(root / "torchcompat/ops/_backends/kernels"))) for root in (site, ROOT))
    assert built == own


@pytest.mark.skipif(os.name != "posix", reason="needs a shell")
@pytest.mark.parametrize("how", [[], ["--editable"]])
def test_the_hook_outlasts_a_recipe_that_replaces_pythonpath(repository, tmp_path, how):
    subprocess.run([sys.executable, "-m", "venv", "venv"], cwd=str(tmp_path), check=True)
    write(tmp_path / "path.sh", "export PYTHONPATH=.")
    write(tmp_path / "run.sh", ". ./path.sh; python step.py")
    write(tmp_path / "step.py", "import sys; print('torchcompat' in sys.modules)")

    def output(program, *words):
        command = [str(tmp_path / "venv" / "bin" / program), *map(str, words)]
        return subprocess.check_output(command, cwd=str(tmp_path), env={**os.environ, "PYTHONPATH": ""})

    output("pip", "install", "--no-deps", "--use-pep517", *how, repository)
    assert (output("torchcompat", "run", "run.sh"), output("python", "step.py")) == (b"True\n", b"False\n")
