"""Whose code gets what only the user's gets, and whose line a warning names."""

import warnings

import pytest
import torch
import torch.nn.functional as F

from tests.processes import passes, python, write
from tests.tensors import RELEASE

VOICE = """
    import tensorflow as tf, torch
    RATE = tf.contrib.training.HParams(rate=1).rate
    HALF = (torch.tensor([3]) / 2).item()
    """
DECLARED, HALF = ("1.2", 1) if RELEASE >= (1, 6) else ("1.8", 1.5)
PROGRAM = "import sys; sys.path.append('site-packages'); import voice; print(voice.RATE, voice.HALF)"


@pytest.mark.parametrize("options, variables", [(["--own", "voice"], {}), ([], {"TORCHCOMPAT_OWN": "other, voice"})])
def test_installed_package_becomes_the_users_own(tmp_path, options, variables):
    write(tmp_path / "site-packages" / "voice" / "__init__.py", VOICE)
    command = "-m", "torchcompat", "run", *options, "--written-for", DECLARED, "-c", PROGRAM
    done = python(*command, cwd=tmp_path, **variables)
    assert done.stdout.split() == ["1", str(HALF)], done.stderr


def test_failed_run_names_the_option(tmp_path):
    write(tmp_path / "site-packages" / "voice" / "__init__.py", VOICE)
    done = python("-m", "torchcompat", "run", "-c", PROGRAM, cwd=tmp_path)
    assert done.returncode == 1 and "try again with --own voice" in done.stderr.splitlines()[-1]


def test_call_takes_effect_late_and_names_whole_packages(tmp_path):
    for name in ("voice", "voices"):
        write(
            tmp_path / "site-packages" / (name + ".py"), "import torch\nhalf = lambda: (torch.tensor([3]) / 2).item()"
        )
    program = """
        import sys; sys.path.append("site-packages")
        import pytest, torchcompat, voice, voices

        def half(module):
            try:
                return module.half()
            except RuntimeError:
                return None

        torchcompat.written_for("{}")
        bare = half(voice)
        torchcompat.own("voice")
        assert half(voice) == {} != bare == half(voices)
        with pytest.raises(ValueError, match="the name under which a package is imported"):
            torchcompat.own("coqui-tts")
        """
    passes(tmp_path, program.format(DECLARED, HALF))


@pytest.mark.releases(since="1.2", reason="this loss does not warn")
def test_warning_from_a_wrapped_function_names_each_callers_line():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        F.mse_loss(torch.ones(3, 1), torch.ones(3))
        F.mse_loss(torch.ones(3, 1), torch.ones(3))
        F.mse_loss(torch.ones(3, 1, requires_grad=True), torch.ones(3).long())
    assert [each.filename for each in seen if "target size" in str(each.message)] == [__file__] * 3
