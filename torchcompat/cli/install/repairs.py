"""What to try next when an import fails, or a package cannot be had."""

from typing import Iterator, List, Optional

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchcompat.source.distributions import distribution_of

from . import known
from .asks import Ask, Rank, ask_for, bounds_of
from .index import ANY, Index, Release, exactly
from .nearest import PRESENT
from .package import name_of
from .plan import Plan
from .proof import SYSTEM_LIBRARY, Failure, Target, provider_of

#: The asks of one try.
Repair = List[Ask]


def for_import(target: Target, failure: Failure, may_add: bool, plan: Plan, index: Index) -> Iterator[Repair]:
    """The likeliest cure first: a missing piece, an earlier dependency, a later release."""
    if failure.missing and not failure.lacking:
        line = distribution_of(failure.missing)
        if line and may_add:
            reason = "`import {}` needs it".format(target.path)
            yield [ask_for(Requirement(line), Rank.REPAIR, reason, plan.project.day)]
        if not failure.packages:
            return
    lacks_library = bool(SYSTEM_LIBRARY.search(failure.error))
    if not lacks_library:
        yield from _earlier_dependencies(target, failure, plan, index)
    suspects = failure.packages
    if not suspects and (target.is_needed or target.package):  # The code may be later than its pin.
        suspects = list(filter(None, [provider_of(target.path, plan.packages())]))
    for name in filter(plan.can_move, suspects[:1] if lacks_library else suspects):
        reason = "{} fails to import ({})".format(plan.choices[name].release, failure.error[:100])
        # A later wheel may bring the library with it, even where the newest that the user's index has does not.
        move = further(name, plan, index, reason)
        if move:
            yield [move]


def for_unavailable(name: str, plan: Plan, index: Index) -> Iterator[Repair]:
    """Later releases of the packages that require it may do without it."""
    asks = [ask for ask in plan.asks[name] if ask.day]
    if plan.unavailable[name].lacks_tool or not all(ask.parent for ask in asks):
        return
    parents = sorted({ask.parent for ask in asks})
    if all(plan.can_move(parent) and plan.choices[parent].how != PRESENT for parent in parents):
        reason = "it requires {}, which cannot be had here".format(name)
        moves = [further(parent, plan, index, reason) for parent in parents]
        if all(moves):
            yield list(filter(None, moves))


def further(name: str, plan: Plan, index: Index, reason: str) -> Optional[Ask]:
    """To the last release of its series, which holds the fixes alone. After that, a year at a time."""
    current = plan.choices[name].release
    later = plan.room_to_move(name) & ">{}".format(current.version.public)
    newest = index.highest(name, later, wheel=True) or index.highest(name, later)
    if newest is None:
        return None
    later, wheel, day = later & "<={}".format(newest.version.public), bool(newest.wheels), index.day_of(current)
    series = "=={}.{}.*".format(current.version.major, current.version.minor)
    step = index.highest(name, later & series, wheel)
    if step is None and day:
        step = index.highest(name, later, wheel, "{}{}".format(int(day[:4]) + 1, day[4:].replace("02-29", "02-28")))
    step = step or (index.lowest(name, later, wheel) if day else newest)
    return Ask(name, SpecifierSet(">={}".format((step or newest).version.public)), Rank.REPAIR, reason)


def _earlier_dependencies(target: Target, failure: Failure, plan: Plan, index: Index) -> Iterator[Repair]:
    """What nobody pins goes back to the day of the code that fails beside it."""
    users = [name for name in failure.packages if name in plan.choices]
    if failure.lacking and failure.lacking not in users[:1] and _can_go_back(failure.lacking, plan):
        user = plan.choices[users[0]].release if users else None
        reason = "{} fails beside later releases ({})".format(user or "the code", failure.error[:100])
        day = index.day_of(user) if user else plan.project.day
        for step in _back_to_day(failure.lacking, day, plan, index), _back_one_series(failure.lacking, plan, index):
            if step and (user or step.day <= day):
                yield [Ask(failure.lacking, exactly(step.version), Rank.REPAIR, reason)]
    # The error does not say which is at fault. Before a pinned package moves, all that it requires go back.
    for name in [each for each in users if _is_pinned(each, plan) or each in known.FRAMEWORKS]:
        choice = plan.choices[name]
        required = sorted(set(map(name_of, choice.package.requires()))) if choice.package else []
        suspects = [each for each in required if _can_go_back(each, plan) and (each in plan.changes or each in users)]
        steps = [_back_to_day(each, index.day_of(choice.release), plan, index) for each in suspects]
        reason = "{} fails beside later releases ({})".format(choice.release, failure.error[:100])
        if any(steps):
            yield [Ask(step.name, exactly(step.version), Rank.REPAIR, reason) for step in steps if step]


def _is_pinned(name: str, plan: Plan) -> bool:
    ranks = Rank.USER, Rank.PINS, Rank.REPOSITORY
    return any(ask.rank in ranks and bounds_of(ask.specifier).caps for ask in plan.asks[name])


def _can_go_back(name: str, plan: Plan) -> bool:
    return plan.can_move(name) and not any(
        ask.rank == Rank.REPOSITORY and "==" in str(ask.specifier) for ask in plan.asks[name]
    )


def _earlier(name: str, plan: Plan) -> SpecifierSet:
    lower = ",".join(str(bounds_of(ask.specifier).lower) for ask in plan.asks[name] if not is_step_back(ask))
    return plan.room_to_move(name) & lower & "<{}".format(plan.choices[name].release.version.public)


def is_step_back(ask: Ask) -> bool:
    return ask.rank == Rank.REPAIR and "==" in str(ask.specifier)


def _back_to_day(name: str, day: str, plan: Plan, index: Index) -> Optional[Release]:
    of_day = index.of_day(name, ANY, day) if day else None
    return (
        index.lowest(name, _earlier(name, plan) & ">={}".format(of_day.version.public), wheel=True) if of_day else None
    )


def _back_one_series(name: str, plan: Plan, index: Index) -> Optional[Release]:
    version = plan.choices[name].release.version
    step = index.highest(name, _earlier(name, plan) & "<{}.{}".format(version.major, version.minor), wheel=True)
    is_first_step = not any(map(is_step_back, plan.asks[name]))
    return step if step and is_first_step else None
