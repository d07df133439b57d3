import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchcompat.engine.api import Releases


@pytest.mark.parametrize(
    "version, before, since",
    [
        ("1.5.1", True, False),
        ("1.0.1.post2", True, False),
        ("1.6.0a0+9907a3e", True, True),
        ("1.6.0.dev20200601", True, True),
        ("1.6.0a0+gitUnknown.nv20.06", True, True),
        ("1.6.0", False, True),
        ("1.6.0+cu101", False, True),
        ("1.6.0.nv20.07", False, True),
        ("1.13.1", False, True),
        ("2.16.0+cu132", False, True),
    ],
)
def test_builds_around_a_boundary(version, before, since):
    assert Releases(before="1.6").include(version) == before
    assert Releases(since="1.6").include(version) == since


release = st.tuples(st.integers(1, 3), st.integers(0, 20))


@given(release, release, release, st.sampled_from(["", ".0", ".1", ".1.post2", ".0+cpu", ".0.nv23.05"]))
def test_final_releases_compare_as_numbers(build, since, before, suffix):
    releases = Releases("%d.%d" % since, "%d.%d" % before)
    assert releases.include("%d.%d" % build + suffix) == (since <= build < before)


def test_unreadable_version_is_named():
    with pytest.raises(ValueError, match="'unknown'"):
        Releases(before="1.6").include("unknown")
