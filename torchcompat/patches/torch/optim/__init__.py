"""Optimizers and learning-rate schedulers."""

from functools import partial
from typing import Iterator

from torchcompat.engine.api import Change, Supply, SupplyClass, Wrap, find, parameters_of, patch, supply_missing
from torchcompat.source.paths import expand
from torchcompat.source.patterns import Call, Name

SCHEDULERS = "torch.optim.lr_scheduler."
TOOK_VERBOSE = expand(
    "{,_}LRScheduler ReduceLROnPlateau CosineAnnealingWarmRestarts "
    "{Lambda Multiplicative Step MultiStep Constant Linear Exponential Sequential Polynomial CosineAnnealing}LR "
    "{Cyclic OneCycle}LR"
)


def _accept_verbose(base: str) -> Iterator[Change]:
    if "verbose" in parameters_of(find(SCHEDULERS + base + ".__init__")):
        return
    from .schedulers import keep_verbose, print_lr

    for name in TOOK_VERBOSE:
        scheduler = find(SCHEDULERS + name)
        # Our own LRScheduler goes through the constructor of its base.
        if scheduler is not None and "__init__" in vars(scheduler) and (name != "LRScheduler" or name == base):
            names = parameters_of(scheduler.__init__)
            if "verbose" not in names:
                yield Wrap(SCHEDULERS + name + ".__init__", handler=partial(keep_verbose, len(names)), inlined=True)
    # Subclasses with a `step` of their own end it with `self.print_lr(self.verbose, ...)`.
    yield Supply(SCHEDULERS + base + ".verbose", value=False)
    yield Supply(SCHEDULERS + base + ".print_lr", value=print_lr)


@patch(
    "scheduler-verbose",
    errors=["got an unexpected keyword argument 'verbose'"],
    fix="schedulers accept `verbose` again, by keyword and by position",
    edit="drop `verbose`, and print get_last_lr() if you want it",
    since="2.7",
    probed=True,
    keywords="verbose",
    patterns=[
        Call(SCHEDULERS + "{%s}" % " ".join(TOOK_VERBOSE), keywords="verbose"),
        Call(SCHEDULERS + "{,_}LRScheduler", positional=3),
        Call(SCHEDULERS + "{Lambda Multiplicative Exponential}LR", positional=4),
        Call(SCHEDULERS + "{Step MultiStep CosineAnnealing}LR", positional=5),
    ],
)
def removed_verbose() -> Iterator[Change]:
    if _has_public_base():
        yield from _accept_verbose("LRScheduler")


@patch(
    "scheduler-verbose-early",
    errors=["got an unexpected keyword argument 'verbose'"],
    fix="every scheduler accepts `verbose`, as ReduceLROnPlateau does",
    edit="drop `verbose`",
    before="1.7",
    probed=True,
    keywords="verbose",
    patterns=[
        Call(SCHEDULERS + "{%s}" % " ".join(TOOK_VERBOSE).replace("ReduceLROnPlateau ", ""), keywords="verbose"),
        Call(SCHEDULERS + "{,_}LRScheduler", positional=3),
    ],
)
def early_verbose() -> Iterator[Change]:
    if not _has_public_base():
        yield from _accept_verbose("_LRScheduler")


@patch(
    "scheduler-base",
    errors=["cannot import name 'LRScheduler'"],
    fix="lr_scheduler.LRScheduler and get_last_lr are supplied",
    edit="derive from _LRScheduler, and read the rates from optimizer.param_groups",
    before="2.0",
    probed=True,
    patterns=[
        Name(SCHEDULERS + "LRScheduler", edit="use _LRScheduler"),
        Call(".get_last_lr", before="1.4", edit="read 'lr' from optimizer.param_groups"),
    ],
)
def patch_scheduler_base() -> Iterator[Change]:
    if not _has_public_base():
        from .scheduler_base import LRScheduler, get_last_lr

        yield SupplyClass(SCHEDULERS + "LRScheduler", value=LRScheduler)
        for name in ("_LRScheduler", "ReduceLROnPlateau"):
            if find(SCHEDULERS + name + ".get_last_lr") is None:
                yield Supply(SCHEDULERS + name + ".get_last_lr", value=get_last_lr)


@patch(
    "scheduler-isinstance",
    errors=[],
    fix="schedulers are instances of _LRScheduler, as Lightning 1 demands. This changes the answer of a working test",
    edit="test for LRScheduler",
    since="2.0",
    probed=True,
)
def scheduler_isinstance() -> Iterator[Change]:
    if _has_public_base() and find(SCHEDULERS + "_LRScheduler") is not None:
        from .private_base import changes

        yield from changes()


@patch(
    "adamw",
    errors=["module 'torch.optim' has no attribute 'AdamW'"],
    fix="torch.optim.AdamW is supplied",
    edit="use Adam, and multiply each weight by 1 - lr * weight_decay before the step",
    before="1.2",
    probed=True,
    patterns=[Name("torch.optim.{AdamW adamw}")],
)
def patch_adamw() -> Iterator[Change]:
    if find("torch.optim.AdamW") is None:
        from .adamw import AdamW

        yield from supply_missing("torch.optim.adamw")
        yield SupplyClass("torch.optim.adamw.AdamW", "torch.optim.AdamW", value=AdamW)


@patch(
    "zero-grad-none",
    errors=["zero_grad() got an unexpected keyword argument 'set_to_none'"],
    fix="zero_grad of optimizers and modules honours `set_to_none`",
    edit="call zero_grad() without arguments, or set each parameter's grad to None",
    before="1.7",
    probed=True,
    keywords="set_to_none",
    patterns=[Call(".zero_grad", keywords="set_to_none")],
)
def zero_grad_none() -> Iterator[Change]:
    for path in ("torch.optim.Optimizer.zero_grad", "torch.nn.Module.zero_grad"):
        if "set_to_none" not in parameters_of(find(path)):
            from .zero_grad import honour_set_to_none

            yield Wrap(path, handler=honour_set_to_none)


def _has_public_base() -> bool:
    """Whether LRScheduler is torch's own, which the private name derives from."""
    private = find(SCHEDULERS + "_LRScheduler")
    return private is None or private.__base__ is not object
