"""Dtypes that a join, an embedding, a norm or NumPy refuses."""

from functools import partial
from typing import Iterator

from torchcompat.engine.api import Change, CustomRule, Releases, Wrap, find, patch, running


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
    from torchcompat.patches.torch.fast_paths import not_all_float

    from .joining import join_mixed

    yield Wrap("torch.cat", handler=join_mixed, fast_path=not_all_float)
    yield Wrap("torch.stack", handler=join_mixed, fast_path=not_all_float)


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


@patch(
    "bfloat16-numpy",
    errors=["Got unsupported ScalarType"],
    fix="a bfloat16 tensor gives NumPy a read-only copy in float32",
    edit="write .float().numpy()",
    since="1.2",
)
def bfloat16_numpy() -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import dtype_at

    from .arrays import copy_as_float

    # np.asarray and np.array call this method.
    fast_path = dtype_at(0, find("torch.bfloat16"))
    yield Wrap("torch.Tensor.numpy", handler=partial(copy_as_float, bfloat16_numpy), fast_path=fast_path)


@patch(
    "int32-ids",
    errors=["'indices' to have scalar type Long; but got", "'indices' to have the same type as tensor"],
    fix="embedding and embedding_bag take int32 ids and offsets",
    edit="pass ids.long()",
    before="1.9",  # 1.8 takes int32 ids, but not beside int64 offsets.
)
def int32_ids() -> Iterator[Change]:
    from .embeddings import lengthen_ids, lengthen_mixed_ids

    if running(Releases(before="1.8")):
        names = "embedding", "embedding_bag", "embedding_renorm_", "no_grad_embedding_renorm_"
        yield from (Wrap("torch." + name, handler=lengthen_ids) for name in names if find("torch." + name))
    else:
        yield Wrap("torch.embedding_bag", handler=lengthen_mixed_ids)


@patch(
    "autocast-norms",
    errors=["expected scalar type BFloat16 but found Float"],
    fix="under the CPU's autocast, a norm with float32 weights takes bfloat16 and returns it",
    edit="write norm(x.float())",
    since="1.10",
    before="2.0",
)
def autocast_norms() -> Iterator[Change]:
    from .norms import changes

    return changes(autocast_norms)
