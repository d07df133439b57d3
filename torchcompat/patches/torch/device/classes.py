"""Classes that take the place of CUDA's, and make objects on the CPU."""

from functools import partial
from typing import Any, Callable, Iterator, Tuple

import torch

from torchcompat.engine.api import Function, find

from .names import is_cuda


def stand_in(real: Any, build: Function, kind: Any, fire: Callable[[], None], inherit: bool = True) -> Any:
    """A class in the place of `real`. Calling it calls `build`, and objects of `kind` count as its instances.

    It inherits from `real` where it can, since dynamo and others check that. Where it cannot, it equals `kind`.
    A subclass of it is an ordinary class.
    """
    base: Any = type(real) if inherit else type

    class StandIn(base):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is not made:
                return super().__call__(*args, **kwargs)
            fire()
            return build(*args, **kwargs)

        def __instancecheck__(cls, instance: Any) -> bool:
            # Not isinstance(instance, real): asking a CUDA tensor type starts CUDA on 1.0.
            return (cls is made and isinstance(instance, kind)) or cls.__subclasscheck__(type(instance))

        def __subclasscheck__(cls, other: type) -> bool:
            return bool(super().__subclasscheck__(other) or (cls is made and other in (kind, real)))

        def __getattr__(cls, name: str) -> Any:
            return getattr(kind, name)

        def __eq__(cls, other: Any) -> bool:
            return cls is other or (cls is made and not inherit and other is kind)

        def __hash__(cls) -> int:
            return type.__hash__(cls if inherit else kind)

    # torch.compile knows a tensor type by the name of its class, and finds its dtype in a table of the CPU's types.
    StandIn.__module__, StandIn.__qualname__ = type(real).__module__, type(real).__qualname__
    names = {"__module__": real.__module__, "__doc__": real.__doc__}
    made = StandIn(real.__name__, (real,) if inherit else (), names)
    return made


def _construct(kind: Any, *args: Any, **kwargs: Any) -> Any:
    if is_cuda(kwargs.get("device")):
        del kwargs["device"]
    return kind(*args, **kwargs)


def legacy_classes(fire: Callable[[], None]) -> Iterator[Tuple[str, Any]]:
    """The path of each class like `torch.cuda.FloatTensor`, and its stand-in."""
    for home, cpu_home in ("torch.cuda", "torch"), ("torch.cuda.sparse", "torch.sparse"):
        for name, real in list(getattr(find(home), "__dict__", {}).items()):
            kind = find(cpu_home + "." + name) if name.endswith(("Tensor", "Storage")) else None
            if isinstance(real, type) and kind is not None and kind is not real and not name.startswith("_"):
                yield home + "." + name, stand_in(real, partial(_construct, kind), kind, fire, inherit=False)


def cpu_type(kind: Any) -> Any:
    """The CPU's counterpart of a CUDA tensor or storage type, by class or by name. None for anything else."""
    if isinstance(kind, type):
        # A class that was taken before the stand-ins came is torch's own.
        kind = "{}.{}".format(kind.__module__, kind.__name__)
    if isinstance(kind, str) and kind.startswith("torch.cuda.") and isinstance(find(kind), type):
        return kind.replace(".cuda.", ".", 1)
    return None


def generator_class(fire: Callable[[], None]) -> Any:
    real = torch.Generator

    def build(*args: Any, **kwargs: Any) -> Any:
        if len(args) + len(kwargs) == 1 and is_cuda(args[0] if args else kwargs.get("device")):
            fire()
            return real()
        return real(*args, **kwargs)

    made = stand_in(real, build, real, lambda: None)
    made.__module__ = "torch"  # A generator pickles by this class, and `torch._C` still holds the real one.
    return made
