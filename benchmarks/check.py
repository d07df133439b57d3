"""Telling a loss of speed from noise.

Every figure is a ratio to the reference in the same round, so a machine that is slower today does not count.
"""

import math
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

#: How far a ratio may move from its baseline. It covers what differs between processes, such as memory layout.
DRIFT = 1.04
#: Standard deviations of the sign test. About 1% of intervals miss the true median.
_CONFIDENCE = 2.5


class Ratio(NamedTuple):
    low: float
    median: float
    high: float


def quantile(values: Sequence[float], share: float) -> float:
    ordered = sorted(values)
    place = share * (len(ordered) - 1)
    below = math.floor(place)
    return ordered[below] + (ordered[math.ceil(place)] - ordered[below]) * (place - below)


def ratio(benchmark: Dict[str, Any], name: str, clock: str = "wall") -> Ratio:
    """The median ratio, with an interval that assumes nothing about the shape of the noise."""
    times, reference = benchmark["contestants"][name][clock], benchmark["contestants"][benchmark["reference"]][clock]
    ratios = sorted(ours / theirs for ours, theirs in zip(times, reference))
    skipped = max(0, math.floor((len(ratios) - _CONFIDENCE * math.sqrt(len(ratios))) / 2))
    return Ratio(ratios[skipped], quantile(ratios, 0.5), ratios[-1 - skipped])


def losses(benchmark: Dict[str, Any], baseline: Optional[Dict[str, Any]]) -> List[str]:
    """In words, each guarded variant that is surely slower than it may be."""
    found = []
    for name, variant in benchmark["contestants"].items():
        if variant["limit"] is None:
            continue
        earlier = baseline["contestants"].get(name) if baseline else None
        for clock in [clock for clock in ("wall", "device") if variant[clock]]:
            now = ratio(benchmark, name, clock)
            text = "{} takes {:.3f}x the {} time of {}".format(name, now.median, clock, benchmark["reference"])
            if now.low > variant["limit"]:
                found.append("{}, and the limit is {:.3f}x".format(text, variant["limit"]))
            elif baseline and earlier and earlier[clock]:
                before = ratio(baseline, name, clock)
                if now.low > before.high and now.median > before.median * DRIFT:
                    found.append("{}, and took {:.3f}x in the baseline".format(text, before.median))
    return found


def is_blind(benchmark: Dict[str, Any]) -> bool:
    """Whether the noise was so large that a loss of 10% would not have shown."""
    guarded = [ratio(benchmark, name) for name, variant in benchmark["contestants"].items() if variant["limit"]]
    return any(each.low * 1.1 < each.median * 1.01 for each in guarded)
