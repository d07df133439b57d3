"""NumPy values, rebuilt from arguments that a file chose.

NumPy's own unpickling believes the file. A dtype that lies about holding objects, or an
object array laid over bytes, turns those bytes into pointers.
"""

from pickle import UnpicklingError
from typing import Any, Dict

import numpy as np


def ndarray(*arguments: Any) -> None:
    """Stands for the class, which honest files only name."""
    raise UnpicklingError("the checkpoint calls numpy.ndarray itself")


def dtype(code: Any, align: Any = False, copy: Any = False) -> Any:
    return np.dtype(code.decode() if isinstance(code, bytes) else code)


def _reconstruct(kind: Any, shape: Any, code: Any) -> Any:
    if kind is not ndarray and not (isinstance(kind, type) and issubclass(kind, np.ndarray)):
        raise UnpicklingError("the checkpoint has an array of something that is no array class")
    return np.ndarray.__new__(np.ndarray if kind is ndarray else kind, (0,), "b")


def scalar(kind: Any, data: Any) -> Any:
    raw = data.encode("latin1") if isinstance(data, str) else data  # Python 2 wrote a str.
    if isinstance(kind, np.dtype) and kind.kind in "SU" and not kind.itemsize:
        return kind.type()
    return _frombuffer(raw, kind, (1,), "C").copy()[0]


def _frombuffer(data: Any, kind: Any, shape: Any, order: Any, axis_order: Any = None) -> Any:
    if not isinstance(kind, np.dtype) or kind.hasobject or not isinstance(data, (bytes, bytearray)):
        raise UnpicklingError("the checkpoint lays NumPy objects over raw bytes")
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


def check_array_state(array: Any, state: Any) -> None:
    if array.size:  # NumPy would free its memory, which a tensor may share by now.
        raise UnpicklingError("the checkpoint fills an array twice")
    shape, kind, _, data = state[-4:]
    if not isinstance(kind, np.dtype) or type(shape) is not tuple or any(type(n) is not int or n < 0 for n in shape):
        raise UnpicklingError("the checkpoint has an array with no valid dtype or shape")
    count = 1
    for length in shape:
        count *= length
    # NumPy reads past the end of a list that is too short.
    if kind.hasobject and (type(data) is not list or len(data) != count):
        raise UnpicklingError("the checkpoint has an object array whose items do not fit its shape")


REBUILDERS: Dict[str, Any] = {"numpy.ndarray": ndarray, "numpy.dtype": dtype}
for _core in ("numpy.core", "numpy._core"):
    REBUILDERS[_core + ".multiarray._reconstruct"] = _reconstruct
    REBUILDERS[_core + ".multiarray.scalar"] = scalar
    REBUILDERS[_core + ".numeric._frombuffer"] = _frombuffer
