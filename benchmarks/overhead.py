"""What a wrapper adds to a call that needs no patch, and what the import adds to torch's."""

import os
import subprocess
import sys
from functools import partial
from typing import Any, Dict, Iterator

import torch

import torchcompat
from torchcompat.engine.api import Wrap, find
from torchcompat.engine.lookup import look_up
from torchcompat.engine.wrapper import innermost

from . import plain
from .timing import Benchmark, Variant

_BINARY = "add sub rsub mul div truediv pow mod fmod remainder atan2 eq ne lt le gt ge max min kl_div"


def _arguments(name: str) -> Any:
    """A tiny call that works on bare torch, or None for a function that no loop calls, such as a constructor."""
    matrix, ones = torch.eye(2) * 0.5 + 0.125, torch.ones(2, 2)
    mask, volume = matrix > 0.5, lambda rank: (torch.ones((1,) * rank),) * 2
    complex_output = (True,) if hasattr(torch, "complex") else ()
    calls = {
        "gaussian_nll_loss margin_ranking_loss": (matrix, matrix, matrix),
        "cosine_embedding_loss": (matrix, matrix, ones[0]),
        _BINARY + " binary_cross_entropy binary_cross_entropy_with_logits": (matrix, ones),
        "and or xor": (mask, mask),
        "inverse inv det logdet slogdet argmax argmin sort argsort triu tril gelu": (matrix,),
        "invert": (mask,),
        "topk": (matrix, 1),
        "flip": (matrix, [0]),
        "masked_fill": (matrix, mask, 0.0),
        "masked_select": (matrix, mask),
        "masked_scatter": (matrix, mask, ones),
        "setitem": (matrix, 0, 1.0),
        "index_put": (matrix, (mask,), ones[0]),
        "cat stack flatten_dense_tensors": ([matrix, matrix],),
        "unflatten_dense_tensors": (matrix.view(-1), [matrix]),
        "conv1d": volume(3),
        "conv2d": volume(4),
        "conv3d": volume(5),
        "stft": (torch.ones(8), 4, 4, 4, torch.ones(4), False, "reflect", False, True) + complex_output,
    }
    # The second spelling is for __iadd__ and __radd__.
    plain_names = [name.strip("_")] + ([name.strip("_")[1:]] if name.startswith(("__i", "__r")) else [])
    found = [arguments for names, arguments in calls.items() if set(plain_names) & set(names.split())]
    return found[0] if found else (matrix, matrix) if name.endswith("_loss") else None


def benchmarks() -> Iterator[Benchmark]:
    plain.switch_to("import")
    changes = [
        change for plan in torchcompat.patches.registry.plans.values() for change in plan if isinstance(change, Wrap)
    ]
    for path in sorted({change.paths[0] for change in changes}):
        arguments = _arguments(path.rpartition(".")[2])
        if arguments is not None:
            yield Benchmark("call " + path, partial(_variants, path, arguments), seconds=0.2)


def _variants(path: str, arguments: Any) -> Dict[str, Variant]:
    plain.switch_to("import")
    owner, _, name = path.rpartition(".")
    wrapper = look_up(find(owner), name, None)
    bare = innermost(wrapper)
    return {
        mode: Variant(lambda function=function: (function(*arguments), None)[1])
        for mode, function in (("bare", bare), ("import", wrapper))
    }


#: Each prints the time of torch's import, and that of both.
_IMPORTS = {
    "import": "import torch; middle = now(); import torchcompat; print(middle - start, now() - start)",
    "import without torch": "import torchcompat; ours = now() - start; torchcompat.disable(); start = now(); "
    "import torch; print(now() - start, now() - start + ours)",
}


def measure_imports() -> Iterator[Any]:
    """Both times come from the same fresh process. The first run writes the bytecode, as installing would."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for title, code in _IMPORTS.items():
        command = [sys.executable, "-c", "from time import perf_counter as now; start = now(); " + code]
        runs = [list(map(float, subprocess.check_output(command, env=environment).split())) for _ in range(6)]
        times = zip(("bare", "import"), zip(*runs[1:]))
        entries = {name: {"wall": list(wall), "device": [], "peak_bytes": None, "limit": None} for name, wall in times}
        yield title, {"reference": "bare", "contestants": entries}
