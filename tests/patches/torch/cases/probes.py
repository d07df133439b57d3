import runpy
from pathlib import Path

from tests.patches.torch.oracle import case
from tests.processes import write
from tests.tensors import RELEASE


@case("library-probes", native=(1, 13))
def library_tells_the_release_by_a_name():
    home, name = ("torch.cuda", "amp") if RELEASE < (1, 5) else ("torch.jit", "get_trace_graph")
    library = write(
        Path("site-packages", "asks.py").absolute(), "import torch\nHAS = hasattr({}, {!r})".format(home, name)
    )
    return runpy.run_path(str(library))["HAS"]
