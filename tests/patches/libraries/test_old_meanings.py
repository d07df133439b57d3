"""A declared meaning fires, and so `run` names it, exactly where it changes the call's result."""

import pytest

from tests.processes import passes

from .oracle import installed, older, version

PROGRAM = """
import numpy as np, torchcompat
from scipy.io import wavfile
import {library}
{setup}
y = np.random.RandomState(0).rand(3000).astype(np.float32) - 0.5
wavfile.write("a.wav", 16000, y)
S = y[:1290].reshape(129, 10) ** 2

def outcome(call):
    np.random.seed(0)
    before = sum(status.fired for status in torchcompat.report() if status.name == {patch!r})
    result = np.asarray(eval(call))
    return result, sum(status.fired for status in torchcompat.report() if status.name == {patch!r}) > before

calls = {changed!r} + {same!r}
today = [outcome(call)[0] for call in calls]
torchcompat.written_for({declared!r})
for call, bare in zip(calls, today):
    result, fired = outcome(call)
    differs = result.dtype != bare.dtype or result.shape != bare.shape or not np.allclose(result, bare, atol=1e-6)
    assert differs == fired == (call in {changed!r}), (call, differs, fired)
"""
LIBRARIES = {
    "librosa": {
        "since": "1.0",
        "patch": "librosa-defaults",
        "declared": "librosa=0.7.2",
        "setup": "from librosa import effects, feature, filters",
        "changed": [
            "librosa.stft(y, n_fft=256)",
            "librosa.stft(y.astype(float), n_fft=256, center=False)",
            "feature.melspectrogram(y=y, n_fft=256, n_mels=9)",
            "effects.harmonic(y)",
            "librosa.load('a.wav')[0]",
            "librosa.resample(y, orig_sr=2, target_sr=3)",
            "filters.mel(sr=8000, n_fft=64, n_mels=4, norm=1)",
        ],
        "same": [
            "librosa.stft(y, n_fft=256, center=False)",
            "librosa.stft(y, n_fft=256, pad_mode='constant')",
            "librosa.istft(S.astype(np.complex64))",
            "feature.melspectrogram(S=S, n_mels=9)",
            "librosa.load('a.wav', sr=16000)[0]",
            "librosa.load('a.wav', sr=None)[0]",
            "librosa.load('a.wav', res_type='soxr_hq')[0]",
            "librosa.power_to_db(S, ref=np.max)",
            "filters.mel(sr=8000, n_fft=64, n_mels=4)",
        ],
    },
    "torchvision": {
        "since": "0.17",
        "patch": "torchvision-antialias",
        "declared": "1.10",
        "setup": "import torch; from torchvision import transforms as T",
        "changed": [
            "T.functional.resize(torch.tensor(S)[None], (60, 10))",
            "T.Resize(5)(torch.tensor(S)[None])",
            "T.Resize(20, T.InterpolationMode.BICUBIC)(torch.tensor(S)[None])",
        ],
        "same": [
            "T.functional.resize(torch.tensor(S)[None], (150, 10))",
            "T.functional.resize(torch.tensor(S)[None], (60, 10), antialias=True)",
            "T.Resize(20)(torch.tensor(S)[None])",
            "T.Resize(5, antialias=None)(torch.tensor(S)[None])",
            "T.Resize(5, T.InterpolationMode.NEAREST)(torch.tensor(S)[None])",
            "T.Resize(5)(T.functional.to_pil_image(torch.tensor(S)))",
        ],
    },
    "numpy": {
        "since": "2.0",
        "patch": "numpy-fft",
        "declared": "numpy=1.26",
        "setup": "",
        "changed": ["np.fft.rfft(y)", "np.fft.ifft(list(y))"],
        "same": ["np.fft.rfft(y.astype(float))", "np.fft.fft([1, 2])"],
    },
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_it_fires_if_and_only_if_the_result_changes(tmp_path, library):
    if not installed("scipy", library) or older(version(library), LIBRARIES[library]["since"]):
        pytest.skip("needs a {} with today's meanings".format(library))
    passes(tmp_path, PROGRAM.format(library=library, **LIBRARIES[library]))


@pytest.mark.skipif(not installed("resampy"), reason="needs resampy")
def test_our_kaiser_filter_gives_resampys_bits():
    """One bit in a sample shows as 2e-4 in the quiet bands of a log-mel."""
    import numpy as np
    import resampy

    from torchcompat.patches.resampy import kaiser

    signal = np.random.RandomState(0).randn(48000).astype(np.float32)
    design = kaiser.FIRST if older(version("resampy"), "0.3") else kaiser.SECOND
    ours = kaiser.resample(signal, 48000, 22050, design, "kaiser_best")
    assert np.mean(ours != resampy.resample(signal, 48000, 22050)) < 1e-3
