"""`torch.fft` on 1.7: a function until someone imports the module of that name, which lacks eight functions."""

from types import ModuleType
from typing import Any, Dict, Iterator, Optional

from torch import Tensor

from torchcompat.engine.api import DECLINED, Change, Function, OnceImported, Patch, Supply, Wrap, find

from . import fft_on_new, fft_on_old

_NATIVE = {name[len("fft_") :]: value for name, value in vars(find("torch._C._fft")).items() if name.startswith("fft_")}


def _planar(kind: str) -> Function:
    def two(input: Tensor, s: Any = None, dim: Any = (-2, -1), norm: Optional[str] = None) -> Any:
        return _NATIVE[kind + "n"](input, s, dim, norm)

    return two


_MISSING: Dict[str, Function] = {
    **{name: function for name, function in fft_on_old.FUNCTIONS.items() if name not in _NATIVE},
    **{kind + "2": _planar(kind) for kind in ("fft", "ifft", "rfft", "irfft")},
}


class _Members:
    """The module's names, for the function `torch.fft` to answer with. It counts calls, and not look-ups."""

    def __init__(self, patch: Patch):
        self._patch = patch

    def __getattr__(self, name: str) -> Function:
        function = _NATIVE.get(name) or _MISSING.get(name)
        if function is None:
            raise AttributeError("torch.fft has no attribute {!r}".format(name))

        def counted(*args: Any, **kwargs: Any) -> Any:
            self._patch.fire()
            return function(*args, **kwargs)

        return counted


class _WrapUntilImported(Wrap):
    def _build(self, below: Any) -> Any:
        return below if isinstance(below, ModuleType) else super()._build(below)


def changes(patch: Patch) -> Iterator[Change]:
    def complete() -> Iterator[Change]:
        old = find("torch._C._VariableFunctions").fft
        yield Supply("torch.fft.__class__", value=fft_on_new.callable_module(patch.fire, old))
        yield from (Supply("torch.fft." + name, value=function) for name, function in _MISSING.items())

    members: Any = _Members(patch)
    yield _WrapUntilImported("torch.fft", handler=lambda *_: DECLINED, module=members)
    yield OnceImported("torch.fft", complete)
