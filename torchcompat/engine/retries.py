"""The probe rule, for calls: one that the program is ready to make another way gets the library's own error."""

import io
import linecache
import sys
from types import FrameType
from typing import Any, Dict, FrozenSet, Optional, Tuple

from . import probes
from .callers import is_ours, package_of
from .calls import DECLINED, Args, Function, Kwargs

#: How far below its `try` a call is looked for. Without one in reach, the file is not parsed.
_MOST_LINES = 20
_MOST_CODES = 10_000
#: Their functions only pass a call on, as `Tensor.stft` does to `torch.stft`.
_THIN_MODULES = "torch.tensor", "torch._tensor", "torch.functional", "torch.nn.functional"


class _Code:
    """What is known of a function that has made a call."""

    def __init__(self, frame: FrameType):
        self.code = code = frame.f_code  # Kept alive, so that no other code gets its id.
        #: Whether its own caller is the one to ask about.
        self.passes_calls_on = is_ours(code.co_filename) or frame.f_globals.get("__name__") in _THIN_MODULES
        self.may_have_a_try = bool(getattr(code, "co_exceptiontable", True)) and package_of(frame) != "torch"
        #: By the position of a call and the function called.
        self.retried_errors: Dict[Tuple[int, str], FrozenSet[str]] = {}


#: By the id of the code object.
_codes: Dict[int, _Code] = {}


def errors_that_the_caller_retries(function: str) -> Optional[FrozenSet[str]]:
    """Every call of a wrapped function asks, so the usual answer takes one look-up."""
    frame: Any = sys._getframe(1)
    while True:
        frame = frame.f_back
        if frame is None:
            return None
        code = _codes.get(id(frame.f_code)) or _remember_code(frame)
        if not code.passes_calls_on:
            break
    if not code.may_have_a_try or probes.rule is None:
        return None
    call = frame.f_lasti, function
    if call not in code.retried_errors:
        code.retried_errors[call] = _read_handlers(frame, function)
    return code.retried_errors[call]


# What `torch.compiler.assume_constant_result` does: dynamo calls it as it traces, and does not read it.
setattr(errors_that_the_caller_retries, "_dynamo_marked_constant", True)


def _remember_code(frame: FrameType) -> _Code:
    if len(_codes) > _MOST_CODES:
        _codes.clear()
    code = _codes[id(frame.f_code)] = _Code(frame)
    return code


def _read_handlers(frame: FrameType, function: str) -> FrozenSet[str]:
    from torchcompat.source.blocks import parse, source_of
    from torchcompat.source.fallbacks import retried_errors, try_around
    from torchcompat.source.subtractions import errors_after_subtraction

    source, line = source_of(frame.f_code.co_filename, frame.f_globals), frame.f_lineno or 0
    above = (linecache.getlines(frame.f_code.co_filename) or source.split("\n"))[max(line - _MOST_LINES, 0) : line]
    if not any(text.lstrip().startswith("try:") for text in above):
        return frozenset()
    block = try_around(parse(source), line)
    return errors_after_subtraction(block) if function == "-" else retried_errors(block, function)


def call_as_without_us(original: Function, args: Args, kwargs: Kwargs, errors: FrozenSet[str]) -> Any:
    """`DECLINED` if it fails with an error that the program's handler would miss, so that it needs us after all."""
    streams = [each for each in (*args, *kwargs.values()) if isinstance(each, io.IOBase) and each.seekable()]
    positions = [stream.tell() for stream in streams]
    try:
        return original(*args, **kwargs)
    except Exception as error:
        if errors.intersection(cls.__name__ for cls in type(error).__mro__):
            probes.rule.fire()
            raise
    for stream, position in zip(streams, positions):
        stream.seek(position)
    return DECLINED
