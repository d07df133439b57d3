"""What `torch._six` held under Python 3."""

import builtins
import collections.abc
import io
import math
import queue
import sys
from typing import Any, Dict


def with_metaclass(meta: Any, *bases: type) -> Any:
    """A base class that gives its subclasses these bases and this metaclass."""

    class Replacing(type):
        def __new__(cls, name: str, ignored: Any, members: Dict[str, Any]) -> Any:
            return meta(name, bases, members)

    return type.__new__(Replacing, "Placeholder", (), {})


def raise_from(error: BaseException, cause: BaseException) -> None:
    raise error from cause


def istuple(value: Any) -> bool:
    return isinstance(value, tuple)


NAMES = {
    "FileNotFoundError": FileNotFoundError,
    "PY2": False,
    "PY3": True,
    "PY37": sys.version_info >= (3, 7),
    "StringIO": io.StringIO,
    "builtins": builtins,
    "container_abcs": collections.abc,
    "imap": map,
    "inf": math.inf,
    "int_classes": int,
    "istuple": istuple,
    "nan": math.nan,
    "queue": queue,
    "raise_from": raise_from,
    "string_classes": (str, bytes),
    "with_metaclass": with_metaclass,
}
