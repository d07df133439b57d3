"""What the user's calls meant in the librosa of the declared time."""

import math
from functools import partial
from typing import Any, Optional

from torchcompat.engine.api import DECLINED, Args, Function, Handler, Kwargs, Releases, find, parameters_of, running
from torchcompat.engine.callers import called_by_user

from .calls import declared, names_by_position
from .tables import DEFAULTS, ORDERS, OTHER_ORDERS


def changed_since_declared(release: str) -> bool:
    old = declared()
    return old is not None and Releases(before=release).include(old) and running(Releases(release), "librosa")


def filters_changed() -> bool:
    """resampy 0.3, from the time of librosa 0.9, gave its filters other shapes under the same names."""
    return declared() not in (None, "0.9") and not str(find("resampy.__version__")).startswith("0.2.")


def for_old_meaning(package: str, name: str, function: Function) -> Optional[Handler]:
    if name not in ORDERS.get(package, {}):
        return None
    defaults = {
        parameter: value
        for release, parameter, value, names in DEFAULTS
        if name in names.split() and changed_since_declared(release) and parameter in parameters_of(function)
    }
    reordered = name in OTHER_ORDERS.get(declared() or "", {}) and changed_since_declared("0.7")
    revalued = (name == "mel" and changed_since_declared("0.8")) or (name == "resample" and filters_changed())
    if defaults or reordered or revalued:
        return partial(_as_declared, name, defaults, reordered, revalued)
    return None


def _as_declared(
    name: str, defaults: Kwargs, reordered: bool, revalued: bool, original: Function, args: Args, kwargs: Kwargs
) -> Any:
    given = dict(zip(names_by_position(name, args), args), **kwargs)
    # librosa's calls to itself count as its caller's: `effects.trim` has no pad_mode, but the `rms` in it has.
    if len(given) != len(args) + len(kwargs) or not called_by_user("librosa", "decorator", "torchcompat"):
        return DECLINED
    call = {**defaults, **given}
    if revalued and name == "resample":
        from .kaiser import without_resampy

        result = without_resampy(original, (), {"res_type": "kaiser_best", **call})
        if result is not DECLINED:
            return result
    elif revalued and call.get("norm") in (1, math.inf):  # Today these two are the L1 and maximum norms.
        return original(**dict(call, norm="slaney" if call["norm"] == 1 else None))
    if reordered and len(args) > 1:
        return original(**call)
    missing = {parameter: value for parameter, value in defaults.items() if parameter not in given}
    return original(*args, **kwargs, **missing) if missing else DECLINED
