"""Joining tensors of several dtypes."""

from typing import Iterator

from torchcompat.engine.api import Change, CustomRule, Releases, Wrap, patch, running


@patch(
    "cat-dtypes",
    errors=[
        "Expected object of scalar type Half but got scalar type Float",
        "for sequence element",
        "_th_cat is not implemented for type torch.HalfTensor",
    ],
    fix="cat and stack join mixed dtypes in the widest of them",
    edit="cast the tensors to one dtype before joining them",
    before="1.6",
    patterns=[CustomRule("mixed-join")],
)
def cat_dtypes() -> Iterator[Change]:
    from torchcompat.patches.torch.screens import not_all_float

    from .joining import join_mixed

    yield Wrap("torch.cat", handler=join_mixed, screen=not_all_float)
    yield Wrap("torch.stack", handler=join_mixed, screen=not_all_float)


@patch(
    "flatten-dtypes",
    errors=[
        "Expected object of scalar type Half but got scalar type Float",
        "for sequence element",
        "_th_view is not implemented for type torch.HalfTensor",
        "Cannot report itemsize of Tensor",
    ],
    fix="_flatten_dense_tensors and _unflatten_dense_tensors take mixed dtypes and half",
    edit="flatten the tensors of each dtype apart, or cast them to float first",
    before="1.7",  # 1.6 joins every mix but those with bfloat16.
)
def flatten_dtypes() -> Iterator[Change]:
    from .joining import flatten_mixed, unflatten_cpu_half

    yield Wrap("torch._utils._flatten_dense_tensors", handler=flatten_mixed)
    if running(Releases(before="1.1")):
        yield Wrap("torch._utils._unflatten_dense_tensors", handler=unflatten_cpu_half)
