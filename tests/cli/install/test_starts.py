"""The exit code is 0 if the entry script's imports work, and only then."""

import subprocess
import sys

import pytest

from tests.processes import write

from .made_up import ONE_RELEASE, wheel
from .test_imports import imports

pytest.importorskip("importlib.metadata", reason="install needs Python 3.8")
from torchcompat.cli.install import own_modules

pytestmark = ONE_RELEASE


@pytest.mark.parametrize("train, files", [
    ("from models.vocoder import G", {}),
    ("from models import vocoder", {}),
    ("from models import vocoder", {"models/__init__.py": ""}),
    ("import models.b", {"models/b.py": "from . import vocoder"}),
    ("import models.b", {"models/b.py": "from . import a"}),
    ("from models import vocoder", {"models/__init__.py": "vocoder = 1"}),
    ("from models import vocoder", {"models/__init__.py": "from .b import *", "models/b.py": "vocoder = 1"}),
    ("from models import vocoder", {"models/__init__.py": "globals()['voc' + 'oder'] = 1"}),
    ("from models import vocoder", {"models.py": "vocoder = 1"}),
    ("import models\nmodels.vocoder = 1\nfrom models import vocoder", {}),
    ("from models import *", {}),
    ("import models", {"models/__init__.py": "from . import gone\nprint(gone)"}),
    ("import models", {"models/__init__.py": "gone = 1\nfrom . import gone"}),
    ("import helper", {"tools/helper.py": ""}),
    ("import models.b", {"models/__init__.py": "", "models/b.py": "import a"}),
    ("from utils.audio import load", {"utils.py": "audio = 1"}),
    ("from utils.audio import load", {"utils.py": "import os, sys\nsys.modules['utils.audio'] = os\nos.load = 1"}),
    ("import sys\nsys.path.append('more')\nimport models.vocoder", {"more/models/vocoder.py": ""}),
])  # fmt: skip
def test_a_module_is_called_absent_just_where_python_fails(tmp_path, train, files):
    found = imports(tmp_path, {"train.py": train, "models/a.py": "", **files})
    fails = subprocess.run([sys.executable, "train.py"], cwd=str(tmp_path), capture_output=True).returncode
    assert len(own_modules.obstacles(found, {})) == fails


def test_a_namesake_in_a_subfolder_stands_for_a_listed_package_only_on_the_path(env):
    write(env.repository / "vocoders/toy.py", "")
    env.lists("toy", "import toy")
    assert "--skip toy" in env.refuses()
    env.lists("toy", "import sys\nsys.path.append('vocoders')\nimport toy")
    assert "Run it with" in env.install("--yes")


@pytest.mark.parametrize("statement, error", [("import toy.load", "toy.load"), ("from toy import *", "absentee")])
def test_an_import_is_tried_as_it_is_written(env, index, statement, error):
    files = {"toy/__init__.py": "__all__ = ['a']\ndef load(): pass", "toy/a.py": "import absentee"}
    index.add(2019, wheel("toy", "1.0", files=files))
    env.lists("toy", statement)
    assert "No module named {!r}".format(error) in env.refuses()


def test_a_module_of_the_repository_that_hides_a_dependency(env, index, tmp_path):
    index.add(2019, wheel("toy", "1.0", ["corpus"], "from corpus import Set"), wheel("corpus", "1.0", code="Set = 1"))
    env.lists("toy", "import toy")
    write(env.repository / "corpus.py", "open({!r}, 'w')".format(str(tmp_path / "ran")))
    env.install("--yes", status=1)
    assert "corpus.py hides" in env.errors.splitlines()[-1] and not (tmp_path / "ran").exists()
    write(env.repository / "corpus.py", "class Set: pass")
    assert "Run it with" in env.install("--yes")


def test_a_module_of_the_repository_that_hides_one_of_pythons(env, index):
    index.add(2019, wheel("toy", "1.0", code="from colorsys import rgb_to_hls"))
    env.lists("toy", "import toy")
    write(env.repository / "colorsys.py", "")
    env.install("--yes", status=1)
    assert "colorsys.py hides" in env.errors.splitlines()[-1]


def test_an_import_in_a_handler_is_needed_just_if_the_one_before_it_fails(env, index):
    env.has(wheel("oldlib", "2.0", code="kept = 1"))
    index.add(2019, wheel("imageio", "1.0", code="kept = gone = 1"))
    script = "try:\n    from oldlib import {0}\nexcept ImportError:\n    from {1} import {0}"
    env.lists("oldlib", script.format("kept", "imageio"))
    assert "Run it with" in env.install("--yes") and "imageio" not in env.packages()
    env.lists("oldlib", script.format("gone", "unheard_of"))
    env.install("--yes", status=1)
    assert "needs unheard_of" in env.errors.splitlines()[-1]
    env.lists("oldlib", script.format("gone", "imageio"))
    assert "Run it with" in env.install("--yes") and "imageio" in env.packages()


def test_a_folder_that_the_settings_put_on_the_path_counts(tmp_path):
    files = {"train.py": "import helper", "tools/helper.py": "", "torchcompat.ini": "[torchcompat]\npath = tools\n"}
    assert own_modules.obstacles(imports(tmp_path, files), {}) == []


@pytest.mark.parametrize("files, is_needed", [
    ({"train.py": "def main():\n import toy\ntry:\n main()\nexcept KeyboardInterrupt:\n pass"}, True),
    ({"train.py": "def main():\n import toy\ntry:\n main()\nexcept Exception:\n pass"}, False),
    ({"train.py": "def main():\n import toy\ntry:\n pass\nexcept KeyError:\n main()"}, False),
    ({"train.py": "from pk import *", "pk/__init__.py": "__all__ = ['a']", "pk/a.py": "import toy"}, True),
    ({"train.py": "import statistics", "statistics.py": "import toy"}, True),
    ({"train.py": "import statistics", "pk/statistics.py": "import toy"}, False),
    ({"train.py": "from pk import *", "pk/__init__.py": "", "pk/a.py": "import toy"}, False),
])  # fmt: skip
def test_what_the_start_reaches(tmp_path, files, is_needed):
    assert [each.by_entry for each in imports(tmp_path, files).needed if each.path == "toy"] == [is_needed]


def test_a_setup_py_that_is_commented_out_builds_nothing(tmp_path):
    files = {"train.py": "import pk.core", "pk/__init__.py": "", "pk/core.pyx": "", "pk/setup.py": "# cythonize('x')"}
    found = imports(tmp_path, {**files, "setup.py": "cythonize(Extension('pk.core', ['pk/core.pyx']))"})
    assert "cd pk" not in found.unbuilt[0].command and "setup.py build_ext --inplace" in found.unbuilt[0].command
