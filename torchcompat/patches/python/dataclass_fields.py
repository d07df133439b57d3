"""Defaults of dataclasses, by the rule of Python 3.10, which refused only a list, a dict and a set."""

import sys
from types import SimpleNamespace
from typing import Any

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs
from torchcompat.engine.lookup import look_up


def allow_unhashable(get_field: Function, args: Args, kwargs: Kwargs) -> Any:
    """Python reads the field without its default, which is put back afterwards."""
    dataclasses, (cls, name) = sys.modules["dataclasses"], args[:2]
    given = look_up(cls, name, None)
    field = given if isinstance(given, dataclasses.Field) else dataclasses.field(default=given)
    default = field.default
    if type(default).__hash__ is not None or isinstance(default, (list, dict, set)):
        return DECLINED
    field.default = None
    try:
        return get_field(SimpleNamespace(**{"__module__": cls.__module__, name: field}), *args[1:], **kwargs)
    finally:
        field.default = default
