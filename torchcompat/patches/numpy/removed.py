"""What NumPy removed and left no exact twin for."""

from functools import partial
from typing import Any, Sequence

import numpy as np

NINF, PZERO, NZERO = float("-inf"), 0.0, -0.0
sctypes = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}


class _Casts:
    def __getitem__(self, dtype: Any) -> Any:
        return partial(np.array, dtype=np.dtype(dtype))


cast = _Casts()


def asscalar(a: Any) -> Any:
    return a.item()


def alen(a: Any) -> int:
    try:
        return len(a)
    except TypeError:
        return len(np.atleast_1d(a))


def asfarray(a: Any, dtype: Any = np.float64) -> Any:
    return np.asarray(a, dtype=dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def msort(a: Any) -> Any:
    return np.sort(a, axis=0)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False, **options: Any) -> Any:
    return np.isin(ar1, ar2, assume_unique, invert, **options).ravel()


def issubsctype(arg1: Any, arg2: Any) -> bool:
    return np.issubdtype(*(each.dtype if isinstance(each, np.ndarray) else each for each in (arg1, arg2)))


def issubclass_(arg1: Any, arg2: Any) -> bool:
    try:
        return issubclass(arg1, arg2)
    except TypeError:
        return False


def find_common_type(array_types: Sequence[Any], scalar_types: Sequence[Any]) -> Any:
    """The scalars count only if they are of a higher kind than the arrays."""
    arrays, scalars = (np.result_type(*types) if len(types) else None for types in (array_types, scalar_types))
    if arrays is None or scalars is None:
        return scalars if arrays is None else arrays
    rank = "buifcSUVOMm".index
    return np.promote_types(arrays, scalars) if rank(scalars.kind) > rank(arrays.kind) else arrays
