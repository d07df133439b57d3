"""The engine on a library of our own, so that torch stays as it is."""

import contextlib
import sys
import threading
import types
import warnings
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchcompat.engine.api import OnceImported, Supply, Wrap, patch
from torchcompat.engine.options import obey_variables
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
    return patch(name, group=group, errors=[], fix="", library=None)(plan)


def letter(name, group="letters"):
    return make(name, lambda: [Wrap("toy.spell", "toy.alias", handler=lambda call, *_: call() + name)], group)


def started(*patches, **environment):
    registry = Registry(patches)
    obey_variables(registry, environment)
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


@pytest.fixture
def unimported(tmp_path, monkeypatch):
    """A package `late`, with a submodule that it does not import."""
    (tmp_path / "late").mkdir()
    (tmp_path / "late" / "__init__.py").write_text("__version__ = '3.1'")
    (tmp_path / "late" / "part.py").write_text("")
    monkeypatch.syspath_prepend(str(tmp_path))
    yield
    for name in ("late", "late.part"):
        sys.modules.pop(name, None)


def for_late(name, plan, since="3"):
    return patch(name, group="late", errors=[], fix="", since=since, library="late")(plan)


def test_patch_waits_for_its_library_and_reads_that_librarys_version(unimported):
    registry = started(
        for_late("old", lambda: [Supply("late.old", value=1)]),
        for_late("new", lambda: [Supply("late.new", value=2)], since="4"),
    )
    assert [status.state for status in registry.report()] == ["waiting"] * 2 and "late" not in sys.modules
    import late

    assert [status.state for status in registry.report()] == ["active", "unneeded"]
    assert late.old == 1 and not hasattr(late, "new")


def test_library_that_a_plan_imports_gets_its_patches(unimported):
    started(for_late("a", lambda: [Supply("late.a", value=1)]), make("b", lambda: __import__("late") and []))
    assert sys.modules["late"].a == 1


def test_broken_plan_for_a_submodule_does_not_break_its_import(unimported):
    registry = started(for_late("a", lambda: [OnceImported("late.part", lambda: [1 / 0])]))
    with pytest.warns(RuntimeWarning, match="skipped its patch a .ZeroDivisionError"):
        import late.part  # noqa: F401
    assert registry.report()[0].state == "failed"


def test_disabled_patch_stops_waiting_for_a_submodule(unimported):
    registry = started(for_late("a", lambda: [OnceImported("late.part", lambda: [Supply("late.part.a", value=1)])]))
    import late

    registry.switch(registry.patches, False)
    import late.part

    assert not hasattr(late.part, "a")
    registry.switch(registry.patches, True)
    assert late.part.a == 1


def test_late_and_early_patches_on_one_name_come_off_in_any_order(toy):
    before = toy.spell
    registry = started(make("a", lambda: [OnceImported("toy", letter("a").plan)]), letter("b"))
    assert toy.spell() == "ab"
    for name in "ab":
        registry.switch(registry.select([name], "test"), False)
    assert toy.spell is before


def test_displaced_patch_is_reported_and_put_back(toy):
    bare = toy.spell
    with mock.patch.object(toy, "spell", lambda: "mock"):
        registry = started(letter("a"))
        assert toy.spell() == "mocka"
    assert toy.spell is bare and registry.report()[0].state == "displaced"
    registry.switch(registry.patches, True)
    assert toy.spell() == toy.alias() == "a" and registry.report()[0].state == "active"


def test_patch_under_another_librarys_wrapper_is_still_active(toy):
    registry = started(letter("a"))
    ours = toy.spell
    toy.spell = lambda: ours() + "!"
    registry.switch(registry.patches, True)
    assert toy.spell() == "a!" and registry.report()[0].state == "active"


def test_start_does_not_wait_for_an_import_in_another_thread(unimported, tmp_path, toy):
    toy.begun, toy.go_on = threading.Event(), threading.Event()
    (tmp_path / "late" / "__init__.py").write_text("import toy; toy.begun.set(); toy.go_on.wait(60); __version__ = '3'")
    thread = threading.Thread(target=__import__, args=("late",))
    thread.start()
    toy.begun.wait(60)
    registry = started(for_late("a", lambda: [Supply("late.a", value=1)]))
    assert registry.report()[0].state == "waiting"
    toy.go_on.set()
    thread.join()
    assert sys.modules["late"].a == 1
