"""In which module of the model a fault lies, and at which of the user's lines."""

from types import FrameType
from typing import List, Optional

from torch.nn import Module

from torchcompat.engine.callers import outward, users_frame


def with_whereabouts(fault: str) -> str:
    frames = list(outward())
    lines = [fault]
    module = next((each for each in map(_running_module, frames) if each is not None), None)
    if module is not None:
        path = _path_to(module, frames)
        lines.append("Module: {}{}".format(type(module).__name__, ", at " + path if path else ""))
    user = users_frame()
    if user is not None:
        place = user.f_code.co_filename, user.f_lineno, user.f_globals.get("__name__"), user.f_code.co_name
        lines.append("Called from {}:{}, in {}.{}".format(*place))
    return "\n  ".join(lines)


def _running_module(frame: FrameType) -> Optional[Module]:
    code = frame.f_code
    first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    return first if issubclass(type(first), Module) and code.co_varnames[0] == "self" else None


def _path_to(module: Module, frames: List[FrameType]) -> Optional[str]:
    """From the largest model that a caller holds. It need not be running: a script may call `model.encoder(x)`."""
    models = {
        id(value): value
        for frame in frames
        for value in list(frame.f_locals.values())
        if issubclass(type(value), Module) and "_modules" in vars(value) and value is not module
    }
    paths = [
        "{}.{}".format(type(model).__name__, name)
        for model in models.values()
        for name, member in Module.named_modules(model)
        if member is module
    ]
    return max(paths, key=lambda path: path.count("."), default=None)
