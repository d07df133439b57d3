"""What left Python and setuptools. Where a program runs bare, it proves its own assertions; elsewhere we must."""

import sys

import pytest

from tests.processes import passes, python, write

pytestmark = pytest.mark.releases(ci="1.0 1.13 2.13 2.16")
#: The minor release of Python 3 that broke each.
PROGRAMS = {
    "import time; assert 0 < time.clock() <= time.clock()": 8,
    "import base64; assert base64.decodestring(base64.encodestring(b'a')) == b'a'": 9,
    "from fractions import gcd; assert [gcd(4, -6), gcd(-4, 0), gcd(1.5, 0.25)] == [-2, -4, 0.25]": 9,
    "import threading; assert threading.main_thread().isAlive() and not threading.Thread().isAlive()": 9,
    "import collections.abc; from collections import Mapping; assert Mapping is collections.abc.Mapping": 10,
    "import inspect; assert inspect.getargspec(lambda a, b=1, **k: 0) == (['a', 'b'], None, 'k', (1,))": 11,
    """
    import inspect
    def f(a, b: int = 1, *c, d="x", **e) -> str: pass
    assert inspect.formatargspec(*inspect.getfullargspec(f)) == "(a, b: int=1, *c, d='x', **e) -> str"
    """: 11,
    """
    import configparser, io
    parser = configparser.ConfigParser()
    parser.readfp(io.StringIO("[a]\\nb=1"))
    assert parser["a"]["b"] == "1" and configparser.SafeConfigParser().sections() == []
    """: 12,
    "import importlib; assert importlib.find_loader('json') and importlib.find_loader('absent') is None": 12,
    """
    import json, pkgutil
    finder = next(pkgutil.walk_packages(json.__path__))[0]
    assert finder.find_module("json.decoder").path == json.decoder.__file__ and finder.find_module("absent") is None
    """: 12,
    # The numbers are those of Python 3.8.
    """
    import fractions, random
    from random import randint
    random.seed(3)
    assert [randint(0, 1e7), random.randrange(2.0, 9, fractions.Fraction(3))] == [3992383, 8]
    assert random.Random(1).randrange(1e3) == 137
    for bound in 2.5, "3", float("inf"):
        try:
            raise SystemExit(random.randrange(bound))
        except (TypeError, ValueError, OverflowError):
            pass
    """: 12,
    """
    import fractions, pickle, random
    from random import sample, seed, shuffle
    seed(fractions.Fraction(-7))
    items = list(range(5))
    shuffle(items, random.random)
    random.Random(fractions.Fraction(2)).shuffle(items, random=None)
    assert [sample({1, 2, 3, 4}, 2), random.sample({5: 0, 6: 0}.keys(), k=1), items] == [[3, 2], [6], [1, 4, 2, 0, 3]]
    assert pickle.loads(pickle.dumps(random.shuffle))
    """: 11,
    "import unittest; unittest.TestCase().assertEquals(1, 1.0)": 12,
    "import typing; from typing.io import TextIO; assert TextIO is typing.TextIO": 13,
    "from typing import re, Match; assert re.Match is Match": 13,
}
DATACLASSES = """
    from dataclasses import dataclass, field, fields
    @dataclass
    class Inner:
        rate: int = 1
    @dataclass
    class Outer:
        first: Inner = Inner()
        second: Inner = field(default=Inner(2), metadata={"help": "kept"})
    assert Outer() == Outer(Inner(1), Inner(2)) and Outer().first is Outer.first is fields(Outer)[0].default
    assert fields(Outer)[1].metadata["help"] == "kept"
    for mutable in [], {}, set():
        try:
            dataclass(type("Wrong", (), {"__annotations__": {"a": object}, "a": mutable}))
        except ValueError:
            continue
        raise SystemExit("a shared {} was accepted".format(mutable))
"""
if sys.version_info >= (3, 7):
    PROGRAMS[DATACLASSES] = 11


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda source: source.strip()[:40])
def test_removed_from_python(tmp_path, source):
    program = write(tmp_path / "old.py", source)
    assert (python(program).returncode == 0) == (sys.version_info < (3, PROGRAMS[source]))
    assert passes(tmp_path, "import torchcompat, old").stderr == ""


def test_nothing_is_loaded_before_a_miss_and_tests_for_a_name_are_answered_as_bare(tmp_path):
    source = """
        import collections, dataclasses, inspect, sys, threading, time, typing
        from collections import abc
        dataclasses.make_dataclass("Plain", [("a", int, 1)])
        assert "torchcompat.engine.record" not in sys.modules
        print(hasattr(threading.Thread, "isAlive"), hasattr(time, "clock"), getattr(inspect, "getargspec", 0) != 0)
        try:
            from collections import Iterable
        except ImportError:
            print("its own Iterable")
        try:
            import typing.io
        except ImportError:
            print("its own typing.io")
        try:
            import pkg_resources
        except ImportError:
            print("its own pkg_resources")
        import random
        try:
            random.sample({1, 2}, 1)
        except TypeError:
            print("its own sorting")
    """.replace("dataclasses, ", "dataclasses, " if sys.version_info >= (3, 7) else "")
    source = source if sys.version_info >= (3, 7) else source.replace("dataclasses.make", "# ")
    assert passes(tmp_path, "\n        import torchcompat" + source).stdout == passes(tmp_path, source).stdout


@pytest.mark.parametrize("use", ["", "collections.Mapping"])
def test_disable_leaves_python_as_it_was(tmp_path, use):
    source = """
        import collections, configparser, inspect, sys, threading, typing
        owners = collections, configparser.RawConfigParser, inspect, threading.Thread, typing
        def state():
            return [vars(each).get(name) for each in owners for name in ("__getattr__", "isAlive", "readfp")]
        before = state(), list(sys.meta_path)
        import torchcompat
        {}
        torchcompat.disable()
        assert (state(), sys.meta_path) == before
    """
    passes(tmp_path, source.format(use))


def test_pkg_resources(tmp_path):
    write(tmp_path / "my_voice/__init__.py", "RATE = 8000")
    write(tmp_path / "my_voice/data/a.txt", "hello")
    write(tmp_path / "my_voice-1.2.dist-info/entry_points.txt", "[voices]\nlow = my_voice:RATE.real")
    metadata = "Name: my_voice\nVersion: 1.2\nProvides-Extra: gpu\nRequires-Dist: wrapt\n"
    write(tmp_path / "my_voice-1.2.dist-info/METADATA", metadata + "Requires-Dist: absent; extra == 'gpu'\n")
    source = """
        import pkg_resources as p, pytest
        from pkg_resources import DistributionNotFound, get_distribution, packaging, parse_version

        found = get_distribution("My-Voice>=1")
        assert (str(found), found.key, found.parsed_version) == ("my-voice 1.2", "my-voice", parse_version("1.2.0"))
        assert found == get_distribution("my_voice") != get_distribution("wrapt")
        assert len({found, get_distribution("my_voice")}) == 1 and not found < found and found in p.working_set
        assert parse_version("1.10") > parse_version("1.9") and str(packaging.version.parse("v1")) == "1"
        assert [each.key for each in p.require("my_voice")] == ["my-voice", "wrapt"]
        assert "my-voice" in {each.key for each in p.working_set} & set(p.working_set.by_key)
        with pytest.raises(DistributionNotFound, match="'absent.*' distribution was not found and is required by my-v"):
            p.require("my_voice[gpu]")
        with pytest.raises(DistributionNotFound, match="required by the application"):
            get_distribution("absent")
        with pytest.raises(p.VersionConflict):
            get_distribution("my_voice<1")
        with pytest.raises(p.UnknownExtra):
            found.requires(["tpu"])
        first, second = p.parse_requirements("# A comment\\nA_b[x]>=1.0 # Another\\n\\nc")
        assert (first.key, first.specs, first.extras, str(second)) == ("a-b", [(">=", "1.0")], ("x",), "c")
        assert "1.1rc1" in first and "0.9" not in first and found in found.as_requirement()
        (entry,) = p.iter_entry_points("voices")
        assert (str(entry), entry.load(), entry.dist.version) == ("low = my_voice:RATE.real", 8000, "1.2")
        assert p.load_entry_point("my_voice", "voices", "low") == 8000
        assert p.resource_string("my_voice", "data/a.txt") == b"hello"
        assert open(p.resource_filename(p.Requirement.parse("my_voice"), "my_voice/data/a.txt")).read() == "hello"
        assert p.resource_listdir("my_voice", "data") == ["a.txt"] and not p.resource_exists("my_voice", "b.txt")
    """
    program = write(tmp_path / "old.py", source)
    assert (python(program).returncode == 0) == (python("-c", "import pkg_resources").returncode == 0)
    assert passes(tmp_path, "import torchcompat, old").returncode == 0
