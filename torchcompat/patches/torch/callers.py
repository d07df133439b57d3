"""Whose call a handler is looking at."""

import sys
from typing import Any

from torchcompat.engine import wrapper
from torchcompat.engine.callers import is_users


def called_by_user() -> bool:
    """Whether the call that a handler is looking at stands in the user's code.

    The frames of the handler's module are passed over with the wrapper's, since patches stack on one function.
    """
    frame: Any = sys._getframe(1)
    ours = frame.f_globals, vars(wrapper)
    while frame is not None and (frame.f_globals is ours[0] or frame.f_globals is ours[1]):
        frame = frame.f_back
    return frame is not None and is_users(frame.f_code.co_filename)
