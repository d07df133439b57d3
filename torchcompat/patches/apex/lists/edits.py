"""Obeying what a program has added to the lists, or taken from them."""

from typing import Any, Dict, Iterator, Tuple

from . import functional_overrides, tensor_overrides, torch_overrides

_LISTS = "SEQUENCE_CASTS", "CASTS", "FP16_FUNCS", "FP32_FUNCS"


def _listed() -> Dict[Tuple[Any, str], str]:
    """The list that each op is in, by its owner and name."""
    return {
        (module.MODULE, name): title
        for module in (functional_overrides, torch_overrides, tensor_overrides)
        for title in _LISTS
        for name in getattr(module, title, ())
    }


_obeyed = _listed()


def new_edits() -> Iterator[Tuple[Any, str, str]]:
    """The owner and name of each op that has moved since the last call, and the list that it is in now, or ""."""
    now = _listed()
    for owner, name in {**_obeyed, **now}:
        if now.get((owner, name)) != _obeyed.get((owner, name)) and hasattr(owner, name):
            yield owner, name, now.get((owner, name), "")
    _obeyed.clear()
    _obeyed.update(now)
