"""`fuse` takes a plain module for what it computes, and changes nothing else about it."""

import contextlib
import copy
import gc
import io
import pickle
import sys
import weakref
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch import nn, sin

import torchcompat
from benchmarks.bigvgan import MELS, AntiAliasedSnake, Downsampler, Generator, Snake, Upsampler
from tests.ops.plain import LAYOUTS
from tests.tensors import RELEASE, close, identical, signal

if RELEASE < (1, 7):
    pytest.skip("has no kernel to route to", allow_module_level=True)

from torchcompat.patches.torch.fuse import fuse

pytestmark = [pytest.mark.releases(ci="1.8 1.13 2.16"), pytest.mark.filterwarnings("ignore")]
POWER = 2
LOG = []


@pytest.fixture(scope="module", autouse=True)
def fusing():
    torchcompat.enable("fuse")
    yield
    torchcompat.disable("fuse")


def unfused():
    return mock.patch("torchcompat.patches.torch.fuse.modules._started", [])


def outcome(module, x):
    x = x.detach().requires_grad_()
    result = module(x)
    wanted = [x, *[each for each in module.parameters() if each.requires_grad]]
    gradients = torch.autograd.grad(result, wanted, signal(*result.shape, phase=2).to(result), allow_unused=True)
    return [result, *[each for each in gradients if each is not None]]


def fused_as(module, x=None):
    """Which of our ops the result came from. Values, gradients, dtypes and strides must be the module's own."""
    x = signal(2, 3, 20) if x is None else x
    got = outcome(module, x)
    with unfused():
        wanted = outcome(module, x)
    assert [each.dtype for each in got] == [each.dtype for each in wanted]
    assert all(close(ours, theirs, slack=10) for ours, theirs in zip(got, wanted))
    assert all(size == 1 or a == b for size, a, b in zip(got[0].shape, got[0].stride(), wanted[0].stride()))
    node = got[0].grad_fn
    while "Transpose" in node.name() or "Clone" in node.name() or "Copy" in node.name():
        node = next(each for each, _ in node.next_functions if each)
    return {"_SnakeBackward": "Snake", "_AntiAliasedSnakeBackward": "anti-aliased"}.get(node.name())


def module_of(forward, shape=(1, 3, 1)):
    module = type("Layer", (nn.Module,), {"forward": forward})()
    module.a, module.b = (nn.Parameter(signal(*shape, phase=phase) + 1.5) for phase in (0, 1))
    return module


def folded(self, x):
    shape = x.shape
    x = x.reshape(shape[0], shape[1], -1)
    return (x + (self.a + 1e-9).reciprocal() * torch.sin(self.a * x).pow(2)).reshape(shape)


def by_function(x, a, b, epsilon=1e-9):
    return x + (1.0 / (b + epsilon)) * pow(sin(x * a), POWER)


def lined_up(self, x):
    a, b = self.a.unsqueeze(0).unsqueeze(-1), self.b[None, :, None]
    return by_function(x, torch.exp(a), b.exp())


def checked(self, x):
    assert x.dim() == 3
    if self.a is None or (self.b is not None) is False:
        return x
    s = (self.a.to(x.dtype) * x).sin()
    return torch.add(s * s / (getattr(self, "c", self.b).type_as(x) + 1e-9), x)


@pytest.mark.parametrize("forward, shape", [(folded, (1, 3, 1)), (lined_up, (3,)), (lined_up, (1,)), (checked, (3, 1))])
def test_spellings_of_snake(forward, shape):
    assert fused_as(module_of(forward, shape)) == "Snake"


def test_other_ranks():
    assert fused_as(module_of(folded), signal(2, 3, 4, 5)) == fused_as(module_of(folded), signal(2, 3)) == "Snake"
    assert fused_as(module_of(checked, (3,)), signal(2, 3, 3)) is None
    assert fused_as(Snake(3), signal(2, 2, 3, 5)) is fused_as(Snake(3), signal(3, 5)) is None
    assert fused_as(Snake(3), signal(2, 1, 5)) is None


class WithLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.pad = nn.ReplicationPad1d(5)
        self.snake = Snake(3)
        self.register_buffer("taps", signal(3, 1, 12) / 3)
        self.rest = nn.Sequential(nn.ReplicationPad1d((5, 6)), nn.Conv1d(3, 3, 12, 2, groups=3, bias=False))
        self.rest.requires_grad_(False)

    def forward(self, x):
        x = F.conv_transpose1d(self.pad(x), self.taps, stride=(2,), padding=15, groups=3) * 2.0
        return self.rest(self.snake(x))


@pytest.mark.parametrize("length", [1, 2, 20])
def test_spellings_of_the_anti_aliased_snake(length):
    for module in (AntiAliasedSnake(3), WithLayers()):
        assert fused_as(module, signal(2, 3, length)) == "anti-aliased"


NEAR_MISSES = {
    "epsilon": lambda self, x: by_function(x, self.a, self.b, 1e-8),
    "cosine": lambda self, x: x + torch.cos(x * self.a) ** 2 / (self.a + 1e-9),
    "cube": lambda self, x: x + sin(x * self.a) ** 3 / (self.a + 1e-9),
    "doubled angle": lambda self, x: by_function(x, 2 * self.a, self.b),
    "no residual": lambda self, x: sin(x * self.a) ** 2 / (self.a + 1e-9),
    "scaled sum": lambda self, x: torch.add(x, sin(x * self.a) ** 2 / (self.a + 1e-9), alpha=2),
    "by length": lambda self, x: by_function(x, self.a, self.b) if x.size(2) != 20 else x * self.a,
    "by value": lambda self, x: by_function(x, self.a, self.b) if x.sum() > 1e9 else x * self.a,
    "by dtype": lambda self, x: by_function(x, self.a, self.b) if x.dtype != torch.float else x * self.a,
    "by dtype, with is": lambda self, x: x * self.a if x.dtype is torch.float else by_function(x, self.a, self.b),
    "by two dtypes": lambda self, x: by_function(x, self.a, self.b) if x.dtype is not x.dtype else x * self.a,
    "by a choice": lambda self, x: (
        x * self.a if x.dtype is (torch.float if self.training else None) else by_function(x, self.a, self.b)
    ),
    "a list as index": lambda self, x: by_function(x, self.a[[0]], self.b),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_what_differs_is_left_alone(name):
    module = module_of(NEAR_MISSES[name])
    assert fused_as(module) is None and "__call__" not in vars(type(module))


def counts(self, x):
    self.count = getattr(self, "count", 0) + 1
    return by_function(x, self.a, self.b)


def logs(self, x):
    LOG.append(x)
    return by_function(x, self.a, self.b)


def logs_in_secret(self, x):
    try:  # noqa: SIM105
        LOG.append(x)
    except Exception:
        pass
    return by_function(x, self.a, self.b)


def in_place(self, x):
    x += sin(x * self.a) ** 2 / (self.a + 1e-9)
    return x


def test_side_effects_happen_once_a_call_and_on_real_tensors():
    x, counting = signal(2, 3, 5), module_of(counts)
    for module in [counting, module_of(logs), module_of(logs_in_secret)] * 2:
        module(x)
    assert counting.count == 2 and len(LOG) == 4 and all(each is x for each in LOG)
    assert module_of(in_place)(x) is x


def test_each_later_change_counts(monkeypatch):
    module = AntiAliasedSnake(3)
    assert fused_as(module) == "anti-aliased"
    changes = [
        (module.snake, "epsilon", 0.5, None),
        (module.up, "edge", "reflect", None),
        (module.down, "edge", "constant", None),
        (module.snake, "log_beta", nn.Parameter(torch.ones(3)), "anti-aliased"),
        (module.up, "taps", signal(1, 1, 12), "anti-aliased"),
        (module.down, "taps", signal(1, 1, 8), None),
        (module, "snake", nn.Tanh(), None),
        (module.snake, "forward", torch.tanh, None),
        (Downsampler, "forward", lambda self, x: x[..., ::2], None),
        (torch, "sin", torch.cos, None),
    ]
    for owner, name, value, op in changes:
        before = getattr(owner, name)
        setattr(owner, name, value)
        try:
            assert fused_as(module) == op, name
        finally:
            setattr(owner, name, before)
        assert fused_as(module) == "anti-aliased", name
    module.down.taps.mul_(2)
    module.snake.log_alpha.data.add_(1)
    assert fused_as(module) == fused_as(module.double(), signal(2, 3, 9).double()) == "anti-aliased"

    module = module_of(lined_up, (3,))
    assert fused_as(module) == "Snake"
    monkeypatch.setattr(sys.modules[__name__], "POWER", 3)
    assert fused_as(module) is None


def test_a_call_method_that_an_inner_class_gets_later_counts():
    module = AntiAliasedSnake(3)
    module.up.__class__ = type("Doubled", (Upsampler,), {})
    assert fused_as(module) == "anti-aliased"
    type(module.up).__call__ = lambda self, x: 2 * self.forward(x)
    assert fused_as(module) is None
    del type(module.up).__call__
    assert fused_as(module) == "anti-aliased"


def test_a_filter_that_is_trained_gets_its_gradient():
    module = AntiAliasedSnake(3)
    module.up.taps = nn.Parameter(module.up.taps)
    assert fused_as(module) is None and len(outcome(module, signal(1, 3, 9))) == 5


@pytest.mark.parametrize("register", ["register_forward_hook", "register_forward_pre_hook", "register_backward_hook"])
@pytest.mark.parametrize("part", ["", "up", "snake", "down"])
def test_hooks_run(part, register):
    module, seen = AntiAliasedSnake(3), []
    assert fused_as(module) == "anti-aliased"
    handle = getattr(dict(module.named_modules())[part], register)(lambda *_: seen.append(1))
    outcome(module, signal(2, 3, 9))
    handle.remove()
    assert fused_as(module) == "anti-aliased" and seen == [1]


def test_global_hooks_run():
    seen = []
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(type(module))):
        AntiAliasedSnake(3)(signal(1, 3, 9))
    assert seen == [Upsampler, Snake, Downsampler, AntiAliasedSnake]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(2, 3, 7), (1, 3, 7), (2, 1, 7), (2, 3, 1)])
def test_strides_are_the_modules_own(layout, shape):
    x = LAYOUTS[layout](signal(*shape))
    assert (fused_as(Snake(shape[1]), x), fused_as(AntiAliasedSnake(shape[1]), x)) == ("Snake", "anti-aliased")
    fused_as(module_of(lambda self, x: by_function(x.contiguous(), self.a, self.b), (shape[1], 1)), x)
    fused_as(Snake(shape[1]), x.permute(2, 1, 0))


@pytest.mark.parametrize("layer, is_frozen", [(Snake, True), (AntiAliasedSnake, False)])
def test_an_input_that_the_module_does_not_keep_may_be_overwritten(layer, is_frozen):
    def gradient():
        source = signal(2, 3, 9).requires_grad_(is_frozen)
        x = source.clone()
        x += module(x)
        return torch.autograd.grad(x.sum(), source if is_frozen else module.snake.log_alpha)[0]

    module, before = layer(3).requires_grad_(not is_frozen), fuse.fired
    with unfused():
        wanted = gradient()
    assert close(gradient(), wanted, slack=10) and fuse.fired == before + 1


def test_a_mistake_raises_torchs_own_error():
    for module in (Snake(3), AntiAliasedSnake(3)):
        with pytest.raises(RuntimeError, match="must match the size"):
            module(signal(2, 4, 9))
    with pytest.raises(RuntimeError, match="(?i)double"):
        AntiAliasedSnake(3)(signal(2, 3, 9).double())


def test_copies_are_fused_and_hold_nothing_of_ours():
    module = AntiAliasedSnake(3)
    before = pickle.dumps(sorted(vars(module))), list(module.state_dict())
    fused_as(module)
    assert (pickle.dumps(sorted(vars(module))), list(module.state_dict())) == before
    assert b"torchcompat" not in pickle.dumps(module)
    for other in (copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        other.snake.log_alpha.data.zero_()
        assert fused_as(other) == "anti-aliased"
    references = weakref.ref(module), weakref.ref(module.snake.log_alpha)
    del module
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_a_module_that_is_not_fused_runs_none_of_our_code():
    module, files = nn.Sequential(module_of(lambda self, x: x), nn.Identity()), set()
    module(None)
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    module(None)
    sys.setprofile(None)
    assert files and not [name for name in files if name.startswith(torchcompat.__path__[0])]


def test_switching_reaches_modules_that_exist_and_the_report_names_them():
    module, x = nn.Sequential(Upsampler(), Snake(3), Downsampler()), signal(2, 3, 20)
    with unfused():
        wanted = module(x)
    torchcompat.disable("fuse")
    assert identical(module(x), wanted) and not {"__call__"} & {*vars(Snake), *vars(nn.Sequential)}
    fuse.subjects.clear()
    torchcompat.enable("fuse")
    assert fused_as(module) == "anti-aliased"
    (status,) = [each for each in torchcompat.report() if each.name == "fuse"]
    assert status.detail.endswith("So far: torch.nn.modules.container.Sequential (anti-aliased Snake)")
    torchcompat.disable("fuse")
    del module
    gc.collect()
    torchcompat.enable("fuse")


@pytest.mark.releases(since="1.13", reason="needs autocast on the CPU")
@pytest.mark.parametrize("dtype", [torch.float, torch.bfloat16])
def test_autocast(dtype):
    x = signal(2, 3, 20).to(dtype)
    for module in (Snake(3), AntiAliasedSnake(3)):
        before = fuse.fired
        with torch.autocast("cpu"):
            got = module(x)
            with unfused():
                wanted = module(x)
        assert got.dtype == wanted.dtype and close(got, wanted, slack=2) and fuse.fired == before + 1


def checkpointed(module, x):
    from torch.utils.checkpoint import checkpoint

    return lambda x: checkpoint(module, x, use_reentrant=False)


def traced_by_fx(module, x):
    from torch.fx import symbolic_trace

    return symbolic_trace(module)


TOOLS = {
    "script": ((1, 7), lambda module, x: torch.jit.script(module)),
    "trace": ((1, 7), torch.jit.trace),
    "fx": ((1, 13), traced_by_fx),
    "checkpoint": ((1, 11), checkpointed),
    "compile": ((2, 1), lambda module, x: torch.compile(module, fullgraph=True, backend="eager")),
    "compile a caller": ((2, 1), lambda module, x: torch.compile(lambda x: module(x), fullgraph=True, backend="eager")),
    "export": ((2, 2), lambda module, x: torch.export.export(module, (x,)).module()),
}


@pytest.mark.parametrize("tool", [name for name, (since, _) in TOOLS.items() if since <= RELEASE])
def test_tools_see_the_modules_own_code(tool):
    x = signal(2, 3, 20).requires_grad_()
    layer = Snake if tool == "fx" else AntiAliasedSnake  # fx cannot expand a buffer by a traced size.
    for is_inner in (True, False):
        module, before = nn.Sequential(layer(3), nn.Tanh()) if is_inner else layer(3), fuse.fired
        got = TOOLS[tool][1](module, x)(x)
        assert tool in ("trace", "checkpoint") or fuse.fired == before  # Those two also call it plainly.
        wanted = module(x)
        assert close(got, wanted) and close(*[torch.autograd.grad(each.sum(), x)[0] for each in (got, wanted)])


@pytest.mark.releases(ci="2.13")
def test_onnx_export():
    runtime = pytest.importorskip("onnxruntime")
    module, stream, options = WithLayers(), io.BytesIO(), {"dynamo": False} if RELEASE >= (2, 5) else {}
    assert fused_as(module) == "anti-aliased"  # This exporter refuses a filter that is expanded by a traced size.
    torch.onnx.export(module, signal(1, 3, 9), stream, input_names=["x"], **options)
    x = signal(1, 3, 9, phase=1)
    (result,) = runtime.InferenceSession(stream.getvalue()).run(None, {"x": x.numpy()})
    assert close(torch.from_numpy(result), module(x), slack=10)


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs gloo")
def test_distributed_data_parallel(tmp_path):
    module, x = AntiAliasedSnake(3), signal(2, 3, 9)
    torch.distributed.init_process_group("gloo", (tmp_path / "store").as_uri(), rank=0, world_size=1)
    try:
        before, parallel = fuse.fired, nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)
        for _ in range(2):
            parallel(x).sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert fuse.fired == before + 2
    with unfused():
        assert close(module.snake.log_beta.grad, 2 * torch.autograd.grad(module(x).sum(), module.snake.log_beta)[0])


def test_training_follows_the_same_losses():
    def losses(context):
        torch.manual_seed(0)
        model, history = Generator(8, [4], [3]), []
        optimizer = torch.optim.Adam(model.parameters(), 3e-3)
        with context:
            for _ in range(30):
                optimizer.zero_grad()
                loss = F.mse_loss(model(mel), audio)
                loss.backward()
                optimizer.step()
                history.append(loss.item())
        return history

    mel, audio, before = signal(2, MELS, 8), (0.4 * torch.arange(64.0)).sin().view(2, 1, 32) / 2, fuse.fired
    wanted, got = losses(unfused()), losses(contextlib.ExitStack())
    assert fuse.fired == before + 30 * 7 and wanted[-1] < wanted[0] / 5
    assert max(abs(ours / theirs - 1) for ours, theirs in zip(got, wanted)) < 1e-3


@pytest.mark.releases(since="2.16", reason="needs today's transformers")
def test_transformers():
    dac = pytest.importorskip("transformers.models.dac.modeling_dac")
    qwen = pytest.importorskip("transformers.models.qwen2_5_omni.modeling_qwen2_5_omni")
    assert fused_as(dac.Snake1d(3)) == fused_as(qwen.SnakeBeta(3)) == "Snake"
    block = qwen.Qwen2_5OmniAMPBlock if hasattr(qwen, "Qwen2_5OmniAMPBlock") else qwen.AMPBlock
    assert fused_as(block(3).activations[0]) == "anti-aliased"
