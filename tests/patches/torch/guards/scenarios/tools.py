"""Compilers, tracers and transforms see the program that they would see without the guards."""

import copy
import pickle
from typing import List

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.tensors import RELEASE, close, signal

from . import refused, scenario, unguarded


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(4, 4)

    def forward(self, ids):
        rows = self.table(ids)[ids].index_select(0, ids)
        return F.cross_entropy(rows + rows.gather(1, ids.view(-1, 1)), ids)


def since(*release):
    if release > RELEASE:
        pytest.skip("this torch lacks the tool")


def pick(x, index):
    # type: (Tensor, Tensor) -> Tensor
    return F.embedding(index, x).index_select(0, index) + torch.gather(x, 1, index.view(-1, 1))


def total(xs: List[torch.Tensor], first: int, index):
    return xs[first][index].sum()


@scenario
def scripting():
    x, ids = signal(4, 4), torch.tensor([1, 0, 3, 3])
    assert close(torch.jit.script(pick)(x, ids), pick(x, ids))
    if RELEASE >= (1, 2):
        model = Model()
        assert close(torch.jit.script(model)(ids), model(ids))
        assert close(torch.jit.script(total)([x], 0, ids), total([x], 0, ids))


@scenario
def tracing():
    def kinds():
        traced = torch.jit.trace(model, ids, check_trace=False)  # On 1.0 the nodes die with it.
        return [node.kind() for node in traced.graph.nodes()]

    model, ids = Model(), torch.tensor([1, 0, 3, 3])
    with unguarded():
        expected = kinds()
    assert kinds() == expected


@scenario
def pickling():
    model, ids = Model(), torch.tensor([1, 0, 3, 3])
    assert close(pickle.loads(pickle.dumps(copy.deepcopy(model)))(ids), model(ids))
    assert pickle.loads(pickle.dumps((F.embedding, pick))) == (F.embedding, pick)


@scenario
def fx():
    since(1, 8)
    from torch.fx import symbolic_trace

    model, ids = Model(), torch.tensor([1, 0, 3, 3])
    with unguarded():
        expected = symbolic_trace(model).code
    graph = symbolic_trace(model)
    assert graph.code == expected, (graph.code, expected)
    assert close(graph(ids), model(ids))


@scenario
def meta_tensors():
    since(2, 0)
    x, beyond = torch.empty(4, 3, device="meta"), torch.tensor([9, 9])
    for index in (beyond, beyond.to("meta")):
        assert x[index].shape == F.embedding(index, x).shape == (2, 3)


@scenario
def vmap():
    since(2, 0)
    x, ids = signal(4, 4), torch.tensor([[1, 0], [3, 3]])
    assert close(torch.vmap(lambda row: x[row] + F.embedding(row, x))(ids), 2 * x[ids])


@scenario
def compiling():
    since(2, 16)  # Once is enough: importing the compiler takes seconds.

    def record(graph, inputs):
        graphs.append([getattr(node.target, "__name__", node.op) for node in graph.graph.nodes])
        return graph.forward

    model, ids, graphs = Model(), torch.tensor([1, 0, 3, 3]), []
    assert close(torch.compile(model, backend=record, fullgraph=True)(ids), model(ids))
    torch.compiler.reset()
    with unguarded():
        torch.compile(model, backend=record, fullgraph=True)(ids)
    assert graphs[0] == graphs[1]
    refused(lambda: model(ids + 1))


@scenario
def cuda_graphs_and_waits(device):
    since(1, 13)
    if device == "cpu":
        pytest.skip("only a GPU is waited for")
    model, ids = Model().cuda(), torch.tensor([1, 0, 3, 3], device="cuda")
    graph, x = torch.cuda.CUDAGraph(), model.table.weight
    with torch.no_grad():
        expected = model(ids)
        with torch.cuda.graph(graph):
            loss = model(ids)
    graph.replay()
    assert close(loss, expected)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchronizing") as waits:
            x[ids, ids]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("synchronizing" in str(each.message) for each in waits) == 1


def reverse(values, out):
    for index in range(len(values)):
        out[len(values) - 1 - index] += values[index]
    return out


@scenario
def numba_compiles_the_code_as_written():
    if RELEASE not in [(1, 6), (2, 13)]:
        pytest.skip("each compilation takes seconds")
    numba = pytest.importorskip("numba")
    assert numba.njit(reverse)(torch.arange(3.0).numpy(), torch.zeros(3).numpy()).tolist() == [2, 1, 0]
