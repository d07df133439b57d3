"""Masked operations."""

from functools import partial
from typing import Iterator

from ..engine import Change, Releases, Wrap, find, patch, running


@patch(
    "mask-fill-half",
    group="masks",
    errors=[
        "value cannot be converted to type at::Half without overflow",
        "value cannot be converted to type c10::Half without overflow",
        "\"masked_fill\" not implemented for 'Half'",
        "not supported on CPUType for Half",
        "is not implemented for type torch.HalfTensor",
    ],
    fix="masked_fill with a value beyond half's range, such as -1e9, uses the nearest finite value",
    releases=Releases(),
)
def mask_fill_half() -> Iterator[Change]:
    from .fallbacks.masks import fill_half

    cpu_kernel = not running(Releases(before="1.7"))
    for path in ("torch.masked_fill", "torch.Tensor.masked_fill", "torch.Tensor.masked_fill_"):
        if find(path):
            yield Wrap(path, handler=partial(fill_half, path.endswith("_"), cpu_kernel))
