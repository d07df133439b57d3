"""NumPy. These plans run in the middle of `import torch`, so they stay small."""

from typing import Iterator

from torchcompat.engine import Change, Wrap
from torchcompat.patches.records import PatternsFromTables, neighbour
from torchcompat.source.patterns import Call


@neighbour(
    "numpy-names",
    "numpy",
    "1.23",
    errors=["module 'numpy' has no attribute", "was removed in the NumPy 2.0 release", "module 'numpy.lib' has no"],
    fix="np.float, np.Inf, np.product and the other removed names work, unless a library only probes for them",
    edit="use the builtin or today's name: float for np.float, np.inf for np.Inf, np.prod for np.product",
    patterns=PatternsFromTables("retired_names", "numpy"),
)
def names() -> Iterator[Change]:
    from torchcompat.engine.removed_names import serve

    from .tables import NAMES

    for home, table in NAMES.items():
        yield from serve(home, table)


@neighbour(
    "numpy-fromstring",
    "numpy",
    "2.3",
    errors=["The binary mode of fromstring is removed"],
    fix="np.fromstring reads bytes",
    edit="write np.frombuffer(data, dtype).copy()",
    patterns=[
        Call("numpy.fromstring", without=(3, "sep")),
        Call("numpy.fromstring", argument=(3, "sep"), equals=[""]),
    ],
)
def fromstring() -> Iterator[Change]:
    from .from_bytes import from_bytes

    yield Wrap("numpy.fromstring", handler=from_bytes)
