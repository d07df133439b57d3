"""Run the tests on real torch releases, each in a virtual environment of its own.

    python tests/matrix.py                    one release: 1.8.1, or else the newest that the Pythons here can install
    python tests/matrix.py --all              all seven
    python tests/matrix.py 1.2.0 -- -k stft   some releases, with arguments for pytest

Environments are kept in .envs, or in $TORCH_ENVS. All seven take about 19 GB.
"""

import argparse
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENTS = Path(os.environ.get("TORCH_ENVS", str(ROOT / ".envs")))
TOOLS = ["numpy", "packaging", "wrapt", "pytest", "hypothesis"]
# The tests of `torchcompat install` use them. The pip of Python 3.6 may not notice that the newest pip is too new.
INSTALLERS = ['pip<22; python_version < "3.7"', 'pip; python_version >= "3.7"', 'uv; python_version >= "3.13"']
INSTALLING_UV = threading.Lock()
# Published speech packages. They are installed without their dependencies, which would replace torch.
PUBLISHED = "silero-vad==6.3 diffwave==0.1.7 denoiser==0.1.5 torch-stft==0.1.4 parallel_wavegan==0.6.1 "
PUBLISHED += "torch-audiomentations==0.11.0 julius torch-pitch-shift primePy "
FOR_PUBLISHED = "filelock h5py pyyaml tqdm setuptools wheel "
# Their setup.py imports pip, which an isolated build lacks.
BUILT_IN_PLACE = ["parallel_wavegan==0.6.1"]
# Each release has another librosa, so that the tests meet all from 0.6 on. The two oldest need a numba of their time.
OLD_NUMBA = "numba==0.48.0 resampy==0.2.2 "

# `pythons` are the minor versions of Python 3 that have a wheel, the preferred one first.
Release = namedtuple("Release", "torch pythons extras published")
RELEASES = [
    Release(
        "2.16.0",
        (13, 14, 12, 11),
        FOR_PUBLISHED + "librosa matplotlib soundfile tensorboard tensorboardX transformers accelerate expecttest av",
        PUBLISHED + "torchaudio torchcodec torchvision asteroid-filterbanks==0.4.0 praat-parselmouth "
        "opencv-python-headless pytorch-lightning lightning-utilities torchmetrics",
    ),
    Release("2.13.0", (11, 12, 13, 14, 10), "onnx onnxruntime matplotlib librosa==0.11.0 coverage expecttest", ""),
    Release(
        "1.13.1",
        (8, 9, 10, 11),
        FOR_PUBLISHED + "numpy<2 librosa==0.9.2 transformers==4.40.2 matplotlib expecttest av==12.0.0 soxr",
        PUBLISHED + "torchaudio==0.13.1",
    ),
    Release(
        "1.8.1",
        (8, 9, 7, 6),
        "numpy<2 librosa==0.10.2.post1 ipykernel",
        "torchaudio==0.8.1 asteroid-filterbanks==0.4.0",
    ),
    Release(
        "1.6.0",
        (6, 7, 8),
        OLD_NUMBA + "librosa==0.7.2 matplotlib<3.4 pyyaml==5.4.1",
        "torchaudio==0.6.0 julius==0.2.7 praat-parselmouth==0.3.3",
    ),
    Release("1.2.0", (7, 6), "librosa==0.8.1 coverage", ""),
    Release("1.0.1", (6, 7), OLD_NUMBA + "librosa==0.6.3 soundfile tensorboardX==1.1 pillow protobuf<3.20", ""),
]
# uv installs the others. It ignores pip's settings, which may offer a small CPU build of this one.
TORCH_FROM_PIP = "2.13.0"
# The reasons for which a test may be skipped on every release.
EXCUSES = re.compile(r"needs a GPU|needs NCCL|only a GPU|only with --exhaustive")
# The one that is tested by default.
QUICKEST = "1.8.1"


class LeftOut(Exception):
    """This machine cannot run a release."""


def find_python(minors):
    pyenv = os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv"))
    for minor in minors:
        installed = glob.glob(os.path.join(pyenv, "versions", "3.{}.*".format(minor), "bin", "python"))
        for python in filter(None, [sys.executable, shutil.which("python3.{}".format(minor))] + sorted(installed)):
            check = "import sys, ensurepip; sys.exit(sys.version_info[:2] != (3, {}))".format(minor)
            if run([python, "-c", check]).returncode == 0:
                return python
    raise LeftOut("needs Python " + " or ".join("3.{}".format(minor) for minor in sorted(minors)))


def has_python(release):
    try:
        return bool(find_python(release.pythons))
    except LeftOut:
        return False


def run(command):
    return subprocess.run(
        [str(word) for word in command],
        cwd=str(ROOT),
        # The tests start hundreds of Pythons. Without bytecode each would compile the package again.
        env={name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


def set_up(command):
    done = run(command)
    if done.returncode != 0:
        no_wheel = ("No matching distribution found for torch==", "no wheels with a matching platform")
        if any(text in done.stdout for text in no_wheel) and "Retrying" not in done.stdout:
            raise LeftOut("has no wheel for this platform")
        raise RuntimeError("{} failed:\n{}".format(" ".join(map(str, command)), done.stdout))


def installed_uv():
    """The command of uv, which gets an environment of its own. It serves older Pythons than it installs on."""
    folder = ENVIRONMENTS.resolve() / "uv"
    with INSTALLING_UV:
        if not (folder / "installed.txt").exists():
            set_up([find_python(range(14, 7, -1)), "-m", "venv", folder])
            set_up([python_of(folder), "-m", "pip", "install", "--quiet", "uv"])
            (folder / "installed.txt").touch()
    return [python_of(folder), "-m", "uv"]


def install_command(python):
    try:
        return installed_uv() + ["pip", "install", "--quiet", "--python", python]
    except LeftOut:  # This machine has no Python from 3.8 on, as in the oldest containers of the GitHub workflow.
        return [python, "-m", "pip", "install", "--quiet", "--no-compile", "--prefer-binary"]


def python_of(folder):
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def environment(release, home):
    """The Python of this release's environment, which is built or brought up to date first."""
    folder = Path(home).resolve() / ("torch-" + release.torch)
    python = python_of(folder)
    stamp, wanted = folder / "installed.txt", repr((TOOLS, release))
    if stamp.exists() and stamp.read_text() == wanted:
        return python
    if not python.exists():
        set_up([find_python(release.pythons), "-m", "venv", folder])
    install = install_command(python)
    set_up(install + ["--upgrade"] + INSTALLERS)
    if release.torch == TORCH_FROM_PIP:
        set_up([python, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", "torch==" + release.torch])
    set_up(install + ["torch==" + release.torch] + TOOLS + release.extras.split())
    for options, in_place in (([], False), (["--no-build-isolation"], True)):
        packages = [package for package in release.published.split() if (package in BUILT_IN_PLACE) == in_place]
        if packages:
            set_up(install + options + ["--no-deps"] + packages)
    stamp.write_text(wanted)
    return python


def prepare(release, home=ENVIRONMENTS):
    """The environment's Python, or the verdict if there can be none."""
    try:
        return environment(release, home)
    except LeftOut as reason:
        return "left out", str(reason)
    except RuntimeError as error:
        print(error, flush=True)
        return "FAILED", "could not be installed"


def run_release(release, python, pytest_arguments):
    """Returns "passed", "FAILED" or "left out", and a line of detail."""
    if isinstance(python, tuple):
        return python
    start = time.time()
    done = run([python, "-m", "pytest", "-q", "--outcomes={}".format(outcomes_file(python))] + pytest_arguments)
    print("---- torch {} ({:.0f} s)\n{}".format(release.torch, time.time() - start, done.stdout), flush=True)
    lines = done.stdout.strip().splitlines()
    totals = [line for line in lines if re.search(r"\d+ \w+ in [\d.]+s", line)]  # torch may print more as it exits.
    return "FAILED" if done.returncode else "passed", (totals or lines)[-1]


def outcomes_file(python):
    """It also has each test's duration."""
    return Path(python).parent.parent / "outcomes.json"


def names_of(test):
    """Its file, its function, and its parameters if they are words. pytest's releases spell others differently."""
    function, _, parameters = test.rstrip("]").partition("[")
    are_words = all(re.fullmatch(r"[\w.]{0,40}[A-Za-z]", each) for each in parameters.split("-"))
    return {test.partition("::")[0], function, test if are_words else function}


def ran_nowhere(pythons):
    """The tests that every release skipped, with a reason each. Only a GPU, or being exhaustive, is an excuse."""
    reasons = {}
    for python in pythons:
        for test, outcome in json.loads(outcomes_file(python).read_text()).items():
            has_no_parameters_here = "empty parameter set" in outcome["skipped"]
            for name in names_of(test.partition("[")[0] if has_no_parameters_here else test):
                reasons.setdefault(name, []).append(outcome["skipped"])
    return {test: given[0] for test, given in reasons.items() if all(given) and not any(map(EXCUSES.search, given))}


def parse_arguments(description, releases):
    """The options, the chosen releases, and the arguments for pytest."""
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    known = [release.torch for release in releases]
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help="any of " + ", ".join(known))
    parser.add_argument("--all", action="store_true", help="test every release")
    parser.add_argument("--strict", action="store_true", help="fail if a release is left out, or a test runs on none")
    parser.add_argument("--prepare", action="store_true", help="only build the environments")
    parser.add_argument("--jobs", type=int, default=2, help="releases tested at a time (default: 2)")
    options = parser.parse_args(words[:split])
    for unknown in set(options.releases) - set(known):
        parser.error("{} is not one of {}".format(unknown, ", ".join(known)))
    chosen = [release for release in releases if release.torch in (options.releases or known)]
    return options, chosen, words[split + 1 :]


def main():
    options, chosen, pytest_arguments = parse_arguments(__doc__, RELEASES)
    if not (options.releases or options.all):
        chosen = [next(filter(has_python, sorted(RELEASES, key=lambda each: each.torch != QUICKEST)), RELEASES[0])]
    print("Testing torch {}. The first run installs them.".format(", ".join(r.torch for r in chosen)), flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        pythons = list(pool.map(prepare, chosen))  # All first: each release's tests read files that the others write.
        if options.prepare:
            return int(any(isinstance(python, tuple) for python in pythons))
        results = list(pool.map(lambda pair: run_release(*pair, pytest_arguments), zip(chosen, pythons)))
    status = summarize(chosen, results, options.strict)
    if status == 0 and options.strict and chosen == RELEASES and not pytest_arguments:
        for test, reason in sorted(ran_nowhere(pythons).items()):
            print("FAILED: {} ran on no release ({})".format(test, reason))
            status = 1
    return status


def summarize(chosen, results, strict):
    """Print the verdicts, and return the exit code."""
    for release, (verdict, detail) in zip(chosen, results):
        print("torch {:7} {}: {}".format(release.torch, verdict, detail))
    verdicts = {verdict for verdict, _ in results}
    return int("FAILED" in verdicts or "passed" not in verdicts or (strict and "left out" in verdicts))


if __name__ == "__main__":
    sys.exit(main())
