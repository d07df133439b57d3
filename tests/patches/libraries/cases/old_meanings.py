"""What changed silently in librosa, resampy, torchvision, SciPy and NumPy, each under that library's own release."""

import numpy as np

from tests.patches.libraries.oracle import case

from .sounds import stereo, voice


def _magnitudes(*shape):
    return np.abs(np.random.RandomState(0).randn(*shape)).astype(np.float32)


def _swelling():
    return voice() * np.hanning(len(voice())).astype(np.float32) ** 4


@case("librosa-defaults", "librosa 0.6", written_for="librosa=0.6.3")
def rms_of_a_spectrogram():
    import librosa

    return librosa.feature.rms(S=_magnitudes(65, 4))


@case("librosa-defaults", "librosa 0.7", written_for="librosa=0.7.2", since="0.7.1")
def effects_of_2020():
    import librosa

    frames = {"frame_length": 128, "hop_length": 32}
    return [
        librosa.effects.preemphasis(voice()[100:106]),
        librosa.effects.preemphasis(voice()[100:106], zi=[0.0]),
        librosa.feature.rms(y=np.asfortranarray(stereo())),
        librosa.effects.trim(_swelling(), top_db=20, ref=0.01, **frames)[1],
        librosa.effects.split(_swelling(), top_db=3, ref=np.mean, **frames),
    ]


def _pitch():
    import librosa

    sound = np.sin(np.arange(2000) * 0.16) + 0.2 * voice(2000)
    options = {"sr": 8000, "frame_length": 256, "fmin": 100, "fmax": 400}
    return librosa.yin(sound, **options), librosa.pyin(sound, resolution=0.5, fill_na=0, **options)


# Releases 0.9 and 0.10 have other helpers, and keep their own correction of 0.8's window.
@case("librosa-defaults", "librosa 0.8", written_for="librosa=0.8.1", since="0.8", skipped=("0.9", "0.10"))
def pitch_of_2021():
    return _pitch()


@case("librosa-defaults", "librosa 0.10", written_for="librosa=0.10.2", since="0.10")
def pitch_of_2024():
    return _pitch()


@case("librosa-defaults", "librosa 0.10", written_for="librosa=0.10.2", since="0.10")
def defaults_of_2024():
    import librosa
    from scipy.io import wavfile

    wavfile.write("a.wav", 16000, (voice() * 32767).astype(np.int16))
    batch = _magnitudes(2, 5, 4) * np.float32([1, 1e-9])[:, None, None]
    return [
        next(librosa.stream("a.wav", block_length=2, frame_length=64, hop_length=32)),
        librosa.power_to_db(batch),
        librosa.amplitude_to_db(batch, ref=np.max),
        np.abs(librosa.phase_vocoder(_magnitudes(9, 4).astype(np.complex64), rate=0.7)),
        librosa.griffinlim(_magnitudes(33, 9), n_iter=1, random_state=5),
    ]


@case("librosa-defaults", "librosa 0.8", written_for="librosa=0.8.1", since="0.8", skipped=("0.10", "0.11"))
def seeded_griffin_lim():
    import librosa

    np.random.seed(3)
    return librosa.griffinlim(_magnitudes(33, 9), n_iter=1)


def _noise():
    """Two filters differ most near half the rate."""
    return np.random.RandomState(0).randn(2, 700).astype(np.float32)


def _through_librosa():
    import librosa

    return [
        librosa.resample(_noise()[0], orig_sr=22050, target_sr=16000),
        librosa.resample(_noise()[1], orig_sr=16000, target_sr=24000, res_type="kaiser_fast"),
    ]


@case("librosa-defaults", "librosa 0.9", written_for="librosa=0.9.2")
def resampling_of_2023():
    return _through_librosa()


@case("librosa-defaults", "librosa 0.7", written_for="librosa=0.9.1,resampy=0.2.2")
def resampling_of_early_2022():
    return _through_librosa()


def _through_resampy():
    import resampy

    return resampy.resample(_noise(), 22050, 16000), resampy.resample(_noise().T.copy(), 2, 3, 0, "kaiser_fast")


@case("resampy-filters", "resampy 0.2", written_for="resampy=0.2.2")
def first_filters():
    return _through_resampy()


@case("resampy-filters", "resampy 0.4", written_for="resampy=0.4.3")
def second_filters():
    return _through_resampy()


@case("torchvision-antialias", "torchvision 0.9", written_for="torchvision=0.9.0", needs="PIL")
def stretched_mels():
    import torch
    from torchvision import transforms
    from torchvision.transforms import functional

    mel = torch.from_numpy(_magnitudes(1, 20, 12))
    return [
        functional.resize(mel, (15, 12)),
        functional.resize(mel, [25, 14], transforms.InterpolationMode.BICUBIC),
        functional.resized_crop(mel, 1, 1, 16, 10, [6, 5]),
        transforms.Compose([transforms.Resize(6)])(mel),
        torch.jit.script(transforms.Resize([7, 7]))(mel),
        transforms.RandomResizedCrop(5, scale=(1, 1), ratio=(0.6, 0.6))(mel),
    ]


@case("scipy-mode", "scipy 1.5", written_for="scipy=1.5")
def commonest_label():
    from scipy.stats import mode

    labels = np.array([[1, 2, 2], [3, 3, 2]])
    return [tuple(each) for each in (mode([1, 2, 2]), mode(labels, 1), mode(labels, axis=None))]


@case("numpy-fft", "numpy 1.19", written_for="numpy=1.19")
def transforms_in_double():
    spectrum = np.fft.rfft(voice(), 64)
    return spectrum, np.fft.irfft(spectrum.astype(np.complex64)), np.fft.fft2(a=_noise()[:, :4])
