"""Constructors of samplers and data loaders, called as another release would have them."""

from typing import Any, Callable, Sequence

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument

HINTS = "prefetch_factor", "persistent_workers", "pin_memory_device", "in_order"
# These change what is loaded, so torch goes on refusing any value but the default.
HARMLESS_IF_NONE = "generator", "multiprocessing_context"
WORKERS = 6, "num_workers"


def sampler_constructor(sampler: Any, fire: Callable[[], None]) -> Function:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        bases = type(self).__mro__
        # A later base with a constructor of its own gets the arguments, as it does on bare torch.
        last = not any("__init__" in vars(base) for base in bases[bases.index(sampler) + 1 : -1])
        if last and (len(args), list(kwargs)) in ((1, []), (0, ["data_source"])):
            fire()
        else:
            super(sampler, self).__init__(*args, **kwargs)

    return __init__


def default_data_source(original: Function, args: Args, kwargs: Kwargs) -> Any:
    return original(args[0], None) if len(args) == 1 and not kwargs else DECLINED


def drop_newer_hints(known: Sequence[str], original: Function, args: Args, kwargs: Kwargs) -> Any:
    dropped = [name for name in HINTS if name in kwargs and name not in known]
    dropped += [name for name in HARMLESS_IF_NONE if kwargs.get(name, True) is None and name not in known]
    # None became the default in 2.0, and stands for 2.
    if kwargs.get("prefetch_factor", 2) is None and (original.__kwdefaults__ or {}).get("prefetch_factor") == 2:
        dropped.append("prefetch_factor")
    if not dropped:
        return DECLINED
    if not argument(args, kwargs, *WORKERS):
        if kwargs.get("persistent_workers"):
            raise ValueError("persistent_workers needs num_workers > 0")
        if kwargs.get("prefetch_factor") not in (None, 2):
            raise ValueError("prefetch_factor needs num_workers > 0")
    return original(*args, **{name: value for name, value in kwargs.items() if name not in dropped})


def drop_former_prefetch_default(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if kwargs.get("prefetch_factor") != 2 or argument(args, kwargs, *WORKERS):
        return DECLINED
    return original(*args, **{**kwargs, "prefetch_factor": None})
