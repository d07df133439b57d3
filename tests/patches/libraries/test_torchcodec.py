"""Audio files where torchcodec works. It gets the FFmpeg that PyAV brings."""

import importlib.util
import re
from pathlib import Path

import pytest

from tests.processes import passes

from .oracle import installed

pytestmark = pytest.mark.skipif(not installed("torchcodec", "av", "soundfile"), reason="needs torchcodec and PyAV")

PROGRAM = """
    import io, sys, pytest, torchcompat, soundfile, torch, torchaudio, torchcodec
    assert torchcodec.ffmpeg_major_version

    tone = 0.25 * torch.sin(torch.arange(8000) * 0.05)[None]
    short = (tone * 2**15).short()

    def saved(name, samples, **options):
        torchaudio.save(name, samples, 8000, **options)
        return soundfile.info(name).subtype, torch.from_numpy(soundfile.read(name, dtype="float32")[0])[None]

    for name, samples, options, subtype, error in [
        ("a.wav", short, {}, "PCM_16", 2**-15),
        ("a.wav", short.int() << 16, {}, "PCM_32", 2**-15),
        ("a.wav", (tone * 128 + 128).byte(), {}, "PCM_U8", 2**-7),
        ("a.wav", tone, {}, "FLOAT", 0),
        ("a.wav", tone, {"bits_per_sample": 24}, "PCM_24", 2**-23),
        ("a.wav", tone, {"encoding": "ULAW"}, "ULAW", 0.01),
        ("a.flac", tone, {"bits_per_sample": 16}, "PCM_16", 2**-15),
        ("a.flac", short, {}, None, 2**-14),
        ("a.tmp", tone, {"format": "wav"}, "FLOAT", 0),
    ]:
        got, samples = saved(name, samples, **options)
        assert subtype in (got, None) and (samples - tone).abs().max() <= error, (name, options, got)

    # Only FFmpeg has this format.
    torchaudio.save("a.m4a", short, 8000)
    assert abs(torchaudio.load("a.m4a", normalize=False)[0][:, :8000].std() - tone.std()) < 0.02
    with pytest.raises(ValueError, match="int64"):
        torchaudio.save("a.m4a", short.long(), 8000)

    buffer = io.BytesIO()
    torchaudio.save(buffer, short, 8000, format="wav")
    open("b.wav", "wb").write(buffer.getvalue())
    buffer.seek(0)
    for samples, _ in (torchaudio.load(buffer, normalize=False), torchaudio.load("b.wav", 0, -1, False)):
        assert samples.dtype == torch.int16 and torch.equal(samples, short)
    assert torch.equal(torchaudio.load("b.wav")[0], short / 2**15)

    torchcompat.written_for("2.9")
    assert saved("a.wav", tone)[0] == "PCM_16"
    torchcompat.written_for(None)

    sys.modules["soundfile"] = None
    assert torch.equal(saved("a.wav", short)[1], short / 2**15)
    with pytest.raises(ImportError, match="pip install soundfile"):
        saved("a.wav", tone, bits_per_sample=24)
    with pytest.raises(ImportError, match="pip install soundfile"):
        torchaudio.load("b.wav", normalize=False)
    """


def test_files_are_those_of_the_old_back_ends(tmp_path):
    bundled = Path(importlib.util.find_spec("av").origin).parent.with_name("av.libs")
    if not bundled.is_dir():
        pytest.skip("this PyAV brings no FFmpeg")
    for library in bundled.glob("lib[as][vw]*"):  # The wheel has put a hash into each name.
        (tmp_path / re.sub(r"-\w+(\.so\.\d+).*", r"\1", library.name)).symlink_to(library)
    passes(tmp_path, PROGRAM, LD_LIBRARY_PATH="{}:{}".format(tmp_path, bundled))
