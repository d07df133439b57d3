"""The plan: a release for each package that is requested, followed outwards until no choice changes another."""

from collections import deque
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple, Union

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchcompat.engine.versions import parse

from . import known
from .choice import Chooser
from .compare import Difference, compare
from .constraints import (
    Constraint,
    Priority,
    allows,
    bounds_of,
    constraint_from,
    firm_bounds,
    is_met,
    requests_in,
    url_constraint,
)
from .environment import Environment
from .errors import InstallError, Unavailable
from .index import Index, above, at_least
from .messages import PYTHON
from .nearest import PRESENT, URL, WHEEL, Choice
from .package import Package, applies
from .project import SKIPPED, Inferred, Project
from .uv import Uv

#: A pass follows the requirements one level further, and no real tree is near as deep.
_MAX_PASSES = 60
_NO_SOLUTION = "no solution: the packages keep moving each other. Try a later day with --as-of."


class Adjustments(NamedTuple):
    """What failed builds and imports have taught so far."""

    #: By the import or the package that each is meant to cure.
    repairs: Dict[str, List[Constraint]]
    #: The packages that do not come, each with the reason.
    left_out: Dict[str, str]
    #: The packages that stay as the user has them, each with the reason.
    kept: Dict[str, str]


class Clash(NamedTuple):
    """A package that does not come, since one of its files would replace another package's."""

    staged: Package
    reason: str


class _Precedence(NamedTuple):
    """Of two staged packages that clash, the greater one comes."""

    is_installed: bool
    is_named_by_user: bool
    is_from_url: bool
    is_listed: bool


class Plan:
    def __init__(
        self,
        project: Project,
        adjustments: Adjustments,
        environment: Environment,
        chooser: Chooser,
        index: Index,
        uv: Uv,
    ):
        self.project, self.environment = project, environment
        self._adjustments, self._chooser, self._index, self._uv = adjustments, chooser, index, uv
        #: Each of these four is by the package's name.
        self.constraints: Dict[str, List[Constraint]] = {}
        self.choices: Dict[str, Choice] = {}
        self.unavailable: Dict[str, Unavailable] = {}
        self.clashes: Dict[str, Clash] = {}
        #: The constraints that come from no chosen package's requirements.
        self._roots = list(project.constraints)
        for repair in adjustments.repairs.values():
            self._roots += repair
        self._roots += self._hard_constraints()
        self._choose_all()
        # Only now is it known which imports the listed packages provide.
        self._roots += [each.constraint for each in project.inferred if not self._is_provided(each)]
        self.difference = self._resolve()

    @property
    def changes(self) -> Dict[str, Choice]:
        return {name: each for name, each in sorted(self.choices.items()) if each.how != PRESENT}

    @property
    def unbuilt(self) -> Dict[str, Choice]:
        return {name: each for name, each in self.changes.items() if each.package is None}

    @property
    def left_out(self) -> Dict[str, str]:
        """What was requested and does not come, with the reason."""
        reasons = {}
        for name, constraints in sorted(self.constraints.items()):
            if requests_in(constraints) and name not in self.environment.fixed:
                reason = self._why_left_out(name, constraints)
                if reason:
                    reasons[name] = reason
        return reasons

    def requests_for(self, name: str) -> List[Constraint]:
        return requests_in(self.constraints[name])

    def arriving(self) -> List[Package]:
        """Those that are staged, from the most wanted to the least."""
        names = sorted(self.changes, key=self._precedence, reverse=True)
        return list(filter(None, (self.choices[name].package for name in names)))

    def packages(self) -> Dict[str, Package]:
        """All that the environment will hold. Those that arrive come first."""
        packages = {each.name: each for each in self.arriving()}
        for name, installed in self.environment.packages.items():
            packages.setdefault(name, installed)
        return packages

    def unmet(self) -> Iterator[Constraint]:
        """What packages require and do not get."""
        for name, choice in sorted(self.choices.items()):
            if not choice.has_version:
                continue
            for each in self.constraints[name]:
                if each.required_by and not is_met(each, choice.release.version):
                    yield each

    def can_move(self, name: str) -> bool:
        """Whether its release is ours to choose."""
        if name not in self.choices or name in self._adjustments.kept or url_constraint(self.constraints[name]):
            return False
        if name in self.environment.packages and self.environment.is_irreplaceable(name):
            return False
        if any(each.is_from_user and each.has_equals for each in self.constraints[name]):
            return False
        is_built_against_torch = known.series_for(name, self.environment.torch.version) is not None
        return not is_built_against_torch

    def firm_bounds_of(self, name: str) -> SpecifierSet:
        """The bounds that no move may pass."""
        return firm_bounds(name, self.constraints[name], self.choices[name].authors_version)

    def _precedence(self, name: str) -> _Precedence:
        inferred = [each.constraint for each in self.project.inferred]
        requests = [each for each in self.requests_for(name) if each not in inferred]
        return _Precedence(
            is_installed=name in self.environment.packages,
            is_named_by_user=any(each.priority == Priority.USER for each in requests),
            is_from_url=self.choices[name].how == URL,
            is_listed=any(not each.required_by for each in requests),
        )

    def _hard_constraints(self) -> Iterator[Constraint]:
        """What torch, this Python and we need, whatever is installed."""
        for name in sorted(self.environment.fixed.intersection(self.environment.packages)):
            for each in self.environment.packages[name].requires("install"):
                yield constraint_from(each, Priority.HARD, "{} needs {}{}".format(name, each.name, each.specifier))
        for line in known.FIRST_THAT_RUNS:
            requirement = Requirement(line)
            if applies(requirement):
                yield constraint_from(requirement, Priority.HARD, "earlier releases fail on " + PYTHON)
        if parse(str(self.environment.torch.version)).release < (2, 3):
            yield constraint_from(Requirement("numpy<2"), Priority.HARD, "torch before 2.3 needs NumPy 1")

    def _is_provided(self, inferred: Inferred) -> bool:
        """By a package of another name, as opencv-python-headless provides cv2."""
        if inferred.module.partition(".")[0] == "torch":
            return False
        others = [each for each in self.packages().values() if each.name != inferred.constraint.name]
        return any(inferred.module in each.modules for each in others)

    def _resolve(self) -> Difference:
        """Choose, move the packages whose upper bounds must hold, and leave out those that clash, until none does."""
        for _ in range(_MAX_PASSES):
            self._choose_all()
            moves = self._moves_for_strict_bounds()
            if moves:
                self._roots += moves
                continue
            arriving = {each.name: each for each in self.arriving()}
            difference = compare(self.environment, list(arriving.values()))
            if not difference.conflicts:
                return difference
            for name, reason in difference.conflicts.items():
                self.clashes[name] = Clash(arriving[name], reason)
        raise InstallError(_NO_SOLUTION)

    def _choose_all(self) -> None:
        """A chosen package brings constraints that may change an earlier choice, so repeat until none does."""
        for _ in range(_MAX_PASSES):
            earlier = self.constraints
            self.constraints = self._collect_constraints()
            decided = {*self.choices, *self.unavailable}
            wanted = [name for name in self.constraints if self._is_wanted(name)]
            still_valid = {name for name in wanted if name in decided and self.constraints[name] == earlier[name]}
            to_choose = [name for name in wanted if name not in still_valid]
            if not to_choose and still_valid == decided:
                return
            self.choices = {name: each for name, each in self.choices.items() if name in still_valid}
            self.unavailable = {name: each for name, each in self.unavailable.items() if name in still_valid}
            self._chooser.prepare({name: self.constraints[name] for name in to_choose})
            for name, result in zip(to_choose, self._uv.for_each(self._choose, to_choose)):
                if isinstance(result, Unavailable):
                    self.unavailable[name] = result
                else:
                    self.choices[name] = result
        raise InstallError(_NO_SOLUTION)

    def _choose(self, name: str) -> Union[Choice, Unavailable]:
        try:
            if name in self._adjustments.kept and name in self.environment.packages:
                return self._chooser.keep(name, self.constraints[name], self._adjustments.kept[name])
            return self._chooser.choose(name, self.constraints[name])
        except Unavailable as error:
            return error

    def _is_wanted(self, name: str) -> bool:
        if name in self.environment.fixed or not self.requests_for(name):
            return False
        return not self._why_left_out(name, self.constraints[name])

    def _why_left_out(self, name: str, constraints: Sequence[Constraint]) -> Optional[str]:
        with_url = url_constraint(constraints)
        if self.project.is_skipped(name) or (with_url and self.project.is_skipped(with_url.url)):
            return SKIPPED
        if name in self.clashes:
            return self.clashes[name].reason
        if name in self._adjustments.left_out:
            return self._adjustments.left_out[name]
        is_insisted_on = any(each.is_from_user or each.is_forced for each in requests_in(constraints))
        if name in self.project.not_needed and not is_insisted_on:
            return self.project.not_needed[name]
        if with_url:
            return None
        return self.project.not_on_index.get(name)

    def _collect_constraints(self) -> Dict[str, List[Constraint]]:
        """The roots, and the requirements of each chosen package that these reach."""
        collected: Dict[str, List[Constraint]] = {}
        pending = deque(self._roots)
        followed: Set[Tuple[str, Tuple[str, ...]]] = set()
        while pending:
            constraint = pending.popleft()
            if constraint.name == constraint.url:
                constraint = constraint._replace(name=self._chooser.name_at_url(constraint) or constraint.url)
            of_package = collected.setdefault(constraint.name, [])
            if constraint not in of_package:
                of_package.append(constraint)
            if constraint.is_request and (constraint.name, constraint.extras) not in followed:
                followed.add((constraint.name, constraint.extras))
                pending.extend(self._dependencies_of(constraint))
        return collected

    def _dependencies_of(self, request: Constraint) -> List[Constraint]:
        choice = self.choices.get(request.name)
        if choice is None or choice.requirements_from is None:
            return []
        day = request.day
        if choice.release.version != choice.authors_version:
            day = max(day, choice.release.day)  # What only a moved package needs is taken from that package's day.
        priority = Priority.STRICT if _is_strict(request.name, choice) else Priority.PACKAGE
        requirements = choice.requirements_from.requires(*request.extras)
        return [constraint_from(each, priority, str(choice.release), day, request.name) for each in requirements]

    def _moves_for_strict_bounds(self) -> List[Constraint]:
        """A package whose upper bounds must hold, and cannot, moves to its first release that takes what can be had."""
        exceeded_by_package: Dict[str, List[Constraint]] = {}
        for each in self.unmet():
            is_exceeded = not allows(bounds_of(each.specifier).upper, self.choices[each.name].release.version)
            if each.priority == Priority.STRICT and is_exceeded and self.can_move(each.required_by):
                exceeded_by_package.setdefault(each.required_by, []).append(each)
        moves = self._uv.for_each(self._move_past, list(exceeded_by_package.values()))
        return [move for move in moves if move and move not in self._roots]

    def _move_past(self, exceeded: List[Constraint]) -> Optional[Constraint]:
        """`exceeded` are all requirements of one package."""
        current = self.choices[exceeded[0].required_by].release
        must_take = {}
        for each in exceeded:
            must_take[each.name] = self.firm_bounds_of(each.name) & at_least(self.choices[each.name].release.version)
        ignored = [name for name in {*self.constraints, *self.environment.fixed} if "://" not in name]
        later = self.firm_bounds_of(current.name) & above(current.version)
        release = self._index.lowest_that_takes(current.name, later, must_take, ignored)
        if release is None:
            return None
        reason = "{} needs {}, which cannot be had".format(exceeded[0].origin, exceeded[0])
        return Constraint(current.name, at_least(release.version), Priority.REPAIR, reason)


def _is_strict(name: str, choice: Choice) -> bool:
    """A compiled package's upper bounds stand for a binary interface. Those of others mostly mean "not tried"."""
    is_compiled = choice.how in (WHEEL, PRESENT) and choice.package is not None and choice.package.is_compiled
    return is_compiled or name in known.CHECKS_ITS_REQUIREMENTS
