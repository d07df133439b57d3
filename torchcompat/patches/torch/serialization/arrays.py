"""NumPy values, rebuilt from arguments that a file chose.

NumPy's own unpickling believes the file. A dtype that lies about holding objects, or an
object array laid over bytes, turns those bytes into pointers.
"""

from functools import reduce
from operator import mul
from typing import Any

import numpy as np


def dtype(code: Any, align: Any = False, copy: Any = False) -> Any:
    return np.dtype(code.decode() if isinstance(code, bytes) else code)


def _reconstruct(kind: Any, shape: Any, code: Any) -> Any:
    return np.ndarray.__new__(kind, (0,), "b")


def scalar(kind: Any, data: Any) -> Any:
    raw = data.encode("latin1") if isinstance(data, str) else data  # Python 2 wrote a str.
    if kind.kind in "SU" and not kind.itemsize:
        return kind.type()
    return _frombuffer(raw, kind, (1,), "C").copy()[0]


def _frombuffer(data: Any, kind: Any, shape: Any, order: Any, axis_order: Any = None) -> Any:
    if kind.hasobject:
        raise ValueError("objects cannot be laid over raw bytes")
    flat = np.frombuffer(data, kind)
    return flat.reshape(shape, order=order) if axis_order is None else flat.reshape(shape).transpose(axis_order)


def finished_dtype(draft: Any, state: Any) -> Any:
    """A new dtype from the public constructor, which works out the sizes and flags for itself."""
    _, order, subarray, names, fields, size, _, flags = state[:8]
    order = order.decode() if isinstance(order, bytes) else order
    if subarray is not None:
        return np.dtype(tuple(subarray))
    if names is not None:
        parts = [fields[name] for name in names]
        layout: Any = {
            "names": list(names),
            "formats": [part[0] for part in parts],
            "offsets": [part[1] for part in parts],
            "titles": [part[2] if len(part) > 2 else None for part in parts],
            "itemsize": size,
        }
        return np.dtype(layout, align=bool(flags & 0x80))
    if draft.kind in "mM":
        unit, count = state[8][1][:2]
        unit = unit.decode() if isinstance(unit, bytes) else unit
        draft = draft if unit == "generic" else np.dtype("{}8[{}{}]".format(draft.kind, count, unit))
    return draft.newbyteorder(order) if order in "<>" and order != draft.str[0] else draft


def check_state(array: Any, state: Any) -> None:
    _, shape, kind, _, data = state
    if array.size or min(shape, default=0) < 0:  # NumPy would free its memory, which a tensor may share by now.
        raise ValueError("the array is filled twice, or has a negative length")
    # NumPy reads past the end of a list that is too short, and one short item may stand for a long record.
    if kind.hasobject and (type(data) is not list or len(data) != reduce(mul, shape, 1) or kind.itemsize > 4096):
        raise ValueError("the array's objects do not fit its shape")
