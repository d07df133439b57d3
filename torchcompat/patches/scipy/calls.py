"""SciPy's filter design, with the keywords that came before `fs`."""

from typing import Any

from torchcompat.engine import DECLINED, Args, Function, Kwargs

#: Each function's old keyword, and what turns its value into the sample rate.
RATES = {"firwin": ("nyq", 2), "firwin2": ("nyq", 2), "firls": ("nyq", 2), "remez": ("Hz", 1)}


def name_rate(keyword: str, factor: int, original: Function, args: Args, kwargs: Kwargs) -> Any:
    if keyword not in kwargs or (kwargs[keyword] is not None and kwargs.get("fs") is not None):
        return DECLINED
    call = dict(kwargs)
    value = call.pop(keyword)
    return original(*args, **(call if value is None else dict(call, fs=factor * value)))
