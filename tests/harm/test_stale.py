"""Imported after the model, we name the references that it took too early."""

import pytest

from tests.processes import passes, write

pytestmark = pytest.mark.releases("1.0", "2.13", reason="an old and a new release are enough")
old = pytest.mark.releases(before="1.1", reason="one release is enough")
MODEL = "import torch\nfrom torch import inverse, logdet as log_determinant, tanh\nsolve = torch.inverse"


def test_one_warning_names_them_all_and_nothing_else(tmp_path):
    write(tmp_path / "model.py", MODEL)
    write(tmp_path / "starred.py", "from torch import *\ndef step(x):\n    return load(x), x.inverse()")
    write(tmp_path / "site-packages" / "library.py", MODEL)
    source = """
        import importlib.util, sys
        sys.path.append("site-packages")
        import library, model, starred, torch
        from torch import inverse as invert
        bare = torch.logdet

        spec = importlib.util.find_spec("this")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules["this"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["this"])  # It prints when woken.
        import torchcompat
        """
    done = passes(tmp_path, source)
    names = "__main__.invert, model.inverse, model.log_determinant, model.solve, starred.load."
    assert done.stderr.count("RuntimeWarning: ") == 1 and "too late to patch " + names in done.stderr
    assert done.stdout == ""


@old
def test_silent_where_it_cannot_matter(tmp_path):
    write(tmp_path / "model.py", MODEL)
    assert passes(tmp_path, "import torch, torchcompat, model").stderr == ""
    assert passes(tmp_path, "import model, torchcompat", TORCHCOMPAT_DISABLE="linalg").stderr == ""


@old
def test_warnings_as_errors_do_not_break_the_import(tmp_path):
    write(tmp_path / "model.py", MODEL)
    assert "model.inverse" in passes(tmp_path, "import model, torchcompat", "-Werror::RuntimeWarning").stderr
