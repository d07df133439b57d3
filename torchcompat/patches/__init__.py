"""One folder per library, named as the library is imported. Each is loaded when its library is.

Two are loaded only when a program misses something, so what they restore is listed here: see `engine.triggers`.
"""

import sys

from torchcompat.engine.registry import Registry

_OURS = ".python.removed"
_ABCS = """
    AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container Coroutine Generator Hashable
    ItemsView Iterable Iterator KeysView Mapping MappingView MutableMapping MutableSequence MutableSet Reversible
    Sequence Set Sized ValuesView
"""
_ASSERTS = """
    assert_=assertTrue failUnless=assertTrue failIf=assertFalse assertEquals=assertEqual failUnlessEqual=assertEqual
    assertNotEquals=assertNotEqual failIfEqual=assertNotEqual assertAlmostEquals=assertAlmostEqual
    assertNotAlmostEquals=assertNotAlmostEqual failUnlessRaises=assertRaises assertRaisesRegexp=assertRaisesRegex
    assertRegexpMatches=assertRegex assertNotRegexpMatches=assertNotRegex
"""
#: The arguments of a `Moved` row each. See "Removed" in https://docs.python.org/3/whatsnew/ for that release.
REMOVED_FROM_PYTHON = [
    ("time", "3.8", "time", "clock=perf_counter" if sys.platform == "win32" else "clock=process_time"),
    ("base64", "3.9", "base64", "encodestring=encodebytes decodestring=decodebytes"),
    ("fractions", "3.9", _OURS, "gcd"),
    ("threading.Thread", "3.9", "threading.Thread", "isAlive=is_alive"),
    ("wave", "3.9", "wave", "openfp=open"),
    ("collections", "3.10", "collections.abc", _ABCS),
    ("inspect", "3.11", _OURS, "ArgSpec getargspec formatargspec"),
    ("configparser", "3.12", "configparser", "SafeConfigParser=ConfigParser"),
    ("configparser.RawConfigParser", "3.12", _OURS, "readfp"),
    ("importlib", "3.12", _OURS, "find_loader"),
    # What pkgutil.walk_packages yields. A trigger needs a top-level module, which importlib.machinery is not.
    ("_frozen_importlib_external.FileFinder", "3.12", _OURS, "find_module"),
    ("unittest.TestCase", "3.12", "unittest.TestCase", _ASSERTS),
    ("typing", "3.13", _OURS, "io re"),
    ("pkgutil", "3.14", _OURS, "find_loader"),
]
#: A setting turns on a patch of these subjects that must see the user's modules being compiled, before the library.
ACT_BEFORE_THEIR_IMPORT = {"torch": ["written_for"]}
#: The folders of the group `stand-ins`, which `run` turns on without loading them.
STAND_INS = "apex", "tensorflow"
#: In the same form, the functions that began to refuse some arguments.
_REFUSING = [
    ("dataclasses", "3.11", "", "_get_field()"),
    ("random.Random", "3.11", "", "seed() sample() shuffle()"),
    ("random", "3.12", "", "_index()"),
]
#: The paths whose absence, or whose error, loads a folder.
TRIGGERS = {
    "pkg_resources": ["pkg_resources"],
    "python": [
        home + "." + word.partition("=")[0]
        for home, since, _, words in [*REMOVED_FROM_PYTHON, *_REFUSING]
        if sys.version_info >= (3, int(since[2:]))
        for word in words.split()
    ],
}

#: This process's patches, and which of them are on.
registry = Registry(package=sys.modules[__name__])
