"""The patterns that matter for one target, each with its verdict."""

import re
from functools import lru_cache
from typing import FrozenSet, Iterator, List, NamedTuple, Optional, Set, Tuple

from torchcompat.cli import installed
from torchcompat.cli.program import STAND_IN_GROUP
from torchcompat.engine import settings
from torchcompat.engine.record import Patch
from torchcompat.engine.versions import Releases
from torchcompat.patches import registry
from torchcompat.source import kinds, layout
from torchcompat.source.fallbacks import MISSING_ATTRIBUTE, MISSING_PARAMETER
from torchcompat.source.paths import expand, with_parents
from torchcompat.source.patterns import Call, Import, Name, Pattern

from .target import Target
from .unfixed import NOT_RESTORED, UNFIXED

#: From the mildest to the gravest.
VERDICTS = FIXED, OPTION, SILENT, EDIT, INSTALL = "fixed", "option", "silent", "edit", "install"
#: The option that a finding of hard-coded CUDA names.
NO_GPU = "--device cpu"
#: The code of a silent change that no patch restores.
MAY_CHANGE = "may-change-results"
#: A record has the texts of its errors, and these words tell their classes. Any other text is a RuntimeError's.
_CLASSES_BY_TEXT = {
    r"has no attribute": "AttributeError",
    r"No module named|is required for": "ImportError ModuleNotFoundError",
    r"[Ww]eights.only load": "UnpicklingError",
    r"argument( '|: )|(keyword|takes .*) argument|must be Tensor": "TypeError",
    r"not callable|code object|data type": "TypeError",
    r"could only be|mode must be|valid value|Invalid resampling|fromstring|default_factory": "ValueError",
}


class Rule(NamedTuple):
    """A pattern, and what to say where it matches. Most fields become those of a `scan.Finding`."""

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
    #: The classes of the errors that its patch removes.
    errors_of_its_patch: FrozenSet[str] = frozenset()

    @property
    def errors(self) -> FrozenSet[str]:
        """The classes of error that it may raise, outside an import."""
        if self.pattern.raises:
            return frozenset(self.pattern.raises.split())
        if self.options == NO_GPU:  # It depends on the build of torch.
            return frozenset({"AssertionError", "AttributeError", "RuntimeError", "TypeError"})
        if isinstance(self.pattern, Name):
            return MISSING_ATTRIBUTE | {"RuntimeError"} if self.is_a_stub else MISSING_ATTRIBUTE
        if isinstance(self.pattern, Call) and (self.pattern.keywords or self.pattern.positional):
            return MISSING_PARAMETER
        return self.errors_of_its_patch or frozenset({"RuntimeError"})

    @property
    def first_release_with_it(self) -> Optional[str]:
        """If the rule is about a name or keyword that old releases lack, the release that brought it."""
        if not isinstance(self.pattern, (Name, Import, Call)) or self.verdict == SILENT or self.when:
            return None
        fails_only_on_old_releases = self.releases.since is None
        return self.releases.before if fails_only_on_old_releases else None


def every_rule() -> Iterator[Rule]:
    for patch in registry.patches:
        for pattern in patch.patterns:
            yield _rule_of_patch(patch, pattern)
    for code, patterns in UNFIXED.items():
        for pattern in patterns:
            yield _rule_without_patch(code, EDIT, pattern)
    for pattern in NOT_RESTORED:
        yield _rule_without_patch(MAY_CHANGE, SILENT, pattern)


def _rule_without_patch(code: str, verdict: str, pattern: Pattern) -> Rule:
    releases = Releases(pattern.since, pattern.before)
    return Rule(code, verdict, pattern, pattern.library or "torch", releases, pattern.edit, pattern.when)


def _rule_of_patch(patch: Patch, pattern: Pattern) -> Rule:
    library = pattern.library or patch.library or "torch"
    verdict, options = _verdict_and_options(patch)
    # A pattern inherits the ends of its range from its patch. That of a silent change says something else, namely
    # which releases give the code its old meaning, and so inherits nothing.
    inherited = patch.releases if library == patch.library and verdict != SILENT else Releases()
    return Rule(
        code=patch.name,
        verdict=verdict,
        pattern=pattern,
        library=library,
        releases=Releases(pattern.since or inherited.since, pattern.before or inherited.before),
        edit=pattern.edit or patch.edit,
        when=pattern.when,
        options=options,
        is_a_stub=any("removed" in error for error in patch.errors),
        errors_of_its_patch=frozenset(name for text in patch.errors for name in _classes_of_error(text)),
    )


def _classes_of_error(text: str) -> List[str]:
    for pattern, classes in _CLASSES_BY_TEXT.items():
        if re.search(pattern, text):
            return classes.split()
    return ["RuntimeError"]


def _verdict_and_options(patch: Patch) -> Tuple[str, str]:
    if patch.follows == settings.WRITTEN_FOR_VARIABLE:
        return SILENT, ""
    if patch.default:
        return FIXED, ""
    if patch.follows == settings.DEVICE_VARIABLE:
        return OPTION, NO_GPU
    if patch.group == STAND_IN_GROUP:  # It needs `torchcompat run`, and no option of that.
        return OPTION, ""
    return OPTION, "--enable " + patch.name


def is_about_a_module(rule: Rule) -> bool:
    """Whether it is about a whole top-level module, which any distribution may bring."""
    return isinstance(rule.pattern, Name) and rule.pattern.paths.isidentifier()


def rules_for(target: Target) -> List[Rule]:
    """The rules whose faults raise an error on this target."""
    finder = layout.Finder()
    rules = []
    for rule in every_rule():
        if rule.verdict == SILENT:
            continue
        if target.installed and is_about_a_module(rule):
            # In a real environment we can simply look for the module, and the finding is then certain.
            if not installed.locate(rule.pattern.paths, finder):
                rules.append(rule._replace(when=""))
        elif target.is_in_range(rule.releases, rule.library):
            rules.append(rule)
    return rules


def rules_about_the_author() -> List[Rule]:
    """The rules that show how new the author's releases were, and those whose findings depend on those releases."""
    return [rule for rule in every_rule() if rule.verdict == SILENT or rule.first_release_with_it]


def libraries_with_silent_changes() -> List[str]:
    """By the names under which they are imported, in alphabetical order."""
    return sorted({rule.library for rule in every_rule() if rule.verdict == SILENT})


@lru_cache(maxsize=None)
def known_names() -> Set[str]:
    """The library names that we know of, and the modules that hold them."""
    paths = {path for rule in every_rule() for path in expand(rule.pattern.paths)}
    paths.update("torch." + name for table in (kinds.RESULTS, kinds.DTYPES) for name in table)
    return {name for path in paths for name in with_parents(path)}
