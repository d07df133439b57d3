"""Modules, functions and argument forms that torch has moved or removed."""

import sys
import typing
from typing import Iterator

from torchcompat.engine.api import Change, Importable, Releases, Supply, SupplyClass, Wrap, find, patch, running
from torchcompat.engine.rows import Moved, supply_from
from torchcompat.engine.supplies import SuppliedModule
from torchcompat.source.patterns import Call, CustomRule, Import, Name

_OURS = ".torch.moved.removed"
_COLLECTIVES = "{all_gather all_reduce broadcast reduce reduce_scatter}_multigpu"
_PLATEAU = "torch.optim.lr_scheduler.ReduceLROnPlateau"


@patch(
    "six",
    errors=["No module named 'torch._six'", "cannot import name 'container_abcs'"],
    fix="torch._six is restored, with the names that it had for Python 3",
    edit="use the standard library: collections.abc, math.inf, str and int",
    since="1.9",
    probed=True,
    patterns=[
        Name("torch._six", since="2.0"),
        Name("torch._six.container_abcs", edit="import collections.abc as container_abcs"),
        Name("torch._six.{int_classes FileNotFoundError builtins istuple queue StringIO}"),
        Name("torch._six.PY37", since="1.11"),
    ],
)
def patch_six() -> Iterator[Change]:
    if find("torch._six.container_abcs") is not None:
        return
    from .six import NAMES

    module = SuppliedModule("torch._six", patch_six, NAMES)
    if find("torch._six") is None:
        yield Supply("torch._six", value=module)
    elif sys.version_info >= (3, 7):
        yield Supply("torch._six.__getattr__", value=module.__getattr__, counted=False)
    else:
        missing = [name for name in NAMES if find("torch._six." + name) is None]
        yield from (Supply("torch._six." + name, value=NAMES[name], counted=False) for name in missing)


@patch(
    "moved-modules",
    errors=["No module named 'torch.tensor'", "No module named 'torch._overrides'"],
    fix="torch._overrides and torch.tensor can be imported from again",
    edit="import from torch.overrides, or take Tensor from torch",
    since="1.7",
    patterns=[
        Import("torch._overrides", edit="import from torch.overrides"),
        Import("torch.tensor", since="1.9", edit="from torch import Tensor"),
    ],
)
def moved_modules() -> Iterator[Change]:
    for old, new in (("torch._overrides", "torch.overrides"), ("torch.tensor", "torch._tensor")):
        if old not in sys.modules and new in sys.modules:
            names = {name: value for name, value in vars(sys.modules[new]).items() if not name.startswith("__")}
            yield Importable(SuppliedModule(old, moved_modules, names))


@patch(
    "removed-names",
    errors=["has no attribute 'get_trace_graph'", "has no attribute 'all_reduce_multigpu'"],
    fix="removed functions of torch.jit, testing, distributed and utils.data are restored",
    edit="use the successor: use_deterministic_algorithms, torch.rand, jit.trace, or a plain collective",
    since="1.4",
    rows=[
        Moved("torch.jit", "1.4", _OURS, "get_trace_graph"),
        Moved("torch.jit", "1.9", _OURS, "optimize_frozen_module"),
        Moved("torch", "1.10", _OURS, "is_deterministic set_deterministic"),
        Moved("torch.testing", "1.10", _OURS, "rand_like randn_like"),
        Moved("torch.testing", "2.0", _OURS, "rand randn"),
    ],
    patterns=[
        Name("torch.utils.data.BufferedShuffleDataset", since="1.9", edit="shuffle in your own IterableDataset"),
        Name("torch.distributed." + _COLLECTIVES, since="2.2", edit="drop `_multigpu`, and pass one tensor"),
    ],
)
def removed_names() -> Iterator[Change]:
    if running(Releases(since="1.9")) and find("torch.utils.data.BufferedShuffleDataset") is None:
        from .shuffling import BufferedShuffleDataset

        homes = "torch.utils.data.dataset.BufferedShuffleDataset", "torch.utils.data.BufferedShuffleDataset"
        yield SupplyClass(*homes, value=BufferedShuffleDataset)
    if find("torch.distributed.all_reduce") and find("torch.distributed.all_reduce_multigpu") is None:
        from . import multigpu

        yield from supply_from(multigpu, "torch.distributed", _COLLECTIVES)


@patch(
    "star-imports",
    errors=["name 'Tuple' is not defined", "name 'List' is not defined", "name 'math' is not defined"],
    fix="a star import from torch.nn.functional or torch.nn.init brings the names that those modules once imported",
    edit="import Tuple, List and Union from typing, and math and torch yourself",
    since="2.7",
    probed=True,
)
def star_imports() -> Iterator[Change]:
    if not running(Releases(since="2.0")):
        return
    for name in ("List", "Tuple", "Union", "Optional", "Callable"):
        if find("torch.nn.functional." + name) is None:
            yield Supply("torch.nn.functional." + name, value=getattr(typing, name), counted=False)
    exported = find("torch.nn.init.__all__")
    if exported is not None:
        imported = [name for name in ("math", "warnings", "torch", "Tensor") if find("torch.nn.init." + name)]
        yield Supply("torch.nn.init.__all__", value=[*exported, *imported])


@patch(
    "old-arguments",
    errors=["'lengths' argument should be a 1D CPU int64 tensor", "multiple values for argument 'threshold'"],
    fix="pack_padded_sequence takes lengths on any device, and ReduceLROnPlateau takes `verbose` fifth, as up to 1.6",
    edit="pass lengths.cpu() to pack_padded_sequence, and no `verbose` to ReduceLROnPlateau",
    since="1.7",
    patterns=[
        CustomRule("device-lengths", edit="pass lengths.cpu()", when="the lengths are on a GPU"),
        Call(_PLATEAU, positional=5, keywords="threshold", edit="drop the fifth argument"),
    ],
)
def patch_old_arguments() -> Iterator[Change]:
    from .old_arguments import bring_lengths_to_cpu, move_fifth_verbose

    inlined = running(Releases(since="2.2"))  # Before, torch.compile knows by identity that it must not read this one.
    yield Wrap("torch.nn.utils.rnn.pack_padded_sequence", handler=bring_lengths_to_cpu, inlined=inlined)
    yield Wrap(_PLATEAU + ".__init__", handler=move_fifth_verbose, inlined=True)


# VITS and Glow-TTS set MASTER_PORT to 80000.
@patch(
    "master-port",
    errors=["port must have value from 0 to 65535", "_distributed_c10d.TCPStore(host_name"],
    fix="a MASTER_PORT above 65535 is cut to its low 16 bits, as old releases did",
    edit="set MASTER_PORT to a port, such as 29500",
    since="1.10",
    probed=True,
)
def master_port() -> Iterator[Change]:
    from .old_arguments import cut_port_to_16_bits

    path = "torch.distributed.rendezvous._create_c10d_store"
    # 1.10 has no check of its own, but its TCPStore refuses the port.
    if find(path) and ("65535" in str(find(path).__code__.co_consts) or running(Releases("1.10", "1.11"))):
        yield Wrap(path, handler=cut_port_to_16_bits)
