"""Calls in the form that an older librosa took."""

import inspect
import math
import sys
from functools import partial
from numbers import Integral
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

from torchcompat.engine.api import (
    DECLINED,
    Args,
    Call,
    Function,
    Handler,
    Kwargs,
    Releases,
    parameters_of,
    running,
    written_for,
)

from .tables import KEYWORDS, ORDERS, OTHER_ORDERS, USUAL_ORDERS

#: Each keyword that this release lacks, and its successor if it has one.
Retired = Dict[str, Optional[str]]


def declared() -> Optional[str]:
    return written_for("librosa")


def declared_series() -> str:
    """As "0.8", or empty. What is older than 0.6 counts as that."""
    release = declared()
    if release is None:
        return ""
    return "0.6" if Releases(before="0.7").include(release) else ".".join(release.split(".")[:2])


def changed_since_declared(release: str) -> bool:
    old = declared()
    return old is not None and Releases(before=release).include(old) and running(Releases(release), "librosa")


def names_by_position(name: str, args: Args) -> List[str]:
    """The order of the declared release, else of 0.8, unless the values show that it was another release's."""
    usual = USUAL_ORDERS[name]
    others = {release: orders[name] for release, orders in OTHER_ORDERS.items() if name in orders}
    candidates = [others.get(declared_series(), usual), usual, *others.values()]
    orders = [order.replace("*", "").split() for order in candidates]
    return next((order for order in orders if _fits(order, args)), orders[0])


def _fits(order: Sequence[str], args: Args) -> bool:
    call = dict(zip(order, args))
    if len(args) > len(order) or not isinstance(call.get("win_length"), (Integral, type(None))):
        return False
    if "stft_matrix" in call or "n_iter" in call:  # 0.9 put n_fft in the window's place.
        return not isinstance(call.get("window", ""), (Integral, type(None))) and not isinstance(call.get("n_fft"), str)
    return not isinstance(call.get("prior"), str)


def argument_patterns() -> Iterator[Call]:
    for package, orders in ORDERS.items():
        for name, order in orders.items():
            home = {"core": "{,core.}", "feature": "feature.{,inverse.}"}.get(package, package + ".")
            path, words = "librosa." + home + name, order.split()
            edit = "pass by keyword, from {}= on".format(words[words.index("*") + 1])
            yield Call(path, positional=words.index("*") + 1, since="0.10", edit=edit)
            for old, (since, new) in KEYWORDS.get(name, {}).items():
                edit = "pass {}= for {}=".format(new, old) if new else "drop {}=".format(old)
                yield Call(path, keywords=old, since=since, edit=edit)


def for_old_arguments(package: str, name: str, function: Function) -> Optional[Handler]:
    parameters = parameters_of(function)
    retired = {old: new for old, (_, new) in KEYWORDS.get(name, {}).items() if old not in parameters}
    accepted: Optional[Tuple[str, ...]] = None
    if name in ORDERS.get(package, {}):
        if running(Releases("0.10"), "librosa"):
            accepted = parameters[: inspect.unwrap(function).__code__.co_argcount]
        elif running(Releases("0.9"), "librosa") and name in OTHER_ORDERS["0.9"]:
            accepted = parameters  # It only warns of positions, but has moved some.
    return partial(_modernize, name, accepted, retired) if retired or accepted is not None else None


def _modernize(
    name: str, accepted: Optional[Sequence[str]], retired: Retired, original: Function, args: Args, kwargs: Kwargs
) -> Any:
    call, kept = dict(kwargs), args
    if name == "valid_audio" and len(args) == 2 and "mono" not in call:
        call["mono"], kept = args[1], args[:1]
    elif accepted is not None and len(args) > min(len(accepted), 3):
        order = names_by_position(name, args)[: len(args)]
        if len(order) < len(args) or not call.keys().isdisjoint(order):
            return DECLINED
        if tuple(order) != accepted[: len(args)]:
            call.update(zip(order, args))
            kept = ()
    if len(kept) == len(args) and retired.keys().isdisjoint(call):
        return DECLINED
    for old in retired.keys() & call.keys():
        new, value = retired[old], call.pop(old)
        if new in call:
            return DECLINED
        if old == "A440":
            call["tuning"] = call.get("n_chroma", call.get("bins_per_octave", 12)) * math.log2(value / 440)
        elif new == "signals":
            kept = (value, *kept)
        elif old == "mono":
            y: Any = kept[0] if kept else call.get("y")
            if value and getattr(y, "ndim", 1) != 1:
                raise sys.modules["librosa"].ParameterError("Invalid shape for monophonic audio: {}".format(y.shape))
        elif new is not None:
            call[new] = value
    return original(*kept, **call)
