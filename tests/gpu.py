"""Everything that needs a GPU, in one run that needs no network: python -m tests.gpu

Each step has a share of the time, and a failure or a hang ends only that step. One file gets every result, and is
written again after each step. Without a GPU the same steps run on the CPU, as a rehearsal.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from .processes import ROOT, environment

WORKERS = " -n 8 -p no:benchmark" if find_spec("xdist") and (os.cpu_count() or 1) >= 8 else ""
#: Each step's share of the time, and its arguments for Python. What one step leaves over goes to those after it.
STEPS = {
    "doctor": (1, "-m torchcompat doctor --json"),
    "tests": (5, "-m pytest -q -m cuda --tb=short" + WORKERS),
    "decoders": (2, "-m benchmarks --only decoder --output {}"),
    "guards": (3, "-m benchmarks.guards --seconds 10 --short"),
    "models": (6, "-m benchmarks --only WaveGlow|SqueezeWave|BigVGAN --output {}"),
    "kernels": (8, "-m benchmarks --only ^(gate|snake|anti) --output {}"),
}


def run_step(arguments, seconds):
    with tempfile.TemporaryDirectory() as folder:
        log, results, start = Path(folder, "log"), Path(folder, "results.json"), time.monotonic()
        command = [sys.executable, "-u"] + [word.format(results) for word in arguments.split()]
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, cwd=str(ROOT), env=environment(), stdout=output, stderr=output, start_new_session=True
            )
        try:
            verdict = "failed" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "out of time"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # With its workers, which would disturb the next timing.
                process.wait()
        return {
            "verdict": verdict,
            "seconds": round(time.monotonic() - start),
            "output": log.read_text(encoding="utf-8", errors="replace").splitlines(),
            "results": json.loads(results.read_text(encoding="utf-8")) if results.exists() else None,
        }


def run_steps(steps, seconds, path):
    """Returns whether every step passed."""
    deadline, shares, done = time.monotonic() + seconds, sum(share for share, _ in steps.values()), {}
    path.write_text("{}")
    for name, (share, arguments) in steps.items():
        done[name] = run_step(arguments, (deadline - time.monotonic()) * share / shares)
        shares -= share
        path.write_text(json.dumps(done, indent=1))
        print("{:9} {verdict} after {seconds} s".format(name, **done[name]), flush=True)
    return all(step["verdict"] == "passed" for step in done.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu.json"), help="(default: gpu.json)")
    parser.add_argument("--seconds", type=float, default=570, help="for all steps together (default: 570)")
    options = parser.parse_args()
    sys.exit(not run_steps(STEPS, options.seconds, options.output))
