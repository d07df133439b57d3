"""Success means that the entry script's imports work: what is tried, what is left out, and the exit code."""

import json

import pytest

from tests.processes import write

from .made_up import OLD, ONE_RELEASE, sdist, wheel

pytestmark = ONE_RELEASE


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
    assert [each["requirement"] for each in result["repairs"]] == ["model>=1.1", "unidecode"]
    before = env.contents()
    assert "Nothing had to change" in env.install("--yes") and env.contents() == before and "Trying" not in env.errors


@pytest.mark.parametrize("use", ["from meters import old_name", "import meters; assert meters.takes_old_call"])
def test_an_unpinned_dependency_goes_back_before_a_pinned_framework_moves(env, index, use):
    index.add(2018, wheel("pytorch-lightning", "1.7", ["meters"], use))
    index.add(2018, wheel("meters", "0.9", code="old_name = takes_old_call = True"))
    index.add(2020, wheel("meters", "1.0", code="takes_old_call = False"), wheel("pytorch-lightning", "1.8"))
    env.lists("pytorch-lightning==1.7", "import pytorch_lightning")
    env.install("--yes")
    assert env.packages() == {"pytorch-lightning": "1.7", "meters": "0.9"}


def test_a_pinned_framework_crosses_a_major_release_only_when_asked(env, index):
    index.add(2019, wheel("pytorch-lightning", "1.7", code="1 / 0"), wheel("pytorch-lightning", "2.0"))
    env.lists("pytorch-lightning==1.7", "import pytorch_lightning")
    assert "--with" in env.refuses()
    env.install("--yes", "--with", "pytorch-lightning>=2")
    assert env.packages() == {"pytorch-lightning": "2.0"}


def test_a_later_wheel_is_tried_before_a_system_library_is_blamed(env, index):
    index.add(2019, wheel("sound", "0.10", code="raise OSError('sndfile library not found')"))
    index.add(2023, wheel("sound", "0.12"))
    index.add(2025, wheel("sound", "0.14", code="raise OSError('libsndfile.so: cannot open shared object file')"))
    env.lists("sound==0.10", "import sound")
    env.install("--yes")
    assert env.packages() == {"sound": "0.12"}


def test_a_build_gets_what_it_forgot_or_else_its_parent_moves(env, index):
    index.add(
        2019,
        sdist("forgetful", "1.0", failure="import numpy; assert numpy.OLD"),
        wheel("numpy", "1.17", code="OLD = 1"),
    )
    index.add(
        2019, sdist("extension", "1.0", failure="import torch, numpy"), wheel("setuptools", "80"), wheel("wheel", "1")
    )
    index.add(2019, wheel("parent", "1.0", ["band"], "import band"), sdist("band", "1.0", failure="exit('too old')"))
    index.add(2022, wheel("parent", "1.1"), wheel("numpy", "2.0"))
    index.add(2025, wheel("parent", "2.0"))
    env.lists("forgetful numpy parent extension")
    assert "parent 1.0 -> 1.1: it requires band" in env.install("--yes")
    assert env.packages() == {"forgetful": "1.0", "numpy": "1.17", "parent": "1.1", "extension": "1.0"}


BROKEN = {
    "import": (wheel("mel", "1.0", code="1 / 0"), "`import mel` fails in mel: ZeroDivisionError"),
    "library": (wheel("mel", "1.0", code="raise OSError('sndfile library not found')"), "Install the system library"),
    "compiler": (sdist("mel", "1.0", failure="exit(\"command 'gcc' failed: No such\")"), "needs a C and C++ compiler"),
    "no wheel": (wheel("mel", "1.0", **OLD), "It has one for Python 3.7"),
    "no package": (wheel("other", "1.0"), "your index has no package mel"),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_package_stops_the_install_only_if_the_entry_script_needs_it(env, index, kind):
    broken, message = BROKEN[kind]
    env.has(wheel("text", "9.0", code="mine = True"))
    index.add(2019, wheel("text", "1.0"), broken)
    env.lists("text==1.0 mel", "import mel")
    error = env.refuses()
    assert message in error and "--skip mel" in error
    env.lists("text==1.0 mel", "import text")
    assert message in json.loads(env.install("--yes", "--json"))["left_out"]["mel"]
    assert env.packages() == {"text": "1.0"}


def test_without_an_entry_script_every_listed_package_is_needed_unless_it_is_skipped(env, index):
    index.add(2019, wheel("text", "1.0"), wheel("mel", "1.0", code="1 / 0"))
    env.lists("text mel")
    assert "--skip mel" in env.refuses()
    env.install("--yes", "--skip", "mel")
    assert env.packages() == {"text": "1.0"}


def test_a_lost_package_may_be_the_one_that_gives_a_missing_import(env, index):
    index.add(2019, wheel("text", "1.0"))
    env.lists("text python-phones", "import text, phones")
    assert "python-phones was left out" in env.refuses()


def test_an_import_that_nothing_provides_is_no_success_and_the_advice_cures_it(env, index):
    index.add(2019, wheel("text", "1.0"), wheel("lab-tools", "1.0", files={"lab.py": ""}))
    env.lists("text", "import text, lab")
    env.install("--yes", status=1)
    last = env.errors.splitlines()[-1]
    assert "needs lab" in last and "--with" in last and "torchcompat run" not in env.out
    assert env.packages() == {"text": "1.0"}
    (record,) = [json.loads(path.read_text()) for path in env.site.glob(".torchcompat/installs/*.json")]
    assert (record["source"], record["unprovided"]) == (str(env.repository), ["lab"])
    assert env.install("--yes", "--with", "lab-tools").endswith("torchcompat run train.py\n")


def test_an_extension_that_is_not_built_is_no_success(env, index):
    index.add(2019, wheel("cython", "3.1"), wheel("setuptools", "80"), wheel("numpy", "2.0"))
    env.lists("numpy", "import align")
    write(env.repository / "align/__init__.py", "from .core import path")
    write(env.repository / "align/core.pyx", "")
    write(env.repository / "align/setup.py", "from Cython.Build import cythonize\ncythonize('core.pyx')")
    env.install("--yes", status=1)
    assert "build_ext" in env.errors.splitlines()[-1] and "numpy" in env.packages()


def test_what_a_package_of_the_entry_script_imports_comes_though_a_stand_in_covers_the_code(env, index):
    index.add(2019, wheel("layers", "1.0", ["tensorflow"], "import tensorflow"), wheel("tensorflow", "2.1"))
    env.lists("layers", "import layers")
    env.install("--yes")
    assert env.packages() == {"layers": "1.0", "tensorflow": "2.1"}


def test_a_release_that_cannot_be_imported_never_replaces_one_that_can(env, index):
    env.has(wheel("stencil", "3.0", ["escaper"]), wheel("escaper", "3.0"))
    index.add(2019, wheel("stencil", "2.0", ["escaper"], "from escaper import soft"))
    env.lists("stencil==2.0")
    assert "stencil 2.0 -> 3.0: `import stencil` fails" in env.install("--yes")
    assert env.packages() == {"stencil": "3.0", "escaper": "3.0"}


def test_the_users_other_packages_go_on_working(env, index):
    env.has(wheel("text", "9.0", code="new = 1"), wheel("mine", "1.0", ["text"], "from text import new"))
    env.has(wheel("gradio", "6.0", code="new = 1"), wheel("page", "1.0", ["gradio"], "from gradio import new"))
    env.has(wheel("broken", "1.0", ["gradio"], "1 / 0"))
    index.add(2019, wheel("text", "1.0"), wheel("gradio", "3.0"))
    env.lists("text==1.0 gradio==3.0", "import text, gradio")
    assert "your page would no longer import beside gradio 3.0" in env.refuses()
    assert "text 1.0 -> 9.0: your mine would no longer import" in env.install("--yes", "--skip", "page")
    assert (env.packages()["text"], env.packages()["gradio"]) == ("9.0", "3.0")


def test_the_proof_sees_the_environment_as_it_will_be(env, index):
    env.has(wheel("old", "2.0", files={"old/__init__.py": "", "dropped.py": ""}), wheel("host", "1.0"))
    hooked = {"hooked.py": "import os; os.environ['HOOKED']", "hook.pth": "import os; os.environ['HOOKED'] = '1'"}
    index.add(2019, wheel("old", "1.0"), wheel("hooked", "1.0", files=hooked))
    index.add(2019, wheel("plugin", "1.0", files={"host/plugin.py": ""}))
    env.lists("old==1.0 hooked plugin", "import hooked, host.plugin, dropped")
    env.install("--yes", status=1)
    assert "train.py needs dropped, which" in env.errors and {"hooked", "plugin"} < set(env.packages())
