"""Rewritten programs behave as they do under plain Python. Most of these need no torch."""

import sys

import pytest

from tests.processes import passes, python, write

pytestmark = pytest.mark.releases(ci="1.0 1.6 1.13 2.16")
GUARDED = ("-m", "torchcompat", "run", "--guard")

LANGUAGE = '''
    """The docstring."""
    from __future__ import division
    import enum, inspect, pickle, traceback
    from typing import Dict, List

    class Log:
        def __getitem__(self, key):
            print("get", key)
            return 1
        def __setitem__(self, key, value):
            print("set", key, value)
        def __delitem__(self, key):
            print("del", key)

    def say(value):
        print("evaluated", type(value).__name__)
        return value

    log, i, Item = Log(), 1, int
    say(log)[say(1)] = say(2)
    say(log)[say(1), say(2):say(3), ...] += say(4)
    del say(log)[say(1)]
    log[i], (log[i + 1], *log[i + 2]) = 5, (6, 7)
    for log[i] in "ab":
        pass
    log[i]: List[Item] = 3
    print(f"{log[i]}", [log[j] for j in range(2)], (lambda: log[i])(), Dict[str, List[Item]])

    class Body(dict):
        __private = [7, 8]
        second = __private[i]
        def first(self, values: List[Item] = __private[i - 1:]) -> List[Item]:
            return self.__private[i - 1], super().copy().get(values[i])

    class Colour(enum.Enum):
        RED = Body().first()[i - 1]

    def generate():
        yield log[(yield)]

    def fail(values):
        return (values
            [
                len(values)
            ])

    generator = generate()
    print(next(generator), generator.send(9), list(Colour), Body.first.__annotations__, sorted(vars(Body)), __doc__)
    print(inspect.getsource(fail), pickle.loads(pickle.dumps(fail)) is fail)
    print([name for name in globals() if not name.startswith("__")], type(__loader__))
    try:
        fail([])
    except IndexError:
        print(traceback.format_exc())
'''


def both(folder, *words, **options):
    """The outcome of a plain run, which the guarded run must repeat."""
    guarded, plain = (python(*start, *words, cwd=folder, **options) for start in (GUARDED, ()))
    assert (guarded.returncode, guarded.stdout, guarded.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    return plain


def test_the_language_keeps_its_meaning(tmp_path):
    write(tmp_path / "language.py", LANGUAGE)
    for words in (["language.py"], ["-m", "language"]):
        assert both(tmp_path, *words).returncode == 0


@pytest.mark.skipif(sys.version_info < (3, 7), reason="annotations are kept as text from 3.7")
def test_annotations_keep_their_text(tmp_path):
    source = "from __future__ import annotations\ndef f(x: List[int]) -> Dict[a, b]: return x[f]\ny: Set[a]\n"
    write(tmp_path / "main.py", source + "print(f.__annotations__, __annotations__)")
    assert "List[int]" in both(tmp_path, "main.py").stdout


@pytest.mark.parametrize(
    "ending, status", [("sys.argv[len(sys.argv)]", 1), ("sys.exit(3)", 3), ("def broken(:", 1), ("pass", 0)]
)
def test_the_main_script_starts_and_ends_as_pythons_own(tmp_path, ending, status):
    source = """
        import runpy, sys
        print(__name__, __file__, __spec__, __package__, __cached__, vars(__loader__), sys.argv, sys.path)
        print(input(), runpy._run_module_as_main.__module__, len(sys.path_hooks), __debug__)
        {}
    """
    write(tmp_path / "folder" / "main.py", source.format(ending))
    assert both(tmp_path, "-O", "folder/main.py", "--flag", stdin="typed\n").returncode == status


def test_a_folder_runs_as_a_program_and_a_missing_script_is_reported(tmp_path):
    write(tmp_path / "app" / "__main__.py", "import sys; print(sys.path[len([])], __spec__.name)")
    assert both(tmp_path, "app").returncode == 0
    assert both(tmp_path, "missing.py").returncode == 2


def test_only_the_users_later_imports_are_rewritten_and_no_cache_holds_them(tmp_path):
    for name in ("early", "late", "by_path", "after", "site-packages/installed"):
        write(tmp_path / (name + ".py"), "def pick(x, i): return x[i]")
    write(tmp_path / "deep.py", "x = [1]; total = " + "+".join(["x[len(x) - 1]"] * 900))
    (tmp_path / "latin.py").write_bytes(b"# coding: latin-1\ntext = '\xe9'; letter = text[len('')]\n")
    source = """
        import importlib.util, pathlib, sys, torchcompat
        from importlib.machinery import SourceFileLoader

        sys.path.append("site-packages")
        import early
        torchcompat.enable("guards")
        import late, installed, deep, latin
        by_path = SourceFileLoader("by_path", pathlib.Path("by_path.py")).get_code("by_path")
        torchcompat.disable("guards")
        import after

        rewritten = [module for module in (early, late, installed, after) if module.pick.__code__.co_names]
        assert rewritten == [late] and len(by_path.co_names) > 1 and late.pick("ab", 1) == "b"
        assert deep.total == 900 and ord(latin.letter) == 0xE9
        assert "torch" not in sys.modules and "get_code" not in vars(SourceFileLoader)
    """
    passes(tmp_path, source, PYTHONDONTWRITEBYTECODE="")
    assert sorted(path.name.split(".")[0] for path in (tmp_path / "__pycache__").iterdir()) == ["after", "early"]
    # Nor does a plain run's cache hide a module from the guard.
    done = python(*GUARDED, "-c", "import early; assert early.pick.__code__.co_names", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_pytest_still_explains_its_asserts(tmp_path):
    write(tmp_path / "model.py", "def pick(x, i): return x[i]")
    write(tmp_path / "test_it.py", "from model import pick\ndef test(): assert len(pick.__code__.co_names) == 5")
    done = python(*GUARDED, "-m", "pytest", "-q", cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "where 1 = len(('__torchcompat_watch__',))" in done.stdout


def test_the_main_script_is_rewritten_in_spawned_children_too(tmp_path):
    source = """
        import multiprocessing

        def pick(index):
            import torch
            return torch.zeros(3)[torch.tensor([index])]

        if __name__ == "__main__":
            assert "__torchcompat_watch__" in pick.__code__.co_names
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(pick, [3])
    """
    done = python(*GUARDED, write(tmp_path / "train.py", source), cwd=tmp_path)
    assert done.returncode == 1
    assert "IndexError: subscript: index 3 at position [0]" in done.stderr
    assert "train.py:6, in __mp_main__.pick" in done.stderr
