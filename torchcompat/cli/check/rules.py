"""The patterns that matter for one target, each with its verdict."""

from functools import lru_cache
from typing import FrozenSet, Iterator, List, NamedTuple, Optional, Set

from torchcompat.cli import installed
from torchcompat.engine import settings
from torchcompat.engine.record import Patch
from torchcompat.engine.versions import Releases
from torchcompat.patches import registry
from torchcompat.source import kinds, layout
from torchcompat.source.fallbacks import MISSING_ATTRIBUTE, MISSING_PARAMETER
from torchcompat.source.paths import expand
from torchcompat.source.patterns import Call, Import, Name, Pattern

from .target import Target
from .unfixed import NOT_RESTORED, UNFIXED

#: From the mildest to the gravest.
VERDICTS = FIXED, OPTION, SILENT, EDIT, INSTALL = "fixed", "option", "silent", "edit", "install"
#: What `run` turns on by itself, and the import does not.
ON_UNDER_RUN = "stand-ins"
NO_GPU = "--device cpu"
#: The code of a silent change that no patch restores.
MAY_CHANGE = "may-change-results"


class Rule(NamedTuple):
    code: str
    verdict: str
    pattern: Pattern
    #: The package that the pattern's range speaks of, and that range.
    library: str
    releases: Releases
    edit: str
    when: str = ""
    options: str = ""
    #: Whether the name is still there, as `torch.qr` is, and raises when it is called.
    is_a_stub: bool = False

    @property
    def errors(self) -> FrozenSet[str]:
        """The classes of error that it may raise, outside an import."""
        if isinstance(self.pattern, Name) and self.options != NO_GPU:
            return MISSING_ATTRIBUTE | {"RuntimeError"} if self.is_a_stub else MISSING_ATTRIBUTE
        if isinstance(self.pattern, Call) and (self.pattern.keywords or self.pattern.positional):
            return MISSING_PARAMETER
        return frozenset({"AssertionError", "AttributeError", "RuntimeError", "TypeError", "UnpicklingError"})

    @property
    def first_release_with_it(self) -> Optional[str]:
        """For a name or a keyword that older releases lack. Code that uses it was written for none of those."""
        is_a_name = isinstance(self.pattern, (Name, Import, Call)) and self.verdict != SILENT and not self.when
        return self.releases.before if is_a_name and self.releases.since is None else None


def every_rule() -> Iterator[Rule]:
    for patch in registry.patches:
        for pattern in patch.patterns:
            yield _of_record(patch, pattern)
    for code, patterns in UNFIXED.items():
        for pattern in patterns:
            releases = Releases(pattern.since, pattern.before)
            yield Rule(code, EDIT, pattern, pattern.library or "torch", releases, pattern.edit, pattern.when)
    for pattern in NOT_RESTORED:
        releases = Releases(pattern.since, pattern.before)
        yield Rule(MAY_CHANGE, SILENT, pattern, pattern.library or "torch", releases, pattern.edit, pattern.when)


def _of_record(patch: Patch, pattern: Pattern) -> Rule:
    library = pattern.library or patch.library or "torch"
    inherited = patch.releases if library == patch.library else Releases()
    releases = Releases(pattern.since or inherited.since, pattern.before or inherited.before)
    if patch.follows == settings.WRITTEN_FOR_VARIABLE:
        verdict, options, releases = SILENT, "", Releases(pattern.since, pattern.before)
    elif patch.default:
        verdict, options = FIXED, ""
    elif patch.follows == settings.DEVICE_VARIABLE:
        verdict, options = OPTION, NO_GPU
    else:
        verdict, options = OPTION, "" if patch.group == ON_UNDER_RUN else "--enable " + patch.name
    is_a_stub = any("removed" in text for text in patch.errors)
    edit = pattern.edit or patch.edit
    return Rule(patch.name, verdict, pattern, library, releases, edit, pattern.when, options, is_a_stub)


def is_module(rule: Rule) -> bool:
    """Whether it is about a whole top-level module, which any distribution may bring."""
    return isinstance(rule.pattern, Name) and rule.pattern.paths.isidentifier()


def rules_for(target: Target) -> List[Rule]:
    """Those of the faults that raise on this target."""
    rules, finder = [], layout.Finder()
    for rule in every_rule():
        inside = target.is_among(rule.releases, rule.library)
        if target.installed and is_module(rule):
            rule, inside = rule._replace(when=""), not installed.locate(rule.pattern.paths, finder)
        if inside and rule.verdict != SILENT:
            rules.append(rule)
    return rules


def rules_about_the_author() -> List[Rule]:
    """Those that date the code, and those whose findings depend on its date."""
    return [rule for rule in every_rule() if rule.verdict == SILENT or rule.first_release_with_it]


def libraries_with_silent_changes() -> List[str]:
    """By their imports."""
    return sorted({rule.library for rule in every_rule() if rule.verdict == SILENT})


@lru_cache(maxsize=None)
def known_names() -> Set[str]:
    """The library names that we know of, and the modules that hold them."""
    paths = {path for rule in every_rule() for path in expand(rule.pattern.paths)}
    paths.update("torch." + name for table in (kinds.RESULTS, kinds.DTYPES) for name in table)
    return {".".join(path.split(".")[:length]) for path in paths for length in range(1, path.count(".") + 2)}
