"""Step 3: make the objects, in the file's own order. torch is given this as its `pickle_module`."""

import pickle
import sys
from types import SimpleNamespace
from typing import IO, Any, List, Sequence

import torch

from torchcompat.engine.collector import PausedCollector

from . import allowed, moved, trust
from .check import Checker
from .records import Reader, Record, Refusal, Storage
from .shapes import refusal


def _real(values: Sequence[Any]) -> List[Any]:
    return [each.value if type(each) is Record else each for each in values]


def _make(record: Record, args: List[Any]) -> Any:
    maker = record.maker
    module, name = maker.name
    if name == "_reconstructor" and maker.rule:
        cls, base, content = args
        made = object.__new__(cls) if base is object else base.__new__(cls, content)
        if base in (dict, list, set):
            base.__init__(made, content)
        return made
    if maker.rule and module.startswith("numpy"):
        from . import arrays

        return getattr(arrays, name)(*args)
    if record.is_new and (record.trusted or record.rule is allowed.LAYER):
        return maker.value.__new__(maker.value, *args, **dict(*_real(record.keywords)))
    return (moved.no_backend if name == "_get_thnn_function_backend" else maker.value)(*args)


def _set_state(record: Record, state: Any) -> None:
    numpy: Any = sys.modules.get("numpy")
    if numpy and isinstance(record.value, (numpy.dtype, numpy.ndarray)):
        from . import arrays

        if isinstance(record.value, numpy.dtype):  # An array may use the draft already, so it is not changed in place.
            record.value = arrays.finished_dtype(record.value, state)
            return
        if type(record.value).__setstate__ is numpy.ndarray.__setstate__:
            arrays.check_state(record.value, state)
    # torch adds to the dict that it is given, which the file may also have used as a table of hooks.
    stack = [record.value, dict(state) if type(state) is dict and not record.trusted else state]
    pickle._Unpickler.load_build(SimpleNamespace(stack=stack))  # type: ignore[attr-defined]


def _fill(target: Any, field: str, values: List[Any]) -> None:
    if field == "pairs":
        for key, value in zip(values[::2], values[1::2]):
            target[key] = value
    elif isinstance(target, set):
        target.update(values)
    else:
        for value in values:
            target.append(value)


class RestrictedPickle:
    """For one load. The storages may take `size` bytes. With `needs_trust` the file must use a trusted name."""

    def __init__(self, weights_only: bool, needs_trust: bool, size: float):
        self.__name__, self.weights_only, self.needs_trust, self.size = "restricted", weights_only, needs_trust, size
        self.sparse: List[Any] = []
        self.Unpickler = type("Unpickler", (_Unpickler,), {"module": self})

    def load(self, file: IO[bytes], **options: Any) -> Any:
        return self.Unpickler(file, **options).load()

    def check_sparse_tensors(self) -> None:
        """An index out of range would corrupt memory later. A pre-zip file fills the indices in last of all."""
        while self.sparse:
            tensor = self.sparse.pop()
            if tensor.is_sparse:
                indices = tensor._indices().cpu()
                if indices.numel() and any(row.min() < 0 or row.max() >= n for row, n in zip(indices, tensor.shape)):
                    raise Refusal("it has a sparse tensor with an index out of range")
            elif hasattr(torch, "_validate_sparse_compressed_tensor_args"):
                names = ("crow", "col") if str(tensor.layout).endswith("r") else ("ccol", "row")
                starts, places = [getattr(tensor, name + "_indices")() for name in names]
                torch._validate_sparse_compressed_tensor_args(
                    starts, places, tensor.values(), tensor.shape, tensor.layout
                )


class _Unpickler:
    module: RestrictedPickle
    #: torch sets this, for the pickle that holds the content.
    persistent_load: Any = None

    def __init__(self, file: IO[bytes], **options: Any):
        self._file, self._options = file, options

    def load(self) -> Any:
        with PausedCollector():
            return self._load()

    def _load(self) -> Any:
        file = Reader(self._file, trust.trusted("builtins", "getattr") is None, **self._options)
        trust.resolve(file.names(), self.module.weights_only, self.module.needs_trust and bool(self.persistent_load))
        checker = Checker(file, self.module.size)
        try:
            for record, field, values in file.steps:
                try:
                    self._take_step(checker, record, field, _real(values))
                except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, SystemError) as error:
                    if record.trusted or record.cls is Storage:
                        raise
                    raise refusal(checker.root, record, "is corrupt ({!r:.200})".format(error)) from error
            return _real([file.root])[0]
        finally:
            for record, _, _ in file.steps:
                record.value = None  # Records lie in cycles, and would keep the tensors until a collection.

    def _take_step(self, checker: Checker, record: Record, field: str, values: List[Any]) -> None:
        if field == "state":
            _set_state(record, values[0])
        elif field in ("items", "pairs"):
            _fill(record.value, field, values)
        elif record.maker is None:
            record.value = (self.persistent_load if record.cls is Storage else record.cls)(tuple(values))
        else:
            made = record.value = _make(record, values)
            if record.trusted and type(made) is not record.cls:
                checker.check_again(record, type(made))
            if isinstance(made, torch.Tensor) and "sparse" in str(made.layout) and made.device.type != "meta":
                self.module.sparse.append(made)
