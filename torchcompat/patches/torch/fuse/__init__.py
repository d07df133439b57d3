"""Speeding up an unedited repository."""

from functools import partial
from typing import Iterator

from torchcompat.engine.api import Change, Wrap, patch


@patch(
    "fuse",
    errors=[],
    fix="a scripted function that computes the WaveNet gate or Snake runs on our kernels; the last bits change",
    edit="call the gate or Snake of torchcompat.ops in place of the scripted function",
    since="1.7",  # Before that our own back end is TorchScript too.
    default=False,
)
def fuse() -> Iterator[Change]:
    from torchcompat.patches.torch.jit.script import script_and_intercept

    from .fusing import fused_answer_for

    yield Wrap("torch.jit.script", handler=partial(script_and_intercept, fuse, fused_answer_for), counted=False)
