"""NumPy 1 read a `b` of one dimension less than `a` as a stack of vectors. NumPy 2 reads it as matrices."""

import sys
from typing import Any, Set, Tuple

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs
from torchcompat.engine.callers import caller

#: The calls that have shown that they mean vectors. Otherwise a stack of as many vectors as each has elements, which
#: NumPy 2 takes for one matrix, would silently give such a line another result.
_meaning_vectors: Set[Tuple[Any, int]] = set()


def solve_for_vectors(solve: Function, args: Args, kwargs: Kwargs) -> Any:
    a, b = args[:2]
    if b.ndim != a.ndim - 1 or b.shape[-1] != a.shape[-1] or not _broadcast(a.shape[:-2], b.shape[:-1]):
        return DECLINED
    frame = caller("torchcompat", "numpy")
    call = frame and (frame.f_code, frame.f_lasti)
    if b.shape[-2] == a.shape[-1] and _broadcast(a.shape[:-2], b.shape[:-2]) and call not in _meaning_vectors:
        return DECLINED
    _meaning_vectors.add(call)
    return sys.modules["numpy.linalg._umath_linalg"].solve1(*args, **kwargs)


def _broadcast(first: Tuple[int, ...], second: Tuple[int, ...]) -> bool:
    return all(one == other or 1 in (one, other) for one, other in zip(reversed(first), reversed(second)))
