"""What to try next when an import fails, or a package cannot be had."""

from typing import Dict, Iterable, Iterator, List, Optional, Set

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchcompat.source.distributions import distribution_of

from . import known
from .constraints import Constraint, Priority, bounds_of, constraint_from
from .index import ANY, Index, Release, above, at_least, below, exactly
from .messages import say
from .nearest import PRESENT
from .package import name_of
from .plan import Plan
from .proof import Failure, Target, provider_of

#: The constraints of one attempt.
Repair = List[Constraint]
#: For one import, or one package that cannot be had. Most attempts cover a year of releases.
_MAX_ATTEMPTS = 12
_LONGEST_QUOTED_ERROR = 100


class Attempts:
    """The repairs that were tried. A goal is the import, or the package, that a repair is meant to cure."""

    def __init__(self, in_force: Dict[str, List[Constraint]]):
        #: By goal. Each plan reads it.
        self._in_force = in_force
        self._tried: Dict[str, List[List[str]]] = {}
        self._given_up: Set[str] = set()

    def try_next(self, goal: str, candidates: Iterable[Repair]) -> bool:
        """Put the first new one in force. False if there is none, and the goal's repairs are then taken back."""
        tried = self._tried.setdefault(goal, [])
        if goal not in self._given_up and len(tried) < _MAX_ATTEMPTS:
            for repair in candidates:
                if _as_lines(repair) not in tried:
                    tried.append(_as_lines(repair))
                    self._apply(goal, repair)
                    return True
        self._given_up.add(goal)
        self._in_force.pop(goal, None)
        return False

    def _apply(self, goal: str, repair: Repair) -> None:
        lines = _as_lines(repair)
        was_announced = any(_as_lines(other[-len(repair) :]) == lines for other in self._in_force.values())
        if not was_announced:
            say("  Trying {}: {}".format(", ".join(lines), repair[0].origin))
        earlier = self._in_force.get(goal, [])
        self._in_force[goal] = [each for each in earlier if _still_holds(each, repair)] + repair


def _as_lines(repair: Repair) -> List[str]:
    return [str(each) for each in repair]


def _still_holds(earlier: Constraint, repair: Repair) -> bool:
    is_superseded = not earlier.is_request and any(each.name == earlier.name for each in repair)
    if is_superseded:
        return False
    # A dependency that went back in vain is free again once something moves forward.
    moves_forward = any(not _is_step_back(each) and not each.is_request for each in repair)
    return not (_is_step_back(earlier) and moves_forward)


def for_import(target: Target, failure: Failure, may_add: bool, plan: Plan, index: Index) -> Iterator[Repair]:
    """The likeliest cure first: a missing package, an earlier dependency, a later release."""
    if failure.missing and not failure.lacking:
        line = distribution_of(failure.missing)
        if line and may_add:
            reason = "`import {}` needs it".format(target.path)
            yield [constraint_from(Requirement(line), Priority.REPAIR, reason, plan.project.day)]
        if not failure.packages:
            return
    if not failure.lacks_system_library:
        yield from _earlier_release_with_the_name(failure, plan, index)
        yield from _earlier_dependencies(failure, plan, index)
    for name in _packages_to_move(target, failure, plan):
        reason = "{} fails to import ({})".format(plan.choices[name].release, _quoted(failure))
        move = _move_forward(name, plan, index, reason)
        if move:
            yield [move]


def for_unavailable(name: str, plan: Plan, index: Index) -> Iterator[Repair]:
    """Later releases of the packages that require it may do without it."""
    requests = plan.requests_for(name)
    if plan.unavailable[name].lacks_tool or not all(each.required_by for each in requests):
        return
    parents = sorted({each.required_by for each in requests})
    if not all(plan.can_move(parent) and plan.choices[parent].how != PRESENT for parent in parents):
        return
    reason = "it requires {}, which cannot be had here".format(name)
    moves = []
    for parent in parents:
        move = _move_forward(parent, plan, index, reason)
        if move is None:
            return
        moves.append(move)
    yield moves


def _packages_to_move(target: Target, failure: Failure, plan: Plan) -> List[str]:
    names = failure.packages
    if not names and (target.is_needed or target.package):  # The code may be later than its pin.
        provider = provider_of(target.path, plan.packages())
        names = [provider] if provider else []
    if failure.lacks_system_library:  # Only a later wheel of the package that loads it may bring it.
        names = names[:1]
    return [name for name in names if plan.can_move(name)]


def _move_forward(name: str, plan: Plan, index: Index, reason: str) -> Optional[Constraint]:
    current = plan.choices[name].release
    release = _next_release(current, plan.firm_bounds_of(name) & above(current.version), index)
    return Constraint(name, at_least(release.version), Priority.REPAIR, reason) if release else None


def _next_release(current: Release, later: SpecifierSet, index: Index) -> Optional[Release]:
    """The last of its series, which holds the fixes alone. After that, a year at a time."""
    name = current.name
    newest = index.highest(name, later, wheel=True) or index.highest(name, later)
    if newest is None:
        return None
    later = later & "<={}".format(newest.version.public)
    wheel = bool(newest.wheels)
    series = "=={}.{}.*".format(current.version.major, current.version.minor)
    last_of_series = index.highest(name, later & series, wheel)
    if last_of_series:
        return last_of_series
    day = index.day_of(current)
    if not day:
        return newest
    return index.highest(name, later, wheel, _a_year_after(day)) or index.lowest(name, later, wheel) or newest


def _a_year_after(day: str) -> str:
    year, month_and_day = day.split("-", 1)
    return "{}-{}".format(int(year) + 1, "02-28" if month_and_day == "02-29" else month_and_day)


def _earlier_release_with_the_name(failure: Failure, plan: Plan, index: Index) -> Iterator[Repair]:
    """A package that has lost a name goes back to the day of the code that uses it, or else by one series."""
    name = failure.lacking
    in_traceback = [each for each in failure.packages if each in plan.choices]
    user = plan.choices[in_traceback[0]].release if in_traceback else None
    if not name or name in in_traceback[:1] or not _can_go_back(name, plan):
        return
    reason = "{} fails beside later releases ({})".format(user or "the code", _quoted(failure))
    day = index.day_of(user) if user else plan.project.day
    for release in _back_to_day(name, day, plan, index), _back_one_series(name, plan, index):
        if release and (user or release.day <= day):
            yield [Constraint(name, exactly(release.version), Priority.REPAIR, reason)]


def _earlier_dependencies(failure: Failure, plan: Plan, index: Index) -> Iterator[Repair]:
    """The error does not say which is at fault. Before a pinned package moves, all that it requires go back."""
    in_traceback = [each for each in failure.packages if each in plan.choices]
    for name in in_traceback:
        choice = plan.choices[name]
        if choice.package is None or not (_is_pinned(name, plan) or name in known.FRAMEWORKS):
            continue
        reason = "{} fails beside later releases ({})".format(choice.release, _quoted(failure))
        repair = []
        for dependency in sorted({name_of(each) for each in choice.package.requires()}):
            if _can_go_back(dependency, plan) and (dependency in plan.changes or dependency in in_traceback):
                release = _back_to_day(dependency, index.day_of(choice.release), plan, index)
                if release:
                    repair.append(Constraint(release.name, exactly(release.version), Priority.REPAIR, reason))
        if repair:
            yield repair


def _quoted(failure: Failure) -> str:
    return failure.error[:_LONGEST_QUOTED_ERROR]


def _is_pinned(name: str, plan: Plan) -> bool:
    return any(each.is_from_list and bounds_of(each.specifier).upper for each in plan.constraints[name])


def _can_go_back(name: str, plan: Plan) -> bool:
    if not plan.can_move(name):
        return False
    return not any(each.priority == Priority.REPOSITORY and each.has_equals for each in plan.constraints[name])


def _is_step_back(constraint: Constraint) -> bool:
    return constraint.priority == Priority.REPAIR and constraint.has_equals


def _earlier_versions(name: str, plan: Plan) -> SpecifierSet:
    """Those below the chosen one that its lower bounds allow."""
    earlier = plan.firm_bounds_of(name) & below(plan.choices[name].release.version)
    for each in plan.constraints[name]:
        if not _is_step_back(each):
            earlier = earlier & bounds_of(each.specifier).lower
    return earlier


def _back_to_day(name: str, day: str, plan: Plan, index: Index) -> Optional[Release]:
    """The first wheel from that day's release on."""
    of_day = index.of_day(name, ANY, day) if day else None
    if of_day is None:
        return None
    return index.lowest(name, _earlier_versions(name, plan) & at_least(of_day.version), wheel=True)


def _back_one_series(name: str, plan: Plan, index: Index) -> Optional[Release]:
    """Only as the first step back."""
    if any(_is_step_back(each) for each in plan.constraints[name]):
        return None
    version = plan.choices[name].release.version
    earlier_series = "<{}.{}".format(version.major, version.minor)
    return index.highest(name, _earlier_versions(name, plan) & earlier_series, wheel=True)
