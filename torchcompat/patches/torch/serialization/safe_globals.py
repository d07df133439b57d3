"""The list of `torch.serialization.add_safe_globals`, for releases that have none."""

from contextlib import contextmanager
from typing import Any, Dict, Iterator, List, Sequence

import torch

#: By the name that a file uses.
ADDED: Dict[str, Any] = {}


def _name_of(value: Any) -> str:
    return "{}.{}".format(value.__module__, value.__qualname__)


def add_safe_globals(safe_globals: Sequence[Any]) -> None:
    """Let `weights_only=True` load these. Each is a class or function, or a pair of one and the name in the file."""
    pairs = [each if isinstance(each, tuple) else (each, _name_of(each)) for each in safe_globals]
    ADDED.update({name: value for value, name in pairs})


def get_safe_globals() -> List[Any]:
    return [value if name == _name_of(value) else (value, name) for name, value in ADDED.items()]


def clear_safe_globals() -> None:
    ADDED.clear()


@contextmanager
def safe_globals(safe_globals: Sequence[Any]) -> Iterator[None]:
    """Add these for the length of a block."""
    home: Any = torch.serialization  # 2.4 has the list, and lacks only this.
    home.add_safe_globals(safe_globals)
    try:
        yield
    finally:
        others = [each for each in home.get_safe_globals() if each not in safe_globals]
        home.clear_safe_globals()
        home.add_safe_globals(others)
