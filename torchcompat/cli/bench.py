"""`torchcompat bench`: the benchmarks, which lie inside an installed package, and beside it in a checkout."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Sequence


def main(words: Sequence[str]) -> int:
    if not find_spec("torch"):
        sys.exit("torchcompat bench: torch is not installed for " + sys.executable)
    package = "torchcompat.benchmarks"
    if not find_spec(package):
        package = "benchmarks"
        sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    return import_module(package + ".__main__").main(words, "torchcompat bench")
