"""The patterns that matter for one target, each with its verdict."""

from functools import lru_cache
from typing import Iterator, List, NamedTuple, Optional, Set

from torchcompat import _registry
from torchcompat.cli import installed
from torchcompat.engine import settings
from torchcompat.engine.record import Patch
from torchcompat.engine.versions import Releases
from torchcompat.source import kinds, layout
from torchcompat.source.paths import expand
from torchcompat.source.patterns import Name, Pattern

from .target import Target, of_its_time
from .unfixed import UNFIXED

#: From the mildest to the gravest.
VERDICTS = FIXED, OPTION, SILENT, EDIT, INSTALL = "fixed", "option", "silent", "edit", "install"
#: What `run` turns on by itself, and the import does not.
ON_UNDER_RUN = "stand-ins"
NO_GPU = "--device cpu"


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


def every_rule() -> Iterator[Rule]:
    for patch in _registry.patches:
        for pattern in patch.patterns:
            yield _of_record(patch, pattern)
    for code, patterns in UNFIXED.items():
        for pattern in patterns:
            releases = Releases(pattern.since, pattern.before)
            yield Rule(code, EDIT, pattern, pattern.library or "torch", releases, pattern.edit, pattern.when)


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
    return Rule(patch.name, verdict, pattern, library, releases, pattern.edit or patch.edit, pattern.when, options)


def is_module(rule: Rule) -> bool:
    """Whether it is about a whole top-level module, which any distribution may bring."""
    return isinstance(rule.pattern, Name) and rule.pattern.paths.isidentifier()


def rules_for(target: Target, written_for: Optional[str]) -> List[Rule]:
    rules, finder = [], layout.Finder()
    for rule in every_rule():
        inside = target.is_among(rule.releases, rule.library)
        if target.installed and is_module(rule):
            rule, inside = rule._replace(when=""), not installed.locate(rule.pattern.paths, finder)
        if rule.verdict != SILENT:
            rules += [rule] if inside else []
        elif not inside:
            eras = [written_for] if written_for else settings.RELEASES
            eras = [era for era in eras if of_its_time(era).is_among(rule.releases, rule.library)]
            if eras:
                when = rule.when if written_for else "it was written for {} {}".format(rule.library, rule.releases)
                era = eras[-1 if rule.pattern.before else 0]
                rules.append(rule._replace(when=when, options="--written-for " + era))
    return rules


@lru_cache(maxsize=None)
def known_names() -> Set[str]:
    """The library names that we know of, and the modules that hold them."""
    paths = {path for rule in every_rule() for path in expand(rule.pattern.paths)}
    paths.update("torch." + name for table in (kinds.RESULTS, kinds.DTYPES) for name in table)
    return {".".join(path.split(".")[:length]) for path in paths for length in range(1, path.count(".") + 2)}
