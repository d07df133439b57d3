"""What `--trust torch` admits: torch's layers, hooks, activation functions, optimizers and schedulers."""

import re
import sys
from typing import Any

from .. import moved
from .instructions import Name

_HOMES = re.compile(r"torch\.(nn\.(modules|parallel|utils|quantized|intrinsic)|ao\.nn|optim)(\.(?!__)\w+)*")
_ACTIVATIONS = """celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu log_sigmoid log_softmax
    logsigmoid mish prelu relu relu6 rrelu selu sigmoid silu softmax softmin softplus softshrink softsign tanh
    tanhshrink threshold _threshold"""
_ACTIVATION = re.compile(
    r"torch\.(nn\.functional\.|_C\._nn\.|(_C\.)?_VariableFunctions(Class)?\.)?({})_?".format(
        "|".join(_ACTIVATIONS.split())
    )
)
#: The curves that two schedulers keep as attributes.
_CURVE = re.compile(r"torch\.optim\.(lr_scheduler\.CyclicLR\._\w+_scale_fn|swa_utils\.SWALR\._(cosine|linear)_anneal)")
OTHERS = [
    moved.THNN_BACKEND,
    "torch.nn.parameter.UninitializedParameter",
    "torch.nn.parameter.UninitializedBuffer",
    "torchcompat.pickled.TanhGELU",
    "torchcompat.patches.fallbacks.activations.TanhGELU",
]


def would_import(name: Name) -> bool:
    return bool(_HOMES.fullmatch(name.module)) and name.module not in sys.modules


def find(name: Name) -> Any:
    """None for any other name. A class counts by where it is defined, so what these modules import does not."""
    if name.path in OTHERS or _ACTIVATION.fullmatch(name.path) or _CURVE.fullmatch(name.path):
        return moved.look_up(name.module, name.name)
    if not _HOMES.fullmatch(name.module) or "." in name.name:
        return None
    found = moved.look_up(name.module, name.name)
    return found if isinstance(found, type) and _HOMES.fullmatch(found.__module__) else None
