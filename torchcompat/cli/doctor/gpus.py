"""Whether a build of torch, a driver and a GPU fit each other."""

import re
from typing import List, Optional, Sequence, Tuple

#: Jetsons run only machine code made for them. Thor was 10.1 until CUDA 13 made it 11.0.
_JETSONS = {53, 62, 72, 87, 101, 110}


def numbers(version: str) -> Tuple[int, ...]:
    """The major and minor numbers. It needs no `packaging`, which may be what is missing."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def _runs(kind: str, code: int, suffix: str, device: int, cuda: str) -> bool:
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
    codes: List[Tuple[str, int, str]] = [
        (kind, int(code), suffix)
        for kind, code, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(architectures))
    ]
    if device >= 80 and numbers(cuda) < (11,):  # torch's own PTX would run, but that cuBLAS and cuDNN do not.
        return "too new"
    if not codes or any(_runs(*code, device, cuda) for code in codes):
        return None
    if device > max(code for _, code, _ in codes):
        return "too new"
    return "too old" if device < min(code for _, code, _ in codes) else "not covered"


def driver_is_too_old(supported: str, cuda: str) -> bool:
    """`supported` is the newest CUDA that the driver knows. From 11 on, any driver of the same major number will do."""
    length = 1 if numbers(cuda) >= (11,) else 2
    return numbers(supported)[:length] < numbers(cuda)[:length]
