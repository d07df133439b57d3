"""What rewritten code calls: `x[i]` has become `watch(x)[i]`."""

from typing import Any

#: `torch.Tensor`, while the guard is on and torch is imported. No class is a subclass of ().
Tensor: Any = ()
#: Makes the object that stands for a tensor during one subscript.
stand_in: Any = None


def watch(value: Any) -> Any:
    kind = type(value)
    if kind is list or kind is dict or not issubclass(kind, Tensor):
        return value
    make = stand_in  # Another thread may be turning the guard off.
    return value if make is None else make(value)


def _unwatched(value: Any) -> Any:
    return value


# torch.compile reads this in place of `watch`, and so builds the graph that it would have built without us.
setattr(watch, "_torchdynamo_inline", _unwatched)
