"""Giving the user's calls the defaults and meanings of the declared librosa."""

from functools import partial
from typing import Any, List, NamedTuple, Optional

from torchcompat.engine.api import DECLINED, Args, Function, Handler, Kwargs, Patch, parameters_of
from torchcompat.engine.callers import called_by_user

from .calls import changed_since_declared, declared_series, names_by_position
from .old_meanings import MEANINGS, Meaning
from .tables import DEFAULTS, ORDERS, OTHER_ORDERS, USUAL_ORDERS


class _DefaultFilter(str):
    """A `res_type` that we have filled in. Whether it matters shows only when it comes to `resample`."""


class _Changes(NamedTuple):
    """What has changed in one function since the declared release."""

    name: str
    #: Whether the tables have its order of arguments.
    is_listed: bool
    defaults: Kwargs
    is_reordered: bool
    meanings: List[Meaning]


def for_old_meaning(patch: Patch, package: str, name: str, function: Function) -> Optional[Handler]:
    defaults = {
        parameter: _DefaultFilter(value) if parameter == "res_type" else value
        for release, parameter, value, names in DEFAULTS
        if name in names.split() and changed_since_declared(release) and parameter in parameters_of(function)
    }
    is_listed = name in ORDERS.get(package, {})
    is_reordered = is_listed and name in OTHER_ORDERS.get(declared_series(), {}) and changed_since_declared("0.7")
    meanings = [each for release, names, each in MEANINGS if name in names.split() and changed_since_declared(release)]
    if defaults or is_reordered or meanings:
        return partial(_as_declared, patch, _Changes(name, is_listed, defaults, is_reordered, meanings))
    return None


def _as_declared(patch: Patch, changes: _Changes, original: Function, args: Args, kwargs: Kwargs) -> Any:
    """The patch fires only for a call whose result it changes."""
    order = names_by_position(changes.name, args) if changes.is_listed else parameters_of(original)[:1]
    given = dict(zip(order, args), **kwargs)
    # librosa's calls to itself count as its caller's: `effects.trim` has no pad_mode, but the `rms` in it has.
    if len(given) != len(args) + len(kwargs) or not called_by_user("librosa", "decorator", "torchcompat"):
        return DECLINED
    call = {**changes.defaults, **given}
    filled = [name for name in changes.defaults if name not in given and _default_matters(changes.name, name, call)]
    notes = ["{} defaults to {!r}".format(name, call[name]) for name in filled]
    is_our_filter = changes.name == "resample" and isinstance(call.get("res_type"), _DefaultFilter)
    if is_our_filter and call.get("orig_sr") != call.get("target_sr"):
        notes.append("res_type defaults to {!r}".format(call["res_type"]))
    usual_order = USUAL_ORDERS[changes.name].replace("*", "").split() if changes.is_reordered else list(order)
    if list(order[: len(args)]) != usual_order[: len(args)]:
        notes.append("{} takes its arguments in that release's order".format(changes.name))
    function = original
    for meaning in changes.meanings:
        old = meaning(function, call)
        if old is not None:
            function = old
            notes.append("{} computes what it did then".format(changes.name))
    result = function(**call)
    for note in notes:
        patch.fire(note)
    return result


def _default_matters(function: str, parameter: str, call: Kwargs) -> bool:
    if parameter == "pad_mode":
        # A spectrogram that the caller gives is not padded, but Griffin-Lim makes new ones from it.
        is_analysed = call.get("S") is None or function == "griffinlim"
        return bool(call.get("center", True)) and is_analysed
    if parameter == "dtype" and function not in ("mel", "chroma"):
        # Today the result has the precision of the input.
        signal = next((call[name] for name in ("y", "stft_matrix", "S", "C") if call.get(name) is not None), None)
        return str(getattr(signal, "dtype", "")) not in ("float32", "complex64")
    if parameter == "hop_length":
        return bool((call.get("win_length") or call.get("n_fft", 2048)) // 4 != call["hop_length"])
    return parameter != "res_type"
