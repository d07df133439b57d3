"""The whole command, in an empty environment, against an index of made-up packages."""

import json
import os
import shlex
import signal
import subprocess
import time

import pytest

from tests.processes import write

from .made_up import ONE_RELEASE, Environment, Index, sdist, wheel

pytestmark = ONE_RELEASE
OLD = {"tag": "cp37-cp37m-manylinux1_x86_64", "compiled": True}


@pytest.fixture
def index():
    server = Index()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def env(tmp_path, index):
    return Environment(tmp_path, index.url)


def test_the_authors_releases_move_only_as_far_as_they_must(env, index):
    index.add(2019, wheel("mel", "1.0", ["fft<2", "torch==1.4.0"]), wheel("fft", "1.0", **OLD), wheel("text", "1.0"))
    index.add(2020, wheel("text", "1.1"), wheel("scikit-learn", "0.22"), wheel("unidecode", "1.0"))
    index.add(2023, wheel("fft", "2.0"), wheel("text", "2.0"), wheel("mel", "2.0"), wheel("unidecode", "2.0"))
    index.add(2024, wheel("fft", "3.0"), wheel("utils", "1.0"), wheel("apex", "1.0"))
    code = "import mel, unidecode, utils, tensorflow as tf\nfrom apex import amp\ntf.contrib.training.HParams()"
    env.lists("mel==1.0 text sklearn torch==1.4.0+cu92 tensorflow==1.15 apex", code)
    text = env.install("--yes")
    assert env.packages() == {"mel": "1.0", "fft": "2.0", "text": "1.1", "scikit-learn": "0.22", "unidecode": "1.0"}
    assert "fft 1.0 -> 2.0: no wheel for Python 3." in text and "mel 1.0 goes without its fft<2." in text
    assert "tensorflow: the code uses nothing" in text and "do not guess a package from its import: utils." in text
    assert not {"utils", "apex", "torch", "tensorflow", "sklearn"} & set(index.asked)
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
    plan = {each["name"]: each for each in json.loads(env.install("--dry-run", "--json"))["packages"]}
    versions = {name: each["version"] for name, each in plan.items()}
    assert versions.pop("av") == "17.0"
    assert versions == {"transformers": "4.2", "tokens": "2.0", "new": "1.0", "hub": "1.0", "pinned": "1.0"}
    assert plan["transformers"]["author"] == "4.0" and "needs tokens<2" in plan["transformers"]["reason"]


def test_what_the_user_has_stays_if_it_fits_and_torch_gets_what_it_needs(env, index):
    env.has(wheel("numpy", "2.5"), wheel("text", "9.0"), wheel("gradio", "6.0"), wheel("mine", "1", ["gradio>=5"]))
    index.add(2019, wheel("numpy", "1.17"), wheel("text", "1.0"), wheel("gradio", "3.0"), wheel("sympy", "1.0"))
    index.add(2019, wheel("torchaudio", "0.4.0", ["torch==1.4.0"]))
    index.add(2026, wheel("sympy", "1.99"), wheel("torchaudio", "2.16.0", ["torch==2.16.0"]))
    index.add(2026, wheel("torchaudio", "2.16.1", ["torch==2.16.1"]), wheel("torchaudio", "2.17.0"))
    env.has(wheel("fft", "3.0"))
    index.add(2019, wheel("fft", "1.0", **OLD), wheel("fft", "2.0"), wheel("tensorflow", "1.15"))
    env.lists("numpy==1.17 text gradio sympy==1.0 torchaudio==0.4.0 fft==1.0", "import tensorflow as tf\ntf.Session()")
    text = env.install("--yes")
    expected = {"numpy": "2.5", "text": "9.0", "gradio": "3.0", "mine": "1", "sympy": "1.99", "torchaudio": "2.16.0"}
    assert env.packages() == {**expected, "fft": "3.0"} and "imports tensorflow, which nothing lists" in text
    assert "torch needs sympy>=" in text and "Your mine needs gradio>=5" in text
    assert "May change results:\n  numpy 1.17 -> 2.5" in text


def test_a_plan_runs_no_code_and_the_pins_reproduce_what_was_built(env, index, tmp_path):
    index.add(2019, sdist("told", "1.0", ["text"]), sdist("untold", "1.0", ["hidden"], tells=False))
    index.add(2019, wheel("text", "1.0"), wheel("hidden", "1.0"), sdist("later", "1.0"))
    index.add(2019, sdist("stale", "1.0", compiled=True, failure="raise SystemExit('too old')"))
    index.add(2023, wheel("later", "1.1"), wheel("hidden", "2.0"), sdist("stale", "2.0", compiled=True))
    env.lists("told untold later==1.0 stale==1.0")
    before = env.contents()
    text = env.install("--dry-run", "--yes")
    assert "untold: built from source; only a build can tell" in text and "  told: built from source\n" in text
    assert env.contents() == before and not (tmp_path / "builds").exists()
    env.install("--yes", "--output", "pins.txt")
    expected = {"told": "1.0", "untold": "1.0", "text": "1.0", "hidden": "1.0", "later": "1.1", "stale": "2.0"}
    assert env.packages() == expected
    other = Environment(tmp_path / "other", index.url)
    other.run("install", str(env.repository / "pins.txt"), "--yes")
    assert other.packages() == expected


def test_a_published_package_whose_wheel_is_tagged_for_another_python(env, index):
    talker = wheel("talker", "0.22", ["text"], "import unidecode", tag=OLD["tag"])
    index.add(2019, wheel("text", "1.0"), wheel("unidecode", "1.0"))
    index.add(2020, talker, sdist("talker", "0.22", compiled=True))
    index.add(2023, wheel("text", "2.0"), wheel("talker", "0.23"))
    text = env.run("install", "Talker==0.22", "--yes")
    assert env.packages() == {"talker": "0.22", "text": "1.0", "unidecode": "1.0"}
    assert "As of 2020-01-01" in text and "holds no compiled code" in text and "run --own talker" in text


def test_a_failed_import_moves_the_culprit_or_adds_the_missing_piece(env, index):
    index.add(2019, wheel("mel", "1.0", ["model"], "import model, unidecode"), wheel("unidecode", "1.0"))
    index.add(2019, wheel("model", "1.0", ["spare"], "import os; os.abort()"))
    index.add(2019, wheel("spare", "1.0", code="def __getattr__(name): raise AttributeError(name)"))
    index.add(2021, wheel("model", "1.0.1", ["spare"], "import spare; spare.gone"), wheel("spare", "2.0"))
    index.add(2022, wheel("model", "1.1"))
    index.add(2024, wheel("model", "2.0"), wheel("mel", "2.0"))
    env.lists("mel==1.0 model==1.0", "import mel")
    result = json.loads(env.install("--yes", "--json"))
    assert result["changed"] == env.packages() == {"mel": "1.0", "model": "1.1", "unidecode": "1.0"}
    assert [each["requirement"] for each in result["repairs"]] == ["model>=1.0.1", "model>=1.1", "unidecode"]
    before = env.contents()
    assert "Nothing had to change" in env.install("--yes") and env.contents() == before


@pytest.mark.parametrize("broken, message", [
    (wheel("mel", "1.0", code="1 / 0"), "`import mel` fails in mel: ZeroDivisionError"),
    (wheel("mel", "1.0", code="raise OSError('sndfile library not found')"), "Install the system library"),
    (sdist("mel", "1.0", failure="exit(\"command 'gcc' failed: No such file\")"), "needs a C and C++ compiler"),
    (wheel("mel", "1.0", **OLD), "mel has neither a wheel for Python 3."),
    (wheel("other", "1.0"), "your index has no package mel, which requirements.txt asks for"),
], ids=["import", "library", "compiler", "no wheel", "no package"])  # fmt: skip
def test_a_failure_names_its_cause_and_puts_back_what_no_index_has(env, index, broken, message):
    env.has(wheel("text", "9.0", code="mine = True"))
    index.add(2019, wheel("text", "1.0"), broken)
    env.lists("text==1.0 mel", "import mel")
    before = env.contents()
    env.install("--yes", status=1)
    assert message in env.errors and "Traceback" not in env.errors and env.contents() == before
    assert ("are back" in env.errors) == ("Installed" in env.errors)


@pytest.mark.parametrize("how", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_ctrl_c_puts_things_back_and_after_a_kill_a_second_run_finishes(env, index, tmp_path, how):
    env.has(wheel("text", "9.0"))
    wait = "import time; os.path.exists(os.environ['BUILDS'] + '.go') or time.sleep(60)"
    index.add(2019, wheel("text", "1.0"), sdist("slow", "1.0", failure=wait))
    env.lists("text==1.0 slow")
    before = env.contents()

    def as_in_a_terminal():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    child = env.start("install", ".", "--yes", preexec_fn=as_in_a_terminal)
    while not (tmp_path / "builds").exists() and child.poll() is None:
        time.sleep(0.02)
    assert env.packages() == {"text": "1.0"}
    os.killpg(child.pid, how)
    errors = child.communicate()[1]
    if how == signal.SIGINT:
        assert child.returncode == 130 and "are back" in errors and env.contents() == before
    else:
        (env.site / "text" / "__init__.py").unlink()  # As if the kill had come while this was being unpacked.
        write(tmp_path / "builds.go", "")
        env.run("install", ".", "--yes")
        assert env.packages() == {"text": "1.0", "slow": "1.0"} and (env.site / "text" / "__init__.py").exists()


@pytest.mark.parametrize("answer, expected", [("y", {"text": "1.0"}), ("", {})])
def test_it_asks_on_a_terminal(env, index, answer, expected):
    index.add(2019, wheel("text", "1.0"))
    env.lists("text")
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer.encode() + b"\n")
    env.install(stdin=terminal)
    os.close(keyboard), os.close(terminal)
    assert "[y/N]" in env.errors and env.packages() == expected


def test_the_day_is_the_last_commits_and_without_a_terminal_it_stops_at_the_plan(env, index):
    index.add(2019, wheel("text", "1.0"))
    index.add(2022, wheel("text", "2.0"))
    env.lists("text")
    for day, file in [("2020-03-04", "train.py"), ("2025-01-01", "README.md")]:
        write(env.repository / file, "")
        when = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), day + "T12:00:00Z")
        for words in ("init", "add .", "-c user.name=a -c user.email=a@b commit -m a"):
            subprocess.run(["git", *words.split()], cwd=str(env.repository), env={**os.environ, **when}, check=True)
    text = env.run("install", ".")
    assert text.startswith("As of 2020-03-04") and "text 1.0" in text
    assert "add --yes" in env.errors and env.packages() == {}


def test_the_users_index_is_used_and_the_repositorys_is_only_shown(env, index, tmp_path):
    index.add(2019, wheel("text", "1.0"), sdist("built", "1.0"))
    index.login = "Basic bWU6cGFzcw=="
    (tmp_path / "wheels").mkdir()
    name, content = wheel("local", "1.0")
    (tmp_path / "wheels" / name).write_bytes(content)
    settings = "[global]\nindex-url = {}\n[install]\nfind-links = {}\n"
    write(tmp_path / "env/pip.conf", settings.format(index.url.replace("//", "//me:pass@"), tmp_path / "wheels"))
    env.variables.update(PIP_INDEX_URL="", PIP_CONFIG_FILE=str(tmp_path / "env/pip.conf"), PIP_EXTRA_INDEX_URL=" ")
    del env.variables["UV_NO_CONFIG"]
    theirs = Index()
    env.lists("--extra-index-url={0} text built local far@{0}/far-1.0-py3-none-any.whl".format(theirs.url))
    write(env.repository / "uv.toml", 'index-url = "{}"'.format(theirs.url))
    text = env.install("--dry-run")
    theirs.shutdown()
    theirs.server_close()
    assert "built 1.0, local 1.0, text 1.0" in text and "far: from " + theirs.url in text
    assert "which is not followed" in text and theirs.asked == []


def test_what_is_missing_gets_a_short_error(env, index):
    def error(*words):
        assert json.loads(env.run("install", *words, "--json", status=1))["error"] in env.errors
        assert "Traceback" not in env.errors
        return env.errors

    env.lists("text")
    assert "requirments.txt is no folder or file" in error("requirments.txt")
    assert "your index has no such release" in error("text==7")
    index.shutdown()
    index.server_close()
    assert "cannot reach " + index.url in error(".")
    next(env.linked.glob("torch-*")).unlink()
    assert "torch is not installed" in error(".")
    env.variables["PATH"] = ""
    assert "uv is missing" in error(".")


def test_a_real_repository_of_2020_installs_and_runs(tmp_path):
    env = Environment(tmp_path, "")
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
