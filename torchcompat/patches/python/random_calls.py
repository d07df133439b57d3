"""The arguments that `random` took up to Python 3.10, with the numbers that it then drew."""

import sys
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import partial
from typing import Any, Iterator

from torchcompat.engine.api import DECLINED, Args, Change, Function, Handler, Kwargs, Patch, Wrap, argument, find
from torchcompat.engine.callers import caller
from torchcompat.engine.calls import with_argument
from torchcompat.engine.probes import caller_has_fallback

_SEEDS = type(None), int, float, str, bytes, bytearray


def changes(patch: Patch) -> Iterator[Change]:
    if find("random._inst") is None:  # A file of the user's with the same name.
        return
    for name, method_handler in ("seed", _seed_by_hash), ("sample", _sample_a_set), ("shuffle", _shuffle_by_function):
        handler = partial(method_handler, patch)
        yield Wrap("random.Random." + name, handler=handler, inlined=True)
        yield Wrap("random." + name, handler=partial(_as_method, handler))
    if sys.version_info >= (3, 12):  # randint and randrange of every generator read their bounds through this.
        yield Wrap("random._index", handler=partial(_whole_number, patch), fast_path=_not_int)


def _as_method(handler: Handler, bound: Any, args: Args, kwargs: Kwargs) -> Any:
    return handler(bound.__func__, (bound.__self__, *args), kwargs)


def _has_a_fallback(patch: Patch, *names: str) -> bool:
    frame = caller("torchcompat", "random")
    return any(caller_has_fallback(patch, name, frame, "argument") for name in names)


def _not_int(original: Function, handle: Function) -> Function:
    return lambda number: number if type(number) is int else handle(number)


def _whole_number(patch: Patch, index: Function, args: Args, kwargs: Kwargs) -> Any:
    """Anything that equals its `int`. Only asking tells whether an array or a tensor has an index."""
    with suppress(TypeError):
        index(args[0])
        return DECLINED
    with suppress(TypeError, ValueError, OverflowError):
        if int(args[0]) == args[0] and not _has_a_fallback(patch, "randint", "randrange"):
            return int(args[0])
    return DECLINED


def _seed_by_hash(patch: Patch, seed: Function, args: Args, kwargs: Kwargs) -> Any:
    """The generator read the hash as an unsigned number, and reads an int by its absolute value."""
    value = argument(args, kwargs, 1, "a")
    if isinstance(value, _SEEDS) or type(value).__hash__ is None or _has_a_fallback(patch, "seed", "Random"):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "a", hash(value) % (2 * sys.maxsize + 2))
    return seed(*args, **kwargs)


def _sample_a_set(patch: Patch, sample: Function, args: Args, kwargs: Kwargs) -> Any:
    """A dict's keys and items are sets too."""
    population = argument(args, kwargs, 1, "population")
    if isinstance(population, Sequence) or not isinstance(population, Set) or _has_a_fallback(patch, "sample"):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "population", tuple(population))
    return sample(*args, **kwargs)


def _shuffle_by_function(patch: Patch, shuffle: Function, args: Args, kwargs: Kwargs) -> Any:
    call = dict(zip(("self", "x", "random"), args), **kwargs)
    if len(args) + len(kwargs) != 3 or set(call) != {"self", "x", "random"} or _has_a_fallback(patch, "shuffle"):
        return DECLINED
    items, draw = call["x"], call["random"]
    if draw is None:
        return shuffle(call["self"], items)
    for last in range(len(items) - 1, 0, -1):
        chosen = int(draw() * (last + 1))
        items[last], items[chosen] = items[chosen], items[last]
    return None
