"""What a wrapper adds to a call that needs no patch, and what the import adds to torch's."""

import os
import subprocess
import sys
from functools import partial
from typing import Any, Dict, Iterator, List

import torch

import torchcompat
from torchcompat.engine import Wrap, find

from . import plain
from .timing import Contestant, Race


def _arguments(name: str) -> Any:
    """A tiny call that works on bare torch, or None for a function that no loop calls."""
    matrix = torch.eye(2) * 0.5 + 0.125
    if name in ("gaussian_nll_loss", "margin_ranking_loss"):
        return matrix, matrix, matrix
    if name == "cosine_embedding_loss":
        return matrix, matrix, torch.ones(2)
    if name.endswith("_loss") or name.startswith(("binary_cross", "kl_div")):
        return matrix, matrix
    if name in ("inverse", "inv", "det", "logdet", "slogdet"):
        return (matrix,)
    if name.startswith("masked_fill"):
        return matrix, matrix > 0.5, 0.0
    if name in ("cat", "stack", "_flatten_dense_tensors"):
        return ([matrix, matrix],)
    if name == "stft":
        return torch.ones(8), 4, 4, 4, torch.ones(4), False, "reflect", False, True, True
    return (matrix.view(-1), [matrix]) if name == "_unflatten_dense_tensors" else None


def races() -> Iterator[Race]:
    plain.switch_to("import")
    changes = [change for plan in torchcompat._registry.plans.values() for change in plan if isinstance(change, Wrap)]
    for path in sorted({change.paths[0] for change in changes}):
        arguments = _arguments(path.rpartition(".")[2])
        if arguments is not None:
            yield Race("call " + path, partial(_field, path, arguments), seconds=0.3)


def _field(path: str, arguments: Any) -> Dict[str, Contestant]:
    plain.switch_to("import")
    wrapper = find(path)
    return {
        name: Contestant(lambda function=function: (function(*arguments), None)[1])
        for name, function in (("bare", torchcompat.original(wrapper)), ("import", wrapper))
    }


_TIME_IMPORTS = """
import time
start = time.perf_counter(); import torch
middle = time.perf_counter(); import torchcompat
print(middle - start, time.perf_counter() - start)
"""


def measure_import() -> Dict[str, Any]:
    """Both times come from the same fresh process. The first run writes the bytecode, as installing would."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs: List[List[float]] = [
        [
            float(word)
            for word in subprocess.check_output([sys.executable, "-c", _TIME_IMPORTS], env=environment).split()
        ]
        for _ in range(6)
    ]
    times = dict(zip(("bare", "import"), zip(*runs[1:])))
    entries = {
        name: {"wall": list(wall), "device": [], "peak_bytes": None, "limit": None} for name, wall in times.items()
    }
    return {"reference": "bare", "contestants": entries}
