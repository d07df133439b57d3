"""Where each op stands in this release, in all of its spellings."""

import inspect
from functools import partial
from typing import Any, Dict, Iterator, List

import torch

from torchcompat.engine.api import Change, Handler, Patch, Releases, Supply, Wrap, find, running
from torchcompat.engine.wrapper import innermost
from torchcompat.patches.torch.dtype_support import Effects
from torchcompat.patches.torch.dtypes.norms import RUNNING_STATISTICS
from torchcompat.patches.torch.kernels import around_kernels, around_rnns
from torchcompat.source.paths import expand

from . import fast_paths, names
from .casting import Op, compute_in_one_dtype, keep_half_padded, skip_dtype_check

_FITS_NESTING = "torch._nested_tensor_from_mask_left_aligned"
_KERNELS_OF_CELLS = "torch.nn.modules.rnn._VF"
_OPERATORS = {"pow": "__pow__ __rpow__", "abs": "__abs__", "neg": "__neg__", "remainder": "__mod__"}


def of_layers(patch: Patch) -> Iterator[Change]:
    for name in expand(names.LAYERS):
        yield from _wraps(patch, _spellings(name), fast_paths.any_but_float, is_layer=True)
    if not _spellings("linear"):  # Before 1.8 it is a product and a sum, in Python.
        yield from _wraps(patch, ["torch.nn.functional.linear"], fast_paths.any_but_float, is_layer=True)
    for name in expand(names.PRODUCTS):
        # The fast paths have a size where other ops have their first weight, and weights far behind that.
        yield from _wraps(patch, _spellings(name), None if name[0] == "_" else fast_paths.any_but_float)
    for path in filter(find, expand(names.OTHER_PRODUCTS)):
        yield from _wraps(patch, [path], None if path.endswith("multi_dot") else fast_paths.any_but_float)
    for name in expand(names.FUNCTIONAL_PRODUCTS):
        yield from _wraps(patch, list(filter(find, ["torch.functional." + name, "torch." + name])), None)
    yield from around_rnns({name: _handler(patch, name) for name in expand(names.RNNS)}, counted=False)
    yield from around_kernels({name: _handler(patch, name) for name in expand(names.RNN_CELLS)}, counted=False)
    if find(_KERNELS_OF_CELLS) is torch._C._VariableFunctions:  # On 1.0. It is a C type, and torch has all its names.
        yield Supply(_KERNELS_OF_CELLS, value=torch)
    if running(Releases(since="2.1")):
        yield Wrap("torch.nn.RNNBase.check_input", handler=skip_dtype_check, counted=False, inlined=True)
    if running(Releases(before="2.0")) and find(_FITS_NESTING) is not None:
        yield Wrap(_FITS_NESTING, handler=keep_half_padded)


def of_other_ops(patch: Patch) -> Iterator[Change]:
    for releases, words in names.LACKING_KERNELS.items():
        for name in expand(words) if running(releases) else ():
            yield from _wraps(patch, _spellings(name), fast_paths.half_first)
    for name in expand(names.FACTORIES):
        yield from _wraps(patch, _spellings(name), fast_paths.half_asked_for)
    if running(Releases(before="2.4")):
        yield from _wraps(patch, ["torch.functional.norm", "torch.norm"], fast_paths.half_first)
        yield from _wraps(patch, list(filter(find, expand("torch.linalg.{,vector_}norm"))), fast_paths.half_first)
        dropouts = [name + ending for name in expand(names.DROPOUTS) for ending in ("", "_")]
        handlers = {name: _handler(patch, name) for name in dropouts}
        yield from around_kernels(handlers, fast_path=fast_paths.half_first, counted=False)
    if hasattr(torch, "bcomplex32"):  # `1j * x` gave complex64 for bfloat16 before this dtype came.
        paths = ["torch.mul", "torch.Tensor.mul", "torch.Tensor.__mul__", "torch.Tensor.__rmul__"]
        yield from _wraps(patch, paths, fast_paths.complex_number)


def _spellings(name: str) -> List[str]:
    """The paths of the builtin and of its in-place twin. A Python function of that name calls one of them."""
    homes = "torch", "torch._C._nn", "torch.nn.functional", "torch.special", "torch.Tensor"
    paths = [home + "." + name + ending for ending in ("", "_") for home in homes]
    builtins = [path for path in paths if _is_builtin(innermost(find(path)))]
    return builtins + list(filter(find, ["torch.Tensor." + each for each in _OPERATORS.get(name, "").split()]))


def _is_builtin(value: Any) -> bool:
    return inspect.isbuiltin(value) or inspect.ismethoddescriptor(value)


def _wraps(patch: Patch, paths: List[str], fast_path: Any, is_layer: bool = False) -> Iterator[Change]:
    """One for each object, so that aliases such as torch.conv1d and F.conv1d stay one."""
    aliases: Dict[int, List[str]] = {}
    for path in paths:
        aliases.setdefault(id(innermost(find(path))), []).append(path)
    for same in aliases.values():
        handler = _handler(patch, same[0].rpartition(".")[2], is_layer)
        yield Wrap(*same, handler=handler, fast_path=fast_path, counted=False)


def _handler(patch: Patch, spelling: str, is_layer: bool = False) -> Handler:
    name, is_in_place = spelling.strip("_"), spelling.endswith("_") and not spelling.endswith("__")
    if name in ("batch_norm", "instance_norm"):
        effects = RUNNING_STATISTICS
    else:
        effects = Effects(writes=(0,) if is_in_place else (), draws_random_numbers=name in names.RANDOM.split())
    return partial(compute_in_one_dtype, patch, Op(name, effects, is_layer, is_in_place))
