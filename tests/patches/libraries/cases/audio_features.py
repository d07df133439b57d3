"""librosa, called as speech repositories call it."""

from pathlib import Path

import numpy as np

from tests.patches.libraries.oracle import case, installed, version

from .sounds import stereo, voice


@case("librosa-arguments", "librosa 0.8", since="0.7")
def tacotron_stft():
    from librosa.filters import mel as librosa_mel_fn
    from librosa.util import normalize, pad_center

    return librosa_mel_fn(22050, 1024, 80, 0.0, 8000.0), pad_center(np.hanning(6), 8), normalize(stereo(), 2, 1)


@case("librosa-arguments", "librosa 0.8", since="0.7")
def transforms_by_position():
    import librosa

    spectrum = librosa.core.stft(voice(), 256, 64, 200, "hamming", True, np.complex64, "reflect")
    return spectrum, librosa.istft(spectrum, 64, 200, "hamming", True, np.float32, 3900)


@case("librosa-arguments", "librosa 0.9", since="0.9")
def inverse_in_the_order_of_its_last_release():
    import librosa

    return librosa.istft(librosa.stft(voice(), n_fft=256, center=False), 64, 256, 256, "hann", True, np.float32)


@case("librosa-arguments", "librosa 0.8", since="0.7")
def features_by_position():
    import librosa

    mel = librosa.feature.melspectrogram(voice(), 16000, n_fft=256, n_mels=20, pad_mode="reflect")
    level = librosa.power_to_db(mel, np.max, 1e-5, 60)
    return [
        level,
        librosa.feature.mfcc(None, 16000, level, 5),
        librosa.feature.delta(level, 3, 1),
        librosa.feature.rms(voice(), None, 256, 64, False),
        librosa.util.fix_length(voice(5), 7),
        librosa.fft_frequencies(16000, 8),
        librosa.frames_to_time(np.arange(3), 16000, 200),
        librosa.get_duration(voice(), 16000),
        librosa.effects.trim(np.pad(voice(), 2000, "constant"), 20, np.max, 256, 64)[1],
        librosa.filters.window_sumsquare("hann", 5, 4, 12, 16),
    ]


@case("librosa-arguments", "librosa 0.7", since="0.7")
def retired_keywords():
    import librosa
    from scipy.io import wavfile

    wavfile.write("a.wav", 8000, voice())
    spectrum = librosa.stft(voice(), n_fft=64, center=False, dtype=np.complex128)
    return [
        librosa.get_duration(filename="a.wav"),
        librosa.hz_to_octs(np.array([110.0, 500.0]), A440=430.0),
        librosa.to_mono(y=stereo()),
        librosa.util.valid_audio(stereo(), mono=False),
        np.abs(librosa.phase_vocoder(spectrum, 2.0, hop_length=16)),
    ]


@case("librosa-arguments", "librosa 0.6")
def keywords_of_the_oldest():
    import librosa

    rows = voice(40).reshape(2, 20)
    return librosa.util.frame(y=voice(), frame_length=8, hop_length=4), librosa.feature.delta(rows, trim=True)


@case("librosa-names", "librosa 0.6")
def removed_features():
    import librosa
    from librosa.feature import rmse

    return rmse(stereo(), hop_length=256), rmse(S=np.abs(voice(60)).reshape(6, 10)), librosa.filters.dct(4, 9)


def _logamplitude():
    import librosa

    return librosa.power_to_db(voice(20) ** 2, ref=np.max)


@case("librosa-names", "librosa 0.6", reference=_logamplitude)
def logamplitude():
    import librosa

    return librosa.core.logamplitude(voice(20) ** 2, ref_power=np.max)


@case("librosa-names", "librosa 0.7", since="0.7")
def instantaneous_frequency():
    import librosa

    return librosa.ifgram(voice(), 16000, 128, ref_power=0.1, norm=True)


@case("librosa-names", "librosa 0.7", needs="matplotlib")
def waveplot():
    import librosa.display
    from matplotlib.figure import Figure

    axes = Figure().subplots()
    area = librosa.display.waveplot(stereo(), 8000, max_points=100, offset=1.0, ax=axes)
    corners = area.get_paths()[0].vertices
    return corners[:, 1].sum(), corners.max(axis=0), axes.get_xlim(), axes.get_xlabel()


@case("librosa-modules", "librosa 0.7")
def write_wav():
    import librosa
    from scipy.io import wavfile

    librosa.output.write_wav("a.wav", voice(), 8000)
    librosa.output.write_wav("b.wav", stereo().astype(np.float64), sr=16000, norm=True)
    librosa.output.times_csv("a.csv", [0.5, 1.25], ["x", "y"])
    librosa.output.annotation("b.csv", np.array([[0, 1.5]]), delimiter=";")
    return wavfile.read("a.wav"), wavfile.read("b.wav"), Path("a.csv").read_text(), Path("b.csv").read_text()


@case("librosa-modules", "librosa 0.7")
def imports_from_removed_modules():
    from librosa.core.time_frequency import mel_frequencies
    from librosa.output import write_wav

    return mel_frequencies(5), write_wav.__name__


@case("librosa-kaiser", "librosa 0.7")
def kaiser_filters():
    import librosa

    return [
        librosa.resample(voice(), orig_sr=22050, target_sr=16000, res_type="kaiser_best"),
        librosa.resample(voice(), 48000, 16000, "kaiser_best", False, True),
        librosa.resample(stereo(), 16000, 22050, res_type="kaiser_fast"),
    ]


if installed("resampy") and not version("resampy").startswith("0.2."):
    kaiser_filters.case = None  # A later resampy answers, with filters of its own.


@case("librosa-defaults", "librosa 0.6", written_for="1.0")
def defaults_of_2018():
    import librosa

    return librosa.filters.mel(16000, 256, 20), librosa.feature.melspectrogram(voice(), 16000, None, 256, 64, 1)


@case("librosa-defaults", "librosa 0.7", written_for="1.4", since="0.7")
def defaults_of_2020():
    import librosa

    return [
        librosa.stft(voice().astype(np.float64), n_fft=256),
        librosa.filters.mel(sr=16000, n_fft=256, n_mels=20, norm=1),
        librosa.filters.mel(16000, 256, 20, 0, None, False, np.inf),
        librosa.feature.melspectrogram(y=voice(), n_fft=256, n_mels=20, norm=1),
        librosa.feature.mfcc(y=voice(), n_mfcc=4),
        librosa.stft(voice(), n_fft=256, pad_mode="constant"),
    ]


@case("librosa-defaults", "librosa 0.7", written_for="1.4")
def loading_at_another_rate():
    import librosa
    from scipy.io import wavfile

    wavfile.write("a.wav", 16000, (voice() * 32767).astype(np.int16))
    return librosa.load("a.wav", 22050)


@case("librosa-pitch", "librosa 0.10", since="0.10")
def pitch_below_the_frame():
    import librosa

    sound = np.concatenate([np.zeros(600), np.sin(np.arange(2000) * 0.16) + 0.05 * voice(2000)])
    options = {"sr": 8000, "frame_length": 256, "fmax": 640}
    found = librosa.pyin(sound, fmin=20, win_length=128, hop_length=64, resolution=0.5, fill_na=0, **options)
    return found, librosa.yin(sound[800:], fmin=1, **options)
