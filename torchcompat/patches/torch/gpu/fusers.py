"""TorchScript's fusers compile for the GPU at hand, with an NVRTC that may be older than it. It needs no torch."""

import re
import sys
from typing import Any, Dict, Optional, Tuple

from torchcompat.engine.api import Change, Releases, find

#: Each range of CUDA releases, the newest GPU that it compiles for, and the first torch that asks it for no newer.
_LIMITS = [("11.0", "11.1", "8.0", "1.7.1"), ("11.1", "11.8", "8.6", "2.0"), ("11.8", "12.8", "9.0", None)]
_SWITCHES = {
    "_jit_override_can_fuse_on_gpu": "_jit_can_fuse_on_gpu",
    "_jit_set_nvfuser_enabled": "_jit_nvfuser_enabled",
}


def newest_for_fusers(torch: str, cuda: Optional[str]) -> Optional[Tuple[int, ...]]:
    """The compute capability above which this build's fusers fail, or None."""
    for since, before, newest, mended in _LIMITS:
        if cuda and Releases(since, before).include(cuda) and Releases(before=mended).include(torch):
            return tuple(map(int, re.findall(r"\d+", newest)))
    return None


class Unfused(Change):
    """Asking for the GPU would start CUDA, so this waits until the program does."""

    def __init__(self, newest: Tuple[int, ...]):
        self._newest = newest
        self._settings: Optional[Dict[str, Any]] = None

    def start(self) -> None:
        self._settings = {}
        sys.modules["torch"].cuda._lazy_call(self._look)

    def stop(self) -> None:
        for setter, value in (self._settings or {}).items():
            find("torch._C." + setter)(value)
        self._settings = None

    def _look(self) -> None:
        cuda = sys.modules["torch"].cuda
        if self._settings == {} and any(
            cuda.get_device_capability(n) > self._newest for n in range(cuda.device_count())
        ):
            for setter, getter in _SWITCHES.items():
                if find("torch._C." + getter) and find("torch._C." + getter)():
                    self._settings[setter] = True
                    find("torch._C." + setter)(False)
            self.patch.fire()
