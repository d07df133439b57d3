"""The marker that says on which torch releases a test runs.

    @pytest.mark.releases(since="1.8", before="2.0")   it can run only on these
    @pytest.mark.releases("1.0", "2.16")               or only on these
    @pytest.mark.releases(but="1.11")                  or on all but these
    @pytest.mark.releases(ci="1.8 2.16")               the others would only repeat it, so they need --exhaustive

A test may have several, with those of its module. It must be within every range. The nearest `ci` counts, unless the
test can run on none of its releases, or a nearer marker lists its releases.
"""

from .tensors import RELEASE


def _numbers(release):
    return tuple(map(int, release.split(".")))


def _allows(mark, release):
    if release in map(_numbers, mark.kwargs.get("but", "").split()):
        return False
    since, before = mark.kwargs.get("since", "0.0"), mark.kwargs.get("before", "999.0")
    return _numbers(since) <= release < _numbers(before) and (not mark.args or release in map(_numbers, mark.args))


def reason_to_skip(item, is_exhaustive):
    marks = list(item.iter_markers("releases"))
    for mark in marks:
        if not _allows(mark, RELEASE):
            return mark.kwargs.get("reason", "not for this release")
    nearest = next((mark for mark in marks if mark.args or "ci" in mark.kwargs), None)
    if is_exhaustive or nearest is None or item.get_closest_marker("cuda"):
        return None
    chosen = [_numbers(release) for release in nearest.kwargs.get("ci", "").split()]
    chosen = [release for release in chosen if all(_allows(mark, release) for mark in marks)]
    return "other releases run this, and so does --exhaustive" if chosen and RELEASE not in chosen else None
