"""CPU time of `torchcompat check`, by the size of a repository. It needs no torch.

python -m benchmarks.scan [--lines 100000] [--source FOLDER]
"""

import argparse
import contextlib
import io
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator, List

from torchcompat.cli import check

ROOT = Path(__file__).resolve().parent.parent
SECONDS_FOR_100_000 = 5.0
#: The most that a line may cost in the largest repository, against the smallest.
GROWTH = 1.5


def write(folder: Path, texts: Iterator[bytes], lines: int) -> None:
    for number, text in enumerate(texts):
        (folder / "module{}.py".format(number)).write_bytes(text)
        lines -= text.count(b"\n")
        if lines <= 0:
            break


def seconds_per_100_000(sources: List[bytes], lines: int) -> float:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as output:
        write(Path(folder), itertools.cycle(sources), lines)
        start = time.process_time()
        check.main([folder, "--json", "--torch", "2.16"])
        seconds = time.process_time() - start
    result = json.loads(output.getvalue())
    rate = seconds * 100_000 / result["lines"]
    row = "{:9,} lines {:6,} findings {:6.2f} s {:6.2f} s per 100,000"
    print(row.format(result["lines"], len(result["findings"]), seconds, rate))
    return rate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, default=100_000, help="the middle one of three sizes")
    parser.add_argument("--source", type=Path, default=ROOT / "tests", help="the code to make copies of")
    options = parser.parse_args()
    sources = [path.read_bytes() for path in sorted(options.source.rglob("*.py"))]
    if not any(b"\n" in text for text in sources):
        parser.error("there is no Python code under {}".format(options.source))
    print("Python {}.{}, CPU time".format(*sys.version_info))
    rates = [seconds_per_100_000(sources, int(options.lines * factor)) for factor in (0.25, 1, 4)]
    return int(rates[1] > SECONDS_FOR_100_000 or rates[2] > GROWTH * rates[0])


if __name__ == "__main__":
    sys.exit(main())
