"""Audio files without a working torchcodec: what no old release can vouch for, and mistakes."""

import importlib
import shutil

import pytest
import torch

import torchcompat
from tests.tensors import signal

from .oracle import installed, older, version

pytestmark = pytest.mark.skipif(
    not installed("torchaudio", "soundfile") or shutil.which("ffmpeg") or older(version("torchaudio"), "2.9"),
    reason="needs a torchaudio that depends on torchcodec, and soundfile in the place of FFmpeg",
)


@pytest.fixture
def torchaudio():
    return importlib.import_module("torchaudio")


@pytest.mark.parametrize("name, compression", [("a.ogg", 8), ("a.mp3", 128), ("a.flac", 8), ("a.sph", None)])
def test_formats_keep_a_tone(torchaudio, tmp_path, name, compression):
    tone = 0.5 * torch.sin(torch.arange(16000) * 0.1)[None]
    torchaudio.save(tmp_path / name, tone.half().requires_grad_(), 16000, compression=compression)
    samples, rate = torchaudio.load(tmp_path / name)
    assert rate == 16000 and samples.shape == tone.shape
    assert (samples - tone).abs().mean() < 0.03


def test_info_also_reads_as_the_old_pair(torchaudio, tmp_path):
    torchaudio.save(tmp_path / "a.wav", signal(2, 10), 8000, bits_per_sample=16)
    sound, encoding = torchaudio.info(tmp_path / "a.wav")
    assert (sound.rate, sound.channels, sound.length, encoding.bits_per_sample) == (8000, 2, 20, 16)


@pytest.mark.parametrize(
    "samples, options, message",
    [
        (signal(1, 1, 4), {}, "1D or 2D"),
        (signal(2000, 1), {}, "channels_first"),
        (signal(1, 4).long(), {}, "int64"),
        (signal(1, 4), {"encoding": "PCM_U", "bits_per_sample": 16}, "does not support"),
        (signal(1, 4), {"format": "m4a"}, "install torchcodec"),
    ],
)
def test_a_refused_save_leaves_the_file_alone(torchaudio, tmp_path, samples, options, message):
    (tmp_path / "a.wav").write_text("precious")
    with pytest.raises(ValueError, match=message):
        torchaudio.save(tmp_path / "a.wav", samples, 8000, **options)
    assert (tmp_path / "a.wav").read_text() == "precious"


def test_mistakes_raise(torchaudio, tmp_path):
    with pytest.raises(RuntimeError, match="No such file"):
        torchaudio.load(tmp_path / "missing.wav")
    with pytest.raises(TypeError, match="normalise"):
        torchaudio.load(tmp_path / "missing.wav", normalise=True)
    with pytest.raises(RuntimeError, match="'sax' is not one of"):
        torchaudio.set_audio_backend("sax")


def test_functions_on_pairs_can_be_scripted(torchaudio):
    from torchaudio.functional import magphase

    pairs = signal(3, 2)
    for given in (pairs, torch.view_as_complex(pairs)):
        assert torch.allclose(torch.jit.script(magphase)(given)[0], pairs.norm(dim=-1))


@pytest.mark.parametrize(
    "effect, message",
    [("reverb", "Unsupported effect: reverb"), ("gain -l 3", "lacks: gain -l 3"), ("lowpass 9k", "Invalid effect")],
)
def test_sox_refuses_by_name(torchaudio, effect, message):
    with pytest.raises(RuntimeError, match=message):
        torchaudio.sox_effects.apply_effects_tensor(signal(1, 8), 8000, [effect.split()])


@pytest.mark.filterwarnings("ignore")
def test_old_name_of_the_hann_window_gives_that_window(torchaudio):
    from torchaudio.functional import resample

    def halve(wave):
        return resample(wave, 2, 1, resampling_method="sinc_interpolation")

    wave = signal(1, 64)
    transform = torchaudio.transforms.Resample(2, 1, "sinc_interpolation")
    for function in (halve, transform, torch.jit.script(halve), torch.compile(halve, backend="eager", fullgraph=True)):
        assert torch.allclose(function(wave), resample(wave, 2, 1), atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_declared_release_leaves_alone_what_it_does_not_change(torchaudio):
    def fired():
        return sum(status.fired for status in torchcompat.report() if status.name.startswith("torchaudio-"))

    transforms, waves = torchaudio.transforms, signal(2, 1, 2, 400)
    model = torch.nn.Sequential(transforms.Resample(2, 1), transforms.AmplitudeToDB(top_db=200.0))
    want, before = model(waves), fired()
    torchcompat.written_for("1.4")
    try:
        for each in (model, torch.jit.script(model), torch.compile(model, backend="eager", fullgraph=True)):
            assert torch.allclose(each(waves), want)
        assert torch.equal(torch.jit.script(transforms.Spectrogram(16))(waves), transforms.Spectrogram(16)(waves))
        assert transforms.Spectrogram(power=None, return_complex=True)(waves).is_complex()
        torchaudio.compliance.kaldi.fbank(waves[0, 0], dither=0.0)
        assert fired() == before
    finally:
        torchcompat.written_for(None)
