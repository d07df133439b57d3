"""Measure the kernels, whole models and the patches' overhead, on a GPU if there is one."""

import argparse
import re
import sys
import time
import traceback
import warnings
from functools import partial
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

import torch

from . import check, decoders, kernels, mixed_dtypes, models, overhead, results, show
from .timing import Benchmark, measure


def main(words: Optional[Sequence[str]] = None, prog: str = "python -m benchmarks") -> int:
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("--check", action="store_true", help="time only the hot path, and exit with 1 if it lost speed")
    parser.add_argument("--baseline", type=Path, help="with --check: also compare with the results of an earlier run")
    parser.add_argument("--strict", action="store_true", help="with --check: also exit with 1 if it is inconclusive")
    parser.add_argument(
        "--budget",
        type=float,
        default=300,
        metavar="SECONDS",
        help="with --check: when to stop sampling (default: 300)",
    )
    parser.add_argument("--output", type=Path, help="the results file (default: benchmark.json, or none with --check)")
    parser.add_argument("--only", default="", metavar="REGEX", help="run only the benchmarks whose name matches")
    parser.add_argument("--cpu", action="store_true", help="use the CPU although there is a GPU")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which is slow to start")
    options = parser.parse_args(words)
    output = options.output or (None if options.check else Path("benchmark.json"))
    device = torch.device("cuda" if torch.cuda.is_available() and not options.cpu else "cpu")
    machine = results.describe_machine(device)
    warnings.filterwarnings("ignore", category=FutureWarning)
    warnings.filterwarnings("ignore", category=UserWarning)

    with_compile = not (options.check or options.no_compile)
    benchmarks = [*kernels.benchmarks(device, with_compile), *models.benchmarks(device)]
    benchmarks += [*decoders.benchmarks(device), *mixed_dtypes.benchmarks(device)]
    benchmarks += [] if options.check else overhead.benchmarks()
    try:
        benchmarks = [benchmark for benchmark in benchmarks if re.search(options.only, benchmark.name)]
        with_import = not options.check and re.search(options.only, "import")
        if not benchmarks and not with_import:
            raise ValueError("--only {!r} matches no benchmark".format(options.only))
        if options.strict and not options.check:
            raise ValueError("--strict needs --check")
        if not options.budget >= 0:
            raise ValueError("--budget must be a number of seconds, not {}".format(options.budget))
        if output and (output.is_dir() or not output.resolve().parent.is_dir()):
            raise ValueError("--output {} must name a file in a folder that exists".format(output))
        baseline = _baseline(options, output, machine, benchmarks)
    except (ValueError, re.error) as error:
        parser.error(str(error))

    print("{device}, {threads} threads, torch {torch}, Python {python}".format(**machine))
    start = time.time()

    def sample(benchmark: Benchmark) -> Dict[str, Any]:
        print("[{:3.0f} s] {}".format(time.time() - start, benchmark.name), file=sys.stderr)
        return measure(benchmark, device, guarded_only=options.check)

    if options.check:
        measures = {each.name: partial(sample, each._replace(seconds=each.seconds / 3)) for each in benchmarks}
        measured, found = check.judge(measures, baseline, options.budget, is_kept=bool(output))
    else:
        measured, found = {}, []
        for benchmark in benchmarks:
            try:
                measured[benchmark.name] = sample(benchmark)
            except Exception:  # Such as a lack of memory. The others' figures are still worth having.
                traceback.print_exc()
                found.append(("FAILED", benchmark.name))
            results.save(output, machine, measured)
    if with_import:
        measured.update(overhead.measure_imports())

    print(show.table(measured))
    if output:
        results.save(output, machine, measured)
        drawn = show.plot(measured, machine, output.with_name(output.stem + ".png"))
        print("Wrote {}{} after {:.0f} s".format(output, " and its plot" if drawn else "", time.time() - start))
    if options.check:
        print(check.summary(found))
    elif found:
        print("\n".join(map(" ".join, found)))
    return int(any(word != check.UNSURE or options.strict for word, _ in found))


def _baseline(options: Any, output: Any, machine: Dict[str, Any], benchmarks: List[Benchmark]) -> Dict[str, Any]:
    if not options.baseline:
        return {}
    if not options.check:
        raise ValueError("--baseline needs --check")
    if output and output.resolve() == options.baseline.resolve():
        raise ValueError("--output would overwrite the baseline")
    baseline = results.load(options.baseline)
    if baseline["machine"]["device"] != machine["device"]:
        raise ValueError(
            "the baseline was measured on {}, not on {}".format(baseline["machine"]["device"], machine["device"])
        )
    missing = [benchmark.name for benchmark in benchmarks if benchmark.name not in baseline["races"]]
    if len(missing) == len(benchmarks):
        raise ValueError("the baseline has none of these races")
    for name in missing:
        print("Not in the baseline, so checked against bare torch alone: " + name, file=sys.stderr)
    return baseline["races"]


if __name__ == "__main__":
    sys.exit(main())
