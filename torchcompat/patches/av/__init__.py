"""PyAV."""

from typing import Any, Iterator

from torchcompat.engine.api import (
    DECLINED,
    Args,
    Call,
    Change,
    Function,
    Kwargs,
    Library,
    Moved,
    Patch,
    Wrap,
    argument,
    find,
    patch,
    with_argument,
)
from torchcompat.engine.changes import Rebinding

LIBRARY = Library("1.0:6.1 1.5:8.0 1.11:9.0 1.13:10.0 2.1:11.0 2.3:12.0 2.5:13.0 2.6:14.0 2.16:19.0")
_MODES = {"rb": "r", "wb": "w"}
_HEAP_TYPE, _IMMUTABLE = 1 << 9, 1 << 8


def _without_b(original: Function, args: Args, kwargs: Kwargs) -> Any:
    mode = argument(args, kwargs, 1, "mode")
    if not isinstance(mode, str) or mode not in _MODES:
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "mode", _MODES[mode])
    return original(*args, **kwargs)


@patch(
    "av-modes",
    since="12.0",
    errors=["mode must be 'r', 'w', or None"],
    fix="av.open takes the modes 'rb' and 'wb'",
    edit="write 'r' or 'w'",
    patterns=[Call("av.{,container.}open", argument=(1, "mode"), equals=list(_MODES))],
)
def modes() -> Iterator[Change]:
    yield Wrap("av.open", "av.container.open", handler=_without_b)


class _SettableChannels(Rebinding):
    def _build(self, below: Any) -> Any:
        def set_channels(context: Any, count: int) -> None:
            self.patch.fire()
            context.layout = "{:d}c".format(count)  # FFmpeg's name for the usual layout of so many.

        return property(below.__get__, set_channels)


@patch(
    "av-channels",
    since="13.0",
    errors=["attribute 'channels' of 'av.audio.codeccontext.AudioCodecContext' objects is not writable"],
    fix="an audio stream's `channels` can be set, also by add_stream, where PyAV's classes can be patched",
    edit="write layout='mono' or layout='stereo'",
    patterns=[Call(".add_stream", keywords="channels")],
)
def channels() -> Iterator[Change]:
    path = "av.audio.codeccontext.AudioCodecContext"
    if find(path).__flags__ & (_HEAP_TYPE | _IMMUTABLE) == _HEAP_TYPE:
        yield _SettableChannels(path + ".channels")


names = Patch(
    "av-names",
    since="14.0",
    errors=["module 'av' has no attribute 'AVError'"],
    fix="av.AVError is restored",
    edit="write av.FFmpegError",
    rows=[Moved("av", "14.0", "av", "AVError=FFmpegError")],
)
