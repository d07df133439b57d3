"""Streams and events for the CPU, where work is done by the time its call returns."""

import threading
import time
from typing import Any, Dict, List, Optional

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs

from .names import CPU, about_device, check


class _Done:
    """There is never anything to wait for."""

    device = CPU

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass


class Event(_Done):
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False, external: bool = False
    ):
        self._timed = enable_timing
        self._moment: Optional[float] = None

    def record(self, stream: Any = None) -> None:
        self._moment = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds."""
        if not (self._timed and end_event._timed):
            raise RuntimeError("Both events must be created with enable_timing=True to calculate elapsed time.")
        if self._moment is None or end_event._moment is None:
            raise RuntimeError("Both events must be recorded before calculating elapsed time.")
        return (end_event._moment - self._moment) * 1000

    def wait(self, stream: Any = None) -> None:
        pass


class Stream(_Done):
    cuda_stream = device_index = stream_id = 0

    def __init__(self, device: Any = None, priority: int = 0):
        check(device)
        self.priority = priority

    @staticmethod
    def priority_range() -> Any:
        return 0, 0

    def record_event(self, event: Optional[Event] = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        pass

    def wait_stream(self, stream: "Stream") -> None:
        pass

    def __enter__(self) -> "Stream":
        _state.outer.append(_state.current)
        _state.current = self
        return self

    def __exit__(self, *error: Any) -> None:
        _state.current = _state.outer.pop()


class StreamContext:
    def __init__(self, stream: Optional[Stream]):
        self.stream = stream

    def __enter__(self) -> None:
        Stream.__enter__(self.stream or _state.current)

    def __exit__(self, *error: Any) -> None:
        _state.current.__exit__()


class Graph:
    def __init__(self, *args: Any, **kwargs: Any):
        # On a machine with a GPU the capture would succeed, empty, and each replay would leave stale results.
        raise RuntimeError(
            "a CUDA graph cannot record work that is sent to the CPU. "
            "Turn the program's CUDA graphs off, or run it without --device (TORCHCOMPAT_DEVICE)."
        )


class _State(threading.local):
    def __init__(self) -> None:
        self.current: Stream = _DEFAULT
        self.outer: List[Stream] = []


_DEFAULT = Stream()
_state = _State()


def set_stream(stream: Optional[Stream]) -> None:
    _state.current = stream or _state.current


def record_stream(original: Function, args: Args, kwargs: Kwargs) -> Any:
    return None if any(isinstance(value, Stream) for value in (*args, *kwargs.values())) else DECLINED


CLASSES = {"Event": Event, "Stream": Stream, "StreamContext": StreamContext, "CUDAGraph": Graph}
FUNCTIONS: Dict[str, Function] = {
    "current_stream": about_device(lambda: _state.current),
    "default_stream": about_device(lambda: _DEFAULT),
    "set_stream": set_stream,
    "make_graphed_callables": lambda callables, *args, **kwargs: callables,
}
