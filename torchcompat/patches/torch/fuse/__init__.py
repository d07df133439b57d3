"""Speeding up an unedited repository."""

from functools import partial
from typing import Iterator

from torchcompat.engine.api import Change, OnceImported, Wrap, find, patch


@patch(
    "fuse",
    errors=[],
    fix="the WaveNet gate, Snake and the anti-aliased Snake run on our kernels; the last bits change",
    edit="call those of torchcompat.ops in place of the scripted function or the module",
    since="1.7",  # Before that our own back end is TorchScript too.
    default=False,
)
def fuse() -> Iterator[Change]:
    from torchcompat.patches.torch.jit.script import script_and_intercept

    from .functions import fused_answer_for
    from .modules import FusedModules

    handler = partial(script_and_intercept, fuse, partial(fused_answer_for, fuse))
    yield Wrap("torch.jit.script", handler=handler, counted=False)
    modules = FusedModules()
    for name in ("__init__", "__setstate__"):
        yield Wrap("torch.nn.Module." + name, handler=modules.note, counted=False, plain=True)
    yield modules

    def before_compiling() -> Iterator[Change]:
        if find("torch._dynamo.output_graph.OutputGraph"):  # Each compilation begins with one.
            yield Wrap("torch._dynamo.output_graph.OutputGraph.__init__", handler=modules.give_way, counted=False)

    yield OnceImported("torch._dynamo.output_graph", before_compiling)
