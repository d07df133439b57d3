"""Our constructors for Python's own values. Each takes the `Load`, then the arguments that the file gives."""

import argparse
import datetime
import decimal
import fractions
import pathlib
import re
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from functools import partial
from typing import Any, Dict, List, Sequence

from torchcompat.engine.api import Function, Releases, find, running

from .. import moved
from .limits import LONGEST_LINE, Load, expect

NONE = type(None)
_NUMBER, _RAW = (int, float, bool), (bytes, str)  # Python 2 wrote bytes as a str.


def plain(cls: Any, *parameters: Sequence[type]) -> Function:
    """For a class that is given a few numbers or texts. Each parameter lists its classes."""

    def construct(this_load: Load, *args: Any) -> Any:
        if len(args) > len(parameters):
            raise TypeError("too many arguments")
        this_load.pay_for_copies([expect(value, *classes) for value, classes in zip(args, parameters)])
        return cls(*args)

    return construct


def _encode(this_load: Load, text: str, codec: str) -> bytes:
    """How protocol 2 spells bytes. Any other codec would be imported by its name."""
    if type(text) is not str or type(codec) is not str or codec not in ("latin1", "latin-1"):
        raise TypeError("bytes that are not spelt in Latin-1")
    if len(text) > 64:
        this_load.spend(size=len(text))
    return text.encode("latin1")


def _bytes(cls: type, this_load: Load, content: Any = b"", *codec: str) -> Any:
    content = _encode(this_load, content, *codec) if codec else expect(content, bytes)
    this_load.spend(size=len(content))
    return cls(content)


def _fraction(this_load: Load, numerator: Any, denominator: Any = 1) -> Any:
    if type(numerator) is str and re.fullmatch(r"-?\d{1,2000}(/\d{1,2000})?", numerator):
        numerator, denominator = map(int, (numerator + "/1").split("/")[:2])
    this_load.spend((expect(numerator, int).bit_length() + expect(denominator, int).bit_length()) // 32)
    return fractions.Fraction(numerator, denominator)


def _path(name: str, this_load: Load, *parts: str) -> Any:
    this_load.pay_for_copies(parts)
    if sum(len(expect(part, str)) for part in parts) > LONGEST_LINE:
        raise ValueError("a path that is too long")
    this_load.spend(sum(part.count("/") + part.count("\\") for part in parts))
    return (moved.foreign_path("pathlib", name) or getattr(pathlib, name))(*parts)


def _slice(this_load: Load, *bounds: Any) -> slice:
    if not all(type(each) in (NONE, str, *_NUMBER) or isinstance(each, find("numpy.number") or ()) for each in bounds):
        raise TypeError("a slice of something other than numbers")
    if any(sys.getsizeof(each) > 256 for each in bounds):  # Python hashes them each time.
        raise ValueError("a slice that is too long")
    return slice(*bounds)


def note_nesting(this_load: Load, outer: Any, items: Sequence[Any]) -> None:
    recursive = deque, defaultdict, find("numpy.ndarray") or deque, find("numpy.void") or deque
    for item in items:
        if isinstance(item, recursive):
            this_load.nest(outer, item)


def add(this_load: Load, target: Any, items: Sequence[Any]) -> None:
    if type(target) is set:
        this_load.pay_for_keys(target, items)
        for item in items:
            length = len(target)
            target.add(item)
            this_load.pay_if_repeated(target, length)
    else:
        note_nesting(this_load, target, items if type(target) is deque else ())
        target.extend(items)


def set_items(this_load: Load, target: Any, keys: Sequence[Any], items: Sequence[Any]) -> None:
    this_load.pay_for_keys(target, keys)
    if type(target) is defaultdict:
        note_nesting(this_load, target, items)
    for key, item in zip(keys, items):
        length = len(target)
        target[key] = item
        this_load.pay_if_repeated(target, length)


def _collection(cls: type, this_load: Load, items: Any = (), *most: Any) -> Any:
    this_load.spend(len(expect(items, list, tuple)))
    mutable: Any = deque if cls is deque else set if cls in (set, frozenset) else list
    made = mutable((), *[expect(each, int, NONE) for each in most])
    add(this_load, made, items)
    return made if type(made) is cls else cls(made)


def _mapping(cls: type, this_load: Load, entries: Any = ()) -> Any:
    """Python 2 wrote an OrderedDict as a list of pairs. A state dict has an attribute, `_metadata`."""
    this_load.spend(len(expect(entries, dict, list, tuple)))
    pairs: List[Any] = list(entries.items()) if type(entries) is dict else entries
    if any(len(expect(pair, list, tuple)) != 2 for pair in pairs):
        raise TypeError("an entry that is no pair")
    made = cls()
    set_items(this_load, made, [key for key, _ in pairs], [item for _, item in pairs])
    return made if cls is dict else this_load.awaiting_state(made, set_attributes)


def _defaultdict(this_load: Load, factory: Any = None) -> Any:
    """Whatever can be called here is harmless or trusted. We never look a key up, so it does not run in the load."""
    return defaultdict(factory)


def _with_attributes(cls: type, this_load: Load) -> Any:
    return this_load.awaiting_state(cls.__new__(cls), set_attributes)  # type: ignore[call-overload]


def _hparams(this_load: Load) -> Any:
    from torchcompat.pickled import HParams

    return _with_attributes(HParams, this_load)


def _tensorflows_hparams(this_load: Load) -> Any:
    module, name = moved.TENSORFLOWS_HPARAMS
    real = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return _with_attributes(real, this_load) if real else _hparams(this_load)


def set_attributes(this_load: Load, target: Any, state: Any) -> None:
    """They are copied, and no setter runs. None may stand for a method, or give NumPy an address to read."""
    this_load.spend(len(expect(state, dict, OrderedDict)))
    for name, value in type(state).items(state):
        this_load.spend(len(expect(name, str)) // 128)
        is_a_method = callable(value) and (name.startswith("__") or hasattr(type(target), name))
        if is_a_method or name.startswith(("__array", "__cuda_array")):
            raise ValueError("the attribute {:.100} of a {}".format(name, type(target).__name__))
        vars(target)[name] = value


_PATHS = ["Path", "PosixPath", "WindowsPath", "PurePath", "PurePosixPath", "PureWindowsPath"]


def _moment(cls: type, this_load: Load, state: Any, *zone: Any) -> Any:
    """Any zone but Python's `timezone` is one that the user trusts."""
    if len(expect(state, *_RAW)) > 10 or not all(each is None or isinstance(each, datetime.tzinfo) for each in zone):
        raise TypeError("the state of a date")
    return cls(state, *zone)


CONSTRUCTORS: Dict[str, Function] = {
    "_codecs.encode": _encode,
    **{"builtins." + cls.__name__: partial(_bytes, cls) for cls in (bytes, bytearray)},
    **{"builtins." + cls.__name__: partial(_collection, cls) for cls in (list, tuple, set, frozenset)},
    **{"builtins." + cls.__name__: plain(cls, _NUMBER) for cls in (bool, int, float)},
    "builtins.str": plain(str, [str]),
    "builtins.complex": plain(complex, _NUMBER, _NUMBER),
    "builtins.dict": partial(_mapping, dict),
    "builtins.object": plain(object),
    "builtins.range": plain(range, [int], [int], [int]),
    "builtins.slice": _slice,
    "builtins.type": plain(lambda none: NONE, [NONE]),  # How pickle spells the class of None.
    "collections.Counter": partial(_mapping, Counter),
    "collections.OrderedDict": partial(_mapping, OrderedDict),
    "collections.defaultdict": _defaultdict,
    "collections.deque": partial(_collection, deque),
    **{"datetime." + name: partial(_moment, getattr(datetime, name)) for name in ("date", "datetime", "time")},
    "datetime.timedelta": plain(datetime.timedelta, [int], [int], [int]),
    "datetime.timezone": plain(datetime.timezone, [datetime.timedelta], [str]),
    "decimal.Decimal": plain(decimal.Decimal, [str]),
    "fractions.Fraction": _fraction,
    **{home + name: partial(_path, name) for home in ("pathlib.", "pathlib._local.") for name in _PATHS},
    "argparse.Namespace": partial(_with_attributes, argparse.Namespace),
    "types.SimpleNamespace": partial(_with_attributes, types.SimpleNamespace),
    "torchcompat.pickled.HParams": _hparams,
    ".".join(moved.TENSORFLOWS_HPARAMS): _tensorflows_hparams,
    "torch.torch_version.TorchVersion": plain(find("torch.torch_version.TorchVersion") or str, [str]),
}
if running(Releases(since="1.3")):  # Before, it gives the real table, which is one of torch's objects.
    CONSTRUCTORS[moved.THNN_BACKEND] = plain(moved.no_backend)
