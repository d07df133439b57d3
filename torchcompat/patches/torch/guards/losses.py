"""Checks for class targets and probabilities."""

from functools import lru_cache
from typing import Any, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import by_name

from .ranges import INDEX_DTYPES, Range, first_fault, is_ordinary, readable


def _classes(scores: Any, dim: int, target: Any) -> Optional[Range]:
    """None for probabilities as targets, which no kernel asserts on."""
    labels = readable(target)
    if labels is None or labels.dtype not in (*INDEX_DTYPES, torch.uint8) or not is_ordinary(scores):
        return None
    count = scores.size(dim) if scores.dim() > 1 else scores.numel()
    return Range("target", labels.long(), 0, count - 1, "{} classes".format(count))


def nll_loss(
    input: Any, target: Any, weight: Any = None, size_average: Any = None, ignore_index: int = -100, *_: Any, **__: Any
) -> Optional[str]:
    return _unless_ignored(_classes(input, 1, target), ignore_index)


def linear_cross_entropy(input: Any, linear_weight: Any, target: Any, **options: Any) -> Optional[str]:
    ignored = options.get("ignore_index")
    return _unless_ignored(_classes(linear_weight, 0, target), -100 if ignored is None else ignored)


def _unless_ignored(rule: Optional[Range], ignore_index: int) -> Optional[str]:
    if rule is None:
        return None
    reason = "{} (ignore_index is {})".format(rule.reason, ignore_index)
    return first_fault([rule._replace(reason=reason, exempt=rule.values == ignore_index)])


def multi_margin_loss(input: Any, target: Any, *_: Any, **__: Any) -> Optional[str]:
    rule = _classes(input, -1, target)
    return None if rule is None else first_fault([rule])


def multilabel_margin_loss(input: Any, target: Any, *_: Any, **__: Any) -> Optional[str]:
    rule = _classes(input, -1, target)
    if rule is None:
        return None
    # A negative target ends its row. The GPU reads no further, while the CPU checks the whole row.
    ended = (rule.values < 0).long().cumsum(-1) > 0 if rule.values.device.type == "cuda" else None
    return first_fault([rule._replace(low=-1, exempt=ended)])


def ctc_loss(
    log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any, *_: Any, **__: Any
) -> Optional[str]:
    """Most releases check no label here, and read beyond the scores."""
    rule = _classes(log_probs, -1, targets)
    if rule is None:
        return None
    device = rule.values.device
    # A blocking copy to the GPU would be a second wait.
    lengths = torch.as_tensor(target_lengths).to(device, non_blocking=device.type == "cuda").reshape(-1, 1).long()
    padding = torch.arange(targets.size(-1), device=device) >= (lengths if targets.dim() == 2 else lengths.sum())
    return first_fault([rule._replace(exempt=padding)])


def binary_cross_entropy(input: Any, target: Any, *_: Any, **__: Any) -> Optional[str]:
    scores, labels = readable(input), readable(target)
    if scores is None or labels is None:
        return None
    ranges = [Range("input", scores, 0, 1, "a probability (logits go to binary_cross_entropy_with_logits)")]
    if _refuses_targets_above_one():
        ranges.append(Range("target", labels, 0, 1, "a probability"))
    return first_fault(ranges)


@lru_cache(maxsize=None)
def _refuses_targets_above_one() -> bool:
    """Older releases compute a loss for any target, and a call that works is never refused."""
    half: Tensor = torch.full((1,), 0.5, dtype=torch.float, device="cpu")
    try:
        torch._C._nn.binary_cross_entropy(half, half + 1)
    except RuntimeError:
        return True
    return False


#: By the function's name in `torch.nn.functional`.
_CHECKS = by_name(nll_loss, linear_cross_entropy, multi_margin_loss, multilabel_margin_loss, ctc_loss)
_CHECKS.update(cross_entropy=nll_loss, binary_cross_entropy=binary_cross_entropy)
LOSSES = {"torch.nn.functional." + name: check for name, check in _CHECKS.items()}
