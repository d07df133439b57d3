"""Bad indices and targets, which on a GPU end in a device-side assert at some later line."""

from functools import partial
from typing import Any, Callable, Iterator

from torchcompat.engine.api import Change, Patch, Supply, patch


def _guard(name: str, fix: str, edit: str, *errors: str, **fields: Any) -> Callable[[Any], Patch]:
    texts = ["device-side assert triggered", *errors]
    return patch(name, errors=texts, fix=fix, edit=edit, default=False, **fields)


@_guard(
    "guard-embeddings",
    "an id beyond an embedding table raises IndexError before the kernel",
    "give the table a row for every symbol, or correct the ids",
    "srcIndex < srcSelectDimSize",
    "Creating MTGP constants failed",
)
def embeddings() -> Iterator[Change]:
    from . import calls, lookups

    return calls.guarded(embeddings, lookups.EMBEDDINGS)


@_guard(
    "guard-indices",
    "a bad index for index_select, gather, scatter and their kin raises IndexError before the kernel",
    "correct the index that the IndexError names",
    "idx_dim >= 0 && idx_dim < index_size",
    "dstIndex < dstAddDimSize",
)
def indices() -> Iterator[Change]:
    from . import calls, lookups

    return calls.guarded(indices, lookups.operations())


@_guard(
    "guard-targets",
    "a class target or a BCE probability out of range raises IndexError before the kernel",
    "correct the value that the IndexError names",
    "t >= 0 && t < n_classes",
    "input_val >= zero && input_val <= one",
)
def targets() -> Iterator[Change]:
    from . import calls, losses

    return calls.guarded(targets, losses.LOSSES)


@_guard(
    "guard-subscripts",
    "a bad tensor subscript in your own modules raises IndexError before the kernel",
    "correct the index that the IndexError names",
    "index >= -sizes[i] && index < sizes[i]",
    library=None,  # The user's modules are compiled before they import torch.
)
def patch_subscripts() -> Iterator[Change]:
    from .rewriting import loading

    def watch(path: str) -> Iterator[Change]:
        from .subscripts import Watched

        yield Supply(path, value=partial(Watched, patch_subscripts), counted=False)

    return loading.changes(patch_subscripts, watch)
