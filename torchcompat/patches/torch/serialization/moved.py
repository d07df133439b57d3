"""What this torch, NumPy and Python have for a name that other releases wrote."""

import importlib
import os
import pathlib
import pickle
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, Callable, Optional

import torch

from torchcompat.engine.api import Args, Function, find


def no_backend() -> None:
    """Until 1.2 every module pickled a table of THNN functions. Nothing reads it now."""


def with_attributes(tensor: Any, state: Any) -> Any:
    for part in state if isinstance(state, tuple) else [state]:  # A pair, if the class has slots.
        for name, value in (part or {}).items():
            setattr(tensor, name, value)
    return tensor


def parameter_with_state(data: Any, requires_grad: bool, hooks: Any, state: Any) -> Any:
    return with_attributes(torch._utils._rebuild_parameter(data, requires_grad, hooks), state)


def tensor_of_type(rebuild: Function, kind: Any, args: Args, state: Any) -> Any:
    tensor = rebuild(*args)
    if type(tensor) is not kind:
        tensor = torch.Tensor._make_subclass(kind, tensor, tensor.requires_grad)
    if kind.__setstate__ is torch.Tensor.__setstate__:
        return with_attributes(tensor, state)
    tensor.__setstate__(state)
    return tensor


THNN_BACKEND = "torch.nn.backends.thnn._get_thnn_function_backend"
_SUBSTITUTES = {
    THNN_BACKEND: no_backend,
    "torch._utils._rebuild_parameter_with_state": parameter_with_state,
    "torch.tensor._rebuild_from_type": tensor_of_type,
    "torch._tensor._rebuild_from_type": tensor_of_type,
    "torch._tensor._rebuild_from_type_v2": tensor_of_type,
    "torch.nn.modules.linear._LinearWithBias": torch.nn.Linear,
    "torch.nn.modules.linear.NonDynamicallyQuantizableLinear": torch.nn.Linear,
    "torch.torch_version.TorchVersion": str,
    # Masks were uint8 before there was a bool, and both take one byte.
    "torch.BoolStorage": torch.ByteStorage,
    "torch.bool": torch.uint8,
}
TENSORFLOWS_HPARAMS = "tensorflow.contrib.training.python.training.hparam", "HParams"
# Python cannot make a concrete path of another system.
_FOREIGN_PATH = "PosixPath" if os.name == "nt" else "WindowsPath"


def foreign_path(module: str, name: str) -> Optional[type]:
    foreign = name == _FOREIGN_PATH and module in ("pathlib", "pathlib._local")
    return getattr(pathlib, "Pure" + name) if foreign else None


def substitute(module: str, name: str) -> Any:
    """For a name that does not exist here. None if nothing takes its place."""
    if (module, name) == TENSORFLOWS_HPARAMS:
        from torchcompat.pickled import HParams

        return HParams
    if module.startswith("numpy._core"):
        return getattr(importlib.import_module(module.replace("_core", "core", 1)), name, None)
    for old, new in (("pathlib._local", "pathlib"), ("torch.nn.modules.", "torch.nn"), ("torch.optim.", "torch.optim")):
        if module.startswith(old) and isinstance(find(new + "." + name), type):
            return find(new + "." + name)
    return _SUBSTITUTES.get(module + "." + name)


def look_up(module: str, name: str, must_exist: bool = False) -> Any:
    """A global as pickle finds it, or else its substitute, or else None. The module is imported."""
    try:
        return foreign_path(module, name) or attrgetter(name)(importlib.import_module(module))
    except (ImportError, AttributeError):
        found = substitute(module, name)
        if found is None and must_exist:
            raise
        return found


def forgiving_pickle(fire: Callable[[], None] = lambda: None) -> Any:
    """A `pickle_module` that is pickle itself, as unrestricted, until a name is missing."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = foreign_path(module, name)
            if found is None:
                try:
                    return super().find_class(module, name)
                except (ImportError, AttributeError):
                    found = substitute(module, name)
                    if found is None:
                        raise
            fire()
            return found

    return SimpleNamespace(__name__="pickle", Unpickler=Unpickler, load=pickle.load, unrestricted=True)
