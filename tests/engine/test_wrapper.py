"""Every wrapped function still passes for the original. The list comes from the records."""

import copy
import inspect
import pickle

import pytest
import torch
import torch.nn.functional as F

import torchcompat
from tests.processes import passes, python
from tests.tensors import RELEASE, close, signal
from torchcompat.engine.api import Wrap, find
from torchcompat.engine.lookup import look_up
from torchcompat.patches import registry
from torchcompat.patches.torch.spellings import is_native_arithmetic

pytestmark = pytest.mark.filterwarnings("ignore")
PLANS = torchcompat.patches.registry.plans
PATHS = sorted(
    {
        path
        for p in registry.patches
        if p.library == "torch"
        for change in PLANS.get(p, ())
        if isinstance(change, Wrap)
        for path in change.paths
    }
)


def in_place_of(path):
    owner, _, name = path.rpartition(".")
    return look_up(find(owner), name, None)  # getattr_static would find the veil over a supplied name.


# Taken now: once dynamo has run, it has put its own `Module.__setstate__` over ours.
WRAPPERS = {path: in_place_of(path) for path in PATHS}


@pytest.mark.parametrize("path", PATHS)
def test_wrapper_passes_for_the_original(path):
    wrapper = WRAPPERS[path]
    original = wrapper.__wrapped__
    assert original is not wrapper
    is_of_a_module = path == "torch.nn.Module.load_state_dict" or path.startswith("torch.nn.Transformer")
    is_plain = is_native_arithmetic(path) or (is_of_a_module and RELEASE >= (1, 13))
    if not is_plain:  # No table has those.
        assert wrapper in {original} and original in {wrapper}
    assert (wrapper.__name__, wrapper.__doc__) == (original.__name__, original.__doc__)
    assert copy.deepcopy(wrapper) is wrapper and pickle.loads(pickle.dumps(wrapper)) is in_place_of(path)
    assert in_place_of(path) is wrapper or path == "torch.nn.Module.__setstate__"
    if inspect.isfunction(inspect.unwrap(original)):
        assert inspect.signature(wrapper) == inspect.signature(original)


def test_original_of_a_bound_plain_method_is_torchs_own():
    layer = torch.nn.utils.weight_norm(torch.nn.Linear(1, 1, bias=False))
    state = {"parametrizations.weight.original" + end: torch.full((1, 1), 2.0) for end in "01"}
    with pytest.raises(RuntimeError, match="Missing key"):
        torchcompat.original(layer.load_state_dict)(state)
    layer.load_state_dict(state)
    assert layer.weight_g.item() == 2


def test_pickled_wrapper_opens_on_bare_torch(tmp_path):
    (tmp_path / "loss.pkl").write_bytes(pickle.dumps([F.mse_loss, torch.Tensor.inverse]))
    code = "import pickle, sys; print([f.__name__ for f in pickle.load(open('loss.pkl', 'rb'))], sorted(sys.modules))"
    printed = python("-c", code, cwd=tmp_path).stdout
    assert printed.startswith("['mse_loss', 'inverse']") and "torchcompat" not in printed


def test_bound_method_copies_and_unwraps():
    matrix = 2 * torch.eye(2).half().float()
    assert close(copy.deepcopy(matrix.inverse)(), 0.5 * torch.eye(2))
    with pytest.raises(RuntimeError):
        torchcompat.original(matrix.half().inverse)()


@pytest.mark.releases(since="1.8", reason="needs __torch_function__")
def test_operators_reach_a_subclass_as_on_bare_torch(tmp_path):
    program = """
        import torch

        class Spy(torch.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                if func.__name__ == "__get__":  # A fast path reads the dtype.
                    return super().__torch_function__(func, types, args, kwargs)
                seen.append(func)
                return args[0]

        def functions():
            x = torch.ones(1).as_subclass(Spy)
            del seen[:]
            x + 1, 1 + x, x - 1, 1 - x, x * 2, 2 * x, x / 2
            x += 1
            x -= 1
            x *= 2
            return list(seen)

        seen = []
        bare = functions()
        import torchcompat

        torchcompat.written_for("1.0")
        assert functions() == bare
        assert torch.ones(1).__add__(torch.ones(1), alpha=2).item() == 3
        """
    passes(tmp_path, program)


def test_builtin_kept_on_a_class_does_not_bind():
    class Flow:
        determinant = torch.det

    assert Flow().determinant(torch.eye(2)).item() == 1


def uses_wrapped_functions(x):
    joined = torch.cat([x, torch.inverse(x), x.clone().masked_fill_(x > 0.5, -1e9)])
    return F.mse_loss(joined, joined * 0.5) * 1e-17 + torch.logdet(x) + F.l1_loss(x, x * 3)


class Model(torch.nn.Module):
    def forward(self, x):
        return uses_wrapped_functions(x)


TOOLS = {
    "script": ((1, 0), lambda x: torch.jit.script(uses_wrapped_functions)(x)),
    "trace": ((1, 0), lambda x: torch.jit.trace(uses_wrapped_functions, x + torch.eye(3))(x)),
    "fx": ((1, 8), lambda x: __import__("torch.fx").fx.symbolic_trace(Model())(x)),
    "vmap": ((2, 0), lambda x: torch.vmap(uses_wrapped_functions)(x[None])[0]),
    "compile": ((2, 1), lambda x: torch.compile(uses_wrapped_functions, fullgraph=True, backend="eager")(x)),
    "export": ((2, 1), lambda x: torch.export.export(Model(), (x,)).module()(x)),
}


@pytest.mark.parametrize("tool", [name for name, (since, _) in TOOLS.items() if since <= RELEASE])
def test_wrapped_functions_go_through_torchs_tools(tool):
    x = 0.2 * signal(3, 3) + torch.eye(3)
    assert torch.allclose(TOOLS[tool][1](x), uses_wrapped_functions(x))


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
def test_patches_work_inside_compiled_code():
    def step(x):
        fill = x.half().masked_fill(x > 1, -1e9).min()
        return torch.qr(x)[1].sum() + torch.stft(x.view(-1), 4).sum() + torch.logdet(x.half()) + fill / 1e4

    x = 0.2 * signal(3, 3) + torch.eye(3)
    assert torch.allclose(torch.compile(step, fullgraph=True, backend="aot_eager")(x), step(x))


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
def test_dynamo_first_imported_with_every_patch_on(tmp_path):
    program = """
        import torchcompat, torch

        assert torch.compile(lambda x: 1 - x, backend="eager", fullgraph=True)(torch.ones(1)).item() == 0
        """
    passes(tmp_path, program, TORCHCOMPAT_ENABLE="all", TORCHCOMPAT_WRITTEN_FOR="1.0")
