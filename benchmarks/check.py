"""Telling a loss of speed from noise.

Every figure is a ratio to the reference in the same round, so a machine that is slower today does not count.
"""

import itertools
import math
import time
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

SLOWER, UNSURE = "SLOWER", "NOISY"
#: How far a ratio may move from its baseline. It covers what differs between processes, such as memory layout.
DRIFT = 1.03
#: A pass is sure once the ratio cannot be this far above its baseline, or `_MARGIN` above its limit.
LOSS, _MARGIN = 1.05, 1.03
#: A wider interval in a baseline would leave too little of `LOSS` for the error of a later run.
_BASELINE_WIDTH = 1.04
#: A loss must show with this many sets of fresh tensors, whose places in memory alone can cost a few percent.
FEWEST_BATCHES = 3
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


def ratio(benchmark: Dict[str, Any], name: str, clock: str = "wall", reference: str = "") -> Ratio:
    """The median ratio, with an interval that assumes nothing about the shape of the noise."""
    times = [benchmark["contestants"][each][clock] for each in (name, reference or benchmark["reference"])]
    ratios = sorted(ours / theirs for ours, theirs in zip(*times))
    skipped = max(0, math.floor((len(ratios) - _CONFIDENCE * math.sqrt(len(ratios))) / 2))
    return Ratio(ratios[skipped], quantile(ratios, 0.5), ratios[-1 - skipped])


def verdicts(benchmark: Dict[str, Any], baseline: Optional[Dict[str, Any]]) -> Iterator[Tuple[str, str]]:
    """For each comparison that is not a sure pass: SLOWER or UNSURE, and the figures in words."""
    for name, variant in benchmark["contestants"].items():
        for clock in [clock for clock in ("wall", "device") if variant[clock] and variant["limit"]]:
            now = ratio(benchmark, name, clock)
            text = "{} takes {:.3f}x ({:.3f} to {:.3f}) the {} time of {}, and ".format(
                name, now.median, now.low, now.high, clock, benchmark["reference"]
            )
            if now.low > variant["limit"] or now.high > variant["limit"] * _MARGIN:
                word = SLOWER if now.low > variant["limit"] else UNSURE
                yield word, text + "the limit is {:.3f}x".format(variant["limit"])
            if baseline and baseline["contestants"].get(name, {}).get(clock):
                word = _against(baseline, benchmark, name, clock)
                if word:
                    yield word, text + "took {:.3f}x in the baseline".format(ratio(baseline, name, clock).median)


def _against(baseline: Dict[str, Any], benchmark: Dict[str, Any], name: str, clock: str) -> str:
    """Our loss shows against every reference. What shows against only one is that one's own change."""
    references = [
        each
        for each, variant in benchmark["contestants"].items()
        if not variant["limit"] and baseline["contestants"].get(each, {}).get(clock)
    ]
    changes = [_change(*(ratio(run, name, clock, each) for run in (baseline, benchmark))) for each in references]
    if all(change.low > 1 and change.median > DRIFT for change in changes):
        return SLOWER
    return "" if any(change.high < LOSS and change.median < DRIFT for change in changes) else UNSURE


def _change(before: Ratio, now: Ratio) -> Ratio:
    """The baseline has an error too, and the two add as independent errors do."""
    median = now.median / before.median
    down = math.hypot(now.median / now.low - 1, before.high / before.median - 1)
    up = math.hypot(now.high / now.median - 1, before.median / before.low - 1)
    return Ratio(median / (1 + down), median, median * (1 + up))


def _is_rough(benchmark: Dict[str, Any]) -> bool:
    ratios = [ratio(benchmark, name) for name, variant in benchmark["contestants"].items() if variant["limit"]]
    return any(each.high / each.low > _BASELINE_WIDTH for each in ratios)


def judge(
    measures: Dict[str, Callable[[], Dict[str, Any]]], baseline: Dict[str, Any], seconds: float, is_kept: bool
) -> Tuple[Dict[str, Any], List[Tuple[str, str]]]:
    """Measure batch after batch until each verdict is sure or the time is up. Returns the results and the verdicts.

    Results that are kept must serve as a baseline, so they are measured until their intervals are narrow.
    """
    pooled: Dict[str, Any] = {}
    found: Dict[str, List[Tuple[str, str]]] = {}
    pending, deadline = list(measures), time.monotonic() + seconds
    for batches in itertools.count(1):
        for name in list(pending):
            if batches > 1 and time.monotonic() > deadline:
                break
            pooled[name] = _pool(pooled.get(name), measures[name]())
            found[name] = list(verdicts(pooled[name], baseline.get(name)))
            if batches < FEWEST_BATCHES:
                found[name] = [(UNSURE, text) for _, text in found[name]]
            is_rough = is_kept and (batches < FEWEST_BATCHES or _is_rough(pooled[name]))
            if SLOWER in dict(found[name]) or not (found[name] or is_rough):
                pending.remove(name)
        if not pending or time.monotonic() > deadline:
            break
    return pooled, [(word, "{}: {}".format(name, text)) for name in found for word, text in found[name]]


def _pool(earlier: Optional[Dict[str, Any]], batch: Dict[str, Any]) -> Dict[str, Any]:
    for name, variant in earlier["contestants"].items() if earlier else ():
        for clock in ("wall", "device"):
            batch["contestants"][name][clock][:0] = variant[clock]
    return batch


def summary(found: Sequence[Tuple[str, str]]) -> str:
    slower, unsure = (sum(word == each for word, _ in found) for each in (SLOWER, UNSURE))
    parts = ["Speed was lost in {} of the comparisons.".format(slower)] if slower else []
    if unsure:
        parts.append("The run is inconclusive: {} of the comparisons stayed too noisy for the --budget.".format(unsure))
    return "\n".join([*map(" ".join, found), " ".join(parts) or "No loss of speed was seen."])
