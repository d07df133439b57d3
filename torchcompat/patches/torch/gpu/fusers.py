"""TorchScript's fusers compile for the GPU at hand, with an NVRTC that may be older than it. It needs no torch."""

import sys
from typing import Any, Dict, List, Optional, Sequence

from torchcompat.engine.api import Change, Releases, find

#: The releases of CUDA for which torch asks for no more than their newest GPU, and from which torch on it does.
#: See `codegenOutputQuery` in its fused_kernel.cpp, and https://github.com/pytorch/pytorch/issues/87595 for the last.
_CLAMPED = [(Releases(before="11.0"), None), (Releases("11.0", "11.1"), "1.7.1"), (Releases("11.1", "11.8"), "1.13")]
#: NVRTC lists its architectures from 11.2 on. These are the newest of the two before.
_NEWEST = [(Releases("11.0", "11.1"), 80), (Releases("11.1", "11.2"), 86)]
_SWITCHES = {
    "_jit_override_can_fuse_on_gpu": "_jit_can_fuse_on_gpu",
    "_jit_set_nvfuser_enabled": "_jit_nvfuser_enabled",
}


def can_fail(torch: str, cuda: Optional[str]) -> bool:
    """Whether this build's fusers ask NVRTC for whatever GPU they find."""
    return cuda is not None and not any(
        each.include(cuda) and Releases(since).include(torch) for each, since in _CLAMPED
    )


def architectures_of_nvrtc() -> List[int]:
    """Such as 86 and 120. Empty where it cannot say. This one does need torch."""
    from torchcompat.ops._backends import nvrtc

    try:
        return nvrtc.architectures()
    except (OSError, RuntimeError):
        return []


def is_unknown_to_nvrtc(capability: Sequence[int], cuda: str, listed: Sequence[int]) -> bool:
    """A GPU need not be the newest to be unknown: CUDA 12.8 has 120, but not 103."""
    architecture = 10 * capability[0] + capability[1]
    if listed:
        return architecture not in listed
    return any(each.include(cuda) and architecture > newest for each, newest in _NEWEST)


class Unfused(Change):
    """Asking for the GPU would start CUDA, so this waits until the program does."""

    def __init__(self, cuda: str):
        self._cuda = cuda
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
        if self._settings != {}:
            return
        listed, capabilities = architectures_of_nvrtc(), map(cuda.get_device_capability, range(cuda.device_count()))
        if any(is_unknown_to_nvrtc(capability, self._cuda, listed) for capability in capabilities):
            for setter, getter in _SWITCHES.items():
                if find("torch._C." + getter) and find("torch._C." + getter)():
                    self._settings[setter] = True
                    find("torch._C." + setter)(False)
            self.patch.fire()
