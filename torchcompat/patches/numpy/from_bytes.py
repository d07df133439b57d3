"""The binary mode of `numpy.fromstring`."""

import sys
from typing import Any

from torchcompat.engine import DECLINED, Args, Function, Kwargs


def from_bytes(original: Function, args: Args, kwargs: Kwargs) -> Any:
    call = dict(zip(("string", "dtype", "count", "sep"), args), **kwargs)
    malformed = len(call) != len(args) + len(kwargs) or not {"string", "dtype", "count", "sep"}.issuperset(call)
    if malformed or "string" not in call or call.get("sep") not in ("", None):
        return DECLINED
    data = call["string"].encode() if isinstance(call["string"], str) else call["string"]
    # A copy, as it was: the buffer's own view would be read-only.
    return sys.modules["numpy"].frombuffer(data, call.get("dtype", float), call.get("count", -1)).copy()
