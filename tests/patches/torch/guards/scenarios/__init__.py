"""User code that runs under `torchcompat run --guard`, all in one process. Each `@scenario` is a test."""

import importlib
from contextlib import contextmanager

import pytest

import torchcompat

MODULES = ["operations", "subscripts", "reports", "tools", "switches"]
SCENARIOS = {}


def scenario(function):
    """One that takes `device` is run on the CPU, and on the GPU if there is one."""
    name = "{}.{}".format(function.__module__.rpartition(".")[2], function.__name__)
    for device in ("cpu", "cuda") if function.__code__.co_argcount else (None,):
        SCENARIOS[name + ("-" + device if device else "")] = function, [device] if device else []
    return function


def load():
    for module in MODULES:
        importlib.import_module("." + module, __name__)
    return SCENARIOS


def refused(call, *texts):
    """The message of the guard's error, which holds these texts."""
    with pytest.raises(IndexError, match="Called from") as caught:
        call()
    assert caught.type is IndexError
    for text in texts:
        assert text in str(caught.value), str(caught.value)
    return str(caught.value)


@contextmanager
def unguarded():
    torchcompat.disable("guards")
    try:
        yield
    finally:
        torchcompat.enable("guards")
