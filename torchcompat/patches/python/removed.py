"""Functions that left Python's library, and have no successor with the same results."""

import importlib.util
import inspect
import math
import typing
from collections import namedtuple
from types import SimpleNamespace
from typing import Any, Optional

ArgSpec = namedtuple("ArgSpec", "args varargs keywords defaults", module="inspect")  # type: ignore[call-arg]
io = SimpleNamespace(IO=typing.IO, TextIO=typing.TextIO, BinaryIO=typing.BinaryIO)
re = SimpleNamespace(Pattern=typing.Pattern, Match=typing.Match)


def gcd(a: Any, b: Any) -> Any:
    """Unlike math.gcd it takes any numbers, and has the sign of `b`, or else of `a`."""
    if type(a) is type(b) is int:
        return math.gcd(a, b) * (-1 if (b or a) < 0 else 1)
    return gcd(b, a % b) if b else a


def getargspec(func: Any) -> ArgSpec:
    spec = inspect.getfullargspec(func)
    if spec.kwonlyargs or spec.annotations:
        raise ValueError("Function has keyword-only parameters or annotations, use inspect.signature()")
    return ArgSpec(*spec[:4])


def formatargspec(
    args: Any, varargs: Any = None, varkw: Any = None, defaults: Any = None, kwonlyargs: Any = (),
    kwonlydefaults: Any = None, annotations: Any = None, formatvalue: Any = "={!r}".format,
) -> str:  # fmt: skip
    values = {**dict(zip(reversed(args), reversed(defaults or ()))), **(kwonlydefaults or {})}
    types = {name: inspect.formatannotation(each) for name, each in (annotations or {}).items()}

    def written(name: str) -> str:
        return (
            name + (": " + types[name] if name in types else "") + (formatvalue(values[name]) if name in values else "")
        )

    words = [*map(written, args), *(["*" + written(varargs or "")] if varargs or kwonlyargs else ())]
    words += [*map(written, kwonlyargs or ()), *(["**" + written(varkw)] if varkw else ())]
    return "({}){}".format(", ".join(words), " -> " + types["return"] if "return" in types else "")


def readfp(self: Any, fp: Any, filename: Optional[str] = None) -> None:
    self.read_file(fp, source=filename)


def find_module(self: Any, fullname: str) -> Any:
    spec = self.find_spec(fullname)
    return spec and spec.loader


def find_loader(name: str, path: Any = None) -> Any:
    spec = importlib.machinery.PathFinder.find_spec(name, path) if path else importlib.util.find_spec(name)
    return spec and spec.loader
