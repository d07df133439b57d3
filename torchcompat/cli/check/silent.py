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
    found = []
    for match in matches:
        if match.rule.verdict == SILENT:
            finding = _judge(match.rule, match.finding, target, authors, declared)
            if finding is not None:
                found.append(finding)
    return without_repeats(found)


def _judge(
    rule: Rule, finding: Finding, target: Target, authors: Sequence[AuthorsRelease], declared: Sequence[AuthorsRelease]
) -> Optional[Finding]:
    """The rule's range is the releases that give the call one meaning. It matters if only the author's is in it."""
    if target.is_in_range(rule.releases, rule.library):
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
    """The finding holds under a condition, and suggests the nearest release that has this meaning."""
    releases = [release for release in known_releases(rule.library) if rule.releases.include(release)]
    if not releases:
        return None
    is_an_old_meaning = bool(rule.releases.before)
    nearest = AuthorsRelease(distribution(rule.library), releases[-1] if is_an_old_meaning else releases[0], None)
    when = "it was written for {} {}".format(rule.library, rule.releases)
    if finding.when:
        when += " and " + finding.when
    options = "" if rule.code == MAY_CHANGE else "--written-for " + nearest.value
    return finding._replace(when=when, options=options)
