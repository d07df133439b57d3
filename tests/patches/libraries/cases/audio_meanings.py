"""torchaudio's calls whose meaning changed without an error."""

import torch

from tests.patches.libraries.oracle import case
from tests.tensors import signal

from .audio_io import wav

OLD = {"native": "torchaudio 0.6", "written_for": "1.6"}


def resampled(hann, kaiser):
    from torchaudio import functional, transforms

    wave = signal(1, 300)
    return [
        [functional.resample(wave, 3, 2, resampling_method=name) for name in (hann, kaiser)],
        [functional.resample(wave, 3, 2, 6, 0.99, hann), transforms.Resample(3, 2, hann)(wave)],
    ]


@case(
    "torchaudio-window-names",
    "torchaudio 0.13",
    since="0.9",
    reference=lambda: resampled("sinc_interpolation", "kaiser_window"),
)
def new_names_of_windows():
    return resampled("sinc_interp_hann", "sinc_interp_kaiser")


def resampled_by(name):
    from torchaudio.transforms import Resample

    return Resample(3, 2, resampling_method=name)(signal(1, 300))


@case("torchaudio-window-names", "torchaudio 0.6", reference=lambda: resampled_by("sinc_interpolation"))
def new_name_of_the_hann_window():
    return resampled_by("sinc_interp_hann")


# The declaration only marks it as a call that works bare and changes. test_torchaudio.py has it without one.
@case("torchaudio-hann-window", **OLD)
def old_name_of_the_hann_window():
    return resampled_by("sinc_interpolation")


def kaldi_features(**defaults):
    from torchaudio.compliance import kaldi

    silence = torch.zeros(1, 400)
    floor = {name: value for name, value in defaults.items() if name != "dither"}
    is_dithered = bool(kaldi.fbank(silence, **defaults).max() > -10)
    return is_dithered, kaldi.mfcc(silence, dither=0.0, use_energy=True, **floor)[0, 0]


@case(
    "torchaudio-dither",
    "torchaudio 0.6",
    written_for="1.4",
    reference=lambda: kaldi_features(dither=1.0, energy_floor=0.0),
)
def kaldi_defaults():
    return kaldi_features()


@case("torchaudio-decibels", **OLD)
def one_cut_off_for_a_batch():
    from torchaudio.transforms import MFCC, AmplitudeToDB

    waves = signal(2, 1, 800) * torch.tensor([1, 1e-4]).view(2, 1, 1)
    return AmplitudeToDB(top_db=20.0)(waves.abs().view(2, 1, 8, 100)), MFCC(n_mfcc=5, melkwargs={"n_mels": 8})(waves)


@case("torchaudio-file-defaults", **OLD)
def file_defaults():
    import soundfile
    import torchaudio

    torchaudio.save("b.wav", signal(1, 20), 8000)
    return soundfile.info("b.wav").subtype, soundfile.read("b.wav"), torchaudio.load(wav(), num_frames=0)


@case("torchaudio-equal-rates", **OLD)
def equal_rates():
    from torchaudio.transforms import Resample

    return 100 * (Resample(8000, 8000)(signal(2, 50)) - signal(2, 50))


@case("torchaudio-masks-in-place", **OLD)
def masks_in_place():
    from torchaudio.transforms import FrequencyMasking, TimeMasking

    torch.manual_seed(0)
    batches = torch.ones(2, 99, 99), torch.ones(2, 1, 99, 99)
    results = [TimeMasking(90)(batches[0]), FrequencyMasking(90, iid_masks=True)(batches[1])]
    return [torch.equal(batch, result) and bool((batch == 0).any()) for batch, result in zip(batches, results)]


@case("torchaudio-shared-masks", "torchaudio 0.13", written_for="1.13")
def shared_masks():
    from torchaudio.transforms import TimeMasking

    torch.manual_seed(0)
    masked = [TimeMasking(90, iid_masks=True)(torch.ones(*shape)) for shape in [(2, 3, 99), (2, 1, 3, 99)]]
    return [torch.equal(*each) for each in masked]


@case("torchaudio-pairs", **OLD)
def spectrogram_of_pairs():
    from torchaudio import functional, transforms

    pairs = transforms.Spectrogram(16, power=None)(signal(1, 80))
    direct = functional.spectrogram(signal(1, 80), 0, torch.hann_window(16), 16, 8, 16, None, False)
    return pairs, direct, transforms.TimeStretch(8, 9)(pairs, 1.5), transforms.Spectrogram(16)(signal(1, 80))
