"""A seeded part of torch's own operator and module databases. `python -m tests.harm.database` runs all of them."""

import importlib.util

import pytest

from . import database

pytestmark = [
    pytest.mark.releases(ci="2.16"),
    pytest.mark.releases(since="1.13"),
    pytest.mark.skipif(not importlib.util.find_spec("expecttest"), reason="needs torch 1.13 and expecttest"),
]
SHARE = 0.03


@pytest.fixture(scope="module")
def bare():
    return database.run("bare", SHARE)


@pytest.fixture(scope="module")
def ours():
    return database.run("patched", SHARE)


def test_samples_give_the_same_bits_and_errors(bare, ours):
    assert database.faults(bare, ours) == []
    verdicts = database.compare(bare, ours)
    assert min(len(verdicts[name]) for name in ("same value", "same error")) > 300


def test_samples_reach_every_wrapped_operator(ours):
    assert sorted(set(database.wrapped_operators()) - set(ours["reached"])) == []


def test_planted_faults_are_found(bare, ours):
    """One bit of a result, a lost gradient and a swallowed error, in `neg`."""
    found = {label: database.verdict(bare["outcomes"][label], each) for label, each in ours["planted"].items()}
    assert {(label.rpartition("| ")[2], verdict) for label, verdict in found.items() if "FAULT" in verdict} == {
        ("function", "FAULT: a working call changed"),
        ("out", "FAULT: a working call changed"),
        ("method", "FAULT: a working call changed"),
        ("method", "FAULT: an error changed"),
        ("operator", "FAULT: a working call changed"),
        ("operator", "FAULT: an error changed"),
    }
