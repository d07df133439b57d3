import json
import os

# Two releases are tested at a time, and every tensor here is small.
os.environ.setdefault("OMP_NUM_THREADS", "1")
for variable in [name for name in os.environ if name.startswith("TORCHCOMPAT_")]:
    del os.environ[variable]

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import torchcompat  # noqa: E402, F401

from .releases import reason_to_skip  # noqa: E402
from .tensors import as_a_new_program  # noqa: E402

pytest.register_assert_rewrite("tests.patches.verdicts")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup():
    as_a_new_program()


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="run every test, and generated cases whole")
    parser.addoption("--outcomes", metavar="FILE", help="write whether each test ran, and for how long, as JSON")


def pytest_collection_modifyitems(config, items):
    for item in items:
        reason = reason_to_skip(item, config.getoption("--exhaustive"))
        if reason:
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_terminal_summary(terminalreporter, config):
    """tests/matrix.py reads these, to find a test that ran on no release."""
    if config.getoption("--outcomes"):
        outcomes = {}
        for report in [
            each for reports in terminalreporter.stats.values() for each in reports if hasattr(each, "when")
        ]:
            outcome = outcomes.setdefault(report.nodeid, {"seconds": 0, "skipped": ""})
            outcome["seconds"] += getattr(report, "duration", 0)
            if report.skipped and not hasattr(report, "wasxfail"):
                outcome["skipped"] = "needs a GPU" if "cuda" in getattr(report, "keywords", ()) else report.longrepr[2]
        with open(config.getoption("--outcomes"), "w") as file:
            json.dump(outcomes, file)
