"""Planning, building and importing in rounds, until a plan holds. Nothing here changes the environment."""

import shlex
import sys
from functools import lru_cache
from pathlib import Path
from typing import Dict, Iterable, List, NamedTuple, Optional, Set

from torchcompat.source.distributions import canonical, is_known, package_of

from . import preview, repairs
from .choice import Chooser, can_keep
from .constraints import Constraint
from .environment import SITE, Environment
from .errors import InstallError
from .index import Index
from .messages import say
from .plan import Adjustments, Plan
from .project import SKIPPED, Project, name_in_url
from .proof import Failure, Prover, Target, provider_of, required_packages, targets_of
from .shadows import Shadows
from .staging import Staging
from .uv import Uv


class Proven(NamedTuple):
    plan: Plan
    #: The imports that fail and need not stop the commit.
    ignored_failures: Dict[Target, Failure]
    #: The packages that were left out since they cannot be had or imported.
    dropped: Set[str]
    has_gpu: bool
    #: A line for each module of the repository's that breaks a package's import.
    shadowed: List[str]

    def unprovided(self) -> List[str]:
        """The modules that the code imports, and that nothing gives."""
        modules = set()
        for target, failure in self.ignored_failures.items():
            if failure.is_plain_absence and not target.is_standard:
                modules.add(failure.missing_top_module)
        left_out = self.plan.left_out
        return sorted(module for module in modules if not any(_may_provide(name, module) for name in left_out))


class Search:
    def __init__(
        self, project: Project, remembered: Dict[str, List[Constraint]], index: Index, staging: Staging, uv: Uv
    ):
        self._project, self._index, self._staging, self._uv = project, index, staging, uv
        self._prover = Prover(uv.scratch, project.imports)
        self.adjustments = Adjustments(repairs=remembered, left_out={}, kept={})
        self._attempts = repairs.Attempts(self.adjustments.repairs)
        #: How each import failed before any repair.
        self._first_failures: Dict[str, Failure] = {}
        self._ignored_failures: Dict[Target, Failure] = {}
        self._dropped: Set[str] = set()

    def make_plan(self, environment: Environment, may_build: bool) -> Plan:
        """Without `may_build` no package's code runs, and what only a build can tell stays open."""
        chooser = Chooser(self._index, self._staging, environment, self._uv)
        while True:
            plan = Plan(self._project, self.adjustments, environment, chooser, self._index, self._uv)
            published = plan.choices.get(self._project.published)
            if published and published.package and self._project.package is None:
                self._project.read_package(published.package)
            elif plan.unavailable:
                for name in sorted(plan.unavailable):
                    self._handle_unavailable(name, plan)
            elif may_build and plan.unbuilt:
                self._build(plan)
            else:
                return plan

    def prove(self, environment: Environment) -> Proven:
        """Raises InstallError if something that is needed cannot be had or imported."""
        failing: Set[str] = set()
        while True:
            plan = self.make_plan(environment, may_build=True)
            ignored = self._ignored_imports()
            targets = [each for each in targets_of(plan) if each.path not in ignored]
            # What failed is tried by itself until it works, which is quicker. Only a round of all can be the last.
            retried = [each for each in targets if each.path in failing]
            say("Importing " + (", ".join(sorted(failing)[:5]) if retried else "what the code uses"))
            adjustments_before = repr(self.adjustments)
            failed = self._import_and_repair(retried or targets, plan)
            if not retried and repr(self.adjustments) == adjustments_before:
                return Proven(plan, self._ignored_failures, self._dropped, self._prover.has_gpu, self._shadowed(plan))
            failing = failed - self._ignored_imports()

    def _shadowed(self, plan: Plan) -> List[str]:
        if not (self._project.imports and self._project.entry):
            return []
        shadows = Shadows(self._project.imports, plan.packages())
        doubles = shadows.doubles()
        if not doubles:
            return []
        ignored = self._ignored_imports()
        paths = [each.path for each in self._project.needed if each.by_entry and each.path not in ignored]
        view = preview.make(self._staging.folder, plan.difference)
        return shadows.obstacles(
            self._prover.failures(paths, view, plan.packages(), self._project.run_options, doubles)
        )

    def _ignored_imports(self) -> Set[str]:
        return {target.path for target in self._ignored_failures}

    def _import_and_repair(self, targets: List[Target], plan: Plan) -> Set[str]:
        """The imports that failed."""
        view = preview.make(self._staging.folder, plan.difference)
        paths = [each.path for each in targets]
        failures = self._prover.failures(paths, view, plan.packages(), self._project.run_options)
        for target in targets:
            if target.path in failures:
                self._handle_failure(target, failures[target.path], plan)
        return set(failures)

    def _build(self, plan: Plan) -> None:
        numpy = plan.packages().get("numpy")
        numpy_pin = "numpy=={}".format(numpy.version.public) if numpy else "numpy"

        @lru_cache(maxsize=None)
        def planned_site() -> Path:
            return preview.make(self._staging.folder, plan.difference).site

        # A URL may turn out to be a package that would else be built from the index, so those come first.
        sources = [each.source for each in plan.unbuilt.values() if each.source]
        from_urls = [each for each in sources if each.url]
        for source in from_urls or sources:
            self._staging.build(source, numpy_pin, planned_site)

    def _handle_unavailable(self, name: str, plan: Plan) -> None:
        if self._attempts.try_next("package " + name, repairs.for_unavailable(name, plan, self._index)):
            return
        reason = str(plan.unavailable[name])
        if self._is_needed(name, plan):
            origins = " and ".join(dict.fromkeys(each.origin for each in plan.requests_for(name)))
            raise InstallError("{}\n{} asks for it. {}".format(_sentence(reason), origins, _advice(name)))
        self._drop(name, reason)

    def _drop(self, name: str, reason: str) -> None:
        self.adjustments.left_out[name] = reason
        self._dropped.add(name)

    def _is_needed(self, name: str, plan: Plan) -> bool:
        """As far as names tell. Whatever they miss, the import then fails."""
        package = plan.packages().get(name)
        entry_imports = [each.path for each in self._project.needed if each.by_entry]
        if package and any(provider_of(path, {name: package}) for path in entry_imports):
            return True
        return name in required_packages(plan) or any(_may_provide(name, path) for path in entry_imports)

    def _handle_failure(self, target: Target, failure: Failure, plan: Plan) -> None:
        first_failure = self._first_failures.setdefault(target.path, failure)
        if target.is_dependent:
            self._protect_dependent(target, failure, plan)
            return
        left_out_provider = _left_out_provider(failure, plan)
        was_skipped = left_out_provider is not None and plan.left_out[left_out_provider] == SKIPPED
        if target.is_standard or was_skipped:
            self._ignored_failures[target] = failure
            return
        was_repaired = target.path in self.adjustments.repairs
        if self._attempts.try_next(target.path, self._repairs_for(target, failure, plan)):
            return
        if was_repaired and not target.is_needed:
            return  # Its repairs are taken back, so the next round shows it as it first was.
        self._give_up(target, failure if left_out_provider else first_failure, plan)

    def _repairs_for(self, target: Target, failure: Failure, plan: Plan) -> Iterable[repairs.Repair]:
        if failure.missing_top_module in self._project.not_needed:
            # What a stand-in covers is large, and comes only for an import that is needed.
            if not target.is_needed:
                return []
            may_add = True
        else:
            may_add = _left_out_provider(failure, plan) is None
        return repairs.for_import(target, failure, may_add, plan, self._index)

    def _give_up(self, target: Target, failure: Failure, plan: Plan) -> None:
        """No repair is left. Keep the user's release, or stop, or go on without the package or the import."""
        if (target.is_needed or target.package) and self._keep_users_release(target, failure, plan):
            return
        if target.is_needed and not self._is_unprovided(target, failure, plan):
            raise InstallError(self._explain(target, failure, plan))
        if target.package in plan.changes and not self._is_needed(target.package, plan):
            self._drop(target.package, _describe(target, failure))
        else:
            self._ignored_failures[target] = failure

    def _keep_users_release(self, target: Target, failure: Failure, plan: Plan) -> bool:
        """Of the first package in the failure that the plan replaces. False if none can be kept."""
        for name in [failure.lacking, *failure.packages, provider_of(target.path, plan.packages())]:
            if name and name in plan.changes and name in plan.environment.packages and _can_keep(name, plan):
                reason = "`import {}` fails with other releases ({})".format(target.path, failure.error)
                self.adjustments.kept[name] = reason
                return True
        return False

    def _protect_dependent(self, target: Target, failure: Failure, plan: Plan) -> None:
        """A package of the user's that could be imported before must still be."""
        as_it_is = preview.Preview(Path(sys.executable), SITE)
        failed_before = self._prover.failures([target.path], as_it_is, plan.environment.packages, [])
        if failed_before:
            self._ignored_failures[target] = failure
            return
        for name in _replacements_that_break(target.package, failure, plan):
            reason = "your {} would no longer import beside {} ({})".format(
                target.package, plan.choices[name].release, failure.error
            )
            if _can_keep(name, plan):
                self.adjustments.kept[name] = reason
            elif not self._is_needed(name, plan):
                self._drop(name, reason)
            else:
                text = "{}.\nUse a venv for this alone. Or add --skip {} to let that break, or --skip {} to keep yours."
                raise InstallError(text.format(reason, target.package, name))

    def _dropped_with_unknown_modules(self, plan: Plan) -> List[str]:
        """The listed packages that were dropped, and that our table does not know. Any module may be theirs."""
        unknown = [name for name in plan.left_out if name in self._dropped and not is_known(name)]
        return [name for name in unknown if any(not each.required_by for each in plan.requests_for(name))]

    def _is_unprovided(self, target: Target, failure: Failure, plan: Plan) -> bool:
        """Whether the code itself imports a name that no list or table provides."""
        if target.path.partition(".")[0] in self._project.not_on_index:
            return True
        if target.package or not failure.is_plain_absence:
            return False
        if target.path == "torch" or package_of(target.path):
            return False
        return not _left_out_provider(failure, plan) and not self._dropped_with_unknown_modules(plan)

    def _possible_causes(self, failure: Failure, plan: Plan) -> List[str]:
        """The packages that were left out, and that may have had the missing module."""
        provider = _left_out_provider(failure, plan)
        if provider:
            return [provider]
        return self._dropped_with_unknown_modules(plan) if failure.is_plain_absence else []

    def _explain(self, target: Target, failure: Failure, plan: Plan) -> str:
        lines = [_sentence(_describe(target, failure))]
        causes = self._possible_causes(failure, plan)
        if causes:
            lines += ["{} was left out: {}".format(name, _sentence(plan.left_out[name])) for name in causes]
        elif failure.missing and not failure.lacking:
            lines.append("If you know the package that has {}, add it with --with.".format(failure.missing))
        elif not failure.lacks_system_library:
            lines.append("No release that we tried cures it. Another day (--as-of) or an older Python may.")
        owner = target.package or provider_of(target.path, plan.packages())
        if not owner and causes:
            owner = causes[0]
        if owner and owner in plan.constraints and owner != "torch":
            lines.append(_advice(owner))
        return "\n".join(lines)


def _can_keep(name: str, plan: Plan) -> bool:
    return can_keep(plan.environment.packages[name], plan.constraints[name], plan.choices[name].authors_version)


def _replacements_that_break(dependent: str, failure: Failure, plan: Plan) -> List[str]:
    """The one that the failure points to, or else all that this package of the user's relies on."""
    relied_on = plan.environment.needed_by(dependent).intersection(plan.changes)
    relied_on.update(plan.environment.packages[dependent].may_require().intersection(plan.changes))
    relied_on.update(plan.difference.possible_owners.get(dependent, ()))
    for name in [failure.lacking, *failure.packages]:
        if name and name in relied_on:
            return [name]
    return sorted(relied_on)


def _left_out_provider(failure: Failure, plan: Plan) -> Optional[str]:
    """The package that was left out and that would have had the missing module."""
    if not failure.missing or failure.lacking:
        return None
    clashing = provider_of(failure.missing, {name: clash.staged for name, clash in plan.clashes.items()})
    if clashing:
        return clashing
    for name in plan.left_out:
        if _may_provide(name, failure.missing):
            return name
    return None


def _may_provide(name: str, path: str) -> bool:
    """Whether the package bears the import's name, or the name that our table gives for it."""
    if "://" in name:
        name = name_in_url(name)
    if name == canonical(path.partition(".")[0]):
        return True
    row = package_of(path)
    return row is not None and name == canonical(row.name)


def _describe(target: Target, failure: Failure) -> str:
    place = " in " + failure.packages[0] if failure.packages else ""
    advice = ". Install the system library that it names" if failure.lacks_system_library else ""
    return "`import {}` fails{}: {}{}".format(target.path, place, failure.error, advice)


def _sentence(text: str) -> str:
    return text if "\n" in text or text.endswith(".") else text + "."


def _advice(name: str) -> str:
    word = shlex.quote(name_in_url(name) if "://" in name else name)
    text = "Nothing was changed. To go on without it, add --skip {}. To name another release, add --with REQUIREMENT."
    return text.format(word)
