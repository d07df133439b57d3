"""The fused ops under torch's compilers, transforms and training tools."""

import io

import pytest
import torch
from torch import nn

from tests.processes import passes
from tests.tensors import RELEASE, close, leaf, signal, with_fixed_weights, with_gradients
from torchcompat.ops import anti_aliased_snake, fused_add_tanh_sigmoid_multiply, snake

from . import plain

pytestmark = pytest.mark.filterwarnings("ignore")


def ours(a, b, alpha):
    return snake(snake(fused_add_tanh_sigmoid_multiply(a, b, 2), alpha), alpha, alpha + 1)


def theirs(a, b, alpha):
    return plain.snake(plain.snake(plain.gate(a, b, 2), alpha), alpha, alpha + 1)


if RELEASE >= (1, 7):  # Before that, TorchScript cannot read the anti-aliased Snake.
    ours_in_part, theirs_in_part = ours, theirs

    def ours(a, b, alpha):
        taps = torch.ones([12]).cumsum(0) / 78
        return anti_aliased_snake(ours_in_part(a, b, alpha), taps, taps, alpha)

    def theirs(a, b, alpha):
        taps = torch.ones([12]).cumsum(0) / 78
        return plain.anti_aliased_snake(theirs_in_part(a, b, alpha), taps, taps, alpha)


class Ours(nn.Module):
    def forward(self, a, b, alpha):
        return ours(a, b, alpha)


def inputs(length=3):
    return leaf(2, 4, length), leaf(2, 4, 1, phase=1), (signal(2) + 1.5).requires_grad_()


def checkpointed(**options):
    from torch.utils.checkpoint import checkpoint

    return lambda *arguments: checkpoint(ours, *arguments, **options)


def traced_by_fx():
    from torch.fx import symbolic_trace

    return symbolic_trace(Ours())


def traced_by_dispatch():
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(ours)(*[each.detach() * 0 + 1 for each in inputs()])


TOOLS = {
    "script": ((1, 0), lambda: torch.jit.script(ours)),
    "trace": ((1, 0), lambda: torch.jit.trace(ours, inputs(length=7))),
    "checkpoint": ((1, 0), lambda: checkpointed(**({"use_reentrant": True} if RELEASE >= (1, 11) else {}))),
    "checkpoint, not reentrant": ((1, 11), lambda: checkpointed(use_reentrant=False)),
    "fx": ((1, 8), traced_by_fx),
    "make_fx": ((1, 13), traced_by_dispatch),
    "vmap": ((2, 0), lambda: lambda a, b, alpha: torch.vmap(ours, (0, None, None))(a[None], b, alpha)[0]),
    "compile": ((2, 1), lambda: torch.compile(ours, fullgraph=True, backend="aot_eager")),
    "export": ((2, 2), lambda: torch.export.export(Ours(), inputs()).module()),
}


@pytest.mark.parametrize("tool", [name for name, (since, _) in TOOLS.items() if since <= RELEASE])
def test_values_and_gradients(tool):
    function, first, second = TOOLS[tool][1](), inputs(), inputs()
    assert all(map(close, with_gradients(function(*first), *first), with_gradients(theirs(*second), *second)))


@pytest.mark.releases(since="1.6", reason="there the count must be an int")
def test_scripted_caller_with_a_tensor_count():
    @torch.jit.script
    def layer(a, b, n_channels):
        return fused_add_tanh_sigmoid_multiply(a, b, n_channels)

    a, b, _ = inputs()
    assert close(layer(a.half(), b.half(), torch.IntTensor([2])), plain.gate(a, b, 2))
    with pytest.raises(Exception, match="twice n_channels|Exception"):
        layer(a[:, :3], b[:, :3], torch.IntTensor([2]))


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
def test_compiled_once_for_every_length_with_a_tensor_count():
    graphs, count, taps = [], torch.IntTensor([2]), signal(12)

    def layer(a, b, alpha):
        return anti_aliased_snake(snake(fused_add_tanh_sigmoid_multiply(a, b, count), alpha), taps, taps, alpha)

    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=lambda graph, _: graphs.append(1) or graph)
    for length in (5, 9, 33):
        assert close(compiled(*inputs(length)), layer(*inputs(length)))
    assert len(graphs) == 1


@pytest.mark.releases(since="2.0", reason="needs these modes of differentiation")
@pytest.mark.parametrize("strategy", ["forward-mode", "reverse-mode"])
def test_vectorised_jacobian(strategy):
    got = torch.autograd.functional.jacobian(ours, inputs(), vectorize=True, strategy=strategy)
    assert all(map(close, got, torch.autograd.functional.jacobian(theirs, inputs())))


@pytest.mark.releases(since="1.13", reason="needs autocast on the CPU")
def test_autocast_gives_the_plain_formulas_dtype():
    conv, (a, b, alpha) = with_fixed_weights(nn.Conv1d(4, 4, 1)), inputs()
    with torch.autocast("cpu"):
        gated = fused_add_tanh_sigmoid_multiply(conv(a), conv(b), 2)
        assert gated.dtype == plain.gate(conv(a), conv(b), 2).dtype == torch.bfloat16
        assert snake(gated, alpha).dtype == plain.snake(gated, alpha).dtype == torch.float32


def test_onnx_export():
    runtime = pytest.importorskip("onnxruntime")
    stream, names = io.BytesIO(), ["a", "b", "alpha"]
    options = {"dynamo": False} if RELEASE >= (2, 5) else {}
    torch.onnx.export(Ours(), inputs(), stream, input_names=names, dynamic_axes={"a": {2: "time"}}, **options)
    feed = {name: each.detach().numpy() for name, each in zip(names, inputs(length=9))}
    (result,) = runtime.InferenceSession(stream.getvalue()).run(None, feed)
    assert close(torch.from_numpy(result), theirs(*inputs(length=9)))


@pytest.mark.releases(since="1.7", reason="runs the same TorchScript as the tests above")
def test_distributed_data_parallel(tmp_path):
    passes(
        tmp_path,
        """
        import os, torch
        from tests.ops.test_tools import ours, signal, theirs, with_fixed_weights

        class Layer(torch.nn.Module):
            def __init__(self, activation):
                super().__init__()
                self.conv, self.alpha = torch.nn.Conv1d(4, 4, 1), torch.nn.Parameter(torch.ones(2))
                self.activation = activation

            def forward(self, x):
                return self.activation(self.conv(x), x, self.alpha).pow(2).mean()

        def work(rank):
            store = "file://" + os.path.abspath("store")
            torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
            shared, alone = with_fixed_weights(Layer(ours)), with_fixed_weights(Layer(theirs))
            parallel = torch.nn.parallel.DistributedDataParallel(shared)
            parallel(signal(2, 4, 5)[rank : rank + 1]).backward()
            alone(signal(2, 4, 5)).backward()
            for p, q in zip(shared.parameters(), alone.parameters()):
                assert torch.allclose(p.grad, q.grad, atol=1e-6)
            torch.distributed.barrier()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=2)
        """,
    )
