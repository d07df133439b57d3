"""Matching records against shapes, within a budget of work, and naming the place that does not fit.

A shape is a class, None, `Either(shapes)`, `[item]` for any sequence, `(first, second)` for a tuple that may stop
early, `{key: value}` for a plain dict, a function that judges one value, or one of the three words below.
"""

import re
from collections import OrderedDict, deque
from pathlib import PurePath
from typing import Any, Callable, Sequence

from .records import Record, Refusal, Storage

#: An INERT value leads to nothing callable and to no path, unless that is trusted. A NAME is text that neither Python's
#: nor torch's machinery uses. A KEY is a NAME that torch will give to `getattr`, and so may not be a method's.
INERT, NAME, KEY = "inert", "name", "key"
SEQUENCES = list, tuple, set, frozenset, deque
_ATOMS = int, float, bool, str


class Either:
    def __init__(self, *shapes: Any):
        self.shapes = shapes


def anything(value: Any) -> bool:
    return True


def trusted(value: Any) -> bool:
    return type(value) is Record and value.trusted


def text(pattern: str) -> Callable[[Any], bool]:
    return lambda value: type(value) is str and bool(re.fullmatch(pattern, value))


def named(pattern: str) -> Callable[[Any], bool]:
    """A listed global."""
    return lambda v: type(v) is Record and bool(v.name and v.rule and re.fullmatch(pattern, ".".join(v.name)))


def class_under(*bases: type) -> Callable[[Any], bool]:
    return lambda v: type(v) is Record and bool(v.name) and isinstance(v.value, type) and issubclass(v.value, bases)


def is_callable(value: Any) -> bool:
    return type(value) is Record and any("__call__" in vars(base) for base in getattr(value.cls, "__mro__", ()))


def is_torchs(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "torch"


class Misfit(Exception):
    """Its arguments are what is wrong, and then the way there, backwards, from the record under check."""


def misfit(value: Any, *way: str) -> Misfit:
    if type(value) is Record:
        what = ".".join(value.name or ["an object of class " + getattr(value.cls, "__name__", "unknown")])
    else:
        what = _short(value)
    return Misfit("is {}, which does not belong there".format(what), *way)


def _short(value: Any) -> str:
    return "..." if type(value) is Record or (type(value) is int and abs(value) > 2**64) else ascii(value)[:80]


def refusal(root: Any, target: Record, what: str, *way: str) -> Refusal:
    """It names the shortest way from the file's content to `target`."""
    paths, queue = {root: ""} if type(root) is Record else {}, [root] if type(root) is Record else []
    for record in queue:
        if target in paths:
            break
        edges = [("." + name, value) for name, value in record.attributes()]
        for key, value in record.entries():
            edges.append(("." + key if record is root and type(key) is str else "[{}]".format(_short(key)), value))
        edges += [("[{}]".format(index), value) for index, value in enumerate(record.items)]
        for label, value in edges + [("", value) for value in (*record.args, *record.state, *record.pairs)]:
            if type(value) is Record and value not in paths:
                paths[value] = paths[record][-300:] + label[:100]
                queue.append(value)
    place = (paths.get(target, "") + "".join(reversed(way))).lstrip(".")
    return Refusal("{} {}".format(place.encode("unicode_escape").decode() or "its content", what))


class Matcher:
    def __init__(self, budget: int):
        self.budget = budget

    def spend(self, work: int) -> None:
        """Through sharing, a few bytes can ask for the same large thing again and again."""
        self.budget -= work
        if self.budget < 0:
            raise Misfit("asks for far more memory or time than a file of this size can need")

    def match(self, value: Any, shape: Any, label: str = "", key: Any = None) -> None:
        """`label` and `key` say where the value stands, as "[{}]" and 0 do."""
        kind, is_record = type(shape), type(value) is Record
        try:
            self.spend(
                1 + (value.size if is_record else len(value) // 8 if type(value) in (str, bytes, bytearray) else 0)
            )
            if kind is Either:
                self._match_any(value, shape.shapes)
            elif kind not in (list, tuple, dict):
                if not self._fits(value, shape):
                    raise misfit(value)
            elif not is_record or value.trusted:
                raise misfit(value)
            elif kind is dict and value.cls in (dict, OrderedDict):
                self._match_entries(value, shape)
            elif kind is not dict and value.is_a(tuple if kind is tuple else SEQUENCES):
                self.match_each(value.items, shape, "[{}]")
            else:
                raise misfit(value)
        except Misfit as error:
            raise Misfit(*error.args, label.format(_short(key)) if "{}" in label else label) from None

    def match_each(self, values: Sequence[Any], shapes: Any, label: str) -> None:
        is_fixed = type(shapes) is tuple
        if is_fixed and len(values) > len(shapes):
            raise misfit(values[len(shapes)], label.format(len(shapes)))
        self.spend(len(values))
        for index, value in enumerate(values):
            shape = shapes[index if is_fixed else 0]
            if type(value) is not shape or shape is str:  # Most are numbers, and that is all there is to them.
                self.match(value, shape, label, index)

    def _match_entries(self, value: Record, shape: Any) -> None:
        """The shape's last entry is for any key. Those before it are for one key each."""
        *spelt, others = shape
        for key, item in value.entries():
            self.match(key, others, "<key>")
            self.match(item, shape[key if key in spelt else others], "[{}]", key)

    def _match_any(self, value: Any, shapes: Sequence[Any]) -> None:
        errors = []
        for shape in shapes:
            try:
                return self.match(value, shape)
            except Misfit as error:
                errors.append(error)
        raise max(errors, key=lambda error: len(error.args))

    def _fits(self, value: Any, shape: Any) -> bool:
        if shape is None or shape in _ATOMS:
            return value is shape or type(value) is shape
        if isinstance(shape, type) and type(value) is Record:  # What a trusted function returns is not known yet.
            return value.is_a(shape) or (value.trusted and value.cls is None and shape is not Storage)
        if isinstance(shape, type):
            return isinstance(value, shape)
        if shape in (NAME, KEY):
            return type(value) is str and self.accept_name(value, shape is KEY)
        return self.is_inert(value) if shape is INERT else bool(shape(value))

    def accept_name(self, name: str, is_key: bool) -> bool:
        raise NotImplementedError

    def is_inert(self, value: Any) -> bool:
        """torch's own objects are not entered, since their attributes have a check of their own."""
        seen, pending = set(), [value]
        for each in pending:
            if type(each) is not Record or each.trusted or each.is_inert or each in seen:
                continue
            if each.is_inert is False or is_callable(each) or each.is_a(PurePath):
                value.is_inert = False
                return False
            seen.add(each)
            state = () if each.cls is None or is_torchs(each.cls) else each.state
            held = [*each.items, *each.pairs, *state, *(each.args if each.cls is slice else ())]
            self.spend(len(held))
            pending += held
        for each in seen:
            each.is_inert = True
        return True
