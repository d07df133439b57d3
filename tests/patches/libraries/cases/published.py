"""Packages from the registry, unedited. They fail on today's libraries."""

import sys

import torch

from tests.patches.libraries.oracle import case
from tests.tensors import signal

from .audio_io import wav


@case("librosa-arguments", "librosa 0.9", needs="torch_stft")
def torch_stft():
    for name in [name for name in sys.modules if name.startswith("torch_stft")]:
        del sys.modules[name]  # An import before torchcompat's keeps the unpatched functions.
    from torch_stft import STFT

    transform = STFT(filter_length=64, hop_length=16, win_length=48)
    magnitude, phase = transform.transform(signal(2, 256))
    return magnitude, transform.inverse(magnitude, phase)


@case("scipy-names", "scipy 1.10", needs="parallel_wavegan")
def parallel_wavegan():
    from parallel_wavegan.layers import PQMF
    from parallel_wavegan.losses import MelSpectrogramLoss, MultiResolutionSTFTLoss

    bank, target = PQMF(4), signal(1, 1, 4096)
    bands = bank.analysis(target)
    estimate = 0.7 * bank.synthesis(bands)
    return bands, MultiResolutionSTFTLoss()(estimate, target), MelSpectrogramLoss()(estimate, target)


@case("torchaudio-names", "torchaudio 0.13", needs="torch_audiomentations")
def torch_audiomentations():
    import torchaudio

    before = getattr(torchaudio, "get_audio_backend", lambda: None)()
    from torch_audiomentations import Gain
    from torch_audiomentations.utils.io import Audio

    samples = Audio(sample_rate=8000, mono=True)(wav(), sample_offset=10, num_samples=100)
    torchaudio.set_audio_backend(before)
    torch.manual_seed(0)
    return Gain(5.999999, 6.0, p=1.0, output_type="tensor")(samples[None], 8000)
