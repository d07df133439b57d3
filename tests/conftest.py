import os
import re

# Two releases are tested at a time, and every tensor here is small.
os.environ.setdefault("OMP_NUM_THREADS", "1")
for variable in [name for name in os.environ if name.startswith("TORCHCOMPAT_")]:
    del os.environ[variable]

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import torchcompat  # noqa: E402, F401

from .tensors import RELEASE, as_a_new_program  # noqa: E402

#: Slow tests that a neighbouring release would only repeat, and the releases that leave them to the others.
LEFT_TO_OTHERS = {
    r"cli/test_(run|hints|report)|libraries/test_stand_ins": [(1, 2), (1, 6), (1, 8), (1, 13), (2, 13)],
    r"cli/test_doctor\.|cli/check/test_(command|files|names|era)|/test_example|::test_python_example": [
        (1, 6),
        (2, 13),
    ],
    r"harm/test_database|ops/test_(cpu|convergence)|ops/.*\[(cpu|torchscript|cuda-on-host)": [(1, 13), (2, 13)],
    r"harm/test_(future|libraries|tools)|libraries/test_(numpy|apex)|ops/test_cuda": [(2, 13)],
    r"serialization/test_(files|generated|refusals)|torch/test_(awkward|fuse|gpu|losses|spectral)|guards/": [(2, 13)],
    r"torch/mixed_dtypes/": [(1, 2), (1, 6), (2, 13)],
    r"harm/test_processes": [(1, 6), (1, 13), (2, 13)],
    r"ops/.*cuda-on-host": [(1, 8)],
    r"ops/.*\[torchscript|test_distributed_data_parallel|harm/test_libraries.*-run]|::test_python_example": [(2, 16)],
    r"libraries/test_python": [(1, 2), (1, 6), (1, 8)],
    r"serialization/test_(generated|refusals)|guards/test_rewriting|libraries/test_apex": [(1, 2), (1, 8)],
    r"cli/check/test_(command|files|names|era)|torch/test_(fuse|spectral)|/test_example": [(1, 13)],
}

pytest.register_assert_rewrite("tests.patches.verdicts")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup():
    as_a_new_program()


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="run every test, and generated cases whole")


def pytest_collection_modifyitems(config, items):
    patterns = [pattern for pattern, releases in LEFT_TO_OTHERS.items() if RELEASE in releases]
    for item in items if patterns and not config.getoption("--exhaustive") else ():
        # A test with a condition of its own may have no other release.
        if re.search("|".join(patterns), item.nodeid) and not {"cuda", "skipif"} & {
            each.name for each in item.own_markers
        }:
            item.add_marker(pytest.mark.skip(reason="other releases run this, and so does --exhaustive"))
