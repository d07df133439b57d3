"""The plan: a release for each package that is asked for, followed outwards until no choice changes another."""

from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple, Union

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchcompat.engine.versions import parse

from . import known
from .asks import Ask, Rank, admits, ask_for, bounds_of, firm_bounds, is_met, named_place
from .choice import Chooser
from .compare import Difference, compare
from .environment import Environment
from .errors import InstallError, Unavailable
from .index import Index
from .messages import PYTHON
from .nearest import PRESENT, URL, WHEEL, Choice
from .package import Package, applies
from .project import SKIPPED, Project
from .uv import Uv

#: A pass follows the requirements one level further, and no real tree is near as deep.
_MAX_PASSES = 60


class Adjustments(NamedTuple):
    """What failed builds and imports have taught so far."""

    #: By the import or the package that each is meant to cure.
    repairs: Dict[str, List[Ask]]
    #: With the reason for each.
    left_out: Dict[str, str]
    kept: Dict[str, str]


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
        self.asks: Dict[str, List[Ask]] = {}
        self.choices: Dict[str, Choice] = {}
        self.unavailable: Dict[str, Unavailable] = {}
        #: The packages whose files clash with another's, each as it was staged and with the reason.
        self.clashing: Dict[str, Tuple[Package, str]] = {}
        self._given = [*project.asks, *(ask for asks in adjustments.repairs.values() for ask in asks), *self._always()]
        self._follow()
        self._given += [each.ask for each in project.inferred if not self._is_provided(each.module, each.ask.name)]
        self.difference = self._settle()

    @property
    def changes(self) -> Dict[str, Choice]:
        return {name: each for name, each in sorted(self.choices.items()) if each.how != PRESENT}

    @property
    def unbuilt(self) -> Dict[str, Choice]:
        return {name: each for name, each in self.changes.items() if each.package is None}

    @property
    def left_out(self) -> Dict[str, str]:
        """What was asked for and does not come, with the reason."""
        asked = [name for name, asks in sorted(self.asks.items()) if any(ask.day for ask in asks)]
        reasons = {
            name: self._why_left_out(name, self.asks[name]) for name in asked if name not in self.environment.fixed
        }
        return {name: reason for name, reason in reasons.items() if reason}

    def arriving(self) -> List[Package]:
        """Those that are staged, from the most wanted to the least."""
        inferred = [each.ask for each in self.project.inferred]

        def standing(name: str) -> Tuple[bool, bool, bool, bool]:
            asks = [ask for ask in self.asks[name] if ask.day and ask not in inferred]
            is_users = any(ask.rank == Rank.USER for ask in asks)
            is_listed = any(not ask.parent for ask in asks)
            return name in self.environment.packages, is_users, self.choices[name].how == URL, is_listed

        staged = [self.choices[name].package for name in sorted(self.changes, key=standing, reverse=True)]
        return list(filter(None, staged))

    def packages(self) -> Dict[str, Package]:
        """All that the environment will hold."""
        arriving = {each.name: each for each in self.arriving()}
        return {**arriving, **{name: each for name, each in self.environment.packages.items() if name not in arriving}}

    def unmet(self) -> Iterator[Ask]:
        """What packages ask for and do not get."""
        for name, choice in sorted(self.choices.items()):
            for ask in self.asks[name] if choice.package or choice.how != URL else ():
                if ask.parent and not is_met(ask, choice.release.version):
                    yield ask

    def can_move(self, name: str) -> bool:
        """Whether its release is ours to choose."""
        if name not in self.choices or name in self._adjustments.kept or named_place(self.asks[name]):
            return False
        if name in self.environment.packages and self.environment.is_users_own(name):
            return False
        is_exact = any(ask.rank in (Rank.USER, Rank.PINS) and "==" in str(ask.specifier) for ask in self.asks[name])
        return not is_exact and known.series_for(name, self.environment.torch.version) is None

    def room_to_move(self, name: str) -> SpecifierSet:
        """The bounds that no move may pass."""
        return firm_bounds(name, self.asks[name], self.choices[name].author)

    def _always(self) -> Iterator[Ask]:
        for name in sorted(self.environment.fixed.intersection(self.environment.packages)):
            for each in self.environment.packages[name].requires("install"):
                yield ask_for(each, Rank.HARD, "{} needs {}{}".format(name, each.name, each.specifier))
        for each in filter(applies, map(Requirement, known.FIRST_THAT_RUNS)):
            yield ask_for(each, Rank.HARD, "earlier releases fail on " + PYTHON)
        if parse(str(self.environment.torch.version)).release < (2, 3):
            yield ask_for(Requirement("numpy<2"), Rank.HARD, "torch before 2.3 needs NumPy 1")

    def _is_provided(self, module: str, name: str) -> bool:
        """By a package of another name, as opencv-python-headless provides cv2."""
        if module.partition(".")[0] == "torch":
            return False
        return any(module in each.modules for each in self.packages().values() if each.name != name)

    def _settle(self) -> Difference:
        for _ in range(_MAX_PASSES):
            self._follow()
            moves = self._moves_for_strict_caps()
            if moves:
                self._given += moves
                continue
            arriving = {each.name: each for each in self.arriving()}
            difference = compare(self.environment, list(arriving.values()))
            if not difference.conflicts:
                return difference
            self.clashing.update({name: (arriving[name], reason) for name, reason in difference.conflicts.items()})
        raise InstallError("no solution: the packages keep moving each other. Try a later day with --as-of.")

    def _follow(self) -> None:
        """A later ask may change an earlier choice, so repeat until none does."""
        for _ in range(_MAX_PASSES):
            asks = self._gather()
            wanted = [name for name in asks if self._is_wanted(name, asks[name])]
            decided = {*self.choices, *self.unavailable}
            stale = [name for name in wanted if name not in decided or asks[name] != self.asks[name]]
            self.asks, kept = asks, set(wanted).difference(stale)
            if not stale and kept == decided:
                return
            self.choices = {name: each for name, each in self.choices.items() if name in kept}
            self.unavailable = {name: each for name, each in self.unavailable.items() if name in kept}
            self._chooser.prepare({name: asks[name] for name in stale})
            for name, result in zip(stale, self._uv.for_each(self._choose, stale)):
                if isinstance(result, Unavailable):
                    self.unavailable[name] = result
                else:
                    self.choices[name] = result
        raise InstallError("no solution: the packages keep moving each other. Try a later day with --as-of.")

    def _choose(self, name: str) -> Union[Choice, Unavailable]:
        try:
            if name in self._adjustments.kept and name in self.environment.packages:
                return self._chooser.keep(name, self.asks[name], self._adjustments.kept[name])
            return self._chooser.choose(name, self.asks[name])
        except Unavailable as error:
            return error

    def _is_wanted(self, name: str, asks: Sequence[Ask]) -> bool:
        is_asked = any(ask.day for ask in asks)
        return is_asked and name not in self.environment.fixed and not self._why_left_out(name, asks)

    def _why_left_out(self, name: str, asks: Sequence[Ask]) -> Optional[str]:
        place = named_place(asks)
        if self.project.is_skipped(name) or (place and self.project.is_skipped(place.url)):
            return SKIPPED
        if name in self.clashing:
            return self.clashing[name][1]
        if name in self._adjustments.left_out:
            return self._adjustments.left_out[name]
        if name in self.project.needless and not any(ask.rank <= Rank.REPAIR and ask.day for ask in asks):
            return self.project.needless[name]
        return None if place else self.project.not_on_index.get(name)

    def _gather(self) -> Dict[str, List[Ask]]:
        asks: Dict[str, List[Ask]] = {}
        pending = list(self._given)
        followed: Set[Tuple[str, Tuple[str, ...]]] = set()
        for ask in pending:  # It grows.
            if ask.name == ask.url:
                ask = ask._replace(name=self._chooser.name_at(ask) or ask.url)
            if ask not in asks.setdefault(ask.name, []):
                asks[ask.name].append(ask)
            choice = self.choices.get(ask.name)
            if ask.day and choice and choice.described_by and (ask.name, ask.extras) not in followed:
                followed.add((ask.name, ask.extras))
                # What only a moved package needs is taken from that package's day.
                day = ask.day if choice.release.version == choice.author else max(ask.day, choice.release.day)
                rank = Rank.STRICT if _is_strict(ask.name, choice) else Rank.PACKAGE
                requires = choice.described_by.requires(*ask.extras)
                pending += [ask_for(each, rank, str(choice.release), day, ask.name) for each in requires]
        return asks

    def _moves_for_strict_caps(self) -> List[Ask]:
        """A package whose caps must hold, and cannot, moves to its first release that takes what can be had."""
        outgrown: Dict[str, List[Ask]] = {}
        for ask in self.unmet():
            is_above = not admits(bounds_of(ask.specifier).caps, self.choices[ask.name].release.version)
            if ask.rank == Rank.STRICT and is_above and self.can_move(ask.parent):
                outgrown.setdefault(ask.parent, []).append(ask)
        moves = self._uv.for_each(self._move_past, list(outgrown.values()))
        return [move for move in moves if move and move not in self._given]

    def _move_past(self, caps: List[Ask]) -> Optional[Ask]:
        parent = self.choices[caps[0].parent]
        name, version = parent.release.name, parent.release.version
        bounds = {
            cap.name: self.room_to_move(cap.name) & ">={}".format(self.choices[cap.name].release.version.public)
            for cap in caps
        }
        ignored = [each for each in {*self.asks, *self.environment.fixed} if "://" not in each]
        later = self.room_to_move(name) & ">{}".format(version.public)
        release = self._index.lowest_that_takes(name, later, bounds, ignored)
        reason = "{} needs {}, which cannot be had".format(caps[0].by, caps[0])
        return Ask(name, SpecifierSet(">={}".format(release.version.public)), Rank.REPAIR, reason) if release else None


def _is_strict(name: str, choice: Choice) -> bool:
    """A compiled package's caps stand for a binary interface. Other caps mostly mean "not tried"."""
    is_compiled = choice.how in (WHEEL, PRESENT) and choice.package is not None and choice.package.is_compiled
    return is_compiled or name in known.CHECKS_ITS_REQUIREMENTS
