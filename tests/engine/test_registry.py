"""The engine on a library of our own, so that torch stays as it is."""

import contextlib
import sys
import types
import warnings

import pytest
import torch  # noqa: F401  (The registry reads its version.)
from hypothesis import given
from hypothesis import strategies as st

from torchcompat.engine import Releases, Supply, Wrap, patch
from torchcompat.engine.registry import Registry


@contextlib.contextmanager
def toy_library():
    module = sys.modules["toy"] = types.ModuleType("toy")
    module.spell = module.alias = lambda: ""
    try:
        yield module
    finally:
        del sys.modules["toy"]


@pytest.fixture
def toy():
    with toy_library() as module:
        yield module


def make(name, plan, group="letters"):
    return patch(name, group=group, errors=[], fix="", releases=Releases())(plan)


def letter(name, group="letters"):
    return make(name, lambda: [Wrap("toy.spell", "toy.alias", handler=lambda call, *_: call() + name)], group)


def started(*patches, **environment):
    registry = Registry(patches)
    registry.configure(environment)
    registry.start()
    return registry


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans())))
def test_patches_on_one_name_come_and_go_in_any_order(steps):
    with toy_library() as toy:
        before, on = dict(vars(toy)), set("abc")
        registry = started(*map(letter, "abc"))
        for name, wanted in steps:
            registry.switch(registry.select([name], "test"), wanted)
            on = on | {name} if wanted else on - {name}
            assert sorted(toy.spell()) == sorted(on) and toy.spell is toy.alias
        registry.switch(registry.patches, False)
        assert all(vars(toy)[name] is before[name] for name in {*before, *vars(toy)})


def test_another_librarys_patch_over_ours_survives(toy):
    registry = started(letter("a"))
    ours = toy.spell
    toy.spell = lambda: ours() + "!"
    registry.switch(registry.patches, False)
    assert toy.spell() == "!"


def test_broken_patch_is_undone_and_skipped_with_one_warning(toy):
    broken = make("broken", lambda: [Supply("toy.extra", value=1), Supply("toy.gone.name", value=2)])
    with pytest.warns(RuntimeWarning, match="skipped its patch broken .*toy.gone does not exist") as caught:
        registry = started(broken, letter("a"))
        registry.switch(registry.patches, True)
    assert len(caught) == 1 and not hasattr(toy, "extra") and toy.spell() == "a"
    assert [status.state for status in registry.report()] == ["failed", "active"]
    assert "toy.gone" in registry.report()[0].detail


def test_broken_patch_is_logged_when_warnings_are_errors(toy, caplog):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        started(make("broken", lambda: [1 / 0]))
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    "enable, disable, expected",
    [
        ("", "a", "bc"),
        ("", " letters, ", "c"),
        ("b", "letters", "bc"),
        ("letters", "all", "ab"),
        ("letters", "all,a", "b"),
        ("a", "a", "bc"),
    ],
)
def test_the_narrower_name_wins(toy, enable, disable, expected):
    started(letter("a"), letter("b"), letter("c", "other"), TORCHCOMPAT_ENABLE=enable, TORCHCOMPAT_DISABLE=disable)
    assert toy.spell() == expected
