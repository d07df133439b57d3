"""What the guards and the cuDNN switches cost on a Tacotron-sized training step, on the GPU if there is one.

python -m benchmarks.guards [--cpu] [--batch N] [--frames N] [--short] [--seconds 30] [--output FILE]
"""

import argparse
import importlib.util
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

import torch

import torchcompat

from . import results
from .timing import FEWEST_ROUNDS, Benchmark, Variant, measure

#: The largest ratio to the plain step that we accept for the guards.
LIMIT = 1.1
SYMBOLS_A_TEXT = 100


def choose(name: Optional[str], cudnn: bool = True) -> None:
    torchcompat.disable("guards", "cudnn")
    if name:
        torchcompat.enable(name)
    torch.backends.cudnn.enabled = cudnn


def training_step(rewritten: bool, device: torch.device, batch: int, frames: int) -> Callable[[], Any]:
    """Forward and backward. An optimizer would add time that no guard touches, and so flatter the ratio."""
    choose("guards" if rewritten else None)
    with tempfile.TemporaryDirectory() as folder:  # Only the user's own files are rewritten, and we may be installed.
        path = shutil.copy(str(Path(__file__).with_name("synthesizer.py")), folder)
        spec: Any = importlib.util.spec_from_file_location("synthesizer", path)
        code = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(code)
    torch.manual_seed(0)
    model = code.Synthesizer().to(device)
    text = torch.randint(code.SYMBOLS, (batch, SYMBOLS_A_TEXT), dtype=torch.long).to(device)
    lengths = SYMBOLS_A_TEXT - torch.randperm(batch) % 50
    speakers, mels = text[:, 0] % code.SPEAKERS, torch.randn(batch, frames, code.MELS).to(device)
    stops = (mels[..., 0] > 2).float()

    def step() -> Any:
        model.zero_grad()
        loss = model(text, lengths, speakers, mels, stops)
        loss.backward()
        return [loss]

    return step


def variants_of_a_step(device: torch.device, batch: int, frames: int) -> Dict[str, Variant]:
    plain, rewritten = (training_step(flag, device, batch, frames) for flag in (False, True))
    variants = {
        "plain": Variant(plain, partial(choose, None)),
        "guards": Variant(rewritten, partial(choose, "guards"), LIMIT),
        "guards, disabled again": Variant(rewritten, partial(choose, None), LIMIT),
    }
    for name in ("rnn-without-cudnn", "rnn-backward-sync"):
        variants[name] = Variant(plain, partial(choose, name))
    if device.type == "cuda":
        variants["cuDNN off everywhere"] = Variant(plain, partial(choose, None, False))
    return variants


def on_the_clock(run: Callable[[], Any], samples: List[float]) -> Any:
    """The process's CPU time, which other work on the machine disturbs less than wall time."""
    start = time.process_time()
    result = run()
    samples.append(time.process_time() - start)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cpu", action="store_true", help="even if there is a GPU")
    parser.add_argument("--batch", type=int, help="32 on a GPU, 4 on the CPU")
    parser.add_argument("--frames", type=int, help="400 on a GPU, 20 on the CPU")
    parser.add_argument("--short", action="store_true", help="a quarter of those frames, and as few as three rounds")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--output", type=Path, help="a results file for the samples")
    options = parser.parse_args()
    gpu = torch.cuda.is_available() and not options.cpu
    device = torch.device("cuda" if gpu else "cpu")
    batch, frames = (
        options.batch or (32 if gpu else 4),
        options.frames or (400 if gpu else 20) // (4 if options.short else 1),
    )
    cpu_times: Dict[str, List[float]] = defaultdict(list)
    variants = {
        name: each._replace(run=partial(on_the_clock, each.run, cpu_times[name]))
        for name, each in variants_of_a_step(device, batch, frames).items()
    }
    benchmark = Benchmark("training step", lambda: variants, options.seconds, 1e-2, is_model=True)
    if options.short:
        benchmark = benchmark._replace(fewest_rounds=3)
    measured = measure(benchmark, device, guarded_only=False, with_peak=False)
    wall = {name: statistics.median(each["wall"]) for name, each in measured["contestants"].items()}
    cpu = {name: statistics.median(samples) for name, samples in cpu_times.items()}
    where = torch.cuda.get_device_name(0) if gpu else "the CPU"
    title = "torch {} on {}, batch {}, {} frames: a plain step takes {:.3f} s"
    print(title.format(torch.__version__, where, batch, frames, wall["plain"]))
    for name in list(variants)[1:]:
        row = "{:24} wall time {:.3f}x   CPU time {:.3f}x"
        print(row.format(name, wall[name] / wall["plain"], cpu[name] / cpu["plain"]))
    if options.output:
        results.save(options.output, results.describe_machine(device), {benchmark.name: measured})
    rounds = len(measured["contestants"]["plain"]["wall"])
    if rounds < FEWEST_ROUNDS:
        print("Inconclusive: {} rounds are too few to hold the guards to {}x. Raise --seconds.".format(rounds, LIMIT))
        return 0
    return int(any(each.limit and wall[name] / wall["plain"] > each.limit for name, each in variants.items()))


if __name__ == "__main__":
    sys.exit(main())
