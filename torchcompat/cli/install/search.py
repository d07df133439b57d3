"""Planning, building and importing in rounds, until a plan holds. Nothing here changes the environment."""

import shlex
import sys
from functools import lru_cache
from pathlib import Path
from typing import Dict, Iterable, List, NamedTuple, Optional, Set

from torchcompat.source.distributions import canonical, is_known, package_of

from . import preview, repairs
from .asks import Ask
from .choice import Chooser, can_keep
from .environment import SITE, Environment
from .errors import InstallError
from .index import Index
from .messages import say
from .plan import Adjustments, Plan
from .project import SKIPPED, Project, last_word
from .proof import SYSTEM_LIBRARY, Failure, Prover, Target, provider_of, required_packages, targets_of
from .repairs import Repair
from .staging import Staging
from .uv import Uv

#: For one import, or one package that cannot be had. Most steps cover a year of releases.
_MAX_REPAIRS = 12


class Proven(NamedTuple):
    plan: Plan
    #: The imports that fail and need not stop the commit.
    tolerated: Dict[Target, Failure]
    #: The packages that were left out since they cannot be had or imported.
    lost: Set[str]
    has_gpu: bool

    def unprovided(self) -> List[str]:
        """The modules that the code imports, and that nothing gives."""
        failures = [failure for target, failure in self.tolerated.items() if not target.is_standard]
        absent = [each.missing for each in failures if not (each.packages or each.lacking)]
        modules = {name.partition(".")[0] for name in absent if name}
        return sorted(each for each in modules if not any(_may_provide(name, each) for name in self.plan.left_out))


class Search:
    def __init__(self, project: Project, remembered: Dict[str, List[Ask]], index: Index, staging: Staging, uv: Uv):
        self._project, self._index, self._staging, self._uv = project, index, staging, uv
        self._prover = Prover(uv.scratch)
        self.adjustments = Adjustments(remembered, {}, {})
        #: By what they were to cure, the repairs that were tried, and the failure that began it.
        self._tried: Dict[str, List[List[str]]] = {}
        self._first_failures: Dict[str, Failure] = {}
        self._tolerated: Dict[Target, Failure] = {}
        self._lost: Set[str] = set()

    def plan(self, environment: Environment, may_build: bool) -> Plan:
        """Without `may_build` no package's code runs, and what only a build can tell stays open."""
        chooser = Chooser(self._index, self._staging, environment, self._uv)
        while True:
            plan = Plan(self._project, self.adjustments, environment, chooser, self._index, self._uv)
            own = plan.choices.get(self._project.published)
            if own and own.package and self._project.package is None:
                self._project.read_package(own.package)
            elif plan.unavailable:
                for name in sorted(plan.unavailable):
                    self._do_without(name, plan)
            elif may_build and plan.unbuilt:
                self._build(plan)
            else:
                return plan

    def prove(self, environment: Environment) -> Proven:
        """Raises InstallError if something that is needed cannot be had or imported."""
        suspects: Set[str] = set()
        while True:
            plan = self.plan(environment, may_build=True)
            given_up = {each.path for each in self._tolerated}
            targets = [each for each in targets_of(plan) if each.path not in given_up]
            # What failed is tried by itself until it works, which is quicker. Only a round of all can be the last.
            tried = [each for each in targets if each.path in suspects] or targets
            say("Importing {}".format("what the code uses" if tried is targets else ", ".join(sorted(suspects)[:5])))
            view = preview.make(self._staging.folder, plan.difference)
            failures = self._prover.failures(
                [each.path for each in tried], view, plan.packages(), self._project.run_options
            )
            before = self._state()
            for target in [each for each in tried if each.path in failures]:
                self._answer(target, failures[target.path], plan)
            if tried is targets and self._state() == before:
                return Proven(plan, self._tolerated, self._lost, self._prover.has_gpu)
            suspects = set(failures).difference(each.path for each in self._tolerated)

    def _state(self) -> str:
        return repr(self.adjustments)

    def _build(self, plan: Plan) -> None:
        numpy = plan.packages().get("numpy")
        pin = "numpy=={}".format(numpy.version.public) if numpy else "numpy"

        @lru_cache(maxsize=None)
        def planned_site() -> Path:
            return preview.make(self._staging.folder, plan.difference).site

        # A URL may turn out to be a package that would else be built from the index.
        sources = [each.source for each in plan.unbuilt.values() if each.source]
        for source in [each for each in sources if each.url] or sources:
            self._staging.build(source, pin, planned_site)

    def _try_next(self, goal: str, options: Iterable[Repair]) -> bool:
        """False if nothing is left to try. The repairs for this goal are then taken back."""
        tried, made = self._tried.setdefault(goal, []), self.adjustments.repairs
        for repair in options if len(tried) < _MAX_REPAIRS else ():
            if list(map(str, repair)) not in tried:
                tried.append(list(map(str, repair)))
                if all(list(map(str, other[-len(repair) :])) != tried[-1] for other in made.values()):
                    say("  Trying {}: {}".format(", ".join(tried[-1]), repair[0].by))
                made[goal] = [ask for ask in made.get(goal, []) if _outlasts(ask, repair)] + repair
                return True
        tried += [[]] * (_MAX_REPAIRS - len(tried))
        made.pop(goal, None)
        return False

    def _do_without(self, name: str, plan: Plan) -> None:
        if self._try_next("package " + name, repairs.for_unavailable(name, plan, self._index)):
            return
        reason = str(plan.unavailable[name])
        if self._is_needed(name, plan):
            askers = " and ".join(dict.fromkeys(ask.by for ask in plan.asks[name] if ask.day))
            raise InstallError("{}\n{} asks for it. {}".format(_sentence(reason), askers, _ways_out(name)))
        self._lose(name, reason)

    def _lose(self, name: str, reason: str) -> None:
        self.adjustments.left_out[name] = reason
        self._lost.add(name)

    def _is_needed(self, name: str, plan: Plan) -> bool:
        """As far as names tell. Whatever they miss, the import then fails."""
        package = plan.packages().get(name)
        by_entry = [each.path for each in self._project.needed if each.by_entry]
        if package and any(provider_of(path, {name: package}) for path in by_entry):
            return True
        return name in required_packages(plan) or any(_may_provide(name, path) for path in by_entry)

    def _answer(self, target: Target, failure: Failure, plan: Plan) -> None:
        first = self._first_failures.setdefault(target.path, failure)
        if target.is_bystander:
            self._protect(target, failure, plan)
            return
        absent = self._absent_provider(failure, plan)
        if target.is_standard or (absent and plan.left_out[absent] == SKIPPED):
            self._tolerated[target] = failure
            return
        # What a stand-in covers is large, and comes only for an import that is needed.
        is_covered = (failure.missing or "").partition(".")[0] in self._project.needless
        may_add = target.is_needed if is_covered else absent is None
        is_hopeless = is_covered and not may_add
        options = [] if is_hopeless else repairs.for_import(target, failure, may_add, plan, self._index)
        was_repaired = target.path in self.adjustments.repairs
        if self._try_next(target.path, options):
            return
        if was_repaired and not target.is_needed:
            return  # The next round shows it as it first was.
        self._give_up(target, failure if absent else first, plan)

    def _give_up(self, target: Target, failure: Failure, plan: Plan) -> None:
        installed, owner = plan.environment.packages, provider_of(target.path, plan.packages())
        suspects = [
            name for name in [failure.lacking, *failure.packages, owner] if name in plan.changes and name in installed
        ]
        for name in filter(None, suspects if target.is_needed or target.package else ()):
            if can_keep(installed[name], plan.asks[name], plan.choices[name].author):
                reason = "`import {}` fails with other releases ({})".format(target.path, failure.error)
                self.adjustments.kept[name] = reason
                return
        if target.is_needed and not self._is_unprovided(target, failure, plan):
            raise InstallError(self._explain(target, failure, plan))
        if target.package in plan.changes and not self._is_needed(target.package, plan):
            self._lose(target.package, _describe(target, failure))
        else:
            self._tolerated[target] = failure

    def _protect(self, target: Target, failure: Failure, plan: Plan) -> None:
        """A package of the user's that could be imported before must still be."""
        environment, here = plan.environment, preview.Preview(Path(sys.executable), SITE)
        if self._prover.failures([target.path], here, environment.packages, []):
            self._tolerated[target] = failure
            return
        dependencies = environment.needed_by(target.package).intersection(plan.changes)
        replaced = sorted(dependencies.union(plan.difference.possible_owners.get(target.package, ())))
        culprits = [name for name in [failure.lacking, *failure.packages] if name in replaced][:1] or replaced
        for name in filter(None, culprits):
            reason = "your {} would no longer import beside {} ({})".format(
                target.package, plan.choices[name].release, failure.error
            )
            if can_keep(environment.packages[name], plan.asks[name], plan.choices[name].author):
                self.adjustments.kept[name] = reason
            elif not self._is_needed(name, plan):
                self._lose(name, reason)
            else:
                text = "{}.\nUse a venv for this alone. Or add --skip {} to let that break, or --skip {} to keep yours."
                raise InstallError(text.format(reason, target.package, name))

    def _absent_provider(self, failure: Failure, plan: Plan) -> Optional[str]:
        """The package that was left out and that would have had the missing module."""
        if not failure.missing or failure.lacking:
            return None
        clashing = {name: package for name, (package, _) in plan.clashing.items()}
        by_name = (name for name in plan.left_out if _may_provide(name, failure.missing))
        return provider_of(failure.missing, clashing) or next(by_name, None)

    def _unknown_losses(self, plan: Plan) -> List[str]:
        """The listed packages that were lost, and whose modules we cannot name."""
        lost = [name for name in plan.left_out if name in self._lost and not is_known(name)]
        return [name for name in lost if any(ask.day and not ask.parent for ask in plan.asks[name])]

    def _is_unprovided(self, target: Target, failure: Failure, plan: Plan) -> bool:
        """Whether the code itself imports a name that no list or table provides."""
        if target.path.partition(".")[0] in self._project.not_on_index:
            return True
        is_direct = bool(failure.missing) and not (failure.packages or failure.lacking or target.package)
        if not is_direct or target.path == "torch" or package_of(target.path):
            return False
        return not (self._absent_provider(failure, plan) or self._unknown_losses(plan))

    def _explain(self, target: Target, failure: Failure, plan: Plan) -> str:
        lines = [_sentence(_describe(target, failure))]
        absent = self._absent_provider(failure, plan)
        is_direct = failure.missing and not (failure.packages or failure.lacking)
        losses = [absent] if absent else self._unknown_losses(plan) if is_direct else []
        lines += ["{} was left out: {}".format(name, _sentence(plan.left_out[name])) for name in losses]
        owner = target.package or provider_of(target.path, plan.packages()) or next(iter(losses), "")
        if failure.missing and not (losses or failure.lacking):
            lines.append("If you know the package that has {}, add it with --with.".format(failure.missing))
        elif not (losses or SYSTEM_LIBRARY.search(failure.error)):
            lines.append("No release that we tried cures it. Another day (--as-of) or an older Python may.")
        return "\n".join(lines + [_ways_out(owner)] * (owner in plan.asks and owner != "torch"))


def _outlasts(earlier: Ask, repair: Repair) -> bool:
    """A dependency that went back in vain is free again once something moves forward."""
    if any(earlier.name == ask.name and not earlier.day for ask in repair):
        return False
    return not repairs.is_step_back(earlier) or all(repairs.is_step_back(ask) or ask.day for ask in repair)


def _may_provide(name: str, path: str) -> bool:
    row = package_of(path)
    names = {canonical(path.partition(".")[0]), canonical(row.name) if row else ""}
    return (last_word(name) if "://" in name else name) in names


def _describe(target: Target, failure: Failure) -> str:
    place = " in " + failure.packages[0] if failure.packages else ""
    advice = ". Install the system library that it names" if SYSTEM_LIBRARY.search(failure.error) else ""
    return "`import {}` fails{}: {}{}".format(target.path, place, failure.error, advice)


def _sentence(text: str) -> str:
    return text if "\n" in text or text.endswith(".") else text + "."


def _ways_out(name: str) -> str:
    word = shlex.quote(last_word(name) if "://" in name else name)
    text = "Nothing was changed. To go on without it, add --skip {}. To name another release, add --with REQUIREMENT."
    return text.format(word)
