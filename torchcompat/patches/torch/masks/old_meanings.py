"""`~` of uint8 and the sum of two masks, which changed their meaning with 1.2 and raise on neither side.

Either meaning may be the intended one, until a program needs a mask rescue. That shows it to be older than the change,
and bare torch would have stopped it, so from then on it gets the old meanings. If it has already used a new one, a
wrong number may exist by now, and it stops.

All of this goes by owner: the user's code, an installed package, or compiled graphs, which hold anybody's code.
"""

from typing import Any, Dict, List, NamedTuple, Optional, Set

from torch import Tensor

from torchcompat.engine.api import (
    DECLINED,
    Args,
    Change,
    Function,
    Kwargs,
    Releases,
    argument,
    with_argument,
    written_for,
)
from torchcompat.engine.callers import caller, installed_as, is_users, package_of

from . import loader_flags
from .loader_flags import USER_IS_OLD, WORKER_USED_NEW, for_children, is_a_worker
from .values import BYTE, can_read, is_bool

_USER, _GRAPH = "<user>", "<graph>"
#: Where torch replays a graph's calls, while it compiles them.
_REPLAYERS = ("torch._dynamo.utils", "torch.fx.interpreter")
#: Our entry in the settings that multiprocessing hands to every child, a spawned one too.
_INHERITED = "torchcompat.old_masks"
#: One use may be mended. Two are enough to know that there was another.
_USES_KEPT = 2


class Use(NamedTuple):
    """A call that ran with its new meaning."""

    owner: str
    place: str
    #: What a `~` gave. None for a sum.
    inverted: Optional[Tensor]


class History(Change):
    """What this process has done with masks since the patch came on."""

    current: "Optional[History]" = None
    #: Whether a sum of masks has given counts, which a fill must then take for true, as 1.1 did on a GPU.
    has_counted = False

    def start(self) -> None:
        self.uses: Dict[str, List[Use]] = {}
        self.old_owners: Set[str] = set()
        loader_flags.start()
        History.current, History.has_counted = self, False

    def stop(self) -> None:
        History.current, self.uses = None, {}
        for_children().pop(_INHERITED, None)
        loader_flags.stop()

    def is_old(self, owner: str) -> bool:
        return (
            owner in self.old_owners
            or owner in for_children().get(_INHERITED, ())
            or (owner == _USER and loader_flags.is_set(USER_IS_OLD))
            or (owner == _GRAPH and _declares(Releases(before="1.2")))
        )

    def make_old(self, owners: Set[str]) -> None:
        self.old_owners |= owners
        self.uses = {owner: uses for owner, uses in self.uses.items() if owner not in owners}
        for_children()[_INHERITED] = sorted(self.old_owners)
        if _USER in owners:
            loader_flags.set_flag(USER_IS_OLD)

    def note(self, owner: str, frame: Any, inverted: Optional[Tensor]) -> None:
        uses = self.uses.setdefault(owner, [])
        if len(uses) < _USES_KEPT:
            uses.append(Use(owner, "{}:{}".format(frame.f_code.co_filename, frame.f_lineno), inverted))
        if owner == _USER and is_a_worker():
            loader_flags.set_flag(WORKER_USED_NEW)

    def inverters(self) -> Set[str]:
        return {owner for owner, uses in self.uses.items() if any(use.inverted is not None for use in uses)}


def _declares(releases: Releases) -> bool:
    declared = written_for()
    return declared is not None and releases.include(declared)


def _owner(frame: Any) -> Optional[str]:
    """None for the code of torch, of Python and of ours, which are written for the running release."""
    if frame is None:
        return None
    if frame.f_code.co_filename.startswith("<eval_with_key") or frame.f_globals.get("__name__") in _REPLAYERS:
        return _GRAPH
    if is_users(frame.f_code.co_filename):
        return _USER
    is_a_package = installed_as(frame.f_code.co_filename) and package_of(frame) not in ("torch", "torchcompat")
    return package_of(frame) if is_a_package else None


def logical_not(mask: Tensor) -> Tensor:
    """`~` of uint8 before 1.2."""
    return 1 - mask


def _place_of_other(args: Args) -> int:
    """The old form is add(input, alpha, other)."""
    return max(len(args) - 1, 1)


def are_masks(args: Args, kwargs: Kwargs) -> bool:
    """Whether this sum is one that counted before 1.2, and is a logical or since."""
    other = argument(args, kwargs, _place_of_other(args), "other")
    return is_bool(argument(args, kwargs, 0, "input")) and (is_bool(other) or type(other) is bool)


def count(in_place: bool, add: Function, args: Args, kwargs: Kwargs) -> Any:
    """The sum of two masks before 1.2."""
    History.has_counted = True
    first, other = argument(args, kwargs, 0, "input"), argument(args, kwargs, _place_of_other(args), "other")
    byte_args, byte_kwargs = with_argument(args, kwargs, 0, "input", first.to(BYTE))
    byte_other = other.to(BYTE) if isinstance(other, Tensor) else int(other)
    byte_args, byte_kwargs = with_argument(byte_args, byte_kwargs, _place_of_other(args), "other", byte_other)
    counts = add(*byte_args, **byte_kwargs)
    if not in_place:
        return counts
    if can_read(counts) and not (counts > 1).any():
        return first.copy_(counts)
    if first._base is not None or not can_read(counts):
        raise RuntimeError(
            "Before torch 1.2, which --written-for names, `+=` of two masks counted. This bool tensor is a view or is "
            "being traced, so it cannot hold a count. Make it with .byte(), or write `|=` for a logical or."
        )
    first.copy_(counts)  # For its views.
    first.data = counts
    return first


def watch_invert(invert: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `~`."""
    history, mask = History.current, args[0]
    frame = caller() if history and mask.dtype is BYTE else None
    owner = _owner(frame)
    if history is None or owner is None:
        return DECLINED
    if not history.is_old(owner):
        inverted = invert(*args, **kwargs)
        history.note(owner, frame, inverted)
        return inverted
    if mask.device.type == "cpu" and can_read(mask) and (mask > 1).any():
        raise RuntimeError(
            "This program needed torch 1.1's masks, and now applies `~` to a uint8 tensor with values above 1. Say "
            "which meaning it has: --written-for 1.1 for `1 - x`, or the author's later release to flip the bits."
        )
    history.patch.fire()
    return logical_not(mask)


def watch_sum(in_place: bool, add: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer `+`."""
    history = History.current
    frame = caller() if history and are_masks(args, kwargs) else None
    owner = _owner(frame)
    if history is None or owner is None:
        return DECLINED
    if history.is_old(owner):
        history.patch.fire()
        return count(in_place, add, args, kwargs)
    if len(history.uses.get(owner, ())) < _USES_KEPT and not _is_plainly_disjoint(args, kwargs):
        history.note(owner, frame, None)
    return DECLINED


def _is_plainly_disjoint(args: Args, kwargs: Kwargs) -> bool:
    """Both meanings then give the same values. A call that works bare must not wait for a GPU."""
    masks = argument(args, kwargs, 0, "input"), argument(args, kwargs, _place_of_other(args), "other")
    if len(args) > 2 or kwargs.get("alpha", 1) != 1:
        return False
    if not all(isinstance(mask, Tensor) and mask.device.type == "cpu" and can_read(mask) for mask in masks):
        return False
    try:
        return not (masks[0] & masks[1]).any()
    except RuntimeError:  # The shapes do not fit, which the sum itself will say.
        return True


def may_be_inverted(mask: Tensor) -> bool:
    """Whether a `~` with the new meaning made this mask. It waits for a GPU only if such a `~` has run."""
    history = History.current
    if history is None or not history.inverters():
        return False
    if can_read(mask):
        return bool((mask >= 254).any())
    return any(_is_view_of(mask, use.inverted) for uses in history.uses.values() for use in uses)


def _is_view_of(mask: Tensor, inverted: Optional[Tensor]) -> bool:
    return inverted is not None and (mask is inverted or mask._base is inverted)


def before_rescue(native: Optional[Releases] = None, inverted: Optional[Tensor] = None) -> None:
    """Turn the old meanings on, or raise if it is too late for that.

    `native` are the releases from 1.2 on that ran the call, so that declaring one of them settles the question.
    `inverted` is the call's mask, if a `~` with the new meaning made it. No release from 1.2 on read that rightly.
    """
    history = History.current
    # torch's layers pass the user's uint8 mask on. But a `1 - target` of their own says nothing of the program's age.
    owner = _owner(caller("torchcompat", "torch") if native else caller("torchcompat"))
    if history is None or owner is None or (inverted is None and native is not None and _declares(native)):
        return
    owners = {owner, _GRAPH} | (set() if written_for() else {_USER})
    if inverted is not None and owners.isdisjoint(history.inverters()):
        owners |= history.inverters()  # Another package made the mask.
    if inverted is None and owners <= history.old_owners:
        return
    if _declares(Releases(before="1.2")):
        history.uses.pop(_USER, None)  # Those came before the declaration, as in a notebook that has met our error.
    uses = [use for each in sorted(owners) for use in history.uses.get(each, ())]
    a_worker_used_new = not is_a_worker() and loader_flags.is_set(WORKER_USED_NEW)
    if _USER in owners and a_worker_used_new and not history.is_old(_USER):
        raise _too_late("in a DataLoader's worker", owners, native)
    if inverted is not None and len(uses) == 1 and _is_made_by(inverted, uses[0]):
        _mend(uses[0].inverted)
        _mend(inverted if inverted._base is None else inverted._base)
    elif uses:
        raise _too_late("at " + uses[0].place, owners, native)
    elif inverted is not None and not _declares(Releases(before="1.2")):
        raise _too_late("in TorchScript or in another process", owners, None)
    history.make_old(owners)


def _is_made_by(mask: Tensor, use: Use) -> bool:
    """A copy or a rearrangement still has only the two values of `~`. What was computed from those cannot be mended."""
    if use.inverted is None:
        return False
    return bool((mask >= 254).all()) if can_read(mask) else _is_view_of(mask, use.inverted)


def _mend(mask: Any) -> None:
    """The program may go on to use the tensor that it gave to the fill. 255 becomes 1, and 254 becomes 0."""
    mask.add_((mask >= 254).to(BYTE), alpha=2)


def _too_late(where: str, owners: Set[str], native: Optional[Releases]) -> RuntimeError:
    options = " ".join(["--written-for 1.1", *("--own " + each for each in sorted(owners - {_USER, _GRAPH}))])
    message = (
        "This call needs the uint8 masks of an old torch. But a `~` of uint8 or a sum of two masks has already run {}, "
        "with a meaning that it has had only since 1.2, so its result may be wrong. If the code was written for 1.1 or "
        "earlier, run it with {}, or with `written-for = 1.1` in torchcompat.ini."
    )
    otherwise = " If it is later, give --written-for that release." if native else ""
    return RuntimeError(message.format(where, options) + otherwise)
