"""`torch.inference_mode`, as far as gradients go. Its tensors are ordinary ones."""

import functools
import inspect
import threading
from typing import Any, Generator, List, Tuple

import torch

from torchcompat.engine.api import Function


class _Regions(threading.local):
    def __init__(self) -> None:
        #: For each open region: its mode, and whether gradients were on before it.
        self.open: List[Tuple[bool, bool]] = []


_regions = _Regions()


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `torch.inference_mode()`."""
    return bool(_regions.open) and _regions.open[-1][0]


class InferenceMode:
    """Turns gradients off, as a context or as a decorator with or without parentheses."""

    def __new__(cls, mode: Any = True) -> Any:
        return cls()(mode) if callable(mode) else super().__new__(cls)

    def __init__(self, mode: bool = True):
        self.mode = bool(mode)

    def __enter__(self) -> None:
        _regions.open.append((self.mode, torch.is_grad_enabled()))
        torch.set_grad_enabled(not self.mode)

    def __exit__(self, *error: Any) -> None:
        torch.set_grad_enabled(_regions.open.pop()[1])

    def __call__(self, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller's code runs between two items, in the caller's own mode.
            generator = function(*args, **kwargs)
            resume, given = generator.send, None
            while True:
                try:
                    with self:
                        item = resume(given)
                except StopIteration as end:
                    return end.value
                try:
                    resume, given = generator.send, (yield item)
                except BaseException as error:
                    resume, given = generator.throw, error

        return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)
