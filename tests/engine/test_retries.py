"""A program that makes a call another way when it fails takes its own branch. One that skips the batch is rescued."""

import io
import pickle

import numpy as np
import pytest
import torch
from torch import stft as short_time

from tests.processes import passes, write

pytestmark = [
    pytest.mark.releases(since="2.13", reason="these calls fail here"),
    pytest.mark.filterwarnings("ignore"),
]
WAVE = torch.ones(64)


def test_a_second_attempt_is_the_programs_own():
    try:
        spectrum = torch.stft(WAVE, 16, window=torch.hann_window(16))
    except RuntimeError:
        spectrum = torch.stft(WAVE, 16, window=torch.hann_window(16), return_complex=True)
    assert spectrum.is_complex()
    try:
        spectrum = short_time(WAVE, 16)
    except (TypeError, RuntimeError):
        spectrum = short_time(WAVE, 16, return_complex=True)
    assert spectrum.is_complex()


def test_a_method_in_a_with_block_is_one_call_too():
    try:
        with torch.no_grad():
            spectrum = WAVE.stft(16)
    except RuntimeError:
        spectrum = WAVE.stft(16, return_complex=True)
    assert spectrum.is_complex()


def test_nor_is_going_on_to_the_next_sample():
    def spectrum(waves, index):
        try:
            return torch.stft(waves[index], 16)
        except Exception:
            return spectrum(waves, index + 1)

    assert spectrum([WAVE], 0).shape[-1] == 2


def test_so_is_another_function_for_the_same_result():
    matrix = torch.eye(2)
    try:
        values = torch.symeig(matrix)
    except RuntimeError:
        values = torch.linalg.eigvalsh(matrix)
    try:
        spectrum = torch.rfft(WAVE, 1)
    except Exception:
        spectrum = torch.fft.rfft(WAVE)
    assert values.shape == (2,) and spectrum.is_complex()


def test_a_handler_that_skips_the_batch_is_no_fallback():
    spectra = []
    for _ in range(2):
        try:
            spectrum = torch.stft(WAVE, 16)
        except RuntimeError:
            continue
        try:
            other = torch.stft(WAVE, 16)
        except RuntimeError:
            other = torch.zeros(3).to(WAVE.device)
        spectra += [spectrum, other]
    assert [each.shape[-1] for each in spectra] == [2] * 4


def test_nor_is_one_that_would_miss_the_error():
    file = io.BytesIO()
    torch.save(np.float64(1), file)
    file.seek(0)
    try:
        best = torch.load(file)
    except RuntimeError:
        best = torch.load("absent.pt")
    file.seek(0)
    try:
        own = torch.load(file)
    except pickle.UnpicklingError:
        file.seek(0)
        own = [torch.load(file, weights_only=False)]
    assert (best, own) == (1, [1])


def test_a_test_for_a_module_does_not_depend_on_what_was_imported(tmp_path):
    source = """
        import importlib, importlib.util, pickle, torchcompat, torch

        def is_there():
            try:
                import torch._six
            except ImportError:
                return importlib.util.find_spec("torch._six") is not None
            return True

        uses = ["import torch._six", "from torch._six import inf", "importlib.import_module('torch._six')",
                "pickle.loads(b'ctorch._six\\\\nstring_classes\\\\n.')", "__import__('torch._six')._six.inf",
                "from torch._six import absent", "import torch._six.absent"]
        for use in uses:
            try:
                exec(use)
            except ImportError:
                assert "absent" in use
            assert not is_there(), use
    """
    passes(tmp_path, source)


def test_a_published_package_gets_its_own_release_and_other_code_does_not(tmp_path):
    site, divide = tmp_path / "site-packages", "import torch; FRAMES = (torch.tensor(7) / torch.tensor(2)).item()\n"
    for name, release in (("old_tts", "1.4"), ("other_tts", "1.2")):
        write(site / name / "__init__.py", divide)
        write(site / ".torchcompat/packages" / (name + ".ini"), "[torchcompat]\nwritten-for = " + release)
    source = "import sys; sys.path.append({!r})\nimport torchcompat, old_tts, other_tts\n".format(str(site)) + divide
    done = passes(tmp_path, source + "print(old_tts.FRAMES, other_tts.FRAMES, FRAMES)")
    assert done.stdout == "3 3.5 3.5\n" and "other_tts gets none of the releases" in done.stderr
