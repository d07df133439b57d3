"""The CPU back end: an op's C source, compiled on first use."""

import ctypes
import subprocess
from functools import lru_cache
from typing import Any, Dict, Optional, Sequence, Tuple

import torch

from . import Layout, cc, plans

_C_TYPES = {torch.float16: "HALF", torch.bfloat16: "BFLOAT", torch.float32: "FLOAT", torch.float64: "DOUBLE"}
_OPENMP = "GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads"
#: The kernels that could not be built, and why. `doctor` shows it.
failures: Dict[Tuple[str, torch.dtype, torch.dtype], str] = {}


class Module:
    def __init__(self, op: str, first: torch.dtype, second: torch.dtype):
        # A name is also looked for in the libraries that torch links, so this is its runtime and no other.
        of_torch = ctypes.CDLL(torch._C.__file__)
        openmp = {name: ctypes.cast(of_torch[name], ctypes.c_void_p).value for name in _OPENMP}
        self._library = cc.load(plans.SOURCES / (op + ".c"), plans.options(op, first, second, _C_TYPES))
        for name, address in openmp.items():
            ctypes.c_void_p.in_dll(self._library, name + "_of_torch").value = address

    def kernel(self, name: str) -> Any:
        return getattr(self._library, name)

    def launch(self, kernel: Any, columns: int, rows: int, argument: bytes) -> None:
        kernel(argument, torch.get_num_threads())


@lru_cache(maxsize=None)
def _module(op: str, first: torch.dtype, second: torch.dtype) -> Optional[Module]:
    try:
        return Module(op, first, second)
    except (OSError, AttributeError, ValueError, subprocess.SubprocessError) as error:
        said = getattr(error, "output", None) or b""
        failures[op, first, second] = said.decode(errors="replace").strip()[-200:] or str(error)
        return None


def plan(op: str, layouts: Sequence[Layout], shape: Tuple[int, ...]) -> Any:
    first, second = layouts[:2]
    # The kernels work row by row. On many rows that are too short for a vector, torch's elementwise loops are faster.
    rows, length = shape[0] * shape[1], torch.Size(shape[2:]).numel()
    goes_by_rows = op == "snake" or (op == "gate" and length > 1 and first.shape != second.shape)
    if goes_by_rows and rows > 4096 and length < 8:
        return None
    module = _module(op, first.dtype, second.dtype)
    return module and plans.plan(op, module, layouts, shape)
