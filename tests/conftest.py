import os

# Two releases are tested at a time, and every tensor here is small.
os.environ.setdefault("OMP_NUM_THREADS", "1")
for variable in [name for name in os.environ if name.startswith("TORCHCOMPAT_")]:
    del os.environ[variable]

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import torchcompat  # noqa: E402, F401

pytest.register_assert_rewrite("tests.patches.verdicts")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="run generated cases whole, and not a seeded part")
