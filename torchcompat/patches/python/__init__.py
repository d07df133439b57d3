"""Python's own removals, and what concerns every library. This folder is loaded with the first of the others."""

from typing import Iterator

from torchcompat.engine.api import (
    Change,
    CustomRule,
    Importable,
    Library,
    Moved,
    OnceImported,
    Releases,
    Wrap,
    patch,
    running,
)
from torchcompat.engine.supplies import SuppliedModule
from torchcompat.patches import REMOVED_FROM_PYTHON

LIBRARY = Library("1.0:3.6 1.2:3.7 1.7:3.8 1.11:3.9 2.0:3.10 2.2:3.11 2.5:3.12 2.9:3.13", group="libraries")


@patch(
    "library-probes",
    errors=[],
    fix="a line that tests for a name, a module or a keyword that we supply is told what it would be told without us",
    edit="none: without us the test finds no such name",
    library=None,
)
def library_probes() -> Iterator[Change]:
    from .hidden_names import HiddenNames

    yield HiddenNames()


@patch(
    "python-names",
    group="python",
    since="3.8",
    errors=[
        "module 'collections' has no attribute",
        "from 'collections'",
        "module 'inspect' has no attribute 'getargspec'",
        "module 'time' has no attribute 'clock'",
        "No module named 'typing.io'",
        "'FileFinder' object has no attribute 'find_module'",
    ],
    fix="collections.Mapping, inspect.getargspec, time.clock, typing.io and other names that left Python are restored",
    edit="use the successor: collections.abc, inspect.getfullargspec, time.perf_counter, math.gcd or typing itself",
    rows=[Moved(*row) for row in REMOVED_FROM_PYTHON],
)
def python_names() -> Iterator[Change]:
    if running(Releases("3.13"), "python"):
        from . import removed

        for name in ("io", "re"):
            yield Importable(SuppliedModule("typing." + name, python_names, vars(getattr(removed, name))))


# https://github.com/python/cpython/issues/88840
@patch(
    "dataclass-defaults",
    group="python",
    since="3.11",
    errors=["is not allowed: use default_factory"],
    fix="a dataclass's default may be unhashable, as another dataclass is. A list, dict or set still raises",
    edit="write field(default_factory=Config) for Config()",
    patterns=[CustomRule("dataclass-default")],
)
def dataclass_defaults() -> Iterator[Change]:
    from .dataclass_fields import allow_unhashable

    yield OnceImported("dataclasses", lambda: [Wrap("dataclasses._get_field", handler=allow_unhashable)])


# https://docs.python.org/3/library/random.html
@patch(
    "random-arguments",
    group="python",
    since="3.11",
    errors=[
        "Population must be a sequence",
        "The only supported seed types are",
        "Random.shuffle() takes 2 positional arguments but 3 were given",
        "Random.shuffle() got an unexpected keyword argument 'random'",
    ],
    fix="random takes whole floats as bounds, a set to sample, any hashable seed, and shuffle's `random`",
    edit="write int(1e7), sample(sorted(items), k) and seed(int(value)), and drop shuffle's second argument",
)
def random_arguments() -> Iterator[Change]:
    from .random_calls import changes

    yield OnceImported("random", lambda: changes(random_arguments))
