"""`table[index]` with the table on the CPU and the index on a GPU, which copied the index before 1.13."""

from typing import Any

from torch import Tensor

from torchcompat.engine.api import Patch
from torchcompat.engine.changes import Rebinding


class MoveIndices(Rebinding):
    """Stands between rewritten code and whatever else watches its subscripts."""

    def _build(self, below: Any) -> Any:
        inner = below or (lambda tensor: tensor)
        return lambda tensor: _Table(self.patch, inner(tensor)) if tensor.is_cpu else inner(tensor)


def _is_on_a_gpu(part: Any) -> bool:
    return isinstance(part, Tensor) and part.is_cuda


class _Table:
    __slots__ = ("patch", "table")

    def __init__(self, patch: Patch, table: Any):
        self.patch, self.table = patch, table

    def __getitem__(self, key: Any) -> Any:
        parts = key if type(key) in (tuple, list) else (key,)
        if any(map(_is_on_a_gpu, parts)):
            self.patch.fire()
            moved = [part.cpu() if _is_on_a_gpu(part) else part for part in parts]
            key = type(key)(moved) if parts is key else moved[0]
        return self.table[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.table[key] = value
