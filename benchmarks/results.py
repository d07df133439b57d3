"""The results file, which is also the baseline for `--check`. docs/dev/benchmarks.md gives the format."""

import json
import os
import platform
from pathlib import Path
from typing import Any, Dict

FORMAT = 1


def describe_machine(device: Any) -> Dict[str, Any]:
    import torch

    import torchcompat

    on_gpu = device.type == "cuda"
    return {
        "device": torch.cuda.get_device_name(device) if on_gpu else _processor(),
        "processor": _processor(),
        "threads": torch.get_num_threads(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda if on_gpu else None,
        "cudnn": torch.backends.cudnn.version() if on_gpu else None,
        "torchcompat": torchcompat.__version__,
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()


def save(path: Path, machine: Dict[str, Any], benchmarks: Dict[str, Any]) -> None:
    """An interrupted write leaves the earlier file whole."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps({"format": FORMAT, "machine": machine, "races": benchmarks}) + "\n", encoding="utf-8")
    os.replace(str(partial), str(path))


def load(path: Path) -> Dict[str, Any]:
    try:
        results = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ValueError("cannot read the baseline {}: {}".format(path, error)) from None
    version = results.get("format") if isinstance(results, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ValueError("{} has format {}, from a newer torchcompat than this one".format(path, version))
    try:
        whole = version == FORMAT and results["machine"]["device"] and all(map(_is_whole, results["races"].values()))
    except (KeyError, TypeError, AttributeError):
        whole = False
    if not whole:
        raise ValueError("{} is not a results file of these benchmarks".format(path))
    return results


def _is_whole(benchmark: Dict[str, Any]) -> bool:
    rounds = len(benchmark["contestants"][benchmark["reference"]]["wall"])
    return rounds > 0 and all(
        len(each["wall"]) == rounds and len(each["device"]) in (0, rounds) and min(each["wall"] + each["device"]) > 0
        for each in benchmark["contestants"].values()
    )
