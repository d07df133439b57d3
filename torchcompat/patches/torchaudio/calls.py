"""torchaudio's first interface to files, and its choice of back end, on top of today's `load` and `save`."""

import sys
from importlib.util import find_spec
from typing import Any, List, Optional, Tuple

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, running

_SOX_SCALE = 2**31  # sox read every format as 32-bit integers, and `normalization` divided those.
_KNOWN = ("soundfile", "sox", "sox_io", "ffmpeg", None)
_chosen: Optional[str] = "soundfile"


def _path_first(args: Args, kwargs: Kwargs) -> Tuple[Args, Kwargs]:
    """The keyword `filepath` became `uri` in 2.1."""
    call = dict(kwargs)
    renamed = "filepath" in call and not args and running(Releases("2.1"), "torchaudio")
    return ((call.pop("filepath"),) if renamed else args), call


def _rename(call: Kwargs, old: str, new: str) -> None:
    if old in call:
        if new in call:
            raise TypeError("{!r} is the old name of {!r}: give only one".format(old, new))
        call[new] = call.pop(old)


def old_load(original: Function, args: Args, kwargs: Kwargs) -> Any:
    args, call = _path_first(args, kwargs)
    is_old = not {"normalization", "offset", "filetype"}.isdisjoint(call)
    if not is_old and len(call) == len(kwargs):
        return DECLINED
    divisor = call.pop("normalization", True)
    _rename(call, "offset", "frame_offset")
    _rename(call, "filetype", "format")
    if is_old and call.get("num_frames") == 0:
        call["num_frames"] = -1
    samples, rate = sys.modules["torchaudio"].load(*args, **call)
    if divisor is True:
        return samples, rate
    samples = samples * _SOX_SCALE
    return samples / (divisor(samples) if callable(divisor) else divisor or 1), rate


def old_save(original: Function, args: Args, kwargs: Kwargs) -> Any:
    args, call = _path_first(args, kwargs)
    if "precision" not in call and len(call) == len(kwargs):
        return DECLINED
    _rename(call, "precision", "bits_per_sample")
    return sys.modules["torchaudio"].save(*args, **call)


def load_wav(filepath: Any, **options: Any) -> Any:
    """Floats in the range of 16-bit integers."""
    samples, rate = sys.modules["torchaudio"].load(filepath, **options)
    return samples * 2**15, rate


def set_audio_backend(backend: Optional[str]) -> None:
    """The name is only remembered: one library reads the files whichever is chosen."""
    global _chosen
    if backend not in _KNOWN:
        raise RuntimeError("Backend {!r} is not one of {}".format(backend, _KNOWN))
    _chosen = backend


def get_audio_backend() -> Optional[str]:
    return _chosen


def list_audio_backends() -> List[str]:
    return ["soundfile"] if find_spec("soundfile") else []


def nothing() -> None:
    """There is no sox to start or to stop."""
