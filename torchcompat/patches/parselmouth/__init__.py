"""Parselmouth, with which singing models track pitch."""

from typing import Any, Iterator

from torchcompat.engine import settings
from torchcompat.engine.api import (
    DECLINED,
    Args,
    Call,
    Change,
    Function,
    Kwargs,
    Library,
    Releases,
    Wrap,
    patch,
    written_for,
)
from torchcompat.engine.callers import called_by_user

LIBRARY = Library("1.0:0.3.3 1.8:0.4", distribution="praat-parselmouth")


def _very_accurate(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if len(args) > 4 or "very_accurate" in kwargs or not called_by_user():
        return DECLINED
    return original(*args, very_accurate=True, **kwargs)


# Its window is twice as long, so a clip has fewer frames. Code that pads the track to its mel frames counts on that.
@patch(
    "parselmouth-defaults",
    since="0.4",
    errors=[],
    fix="to_pitch_ac and to_pitch_cc are very_accurate by default",
    edit="pass very_accurate=True",
    follows=settings.WRITTEN_FOR_VARIABLE,
    patterns=[Call(".to_pitch_ac .to_pitch_cc", without=(3, "very_accurate"), before="0.4")],
)
def defaults() -> Iterator[Change]:
    declared = written_for("praat-parselmouth")
    if declared is not None and Releases(before="0.4").include(declared):
        for name in ("to_pitch_ac", "to_pitch_cc"):
            yield Wrap("parselmouth.Sound." + name, handler=_very_accurate)
