"""Each family of layers, in each spelling, against the same call with every tensor cast by hand."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torchcompat
from tests.harm.outcomes import map_tensors, tensors_in
from tests.processes import python, write
from tests.tensors import RELEASE, close, identical, signal, with_fixed_weights

pytestmark = [
    pytest.mark.releases(ci="1.0 1.8 1.13 2.16"),
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.usefixtures("mixed_dtypes"),
]
HALVES = [torch.float16] + ([torch.bfloat16] if RELEASE >= (1, 8) else [])
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=[pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
    ),
]
#: The first release that has it, the module, and the shapes of its inputs.
MODULES = [
    ((1, 0), "nn.Conv1d(4, 4, 3, dilation=2, groups=2)", [(2, 4, 8)]),
    ((1, 0), "nn.Conv2d(2, 3, 2)", [(2, 2, 3, 3)]),
    ((1, 0), "nn.Conv3d(2, 3, 2)", [(1, 2, 3, 3, 3)]),
    ((1, 0), "nn.ConvTranspose1d(4, 4, 4, 2)", [(2, 4, 8)]),
    ((1, 0), "nn.ConvTranspose2d(2, 3, 2)", [(2, 2, 3, 3)]),
    ((1, 0), "nn.Linear(4, 3)", [(2, 4)]),
    ((1, 2), "nn.Bilinear(4, 3, 2)", [(2, 4), (2, 3)]),
    ((1, 0), "nn.PReLU()", [(2, 4)]),
    ((1, 0), "nn.LayerNorm(4)", [(2, 3, 4)]),
    ((1, 0), "nn.GroupNorm(2, 4)", [(2, 4, 5)]),
    ((1, 0), "nn.BatchNorm1d(4)", [(2, 4, 5)]),
    ((1, 0), "nn.InstanceNorm1d(4, affine=True, track_running_stats=True)", [(2, 4, 5)]),
    ((1, 0), "nn.LSTM(4, 3, 2, bidirectional=True)", [(5, 2, 4)]),
    ((1, 0), "nn.GRU(4, 3)", [(5, 2, 4), (1, 2, 3)]),
    ((1, 0), "nn.RNN(4, 3)", [(5, 2, 4)]),
    ((1, 0), "nn.LSTMCell(4, 3)", [(2, 4)]),
    ((1, 0), "nn.GRUCell(4, 3)", [(2, 4), (2, 3)]),
    ((1, 6), "nn.MultiheadAttention(4, 2)", [(3, 2, 4)] * 3),
    ((1, 6), "nn.TransformerEncoderLayer(4, 2, 8, 0.0)", [(3, 2, 4)]),
]
#: Each takes two matrices.
PRODUCTS = [
    ((1, 0), "a @ b; torch.matmul(a, b); a.matmul(b); torch.mm(a, mat2=b); a.mm(b); a.mv(b[0]); torch.dot(a[0], b[0])"),
    ((1, 0), "torch.bmm(a[None], b[None]); torch.addmm(a, a, b); a[None].baddbmm(a[None], b[None]); F.linear(a, b)"),
    ((1, 0), "torch.einsum('ij,jk->ik', [a, b]); torch.tensordot(a, b, 1); F.conv1d(a[None], weight=b[..., None])"),
    ((1, 13), "torch.linalg.multi_dot([a, b, a]); torch.inner(a, b); torch.cdist(a, b); torch.linalg.matmul(a, b)"),
    ((2, 0), "F.scaled_dot_product_attention(a[None], b[None], b[None], attn_mask=b)"),
]
HALF_OPS = """
    F.leaky_relu(x, 0.1); F.leaky_relu(x * 1, 0.1, True); F.gelu(x); F.glu(x); F.softplus(x); F.elu(x); x.tanh()
    torch.sigmoid(x); F.softmax(x, -1); F.log_softmax(x, 1); x.abs().add(1).log(); x.exp().sqrt()
    x ** 2; x.cumsum(-1); x.std(-1); F.normalize(x); F.avg_pool1d(x, 2); F.max_pool1d(x, 2); F.pad(x, (2, 2), 'reflect')
    F.interpolate(x, scale_factor=2); F.interpolate(x, size=9, mode='linear'); x * torch.arange(4, dtype=x.dtype)
    x * torch.hann_window(4, dtype=x.dtype); (x * 1).clamp_(max=0.5)
"""
if RELEASE >= (1, 13):
    HALF_OPS += "torch.special.expit(x); torch.special.erf(x); torch.special.softmax(x, -1); torch.special.sinc(x)"


def each(text):
    return [source.strip() for line in text.splitlines() for source in line.split(";") if source.strip()]


def outcome(function, inputs, weights=()):
    """The first result, then the gradients."""
    inputs = [each.detach().requires_grad_() for each in inputs]
    result = tensors_in(function(*inputs))[0]
    leaves = [*inputs, *weights]
    gradients = torch.autograd.grad((result.float() * signal(*result.shape).to(result.device)).sum(), leaves)
    assert [each.dtype for each in gradients] == [each.dtype for each in leaves]
    return [result, *gradients]


def bare(job):
    """What the job gives without the group, or None if it raises an error by which `run` knows to name the group."""
    torchcompat.disable("mixed-dtypes")
    try:
        return job()
    except (RuntimeError, ValueError) as error:
        texts = [text for patch in torchcompat.patches.registry.select(["mixed-dtypes"], "") for text in patch.errors]
        texts += ["Found dtype", "Given groups"]  # 1.13 words PReLU's as a loss's, and does not transpose.
        assert any(text in str(error) for text in texts), str(error)
        return None
    finally:
        torchcompat.enable("mixed-dtypes")


def pairs():
    """The input's dtype, the weights', and the result's. CPU half can hardly do arithmetic before 1.6."""
    yield torch.float64, torch.float32, torch.float32
    yield torch.float32, torch.float64, torch.float64
    for half in HALVES if RELEASE >= (1, 6) else ():
        yield from [(half, torch.float32, torch.float32), (torch.float32, half, torch.float32), (half, half, half)]
    if len(HALVES) == 2:
        yield torch.float16, torch.bfloat16, torch.float32


def assert_within_rounding(got, wanted, *dtypes):
    epsilon = max({"torch.float16": 1e-3, "torch.bfloat16": 8e-3}.get(str(dtype), 1e-6) for dtype in dtypes)
    for ours, exact in zip(got, wanted):
        assert (ours.double() - exact).norm() <= 16 * epsilon * max(exact.norm(), 1), dtypes


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("source, shapes", [row[1:] for row in MODULES if row[0] <= RELEASE], ids=lambda v: str(v)[:20])
def test_module(source, shapes, device, monkeypatch):
    if hasattr(torch.backends.cudnn, "allow_tf32"):
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    for given, own, returned in pairs():
        module = with_fixed_weights(eval(source)).to(device, own)
        exact, twin = copy.deepcopy(module).double(), copy.deepcopy(module)
        inputs = [signal(*shape, phase=index).to(device, given) for index, shape in enumerate(shapes)]
        got = outcome(module, inputs, list(module.parameters()))
        wanted = outcome(exact, [each.double() for each in inputs], list(exact.parameters()))
        assert_within_rounding(got + list(module.buffers()), wanted + [b.double() for b in exact.buffers()], given, own)
        assert {each.dtype for each in module.state_dict().values() if each.is_floating_point()} == {own}
        native = bare(lambda: outcome(twin, inputs, list(twin.parameters())))  # noqa: B023
        if native is not None and native[0].shape == got[0].shape:  # 1.13 may not transpose a convolution.
            assert identical(got[0], native[0])
        elif "Transformer" not in source:  # Its residual sums promote by themselves.
            assert got[0].dtype == returned, (given, own)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("source", [source for since, text in PRODUCTS if since <= RELEASE for source in each(text)])
def test_product(source, device):
    function = eval("lambda a, b: " + source)
    for first, second, _ in pairs():
        inputs = [signal(3, 3).to(device, first), signal(3, 3, phase=1).to(device, second)]
        got = outcome(function, inputs)
        assert_within_rounding(got, outcome(function, [each.double() for each in inputs]), first, second)
        has_double_weight = second is torch.float64 and source.startswith(("F.linear", "F.conv"))
        if bare(lambda: outcome(function, inputs)) is None:  # noqa: B023
            assert got[0].dtype == (second if first is second or has_double_weight else torch.float32)


@pytest.mark.releases(since="1.6", reason="the CPU cannot add halves")
@pytest.mark.parametrize("source", each(HALF_OPS))
def test_op_without_a_half_kernel_returns_half(source):
    function = eval("lambda x: " + source)
    for half in HALVES:
        x = signal(2, 3, 4).to(half)
        got = outcome(function, [x])
        assert got[0].dtype == half
        assert_within_rounding(got, outcome(function, [x.double()]), half)


@pytest.mark.releases(since="1.13", reason="has no fast path")
@pytest.mark.parametrize("given, own", [(torch.half, torch.half), (torch.half, torch.float), (torch.float, torch.half)])
def test_fast_paths_of_inference(given, own):
    layer = with_fixed_weights(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)).to(own).eval()
    x, padding = signal(2, 3, 4).to(given), torch.tensor([[False] * 3, [False, False, True]])
    with torch.no_grad():
        for run in (lambda m, x: m(x), lambda m, x: m.self_attn(x, x, x)[0], lambda m, x: stacked(m, x, padding)):
            assert_within_rounding([run(layer, x)], [run(copy.deepcopy(layer).double(), x.double())], torch.half)


def stacked(layer, x, padding):
    return nn.TransformerEncoder(layer, 2).eval()(x, src_key_padding_mask=padding)[:, :2]


def test_packed_sequence_with_a_state():
    rnn, x = with_fixed_weights(nn.LSTM(4, 3)), signal(3, 2, 4)
    state = (signal(1, 2, 3), signal(1, 2, 3, phase=1))
    got = rnn(nn.utils.rnn.pack_padded_sequence(x.double(), [3, 2]), map_tensors(torch.Tensor.double, state))
    assert identical(got[0].data, rnn(nn.utils.rnn.pack_padded_sequence(x, [3, 2]), state)[0].data)


def test_a_float64_parameter_or_target_of_a_write_is_not_narrowed():
    exact, x = nn.Parameter(torch.full((2, 2), 1 + 2.0**-40, dtype=torch.float64)), torch.eye(2)
    assert identical(x @ exact.t(), exact)
    total = exact.detach().clone()
    assert total.addmm_(x, x) is total and identical(total, exact + x.double())


@pytest.mark.releases(since="1.6", reason="the CPU cannot add halves")
def test_one_norm_takes_half_and_float_before_one_backward():
    norm, x = nn.BatchNorm1d(4).half(), signal(2, 4, 5)
    (norm(x.half()).float() * norm(x)).sum().backward()
    assert close(norm.running_mean, 0.19 * x.mean((0, 2))) and close(norm.weight.grad, torch.full((4,), 20.0))


def test_the_trial_draws_no_random_number():
    rnn, x = nn.GRU(4, 3, 3, dropout=0.5), signal(6, 2, 4)
    results = []
    for given in (x.double(), x):
        torch.manual_seed(0)
        results += [rnn(given)[0], torch.rand(2)]
    assert identical(results[0], results[2]) and identical(results[1], results[3])


SIZED = [
    ((1, 0), "torch.einsum('ij,jk->ik', [signal(3, n).double(), signal(n, 3)])"),
    ((1, 13), "torch.cdist(signal(n, 3).bfloat16(), signal(2, 3, phase=1).bfloat16())"),
    ((1, 8), "F.conv1d(signal(1, n, 16 * n), signal(2, n, 3), signal(2).bfloat16())"),
    ((1, 8), "F.conv_transpose1d(signal(1, n, 16 * n), signal(n, 2, 3), signal(2).half())"),
]


@pytest.mark.parametrize("sizes", [(1, 40), (40, 1)])
@pytest.mark.parametrize("source", [source for since, source in SIZED if since <= RELEASE])
def test_a_call_of_one_size_does_not_decide_for_another(source, sizes, monkeypatch):
    monkeypatch.setattr("torchcompat.patches.torch.dtype_support._refused", {})
    function = eval("lambda n: " + source)
    results = [function(size) for size in sizes]
    for size, got in zip(sizes, results):
        native = bare(lambda: function(size))  # noqa: B023
        assert native is None or identical(got, native)


def test_a_half_bias_is_read_rightly():
    x, weight, bias = signal(1, 4, 16), signal(4, 4, 3), signal(4).half()
    assert identical(F.conv1d(x, weight, bias), F.conv1d(x, weight, bias.float()))


def test_real_mistakes_still_raise_and_do_not_spoil_the_next_call():
    with pytest.raises(RuntimeError):
        torch.ones(2, 2, 2, 2, 3).double() @ torch.ones(4, 2)
    assert (torch.ones(2, 2, 2, 2, 3).double() @ torch.ones(3, 2)).dtype == torch.float32
    with pytest.raises(RuntimeError):
        nn.Conv1d(1, 1, 1)(torch.ones(1, 1, 4, dtype=torch.int16))


@pytest.mark.releases(since="1.6", reason="scripts no RNN")
def test_float32_layers_still_script_and_a_mix_traces():
    model, x = nn.Sequential(nn.Conv1d(4, 4, 3), nn.GroupNorm(2, 4), nn.Linear(6, 4), nn.GRU(4, 2)), signal(2, 4, 8)
    assert close(torch.jit.script(model)(x)[0], model(x)[0])
    assert close(torch.jit.trace(model, x.flip(0).double())(x.double())[0], model(x)[0])


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
@pytest.mark.parametrize(
    "given, own", [(torch.float, torch.float), (torch.half, torch.float), (torch.float, torch.half)]
)
def test_compile_gains_no_break(given, own):
    class Model(nn.Sequential):
        def forward(self, x):
            x = super().forward(x)
            x = F.scaled_dot_product_attention(x, x.to(given), x) @ torch.einsum("bij,bik->bjk", x, x.to(given))
            return torch.stft(x.flatten(1).to(given), 6, return_complex=True).abs() + torch.exp(1j * x.mean()).angle()

    model = with_fixed_weights(Model(nn.Conv1d(4, 4, 3), nn.LayerNorm(6), nn.Linear(6, 4))).to(own)
    model.append(nn.BatchNorm1d(4).to(own))
    twin, x = copy.deepcopy(model), signal(2, 4, 8).to(given)
    torch._dynamo.reset()
    got = outcome(torch.compile(model, fullgraph=True, backend="aot_eager", dynamic=given is torch.half), [x])
    wanted = outcome(twin, [x])
    assert got[0].dtype == wanted[0].dtype
    assert_within_rounding([*got, model[3].running_var], [*wanted, twin[3].running_var], given, own)


PROGRAM = """\
    import torch
    x = torch.ones(1, 2, 4)
    torch.nn.Conv1d(2, 2, 1)(x.half())
    torch.nn.Conv1d(2, 2, 1).half()(x)
"""


def test_a_failed_run_names_the_group_and_the_report_gives_each_line_its_edit(tmp_path):
    write(tmp_path / "speak.py", PROGRAM)
    failed = python("-m", "torchcompat", "run", "speak.py", cwd=tmp_path)
    assert "try again with --enable mixed-dtypes (" in failed.stderr.splitlines()[-1], failed.stderr
    done = python("-m", "torchcompat", "run", "--enable", "mixed-dtypes", "--report", "speak.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    lines = {line.split()[0]: line.partition("conv1d got ")[2] for line in done.stderr.splitlines() if line}
    assert lines["speak.py:3"] == "float16 and float32: pass the input as .float()"
    assert lines["speak.py:4"].startswith("float16 and float32, and its weights are cast on every call")
