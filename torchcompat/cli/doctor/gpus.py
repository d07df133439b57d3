"""Whether a build of torch, a driver and a GPU fit each other."""

import re
from typing import NamedTuple, Optional, Sequence, Tuple

#: Jetsons run only machine code made for them. Thor was 10.1 until CUDA 13 made it 11.0.
_JETSONS = {53, 62, 72, 87, 101, 110}


def numbers(version: str) -> Tuple[int, ...]:
    """The major and minor numbers. It needs no `packaging`, which may be what is missing."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


class _Architecture(NamedTuple):
    """An entry of `torch.cuda.get_arch_list()`, such as sm_90a."""

    #: "sm" for machine code, or "compute" for PTX.
    kind: str
    #: 90 for the compute capability 9.0.
    code: int
    #: "a" for code that needs this very capability, "f" for code that needs its family, or else empty.
    suffix: str


def _runs_on(architecture: _Architecture, device: int, cuda: str) -> bool:
    kind, code, suffix = architecture
    if code == device or {code, device} == {101, 110}:
        return True
    if code > device or suffix == "a":  # sm_90a uses what only 9.0 has.
        return False
    if kind == "compute" and not suffix:  # The driver compiles PTX for any later GPU.
        return True
    if code in _JETSONS or (device in _JETSONS and numbers(cuda) < (13, 2)):  # 13.2 let server code run on Jetsons.
        return False
    return code // 10 == device // 10


def misfit(capability: str, architectures: Sequence[str], cuda: str) -> Optional[str]:
    """Why the build has no code for a GPU: "too new", "too old" or "not covered". None if it has, or cannot say."""
    major, minor = numbers(capability)
    device = 10 * major + minor
    if device >= 80 and numbers(cuda) < (11,):  # torch's own PTX would run, but the cuBLAS and cuDNN of CUDA 10 do not.
        return "too new"
    built_for = [
        _Architecture(kind, int(code), suffix)
        for kind, code, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(architectures))
    ]
    if not built_for or any(_runs_on(architecture, device, cuda) for architecture in built_for):
        return None
    codes = [architecture.code for architecture in built_for]
    if device > max(codes):
        return "too new"
    return "too old" if device < min(codes) else "not covered"


def driver_is_too_old(supported: str, cuda: str) -> bool:
    """`supported` is the newest CUDA that the driver knows. From 11 on, any driver of the same major number will do."""
    length = 1 if numbers(cuda) >= (11,) else 2
    return numbers(supported)[:length] < numbers(cuda)[:length]
