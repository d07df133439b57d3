"""Which calls mean something else on the target than they did for their author."""

from typing import List, Optional, Sequence

from .authors import AuthorsRelease, release_of
from .rules import FIXED, MAY_CHANGE, SILENT, Rule
from .scan import Finding, Match, without_repeats
from .target import Target, distribution, known_releases


def findings(
    matches: Sequence[Match], target: Target, authors: Sequence[AuthorsRelease], declared: Sequence[AuthorsRelease]
) -> List[Finding]:
    """`declared` are the releases that the repository's own settings already give it."""
    judged = (_judge(rule, finding, target, authors, declared) for rule, finding in matches if rule.verdict == SILENT)
    return without_repeats(finding for finding in judged if finding is not None)


def _judge(
    rule: Rule, finding: Finding, target: Target, authors: Sequence[AuthorsRelease], declared: Sequence[AuthorsRelease]
) -> Optional[Finding]:
    if target.is_among(rule.releases, rule.library):
        return None
    authors_release = release_of(rule.library, authors)
    if authors_release is None:
        return _for_an_unknown_author(rule, finding)
    if not rule.releases.include(authors_release):
        return None
    if rule.code == MAY_CHANGE:
        return finding
    if release_of(rule.library, declared) == authors_release:
        return finding._replace(verdict=FIXED)
    return finding._replace(options="--written-for " + ",".join(each.value for each in authors))


def _for_an_unknown_author(rule: Rule, finding: Finding) -> Optional[Finding]:
    with_the_meaning = [release for release in known_releases(rule.library) if rule.releases.include(release)]
    if not with_the_meaning:
        return None
    nearest = AuthorsRelease(distribution(rule.library), with_the_meaning[-1 if rule.releases.before else 0], None)
    conditions = ["it was written for {} {}".format(rule.library, rule.releases), finding.when]
    options = "" if rule.code == MAY_CHANGE else "--written-for " + nearest.value
    return finding._replace(when=" and ".join(filter(None, conditions)), options=options)
