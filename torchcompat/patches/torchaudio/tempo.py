"""Changing the tempo and not the pitch, by waveform-similarity overlap-add, with the lengths that sox chooses."""

import math
from typing import Any, Optional, Sequence

import torch

#: For music, speech and "linear": a segment's milliseconds, the power of the factor that shortens it, and how many
#: overlaps and searches it is long.
_PROFILES = {"": (82, 0, 6.833, 5.587), "-m": (82, 1, 7, 6), "-s": (35, 0.33, 2.5, 2.14), "-l": (20, 1, 2, 2)}


def stretch(
    samples: torch.Tensor, rate: float, factor: float, flags: Sequence[str], segment_ms: Optional[float] = None,
    search_ms: Optional[float] = None, overlap_ms: Optional[float] = None,
) -> torch.Tensor:  # fmt: skip
    if not 0.1 <= factor <= 100:
        raise ValueError("the factor must be between 0.1 and 100")
    if factor == 1:
        return samples
    usual, power, overlaps, searches = _PROFILES["".join(flag for flag in flags if flag != "-q")]
    segment_ms = segment_ms or max(10, usual / max(factor**power, 1))
    search_ms = (0 if "-l" in flags else segment_ms / searches) if search_ms is None else search_ms
    overlap_ms = min(segment_ms / overlaps if overlap_ms is None else overlap_ms, segment_ms / 2)
    segment, search = (int(rate * each / 1000 + 0.5) for each in (segment_ms, search_ms))
    overlap = int(max(rate * overlap_ms / 1000 + 4.5, 16)) // 8 * 8
    overlap -= 8 * (2 * overlap > segment)
    hop, length = segment - overlap, int(samples.size(1) / factor + 0.5)
    source = torch.nn.functional.pad(samples.float(), [search // 2, math.ceil(factor * hop) + segment + search])
    ramp, pieces, tail = torch.arange(overlap) / float(overlap), [source[:, :0]], source[:, :0]
    for index in range(math.ceil(length / hop)):
        start = int(factor * index * hop + 0.5)
        if index:
            candidates = source[:, start : start + max(search, 1) + overlap - 1].unfold(1, overlap, 1)
            start += _best((candidates - tail[:, None]).square().sum((0, 2)).tolist(), "-q" in flags and search > 1)
        else:
            start += search // 2
        head = source[:, start : start + overlap]
        pieces += [tail * (1 - ramp) + head * ramp if index else head, source[:, start + overlap : start + hop]]
        tail = source[:, start + hop : start + segment]
    return torch.cat(pieces, 1)[:, :length].double()


def _best(distances: Any, is_quick: bool) -> int:
    """The quick search looks at every 64th place, and then at three on each side, in ever finer steps."""
    if not is_quick:
        return min(range(len(distances)), key=distances.__getitem__)
    best = (len(distances) + 1) // 2
    for step in (64, 16, 4, 1):
        reach = len(distances) if step == 64 else 3 * step
        near = [best + side * gap for side in (-1, 1) for gap in range(step, reach + 1, step)]
        best = min([best] + [place for place in near if 0 <= place < len(distances)], key=distances.__getitem__)
    return best
