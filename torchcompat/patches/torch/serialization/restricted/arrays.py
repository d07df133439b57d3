"""Our constructors for NumPy's values.

NumPy's own unpickling believes the file. A dtype that lies about holding objects, or an
object array laid over bytes, turns those bytes into pointers.
"""

import datetime
import re
from typing import Any, Dict, List

import numpy as np

from torchcompat.engine.api import Function, find

from .limits import LONGEST_LINE, Load, expect
from .values import NONE, note_nesting, plain

_SCALAR: Any = np.float64(0).__reduce__()[0]
_SIMPLE = bool, int, float, complex, str, bytes, NONE, datetime.date, datetime.datetime, datetime.timedelta
_MOST_DIMENSIONS, _MOST_LEVELS, _ALIGNED = 64, 16, 0x80


def _text(value: Any) -> str:
    if len(expect(value, str, bytes)) > LONGEST_LINE:
        raise ValueError("a text in a dtype that is too long")
    return value.decode("latin1") if type(value) is bytes else value  # type: ignore[no-any-return]  # Python 2's.


def _shape(lengths: Any) -> List[int]:
    if len(expect(lengths, tuple)) > _MOST_DIMENSIONS or not all(0 <= expect(each, int) < 2**63 for each in lengths):
        raise ValueError("the shape of an array")
    return list(lengths)


def _usable(this_load: Load, kind: Any, levels: int = _MOST_LEVELS) -> Any:
    """A dtype that can no longer change. Each use pays for its fields, which may share dtypes at every level."""
    if not isinstance(kind, np.dtype) or id(kind) in this_load.unfinished or not levels:
        raise TypeError("no finished dtype, or one that nests too deep")
    if levels < _MOST_LEVELS and not kind.base.itemsize:
        raise TypeError("an empty record inside another")
    inner = [kind.base] if kind.subdtype else [kind[name] for name in kind.names or ()]
    this_load.spend(len(inner) // 4 + (levels < _MOST_LEVELS and bool(inner)))
    for each in inner:
        if each.kind == "V":
            _usable(this_load, each, levels - 1)
    return kind


def _dtype(this_load: Load, code: Any, align: Any = False, copy: Any = True) -> Any:
    is_record = code is np.record  # Only trust can have given us this class.
    if not (is_record or re.fullmatch(r"[<>|=]?[A-Za-z]\d{0,18}", _text(code))):
        raise ValueError("the code of a dtype")
    return this_load.awaiting_state(np.dtype(code if is_record else _text(code), False, True), _set_dtype)


def _set_dtype(this_load: Load, draft: Any, state: Any) -> None:
    """NumPy's public constructor works out the sizes and flags, and the draft gets the state of its result."""
    this_load.unfinished[id(draft)] = draft, _set_dtype  # So that it cannot be one of its own fields.
    _, order, subarray, names, fields, size, _, flags = expect(state, tuple)[:8]
    checked: Any
    if subarray is not None:
        base, shape = expect(subarray, tuple)
        if not _usable(this_load, base).itemsize:
            raise TypeError("a subarray of nothing")
        checked = np.dtype((base, tuple(_shape(shape))))
    elif names is not None:
        this_load.pay_for_copies(expect(names, tuple))
        this_load.pay_for_look_ups(expect(fields, dict), [_text(expect(name, str)) for name in names])
        parts = [expect(fields[name], tuple) for name in names]
        layout: Any = {
            "names": list(names),
            "formats": [_usable(this_load, part[0]) for part in parts],
            "offsets": [expect(part[1], int) for part in parts],
            "titles": [_text(expect(part[2], str)) if len(part) > 2 else None for part in parts],
            "itemsize": expect(size, int),
        }
        sizes = [each.itemsize for each in layout["formats"]]
        if sum(sizes) > size or sizes.count(0) > _MOST_LEVELS:  # NumPy goes through each field of each record.
            raise ValueError("fields that overlap, or too many that are empty")
        checked = np.dtype(layout, align=bool(expect(flags, int) & _ALIGNED))
    else:
        checked = np.dtype(draft.str)
        if draft.kind in "mM":
            unit, count = expect(expect(state[8], tuple)[1], tuple)[:2]
            if not re.fullmatch("generic|[YMWDhm]|[munpfa]?s", _text(unit)) or not 0 < expect(count, int) < 2**31:
                raise ValueError("the unit of a date")
            checked = np.dtype("{}8[{}{}]".format(draft.kind, count, _text(unit)).replace("[1generic]", ""))
        checked = checked.newbyteorder(_text(order))
    if checked.kind != draft.kind:
        raise TypeError("the state of another dtype")
    draft.__setstate__(checked.__reduce__()[2])
    del this_load.unfinished[id(draft)]


def _scalar(this_load: Load, kind: Any, content: Any) -> Any:
    is_number = isinstance(kind, np.dtype) and kind.kind in "fiub" and id(kind) not in this_load.unfinished
    if is_number and type(content) is bytes and len(content) == kind.itemsize:  # A loss history has many.
        return _SCALAR(kind, content)
    if _usable(this_load, kind).hasobject:  # A record that holds objects comes as an array.
        if expect(content, np.ndarray).dtype != kind or content.shape or id(content) in this_load.unfinished:
            raise TypeError("a scalar of another dtype")
        this_load.nest(content, content)
        return content[()]
    if not kind.itemsize:
        return np.zeros(1, kind)[0] if kind.kind == "V" else kind.type()
    raw = content.encode("latin1") if type(content) is str else content
    if len(expect(raw, bytes)) != kind.itemsize or kind.subdtype:
        raise ValueError("bytes that do not fit their scalar")
    this_load.spend(size=len(raw))
    return _SCALAR(kind, raw)


def _frombuffer(this_load: Load, content: Any, kind: Any, shape: Any, order: Any, axes: Any = None) -> Any:
    this_load.spend(size=len(expect(content, bytes, bytearray)))
    if _usable(this_load, kind).hasobject:
        raise TypeError("objects over raw bytes")
    flat = np.frombuffer(content, kind) if len(content) else np.empty(0, kind)
    if axes is None:
        return flat.reshape(_shape(shape), order=expect(order, str))
    return flat.reshape(_shape(shape)).transpose(_shape(axes))


def _reconstruct(this_load: Load, cls: Any = np.ndarray, shape: Any = None, code: Any = None) -> Any:
    """Only trust can have given us a subclass, and so its own `__setstate__` is the user's choice."""
    if not (isinstance(cls, type) and issubclass(cls, np.ndarray)):
        raise TypeError("no class of array")
    is_own = cls.__setstate__ is not np.ndarray.__setstate__
    set_state = (lambda _, array, state: array.__setstate__(state)) if is_own else _set_array
    return this_load.awaiting_state(np.ndarray.__new__(cls, (0,), "b"), set_state)


def _masked_array(this_load: Load, cls: Any, base: Any, shape: Any, code: Any) -> Any:
    """NumPy's own function would make any class that it is given. Only trust can have given us one of these."""
    if not (isinstance(cls, type) and issubclass(cls, np.ma.MaskedArray)):
        raise TypeError("no class of masked array")
    made = cls.__new__(cls, np.ndarray.__new__(base, (0,), "b"), mask=np.zeros(0, bool))
    return this_load.awaiting_state(made, lambda _, array, state: array.__setstate__(state))


def _set_array(this_load: Load, array: Any, state: Any) -> None:
    _, shape, kind, is_fortran, content = expect(state, tuple)
    count = 1
    for length in _shape(shape):
        count *= length
    this_load.spend(size=count * max(1, _usable(this_load, kind).itemsize))
    if kind.subdtype:
        raise TypeError("an array of subarrays")
    if kind.hasobject:
        if len(expect(content, list)) != count:  # NumPy would read past the end of the list.
            raise ValueError("objects that do not fit the shape of their array")
        _check_items(this_load, array, kind, content)
    elif len(expect(content, bytes, str)) != count * kind.itemsize:
        raise ValueError("bytes that do not fit the shape of their array")
    array.__setstate__((1, shape, kind, bool(expect(is_fortran, bool, int)), content))


def _check_items(this_load: Load, array: Any, kind: Any, items: List[Any]) -> None:
    """NumPy converts whatever stands in a field that holds no objects, and would call its methods for that."""
    this_load.spend(len(items))
    if kind.kind == "O":
        note_nesting(this_load, array, items)
    elif kind.names is not None:
        if any(len(expect(item, tuple)) != len(kind.names) for item in items):
            raise ValueError("a record with other fields")
        for index, name in enumerate(kind.names):
            _check_items(this_load, array, kind[name], [item[index] for item in items])
    elif kind.subdtype:
        if kind.base.names is not None:  # NumPy compares and copies these field by field.
            this_load.spend(len(items) * kind.itemsize)
        for item in items:
            if expect(item, np.ndarray).shape != kind.shape or not np.can_cast(item.dtype, kind.base, "equiv"):
                raise TypeError("a field of another dtype")
            this_load.nest(array, item)
    else:
        this_load.pay_for_copies([item if isinstance(item, np.number) else expect(item, *_SIMPLE) for item in items])


def _never(this_load: Load, *args: Any) -> Any:
    raise TypeError("a call of ndarray, which gives unset memory or takes bytes for pointers")


def _strings(coerce: bool, *missing: Any) -> Any:
    missing = tuple(_text(each) if type(each) is str else each for each in missing)
    return find("numpy.dtypes.StringDType")(coerce=coerce, **dict(zip(["na_object"], missing)))


CONSTRUCTORS: Dict[str, Function] = {
    "numpy.dtype": _dtype,
    "numpy.ndarray": _never,
    "numpy.ma.core._mareconstruct": _masked_array,
    "numpy._core._internal._convert_to_stringdtype_kwargs": plain(_strings, [bool, int], [str, float, NONE]),
}
for _core in ("numpy.core", "numpy._core"):
    CONSTRUCTORS[_core + ".multiarray._reconstruct"] = _reconstruct
    CONSTRUCTORS[_core + ".multiarray.scalar"] = _scalar
    CONSTRUCTORS[_core + ".numeric._frombuffer"] = _frombuffer
