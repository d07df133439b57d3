"""Time and peak memory of loading a large checkpoint, against bare torch.

python -m benchmarks.checkpoints [--megabytes 1024] [--repeats 7]
"""

import argparse
import inspect
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Dict, Tuple

import numpy
import torch

TENSORS = 512
#: The largest ratios to bare torch that we accept.
TIME_LIMIT, MEMORY_LIMIT = 1.1, 1.05
#: A loss history of NumPy scalars, and the largest ratios to an unrestricted load that we accept for it.
SCALARS, SCALARS_TIME_LIMIT, SCALARS_MEMORY_LIMIT = 500_000, 5, 3
#: Layers of a whole model with its optimizer. NVIDIA's WaveGlow has about as many as the first.
LAYERS = 300, 1000, 3000


def write(folder: Path, megabytes: int) -> Dict[Path, bool]:
    """Each file, and whether bare torch needs `weights_only=False` for it."""
    weights = {"layer{}.weight".format(i): torch.rand(megabytes * 2**18 // TENSORS) for i in range(TENSORS)}
    training = {"model": weights, "args": argparse.Namespace(rate=22050)}
    history = {"losses": list(numpy.random.RandomState(0).rand(SCALARS))}
    contents = {"weights": (weights, {}), "training-state": (training, {}), "loss-history": (history, {})}
    if "_use_new_zipfile_serialization" in inspect.signature(torch.save).parameters:
        contents["training-state-pre-zip"] = training, {"_use_new_zipfile_serialization": False}
    for name, (content, options) in contents.items():
        torch.save(content, str(folder / name), **options)
    restricts = hasattr(torch.serialization, "_default_to_weights_only")
    return {folder / name: restricts and content is not weights for name, (content, _) in contents.items()}


def resident(variants: str) -> int:
    """In kB. getrusage would not do: a child inherits its parent's peak."""
    rows = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(rows[variants].split()[0])


def load_once(path: Path, mode: str) -> Tuple[float, float]:
    """Seconds, and the MB by which the peak exceeds what the process held before."""
    if mode == "patched":
        import torchcompat

        torchcompat.trust("torch")  # For the whole layers.
    options: Dict[str, Any] = {"weights_only": False} if mode == "unrestricted" else {}
    before, start = resident("VmRSS"), time.perf_counter()
    content = torch.load(str(path), **options)
    seconds = time.perf_counter() - start
    del content
    return seconds, (resident("VmHWM") - before) / 1024


def measure(path: Path, mode: str) -> Tuple[float, float]:
    """A process each, so that every load is a first one and pays for what it imports."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["torch"])
    with processes.Pool(1) as pool:
        return pool.apply(load_once, (path, mode))


def time_a_layer(path: Path, count: int) -> float:
    layers = [torch.nn.utils.weight_norm(torch.nn.Conv1d(1, 1, 1)) for _ in range(count)]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(1, 1, 1)).backward()
    optimizer.step()
    torch.save([model, optimizer], str(path))
    return min(measure(path, "patched")[0] for _ in range(3)) / count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    print("torch {}, {} MB in {} tensors".format(torch.__version__, options.megabytes, TENSORS))
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for path, refused in write(Path(folder), options.megabytes).items():
            modes = ["unrestricted" if refused else "bare", "patched"]
            # In turns, so that a busy moment of the machine falls on both.
            pairs = [[measure(path, mode) for mode in modes] for _ in range(options.repeats)]
            seconds, bare_seconds = (min(pair[side][0] for pair in pairs) for side in (1, 0))
            memory, bare_memory = (statistics.median(pair[side][1] for pair in pairs) for side in (1, 0))
            is_history = path.name == "loss-history"
            limits = (SCALARS_TIME_LIMIT, SCALARS_MEMORY_LIMIT) if is_history else (TIME_LIMIT, MEMORY_LIMIT)
            worst = max(worst, seconds / bare_seconds / limits[0], memory / bare_memory / limits[1])
            row = "{:24} time {:.2f}x of {:.3f} s   peak memory {:.3f}x of {:.0f} MB   against {} torch"
            print(
                row.format(path.name, seconds / bare_seconds, bare_seconds, memory / bare_memory, bare_memory, modes[0])
            )
        per_layer = [time_a_layer(Path(folder, "model"), count) for count in LAYERS]
    for count, seconds in zip(LAYERS, per_layer):
        print(
            "{:5} whole layers       {:.2f} ms each, {:.2f}x the first".format(
                count, seconds * 1e3, seconds / per_layer[0]
            )
        )
    return int(worst > 1)


if __name__ == "__main__":
    sys.exit(main())
