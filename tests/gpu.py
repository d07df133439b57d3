"""Everything that needs a GPU, in one run that needs no network: python -m tests.gpu [STEP ...]

Each step has a share of the time, and a failure or a hang ends only that step. One file gets every result, and is
written again after each step. Without a GPU the same steps run on the CPU, as a rehearsal.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from importlib.util import find_spec
from pathlib import Path

from .processes import ROOT, environment

#: `arguments` are for Python, and `{}` among them is the file for the results.
Step = namedtuple("Step", "share arguments")
WORKERS = " -n 8 -p no:benchmark" if find_spec("xdist") and (os.cpu_count() or 1) >= 8 else ""
#: What one step leaves over goes to those after it, so the two whose time is hardest to foresee come last.
STEPS = {
    "doctor": Step(20, "-m torchcompat doctor --json"),
    "kernels": Step(85, "-m benchmarks --only ^(gate|snake|anti) --no-compile --output {}"),
    "bigvgan": Step(65, "-m benchmarks --only BigVGAN --output {}"),
    "waveglow": Step(125, "-m benchmarks --only WaveGlow --output {}"),
    "squeezewave": Step(80, "-m benchmarks --only SqueezeWave --output {}"),
    "decoders": Step(35, "-m benchmarks --only decoder --output {}"),
    "guards": Step(30, "-m benchmarks.guards --seconds 10 --short --output {}"),
    "tests": Step(70, "-m pytest -q -m cuda --tb=short" + WORKERS),
    # Each shape is compiled afresh, so each op gets only one.
    "compiled": Step(60, "-m benchmarks --only 12x512x2000|8x96x8192|1x32x24064 --output {}"),
}
SECONDS_TO_WIND_UP = 5
LINES_SHOWN = 15


def start(command, output):
    """A job in a script's background inherits that it ignores an interrupt, which `stop` needs."""
    return subprocess.Popen(
        command,
        cwd=str(ROOT),
        env=environment(),
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def stop(process):
    """Interrupt first, as pytest then prints the failures so far. Workers left alive would disturb the next timing."""
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(SECONDS_TO_WIND_UP)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_step(arguments, seconds):
    with tempfile.TemporaryDirectory() as folder:
        log, results, began = Path(folder, "log"), Path(folder, "results.json"), time.monotonic()
        command = [sys.executable, "-u"] + [word.format(results) for word in arguments.split()]
        with log.open("wb") as output:
            process = start(command, output)
        try:
            verdict = "failed" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "out of time"
        finally:
            stop(process)
        return {
            "verdict": verdict,
            "seconds": round(time.monotonic() - began),
            "allowed": round(seconds),
            "output": log.read_text(encoding="utf-8", errors="replace").splitlines(),
            "results": json.loads(results.read_text(encoding="utf-8")) if results.exists() else None,
        }


def run_steps(steps, seconds, path):
    """Returns whether every step passed."""
    deadline, shares, done = time.monotonic() + seconds, sum(step.share for step in steps.values()), {}
    path.write_text("{}")
    for name, step in steps.items():
        done[name] = run_step(step.arguments, (deadline - time.monotonic()) * step.share / shares)
        shares -= step.share
        path.write_text(json.dumps(done, indent=1))
        print("{:11} {verdict} after {seconds} s of {allowed}".format(name, **done[name]), flush=True)
        if done[name]["verdict"] != "passed":
            for line in done[name]["output"][-LINES_SHOWN:]:
                print("    " + line, flush=True)
    unfinished = [name for name in done if done[name]["verdict"] == "out of time"]
    if unfinished and len(unfinished) < len(steps):
        print("To give these all the time: python -m tests.gpu {} --output FILE".format(" ".join(unfinished)))
    return all(step["verdict"] == "passed" for step in done.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help="any of {} (default: all)".format(", ".join(STEPS)))
    parser.add_argument("--output", type=Path, default=Path("gpu.json"), help="(default: gpu.json)")
    parser.add_argument("--seconds", type=float, default=570, help="for all steps together (default: 570)")
    options = parser.parse_args()
    for unknown in set(options.steps) - set(STEPS):
        parser.error("{} is not one of {}".format(unknown, ", ".join(STEPS)))
    if options.output.is_dir() or not options.output.resolve().parent.is_dir():
        parser.error("--output {} must name a file in a folder that exists".format(options.output))
    chosen = {name: STEPS[name] for name in options.steps or STEPS}
    return int(not run_steps(chosen, options.seconds, options.output))


if __name__ == "__main__":
    sys.exit(main())
