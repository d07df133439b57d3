"""Finding a value that is out of its range, with one wait for the GPU at most."""

from typing import Any, Iterable, List, NamedTuple, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import find
from torchcompat.engine.lookup import look_up
from torchcompat.engine.tensors.modes import runs_eagerly

INDEX_DTYPES = (torch.int64, torch.int32)
_PLAIN = (Tensor, torch.nn.Parameter)
_OVERRIDES = ("__torch_function__", "__torch_dispatch__", "__getitem__", "__setitem__")
_capturing = find("torch.cuda.is_current_stream_capturing")


class Range(NamedTuple):
    """`values` must lie from `low` to `high`, both included, except where `exempt` is true."""

    noun: str
    values: Tensor
    low: int
    high: int
    #: Where the bounds come from, as in "a table of 148 rows".
    reason: str
    exempt: Optional[Tensor] = None


def is_ordinary(value: Any) -> bool:
    """A dense tensor with real values, whose class gives indices no meaning of its own."""
    kind = type(value)
    if kind not in _PLAIN and not (issubclass(kind, Tensor) and _overrides_nothing(kind)):
        return False
    dense = value.layout == torch.strided and not getattr(value, "is_nested", False)
    return dense and value.device.type in ("cpu", "cuda")


def _overrides_nothing(kind: type) -> bool:
    return all(any(look_up(kind, name, None) is look_up(base, name, None) for base in _PLAIN) for name in _OVERRIDES)


def readable(value: Any) -> Optional[Tensor]:
    """The tensor, if its values can be read now without a tracer, a transform or a CUDA graph noticing."""
    if not is_ordinary(value):
        return None
    if type(value) not in _PLAIN:
        value = Tensor._make_subclass(Tensor, value.detach())
    return value if runs_eagerly(value, value) and not is_capturing(value.device) else None


def readable_index(value: Any) -> Optional[Tensor]:
    """Any other dtype is a mistake that torch reports itself."""
    index = readable(value)
    return index if index is not None and index.dtype in INDEX_DTYPES else None


def is_capturing(device: torch.device) -> bool:
    """A wait for the GPU would abort the capture of a CUDA graph."""
    return device.type == "cuda" and _capturing is not None and _capturing()


def first_fault(ranges: Iterable[Range]) -> Optional[str]:
    """The first value out of range, described."""
    ranges = [each for each in ranges if each.values.numel()]
    verdicts = [_accepted(each).all() for each in ranges]
    if all(_on_host(verdicts)):
        return None
    return next(_describe(each) for each, verdict in zip(ranges, verdicts) if not verdict)


def _accepted(rule: Range) -> Tensor:
    """Asks what is inside the range, so that NaN is not."""
    values = rule.values.detach()
    # In a narrow dtype the bounds would wrap round, and old releases cannot compare halves on the CPU.
    if not values.is_floating_point() or values.element_size() < 4:
        values = values.float() if values.is_floating_point() else values.long()
    accepted = (values >= rule.low) & (values <= rule.high)
    return accepted if rule.exempt is None else accepted | rule.exempt


def _on_host(verdicts: List[Tensor]) -> List[Any]:
    """Those on a GPU come back in one copy."""
    remote = [verdict for verdict in verdicts if verdict.device.type != "cpu"]
    fetched = torch.stack([verdict.to(remote[0].device) for verdict in remote]).tolist() if remote else []
    return fetched + [verdict.item() for verdict in verdicts if verdict.device.type == "cpu"]


def _describe(rule: Range) -> str:
    refused = _accepted(rule).reshape(-1).cpu() == 0
    places = torch.arange(len(refused), device="cpu").masked_select(refused)  # nonzero() warns on 1.5 and 1.6.
    offset = int(places[0])
    values = rule.values.detach().to("cpu", torch.double if rule.values.is_floating_point() else torch.long)
    value = values.reshape(-1)[offset].item()
    position: List[int] = []
    for size in reversed(rule.values.shape):
        offset, coordinate = divmod(offset, size)
        position.insert(0, coordinate)
    where = " at position {}".format(position) if position else ""
    valid = "the valid range is {} to {}".format(rule.low, rule.high) if rule.low <= rule.high else "no value is valid"
    message = "{} {}{} is out of range for {}: {}. Out of range: {} of {} values."
    return message.format(rule.noun, value, where, rule.reason, valid, len(places), rule.values.numel())
