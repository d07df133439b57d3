"""Checks for the functions that take an index tensor."""

from functools import lru_cache
from typing import Any, Dict, List, Optional

import torch

from torchcompat.engine.api import Releases, running
from torchcompat.engine.wrapper import unwrap
from torchcompat.patches.torch.spellings import spellings

from .calls import Check
from .ranges import Range, first_fault, is_ordinary, readable_index
from .subscripts import key_fault


def operations() -> Dict[str, Check]:
    names = ["index_select", "index_add", "index_copy", "index_reduce", "gather", "scatter", "scatter_add"]
    if running(Releases(since="1.12")):  # In 1.11 its index counts the slots of a new tensor.
        names.append("scatter_reduce")
    checks: Dict[str, Check] = dict.fromkeys(names, along_dim)
    checks.update(index_fill=index_fill, index_put=index_put, take=flat, put=flat, take_along_dim=take_along_dim)
    paths = {path: check for name, check in checks.items() for path in spellings(name)}
    return {**paths, "torch.nn.functional.one_hot": one_hot}


def embedding(input: Any, weight: Any, *_: Any, **__: Any) -> Optional[str]:
    return first_fault(_rows(input, weight))


def embedding_bag(input: Any, weight: Any, offsets: Any = None, *_: Any, **__: Any) -> Optional[str]:
    if is_ordinary(input) and input.is_floating_point():  # The order of torch 0.4, which is still accepted.
        input, weight = weight, input
    ranges, starts = _rows(input, weight), readable_index(offsets)
    if ranges and starts is not None and input.numel():
        ranges.append(Range("offset", starts, 0, input.numel(), "an input of {} ids".format(input.numel())))
    return first_fault(ranges)


def _rows(ids: Any, table: Any) -> List[Range]:
    index = readable_index(ids)
    if index is None or not is_ordinary(table) or 0 in table.shape[1:]:
        return []
    return [Range("index", index, 0, table.size(0) - 1, "a table of {} rows".format(table.size(0)))]


def along_dim(input: Any, dim: Any = None, index: Any = None, *_: Any, **others: Any) -> Optional[str]:
    return _along(input, others.get("axis", dim), index, False)


def index_fill(input: Any, dim: Any = None, index: Any = None, *_: Any, **others: Any) -> Optional[str]:
    return _along(input, others.get("axis", dim), index, running(Releases(since="1.8")))


def _along(source: Any, dim: Any, indices: Any, from_the_end: bool) -> Optional[str]:
    index = readable_index(indices)
    if index is None or not is_ordinary(source):
        return None
    sizes = list(source.shape) or [1]
    size = sizes.pop(source.names.index(dim) if isinstance(dim, str) else dim)
    if 0 in sizes:  # No element is touched.
        return None
    reason = "dimension {} of size {} (shape {})".format(dim, size, list(source.shape))
    return first_fault([Range("index", index, -size if from_the_end else 0, size - 1, reason)])


def flat(input: Any, index: Any, *_: Any, **__: Any) -> Optional[str]:
    return _among_elements(input, index, True)


def _among_elements(source: Any, indices: Any, from_the_end: bool) -> Optional[str]:
    index = readable_index(indices)
    if index is None or not is_ordinary(source):
        return None
    size = source.numel()
    reason = "a tensor of {} elements".format(size)
    return first_fault([Range("index", index, -size if from_the_end else 0, size - 1, reason)])


def take_along_dim(input: Any, indices: Any, dim: Any = None, **others: Any) -> Optional[str]:
    dim = others.get("axis", dim)
    if dim is None:
        return _among_elements(input, indices, False)
    if readable_index(indices) is None or _takes_along(1):
        return None
    return _along(input, dim, indices, _takes_along(-1))


@lru_cache(maxsize=None)
def _takes_along(index: int) -> bool:
    """Whether this release finds `index` in a dimension of one. Some wrap negative indices, or all of them."""
    take = unwrap(torch.take_along_dim) if running(Releases(since="1.9")) else torch.take_along_dim
    try:
        take(torch.zeros(1, device="cpu"), torch.tensor([index], device="cpu"), 0)
    except (IndexError, RuntimeError):
        return False
    return True


def index_put(input: Any, indices: Any, *_: Any, **__: Any) -> Optional[str]:
    if not isinstance(indices, (tuple, list)):
        return None
    return key_fault(input, tuple(slice(None) if index is None else index for index in indices))


def one_hot(input: Any = None, num_classes: int = -1, tensor: Any = None) -> Optional[str]:
    index = readable_index(tensor if input is None else input)
    if index is None:
        return None
    count = int(num_classes)
    if count == -1:  # As many as the largest value needs.
        return first_fault([Range("class", index, 0, 2**63 - 1, "a one-hot code")])
    return first_fault([Range("class", index, 0, count - 1, "{} classes".format(count))])


EMBEDDINGS: Dict[str, Check] = {
    "torch.nn.functional.embedding": embedding,
    "torch.nn.functional.embedding_bag": embedding_bag,
    "torch.embedding": lambda weight, indices, *_, **__: embedding(indices, weight),
    "torch.embedding_bag": lambda weight, indices, offsets, *_, **__: embedding_bag(indices, weight, offsets),
}
