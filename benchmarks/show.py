"""The table and the plot."""

from pathlib import Path
from typing import Any, Dict

from .check import quantile, ratio


def _duration(seconds: float) -> str:
    return "{:.1f} us".format(seconds * 1e6) if seconds < 1e-3 else "{:.2f} ms".format(seconds * 1e3)


def table(benchmarks: Dict[str, Any]) -> str:
    rows = [("", "", "wall p10", "median", "p90", "ratio", "99% interval", "added", "device", "ratio", "peak")]
    for title, benchmark in benchmarks.items():
        reference = benchmark["contestants"][benchmark["reference"]]["wall"]
        for index, (name, each) in enumerate(benchmark["contestants"].items()):
            wall, device = ratio(benchmark, name), each["device"]
            added = quantile([ours - theirs for ours, theirs in zip(each["wall"], reference)], 0.5)
            rows.append(
                (
                    "" if index else title,
                    name,
                    *(_duration(quantile(each["wall"], share)) for share in (0.1, 0.5, 0.9)),
                    "{:.3f}".format(wall.median),
                    "{:.3f}-{:.3f}".format(wall.low, wall.high) if index else "",
                    _duration(added) if index and title.startswith(("call", "import")) else "",
                    _duration(quantile(device, 0.5)) if device else "",
                    "{:.3f}".format(ratio(benchmark, name, "device").median) if device else "",
                    "{:.0f} MB".format(each["peak_bytes"] / 1e6) if each["peak_bytes"] else "",
                )
            )
    columns = [column for column in zip(*rows) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns))


def plot(benchmarks: Dict[str, Any], machine: Dict[str, Any], path: Path) -> bool:
    """Draws the guarded benchmarks. False if there is none, or no matplotlib."""
    shown = {
        title: benchmark
        for title, benchmark in benchmarks.items()
        if any(c["limit"] for c in benchmark["contestants"].values())
    }
    try:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure
    except ImportError:
        return False
    if not shown:
        return False
    figure = Figure(figsize=(10, 1.5 + 0.3 * len(shown)))
    axes = FigureCanvasAgg(figure).figure.add_subplot(111)
    others = [
        name for benchmark in shown.values() for name in benchmark["contestants"] if name != benchmark["reference"]
    ]
    for name in dict.fromkeys(others):
        points = [
            (ratio(benchmark, name), row)
            for row, benchmark in enumerate(shown.values())
            if name in benchmark["contestants"]
        ]
        spread = [[r.median - r.low for r, _ in points], [r.high - r.median for r, _ in points]]
        axes.errorbar([r.median for r, _ in points], [row for _, row in points], xerr=spread, fmt="o", label=name)
    axes.axvline(1, color="grey")
    axes.set(yticks=range(len(shown)), yticklabels=list(shown), xlim=(0, None))
    axes.set(xlabel="wall time, as a multiple of the plain function's (kernels) or bare torch's (models)")
    axes.set_title("{device}, torch {torch}".format(**machine))
    axes.invert_yaxis()
    axes.legend()
    figure.tight_layout()
    figure.savefig(str(path))
    return True
