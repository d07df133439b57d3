import os
import random
import socket
import sys
from unittest import mock

import torch
import torch.distributed
from torch import nn

from tests.patches.torch.oracle import case
from tests.tensors import signal, with_fixed_weights


@case("six", native=(1, 2))
def names_of_six():
    from torch._six import container_abcs, inf, int_classes, string_classes, with_metaclass

    class Meta(type):
        pass

    class Symbols(with_metaclass(Meta, list)):
        pass

    kinds = isinstance(b"mel", string_classes), isinstance(3, int_classes), isinstance({}, container_abcs.Mapping)
    return kinds, inf > 1e300, type(Symbols) is Meta, Symbols.__bases__ == (list,)


@case("six", native=(1, 8), since=(1, 6))
def py37_means_that_or_later():
    from torch._six import PY37

    return PY37 is (sys.version_info >= (3, 7))


@case("moved-modules", native=(1, 6))
def tensor_from_its_old_module():
    from torch.tensor import Tensor

    return isinstance(torch.tensor([1.0]), Tensor)


@case("moved-modules", native=(1, 6), since=(1, 5))
def overrides_from_their_old_module():
    from torch._overrides import has_torch_function

    return has_torch_function((signal(1),))


@case("removed-names", native=(1, 2))
def graph_of_a_trace():
    trace, output = torch.jit.get_trace_graph(nn.Tanh(), (signal(2),))
    return "aten::tanh" in [node.kind() for node in trace.graph().nodes()], output


@case("removed-names", native=(1, 8))
def noise_from_testing():
    results = []
    for name in ("rand_like", "randn_like"):
        torch.manual_seed(0)
        noise = getattr(torch.testing, name)(signal(3))
        torch.manual_seed(0)
        results.append(torch.equal(noise, getattr(torch, name)(noise)))
    return results


@case("removed-names", native=(1, 13), since=(1, 10))
def noise_by_shape():
    return list(torch.testing.rand(2, 3).shape), str(torch.testing.randn(2, dtype=torch.double).dtype)


@case("removed-names", native=(1, 8), since=(1, 8))
def deterministic_switch():
    torch.set_deterministic(True)
    inside = torch.is_deterministic()
    torch.set_deterministic(False)
    return inside, torch.is_deterministic()


@case("removed-names", native=(1, 8), since=(1, 8))
def buffered_shuffle():
    random.seed(7)
    return list(torch.utils.data.BufferedShuffleDataset(range(12), 4))


@case("removed-names", native=(1, 8), since=(1, 8))
def frozen_module_is_optimized():
    model = with_fixed_weights(nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2))).eval()
    frozen = torch.jit.freeze(torch.jit.script(model), None, False)
    torch.jit.optimize_frozen_module(frozen)
    return "batch_norm" in str(frozen.graph), frozen(signal(1, 1, 1, 2))


@case("removed-names", native=(1, 13), since=(1, 13))
def collectives_over_lists():
    dist = torch.distributed
    dist.init_process_group("gloo", init_method="file://" + os.path.abspath("store"), rank=0, world_size=1)
    try:
        values, gathered = signal(2), torch.zeros(2)
        dist.all_reduce_multigpu([values], async_op=True).wait()
        dist.broadcast_multigpu([values], 0)
        dist.reduce_multigpu([values], 0, dist.ReduceOp.MAX)
        dist.all_gather_multigpu([[gathered]], [values])
        return gathered
    finally:
        dist.destroy_process_group()


@case("star-imports", native=(1, 13), since=(1, 13))
def names_that_star_imports_brought():
    names = {}
    exec("from torch.nn.functional import *; from torch.nn.init import *", names)
    initializers = {}
    exec("from torch.nn.init import *", initializers)
    return eval("[Tuple[int].__args__, List[int].__args__] == [(int,)] * 2 and Union[int] is int", names), eval(
        "math.floor(torch.ones(1).item()), warnings.__name__", initializers
    )


@case("master-port", native=(1, 8), since=(1, 6))
def port_above_65535():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = 2**16 + free.getsockname()[1]
    with mock.patch.dict(os.environ, MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port)):
        torch.distributed.init_process_group("gloo", "env://", rank=0, world_size=1)
    try:
        return torch.distributed.get_world_size()
    finally:
        torch.distributed.destroy_process_group()
