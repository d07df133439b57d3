"""Layers that are given two floating dtypes, and ops that lack a half kernel. Either could hide a mistake."""

from typing import Iterator

from torchcompat.engine.api import Change, patch

GROUP = "mixed-dtypes"


@patch(
    "mixed-layers",
    group=GROUP,
    errors=[
        "and bias type (",
        "and weight type (",
        "to have the same dtype, but got",
        "must have the same dtype",
        "both vectors to have same dtype",
        "both inputs should have same dtype",
        "all tensors must have be the same dtype",
        "RNN input dtype (",
        "input must have the type torch.",
        "mixed dtype (CPU)",
        "Type promoting not supported",
        *("but found " + name for name in ("Half", "BFloat16", "Double")),
        *("scalar type {} but found Float".format(name) for name in ("Half", "BFloat16", "Double")),
        *("but got scalar type " + name for name in ("Half", "BFloat16", "Double")),
        *("scalar type {} but got scalar type Float".format(name) for name in ("Half", "BFloat16", "Double")),
    ],
    fix="convolutions, linear layers, products, norms, RNNs and attention compute in float32 if they refuse the dtypes",
    edit="give each layer an input of its weights' dtype: x.to(layer.weight.dtype)",
    default=False,
)
def mixed_layers() -> Iterator[Change]:
    from .wraps import of_layers

    return of_layers(mixed_layers)


@patch(
    "half-kernels",
    group=GROUP,
    errors=[
        *("not implemented for '{}'".format(name) for name in ("Half", "BFloat16", "ComplexHalf", "BComplex32")),
        "not supported on CPUType for Half",
        "torch.HalfTensor",
    ],
    fix="an op that has no kernel for half or bfloat16 computes in float32, and returns the dtype that it was given",
    edit="keep the model in float32 on this device: call .half() only on a GPU",
    default=False,
)
def half_kernels() -> Iterator[Change]:
    from .wraps import of_other_ops

    return of_other_ops(half_kernels)
