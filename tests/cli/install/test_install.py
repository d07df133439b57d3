"""The whole command: which releases it chooses, what it asks, and what it prints and remembers."""

import json
import os
import shlex
import subprocess

import pytest

from tests.processes import write

from .made_up import OLD, ONE_RELEASE, Environment, sdist, wheel

pytestmark = ONE_RELEASE


def test_the_authors_releases_move_only_as_far_as_they_must(env, index):
    index.add(2019, wheel("mel", "1.0", ["fft<2", "torch==1.4.0"]), wheel("fft", "1.0", **OLD), wheel("text", "1.0"))
    index.add(2020, wheel("text", "1.1"), wheel("scikit-learn", "0.22"), wheel("unidecode", "1.0"))
    index.add(2023, wheel("fft", "2.0"), wheel("text", "2.0"), wheel("mel", "2.0"), wheel("unidecode", "2.0"))
    index.add(2024, wheel("fft", "3.0"), wheel("utils", "1.0"), wheel("apex", "1.0"))
    code = "import mel, unidecode, tensorflow as tf\nfrom apex import amp\ntf.contrib.training.HParams()"
    env.lists("mel==1.0 text sklearn torch==1.4.0+cu92 nvidia-cublas-cu11==11.0 tensorflow==1.15 apex", code)
    write(env.repository / "other.py", "import utils")
    text = env.install("--yes")
    assert env.packages() == {"mel": "1.0", "fft": "2.0", "text": "1.1", "scikit-learn": "0.22", "unidecode": "1.0"}
    assert "fft 1.0 -> 2.0: no wheel for Python 3." in text and "mel 1.0 goes without its fft<2." in text
    assert "tensorflow: the code uses nothing" in text and "and not installed: utils." in text
    assert "torch 1.4.0 -> 2.16.0: yours stays" in text
    assert not {"utils", "apex", "torch", "tensorflow", "sklearn", "nvidia-cublas-cu11"} & set(index.asked)
    assert text.splitlines()[-1].split() == ["torchcompat", "run", "train.py"]


def test_a_package_that_checks_its_caps_moves_to_fit_and_others_keep_theirs(env, index):
    index.add(2019, wheel("transformers", "4.0", ["tokens<2"]), wheel("tokens", "1.0", **OLD), wheel("hub", "1.0"))
    index.add(2019, wheel("pinned", "1.0", ["hub<2", "PyYAML (>=5.1.*); extra == 'no'"]), wheel("hub", "2.0"))
    index.add(2021, wheel("transformers", "4.1", ["tokens<2"]))
    index.add(2022, wheel("transformers", "4.2", ["tokens>=2", "new"]), wheel("tokens", "2.0"), wheel("new", "1.0"))
    index.add(2018, wheel("new", "0.1"))
    index.add(2024, wheel("transformers", "5.0", ["tokens>=2"]), wheel("new", "2.0"))
    index.add(2019, wheel("av", "10.0", **OLD))
    index.add(2024, wheel("av", "13.0"), wheel("av", "17.0"), wheel("av", "18.0"))
    env.lists("transformers hub pinned av")
    plan = env.plan()
    versions = {name: each["version"] for name, each in plan.items()}
    assert versions.pop("av") == "17.0"
    assert versions == {"transformers": "4.2", "tokens": "2.0", "new": "1.0", "hub": "1.0", "pinned": "1.0"}
    assert plan["transformers"]["author"] == "4.0" and "needs tokens<2" in plan["transformers"]["reason"]


def test_what_the_user_has_stays_if_it_fits_and_torch_gets_what_it_needs(env, index):
    env.has(wheel("numpy", "2.5"), wheel("text", "9.0"), wheel("gradio", "6.0"), wheel("mine", "1", ["gradio>=5"]))
    index.add(2019, wheel("numpy", "1.17"), wheel("text", "1.0"), wheel("gradio", "3.0"), wheel("sympy", "1.0"))
    index.add(2019, wheel("torchaudio", "0.4.0", ["torch==1.4.0"]))
    index.add(2026, wheel("sympy", "1.13"), wheel("torchaudio", "2.16.0", ["torch==2.16.0"]))
    index.add(2026, wheel("torchaudio", "2.16.0+rocm", ["torch==2.16.0"]))
    index.add(2026, wheel("torchaudio", "2.16.1", ["torch==2.16.1"]), wheel("torchaudio", "2.17.0"))
    env.has(wheel("fft", "3.0"))
    index.add(2019, wheel("fft", "1.0", **OLD), wheel("fft", "2.0"), wheel("tensorflow", "1.15"))
    env.lists("numpy==1.17 text gradio sympy==1.0 torchaudio==0.4.0 fft==1.0", "import text")
    write(env.repository / "old.py", "import tensorflow as tf\ntf.Session()")
    text = env.install("--yes")
    expected = {"numpy": "2.5", "text": "9.0", "gradio": "3.0", "mine": "1", "torchaudio": "2.16.0", "fft": "3.0"}
    assert env.packages() == expected and "imports tensorflow, which nothing lists" in text
    assert "sympy 1.0 -> 1.14: torch needs sympy>=1.13" in text and "Your mine needs gradio>=5" in text
    assert "numpy 1.17 -> 2.5: you have it" in text and "May change results:\n  numpy 1.17 -> 2.5" in text


def test_a_pin_that_is_not_met_is_listed_as_moved_whatever_the_day(env, index):
    index.add(2019, wheel("text", "1.0"), wheel("mel", "1.0", ["fft"]), wheel("fft", "1.0"))
    index.add(2022, wheel("fft", "2.0", **OLD), wheel("fft", "2.1"))
    index.add(2019, wheel("board", "1.0"))
    index.add(2024, wheel("pydantic", "2.0", ["board==3.0"]), wheel("board", "3.0"))
    env.lists("text==7 mel fft==2.0 board==1.0 pydantic")
    moved = json.loads(env.install("--dry-run", "--json"))["moved"]
    assert [(each["name"], each["author"], each["version"]) for each in moved] == [
        ("board", "1.0", "3.0"),
        ("fft", "2.0", "2.1"),
        ("text", "7", "1.0"),
    ]
    assert moved[0]["reason"] == "pydantic 2.0 needs board==3.0"


def test_a_plan_runs_no_code_and_the_pins_reproduce_what_was_built(env, index, tmp_path):
    index.add(2019, sdist("untold", "1.0", ["hidden", "unwanted"]), wheel("hidden", "1.0"), sdist("later", "1.0"))
    index.add(2019, sdist("stale", "1.0", failure="raise SystemExit('too old')"), wheel("unwanted", "1.0"))
    index.add(2023, wheel("later", "1.1"), wheel("hidden", "2.0"), sdist("stale", "2.0"))
    env.lists("untold later==1.0 stale==1.0")
    before = env.contents()
    for variable in {}, {"UV_NO_CONFIG": "1"}:
        env.variables.update(variable)
        assert "untold: built from source; only a build can tell" in env.install("--dry-run", "--yes")
    assert env.contents() == before and not (tmp_path / "builds").exists()
    env.install("--yes", "--output", "pins.txt", "--skip", "unwanted")
    expected = {"untold": "1.0", "hidden": "1.0", "later": "1.1", "stale": "2.0"}
    assert env.packages() == expected
    other = Environment(tmp_path / "other", index.url)
    other.run("install", str(env.repository / "pins.txt"), "--yes")
    assert other.packages() == expected


def test_pins_of_the_first_format_still_install(env, index):
    index.add(2019, *(wheel("toylib", version, ["helper"]) for version in ("1.0", "1.1")))
    index.add(2019, wheel("helper", "0.5"), wheel("helper", "0.6"))
    heading = "# Exact pins from torchcompat install, as of 2021-01-01\n# Made for Python 3.13 and torch 2.16.0\n"
    write(env.repository / "pins.txt", heading + "helper==0.5\ntoylib==1.0\n")
    assert env.run("install", "pins.txt", "--yes").startswith("As of 2021-01-01")
    assert env.packages() == {"toylib": "1.0", "helper": "0.5"}


def test_the_output_never_overwrites_a_list_that_was_read(env):
    env.lists("-r base.txt\n", "import text")
    write(env.repository / "base.txt", "text\n")
    (env.repository / "link.txt").symlink_to("base.txt")
    for name in "requirements.txt", "link.txt":
        env.install("--dry-run", "--output", name, status=2)
        assert "--output would overwrite" in env.errors
    assert (env.repository / "base.txt").read_text() == "text\n"


def test_the_output_overwrites_only_pins_of_ours(env, index):
    index.add(2019, wheel("text", "1.0"))
    env.lists("text", "import text")
    for name in "train.py", "torchcompat.ini":
        env.install("--dry-run", "--output", name, status=2)
    assert (env.repository / "train.py").read_text() == "import text\n"
    write(env.repository / "pins.txt", "# Exact pins from torchcompat install, as of 2019-01-01\n")
    env.install("--dry-run", "--output", "pins.txt")
    assert "text==1.0" in (env.repository / "pins.txt").read_text()


@pytest.mark.parametrize(
    "edit", ["", "{}mine==1.0\n", "# Exact pins from torchcompat install, as of 2019-01-01\nmine\n"]
)
def test_pins_that_may_have_been_edited_get_a_copy(edit, env, index):
    index.add(2019, wheel("text", "1.0"))
    env.lists("text", "import text")
    pins = env.repository / "pins.txt"
    env.install("--dry-run", "--output", "pins.txt")
    written = pins.read_text()
    pins.write_text(edit.format(written) or written)
    env.install("--dry-run", "--output", "pins.txt")
    copies = list(env.repository.glob("pins.txt.*"))
    assert [copy.read_text() for copy in copies] == ([edit.format(written)] if edit else [])
    assert pins.read_text() == written and all(copy.name in env.errors for copy in copies)


def test_bad_usage_shows_no_password(env):
    env.install("--index-url", "https://me:SECRET@example.org/simple", status=2)
    assert "****@example.org" in env.errors and "SECRET" not in env.errors


def test_an_import_finds_its_data_beside_site_packages(env, index):
    code = "import sys\nfor name in 'share/voices/old', 'share/voices/new', 'lib/new': open(sys.prefix + '/' + name)"
    data = {"voice-1.0.data/data/share/voices/new": "", "voice-1.0.data/data/lib/new": ""}
    index.add(2019, wheel("voice", "1.0", files={"voice.py": code, **data}))
    write(env.folder / "env/share/voices/old", "")
    env.lists("voice", "import voice")
    env.install("--yes")
    assert env.prints("import voice; print('read')") == "read"


def test_no_success_if_an_import_of_the_repository_or_of_python_fails(env, index):
    index.add(2019, wheel("hub", "1.0", ["corpora"]), wheel("corpora", "1.0"))
    for name in "corpora/speech.py", "model/__init__.py", "statistics.py":
        write(env.repository / name, "mine = 1")
    working = "import hub, corpora.speech, os.path\nfrom model import mine\nfrom statistics import mine\n"
    working += "from os.path import *\nfrom collections import Iterable\nfrom fractions import gcd\n"
    env.lists("hub", working + "import msvcrt, model.gone")
    env.install("--yes", status=1)
    standard, hidden, absent = env.errors.partition("torchcompat install: ")[2].splitlines()
    assert "imports msvcrt" in standard and "model/gone, which is not there" in absent
    subprocess.run(hidden.rpartition(": ")[2], shell=True, cwd=str(env.repository), check=True)
    env.lists("hub", working)
    env.install("--yes")
    env.run("run", "train.py")


def test_a_published_package_whose_wheel_is_tagged_for_another_python(env, index):
    code = "import unidecode, torch\ndef main(): print('spoken')"
    talker = wheel("talker", "0.22", ["text", "torch==1.4"], code, tag=OLD["tag"], commands="talk = talker:main")
    index.add(2019, wheel("text", "1.0"), wheel("unidecode", "1.0"))
    index.add(2020, talker, sdist("talker", "0.22"))
    index.add(2023, wheel("text", "2.0"), wheel("talker", "0.23"))
    text = env.run("install", "Talker==0.22", "--yes")
    assert env.packages() == {"talker": "0.22", "text": "1.0", "unidecode": "1.0"}
    assert "As of 2020-01-01" in text and "holds no compiled code" in text and "--own talker" in text
    env.variables["PATH"] = os.path.dirname(env.python) + os.pathsep + env.variables["PATH"]
    assert env.run(*shlex.split(text.splitlines()[-1])[1:]) == "spoken\n"
    assert "written-for = 1.4" in (env.site / ".torchcompat/packages/talker.ini").read_text()
    before = env.contents()
    assert "Nothing had to change" in env.run("install", "Talker==0.22", "--yes") and env.contents() == before


def test_the_authors_releases_and_the_users_choices_are_written_down_and_kept(env, index):
    index.add(2019, wheel("text", "1.0"), wheel("extra", "1.0"), wheel("heavy", "1.0"), wheel("ipython", "7.0"))
    index.add(2022, wheel("text", "2.0"))
    env.lists("torch==1.4.0 text heavy", "import torch, text")
    write(env.repository / "demo.ipynb", json.dumps({"cells": [], "nbformat": 4}))
    file = env.repository / "torchcompat.ini"
    write(file, "[torchcompat]\n# Ours.\ntrust = glow\n")
    assert "written-for = 1.4" in env.install("--dry-run") and "written-for" not in file.read_text()
    env.install("--yes", "--skip", "Heavy", "--with", "extra>=1,<2")
    added = "written-for = 1.4\nas-of = 2020-06-01\nskip = heavy\nwith = extra>=1,<2\n"
    assert file.read_text() == "[torchcompat]\n# Ours.\ntrust = glow\n" + added
    other = Environment(env.folder / "other", index.url)
    assert other.run("install", str(env.repository), "--yes").startswith("As of 2020-06-01 (torchcompat.ini)")
    assert env.packages() == other.packages() == {"text": "1.0", "extra": "1.0", "ipython": "7.0"}


def test_where_the_settings_cannot_be_written_the_command_has_them(env, index):
    env.lists("torch==1.4.0", "import torch")
    (env.repository / "torchcompat.ini").mkdir()  # Permissions would not stop root.
    assert env.install("--yes").splitlines()[-1].split() == ["torchcompat", "run", "--written-for", "1.4", "train.py"]


@pytest.mark.parametrize("answer, expected", [("y", {"text": "1.0"}), ("", {})])
def test_it_asks_on_a_terminal(env, index, answer, expected):
    index.add(2019, wheel("text", "1.0"))
    env.lists("text")
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer.encode() + b"\n")
    env.install(stdin=terminal)
    os.close(keyboard), os.close(terminal)
    assert "[y/N]" in env.errors and env.packages() == expected


def test_the_day_is_the_newest_pins_or_the_last_commits_and_without_a_terminal_it_stops_at_the_plan(env, index):
    index.add(2019, wheel("text", "1.0"))
    index.add(2021, wheel("fft", "1.0", **OLD), wheel("fft", "2.0"))
    index.add(2022, wheel("text", "2.0"))
    env.lists("text fft==1.0", "import text")
    assert env.run("install", ".").startswith("As of 2021-01-01 (its newest pin)")
    when = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2020-03-04T12:00:00Z")
    for words in ("init", "add .", "-c user.name=a -c user.email=a@b commit -m a"):
        subprocess.run(["git", *words.split()], cwd=str(env.repository), env={**os.environ, **when}, check=True)
    text = env.run("install", ".")
    assert text.startswith("As of 2020-03-04") and "text 1.0" in text
    assert "add --yes" in env.errors and env.packages() == {} and not (env.repository / "torchcompat.ini").exists()


def test_what_is_missing_gets_a_short_error(env, index):
    def error(*words):
        assert json.loads(env.run("install", *words, "--json", status=1))["error"] in env.errors
        return env.errors

    env.lists("text")
    assert "requirments.txt is no folder or file" in error("requirments.txt")
    assert "your index has no such release" in error("text==7")
    next(env.site.glob("torch-*/METADATA")).unlink()
    assert "torch is not installed" in error(".")
    env.variables["PATH"] = ""
    assert "uv is missing" in error(".")


def test_a_real_repository_of_2020_installs_and_runs(tmp_path):
    env = Environment(tmp_path, "", torch=[])
    env.variables = {**os.environ, "PYTHONPATH": ""}
    write(env.site / "real.pth", str(env.outer))
    code = """import inflect, numpy as np, tensorflow as tf, torch
from unidecode import unidecode
hparams = tf.contrib.training.HParams(count=3)
print(unidecode("café"), inflect.engine().number_to_words(hparams.count), torch.ones(2).sum())"""
    env.lists("torch==1.4.0 numpy==1.13.3 tensorflow==1.15.2 inflect==0.2.5", code)
    command = shlex.split(env.install("--yes").splitlines()[-1])
    assert sorted(map(str.lower, env.packages())) == ["inflect", "unidecode"]
    assert env.packages()["inflect"] == "0.2.5" and env.run(*command[1:]) == "cafe three tensor(2.)\n"
