"""Run the tests once on each minor release of torch that the matrix leaves out.

    python -m tests.sweep                        all of them: hours, and 6 GB of disk for each job
    python -m tests.sweep 2.4.1 -- -k cases      some, with arguments for pytest

Each environment is deleted after use. Where the matrix has been run, its releases write the checkpoints to read.
"""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from . import matrix

# The last release of each minor version, by the Python that it is tested on.
BY_PYTHON = {
    7: "1.1.0 1.3.1",
    8: "1.4.0 1.5.1 1.7.1",
    9: "1.9.1 1.10.2",
    10: "1.11.0 1.12.1 2.0.1",
    11: "2.1.2 2.2.2 2.3.1",
    12: "2.4.1 2.5.1 2.6.0 2.7.1 2.8.0",
    13: "2.9.1 2.10.0 2.11.0 2.12.1 2.14.1 2.15.0",
}


def between(torch, python):
    before_numpy_2 = tuple(map(int, torch.split("."))) < (2, 3)
    extras = "setuptools<80 numpy<2" if before_numpy_2 else "setuptools<80"
    return matrix.Release(torch, (python,), extras, "")


RELEASES = [between(torch, python) for python, row in BY_PYTHON.items() for torch in row.split()]


def run_and_delete(release, pytest_arguments):
    home = tempfile.mkdtemp(prefix="torch-sweep-")
    try:
        return matrix.run_release(release, matrix.prepare(release, home), pytest_arguments)
    finally:
        shutil.rmtree(home)


def main():
    options, chosen, pytest_arguments = matrix.parse_arguments(__doc__, RELEASES)
    os.environ["UV_NO_CACHE"] = "1"  # The cache would keep every wheel.
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda release: run_and_delete(release, pytest_arguments), chosen))
    return matrix.summarize(chosen, results, options.strict)


if __name__ == "__main__":
    sys.exit(main())
