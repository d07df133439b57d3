"""Wrapping the builtins that torch's own modules call through `_VF`, and not by their public names."""

import functools
from types import ModuleType
from typing import Any, Iterator, Mapping

import torch

from torchcompat.engine.api import MISSING, Change, Handler, Supply, Wrap, find

_RNNS = "torch.nn.modules.rnn"


class _WrapKernel(Wrap):
    """`_VF` holds no kernel of its own, and forwards each look-up."""

    def over(self, below: Any) -> Any:
        name = self.paths[0].rpartition(".")[2]
        return super().over(getattr(torch._C._VariableFunctions, name) if below is MISSING else below)


def around_kernels(handlers: Mapping[str, Handler], **options: Any) -> Iterator[Change]:
    """`handlers` are by the kernel's name, and `options` are those of `Wrap`."""
    homes = ["torch"]
    if isinstance(find(_RNNS + "._VF"), ModuleType):  # On 1.0 it is a C type.
        homes.append(_RNNS + "._VF")
    for name, handler in handlers.items():
        yield _WrapKernel(*["{}.{}".format(home, name) for home in homes], handler=handler, **options)


def around_rnns(handlers: Mapping[str, Handler], **options: Any) -> Iterator[Change]:
    yield from around_kernels(handlers, **options)
    table = find(_RNNS + "._rnn_impls")  # Filled when torch was imported.
    if table is not None:
        yield Supply(_RNNS + "._rnn_impls", value={mode: functools.partial(_call_kernel, mode) for mode in table})


def _call_kernel(mode: str, *args: Any) -> Any:
    return getattr(torch, mode.lower())(*args)
