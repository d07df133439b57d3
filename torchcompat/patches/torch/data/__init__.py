"""Samplers and data loaders."""

import sys
from functools import partial
from typing import Iterator

from torchcompat.engine.api import Call, Change, OnceImported, Supply, Wrap, find, parameters_of, patch
from torchcompat.engine.record import Plan

DATA = "torch.utils.data"
SAMPLER_INIT = DATA + ".Sampler.__init__"
LOADER_INIT = DATA + ".DataLoader.__init__"
_SAMPLER = DATA + ".{,sampler.}Sampler"
_LOADER = DATA + ".{,dataloader.}DataLoader"


def _when_loaded(plan: Plan) -> Iterator[Change]:
    """Before 1.2, `import torch` leaves torch.utils.data out."""
    yield from plan() if DATA in sys.modules else [OnceImported(DATA, plan)]


@patch(
    "sampler-data-source",
    errors=["object.__init__() takes exactly one argument"],
    fix="Sampler's constructor accepts `data_source` again",
    edit="call super().__init__() without arguments",
    since="2.10",
    probed=True,
    patterns=[Call(_SAMPLER, argument=(0, "data_source"))],
)
def sampler_data_source() -> Iterator[Change]:
    sampler = find(DATA + ".Sampler")
    if sampler is not None and "__init__" not in vars(sampler):
        from .loading import sampler_constructor

        yield Supply(SAMPLER_INIT, value=sampler_constructor(sampler, sampler_data_source.fire), counted=False)


@patch(
    "sampler-without-source",
    errors=["missing 1 required positional argument: 'data_source'"],
    fix="Sampler's constructor no longer demands `data_source`",
    edit="call super().__init__(None), or leave the call out",
    before="2.1",
    probed=True,
    patterns=[Call(_SAMPLER, without=(0, "data_source"))],
)
def sampler_without_source() -> Iterator[Change]:
    def plan() -> Iterator[Change]:
        constructor = find(SAMPLER_INIT)
        if getattr(constructor, "__defaults__", ()) is None and "data_source" in parameters_of(constructor):
            from .loading import default_data_source

            yield Wrap(SAMPLER_INIT, handler=default_data_source, inlined=True)

    return _when_loaded(plan)


@patch(
    "loader-keywords",
    errors=["unexpected keyword argument 'persistent_workers'", "unexpected keyword argument 'in_order'"],
    fix="DataLoader accepts the speed hints of later releases, and ignores them",
    edit="drop prefetch_factor, persistent_workers, pin_memory_device and in_order",
    before="2.6",
    probed=True,
    keywords="prefetch_factor persistent_workers pin_memory_device in_order",
    patterns=[
        Call(_LOADER, keywords="prefetch_factor persistent_workers", before="1.7", edit="drop the keyword"),
        Call(_LOADER, keywords="pin_memory_device", before="1.12", edit="drop pin_memory_device"),
        Call(_LOADER, keywords="in_order", edit="drop in_order"),
    ],
)
def loader_keywords() -> Iterator[Change]:
    def plan() -> Iterator[Change]:
        known = parameters_of(find(LOADER_INIT))
        if "in_order" not in known:
            from .loading import drop_newer_hints

            yield Wrap(LOADER_INIT, handler=partial(drop_newer_hints, known), inlined=True)

    return _when_loaded(plan)


@patch(
    "loader-prefetch",
    errors=["prefetch_factor option could only be specified in multiprocessing"],
    fix="a DataLoader without workers accepts prefetch_factor=2, the former default",
    edit="pass prefetch_factor only when num_workers > 0",
    since="2.0",
    patterns=[
        Call(_LOADER, argument=(None, "prefetch_factor"), equals=[2], without=(5, "num_workers")),
        Call(_LOADER, keywords="prefetch_factor", argument=(5, "num_workers"), equals=[0], when="it is not None"),
    ],
)
def loader_prefetch() -> Iterator[Change]:
    from .loading import drop_former_prefetch_default

    yield Wrap(LOADER_INIT, handler=drop_former_prefetch_default, inlined=True)
