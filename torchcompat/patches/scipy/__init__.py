"""SciPy. Its subpackages are imported one by one, and these patches wait for each."""

from functools import partial
from typing import Iterator

from torchcompat.engine import Change, Wrap
from torchcompat.engine.effects import OnceImported
from torchcompat.patches.records import PatternsFromTables, neighbour
from torchcompat.source.patterns import Call


@neighbour(
    "scipy-names",
    "scipy",
    "1.3",
    errors=["from 'scipy.signal'", "module 'scipy.signal' has no attribute", "cannot import name 'logsumexp'"],
    fix="scipy.signal's windows, integrate.trapz, misc.logsumexp and SciPy's other moved names are restored",
    edit="take windows from scipy.signal.windows, and NumPy's functions from numpy",
    patterns=PatternsFromTables("retired_names", "scipy"),
)
def names() -> Iterator[Change]:
    from torchcompat.engine.removed_names import serve

    from .tables import NAMES

    for home, table in NAMES.items():
        yield OnceImported(home, partial(serve, home, table))


@neighbour(
    "scipy-filters",
    "scipy",
    "1.14",
    errors=["unexpected keyword argument 'nyq'"],
    fix="firwin, firwin2 and firls take `nyq`, and remez takes `Hz`",
    edit="write fs=2 * nyq, or fs=Hz",
    patterns=[Call("scipy.signal.{firwin firwin2 firls}", keywords="nyq"), Call("scipy.signal.remez", keywords="Hz")],
)
def filters() -> Iterator[Change]:
    from .calls import RATES, name_rate

    def plan() -> Iterator[Change]:
        for name, (keyword, factor) in RATES.items():
            yield Wrap("scipy.signal." + name, handler=partial(name_rate, keyword, factor))

    yield OnceImported("scipy.signal", plan)
