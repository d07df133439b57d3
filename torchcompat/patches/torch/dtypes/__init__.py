"""Joining tensors of several dtypes."""

from typing import Iterator

from torchcompat.engine import Change, Releases, Wrap, patch, running
from torchcompat.source.patterns import CustomRule


@patch(
    "cat-dtypes",
    group="dtypes",
    errors=[
        "Expected object of scalar type Half but got scalar type Float",
        "for sequence element",
        "_th_cat is not implemented for type torch.HalfTensor",
    ],
    fix="cat and stack join mixed dtypes in the widest of them",
    edit="cast the tensors to one dtype before joining them",
    releases=Releases(before="1.6"),
    patterns=[CustomRule("mixed-join")],
)
def cat_dtypes() -> Iterator[Change]:
    from .joining import join_mixed

    yield Wrap("torch.cat", handler=join_mixed)
    yield Wrap("torch.stack", handler=join_mixed)


@patch(
    "flatten-dtypes",
    group="dtypes",
    errors=[
        "Expected object of scalar type Half but got scalar type Float",
        "for sequence element",
        "_th_view is not implemented for type torch.HalfTensor",
        "Cannot report itemsize of Tensor",
    ],
    fix="_flatten_dense_tensors and _unflatten_dense_tensors take mixed dtypes and half",
    edit="flatten the tensors of each dtype apart, or cast them to float first",
    releases=Releases(before="1.7"),  # 1.6 joins every mix but those with bfloat16.
)
def flatten_dtypes() -> Iterator[Change]:
    from .joining import flatten_mixed, unflatten_cpu_half

    yield Wrap("torch._utils._flatten_dense_tensors", handler=flatten_mixed)
    if running(Releases(before="1.1")):
        yield Wrap("torch._utils._unflatten_dense_tensors", handler=unflatten_cpu_half)
