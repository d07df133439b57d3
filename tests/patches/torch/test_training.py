"""Layers and training: real mistakes still raise, and what we wrap still works with torch's tools."""

import copy
import gc
import pickle
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils.data import DataLoader, Sampler

from tests.processes import passes
from tests.tensors import RELEASE, close, leaf, signal, with_fixed_weights
from torchcompat.patches.torch.amp.grad_scaler import GradScaler
from torchcompat.patches.torch.backports.attention import scaled_dot_product_attention
from torchcompat.patches.torch.optim.adamw import AdamW

pytestmark = pytest.mark.filterwarnings("ignore")
schedulers = torch.optim.lr_scheduler


def sgd():
    return torch.optim.SGD([nn.Parameter(signal(2))], lr=1.0)


def load_parametrized_keys(module, *length_shape, **options):
    stem = "parametrizations.weight.original"
    state = {"bias": signal(2), stem + "0": signal(*length_shape), stem + "1": signal(2, 1, 3)}
    return module.load_state_dict(state, **options)


MISTAKES = {
    "misspelt verbose": lambda: schedulers.StepLR(sgd(), 2, verbos=True),
    "verbose twice": lambda: schedulers.StepLR(sgd(), 2, 0.1, -1, True, verbose=True),
    "two data sources": lambda: Sampler([1], [2]),
    "misspelt loader hint": lambda: DataLoader([1], persistent_worker=True),
    "persistent without workers": lambda: DataLoader([1], persistent_workers=True),
    "prefetch without workers": lambda: DataLoader([1], prefetch_factor=4),
    "misspelt set_to_none": lambda: sgd().zero_grad(set_none=True),
    "strided same": lambda: nn.Conv1d(1, 1, 3, stride=2, padding="same")(signal(1, 1, 8)),
    "unknown padding": lambda: F.conv1d(signal(1, 1, 8), signal(1, 1, 3), padding="full"),
    "transposed same": lambda: nn.ConvTranspose1d(1, 1, 3, padding="same")(signal(1, 1, 8)),
    "unknown approximation": lambda: nn.GELU(approximate="sigmoid")(signal(2)),
    "negative rate": lambda: torch.optim.AdamW([leaf(1)], -1.0),
    "unknown device": lambda: torch.autocast("gpu"),
    "norm keys without a norm": lambda: load_parametrized_keys(nn.Conv1d(1, 2, 3), 2, 1, 1),
    "norm keys of another shape": lambda: load_parametrized_keys(nn.utils.weight_norm(nn.Conv1d(1, 2, 3)), 3, 1, 1),
    "nothing to remove": lambda: nn.utils.parametrize.remove_parametrizations(nn.Linear(1, 1), "weight"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_still_raises(mistake):
    with pytest.raises((TypeError, ValueError, RuntimeError)):
        MISTAKES[mistake]()


@pytest.mark.releases(before="1.6", reason="torch honours it")
def test_loader_refuses_a_generator():
    with pytest.raises(TypeError, match="generator"):
        DataLoader([1], shuffle=True, generator=torch.manual_seed(0))


@pytest.mark.releases(before="1.10", reason="torch honours it")
def test_autocast_that_cannot_cast_names_the_way_out():
    with pytest.raises(NotImplementedError, match="TORCHCOMPAT_ENABLE=autocast-ignored"):
        torch.autocast("cpu")


def test_lenient_load_skips_parametrized_keys_as_on_bare_torch():
    conv = nn.utils.weight_norm(nn.Conv1d(1, 2, 3))
    before = conv.weight_v.clone()
    load_parametrized_keys(conv, 2, 1, 1, strict=False)
    assert torch.equal(conv.weight_v, before)


@pytest.mark.releases(since="2.10", reason="Sampler has a constructor of its own")
def test_later_base_of_a_sampler_keeps_its_arguments():
    class Items(Sampler, list):
        pass

    assert Items([1, 2]) == [1, 2]


@pytest.mark.releases(since="1.5", reason="torch runs it")
def test_legacy_function_frees_its_graph_without_the_collector():
    class Negate(torch.autograd.Function):
        def forward(self, wave):
            return -wave

    function = Negate()
    output, alive = function(leaf(2)), weakref.ref(function)
    gc.disable()
    try:
        del function, output
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.releases(since="1.11", reason="needs torch's own, with maximize")
def test_adamw_follows_torchs_with_a_large_eps():
    weights = [nn.Parameter(signal(3)) for _ in range(2)]
    for weight, kind in zip(weights, (AdamW, torch.optim.AdamW)):
        optimizer = kind([weight], 0.1, eps=0.5, maximize=True)
        for _ in range(3):
            optimizer.zero_grad()
            weight.pow(3).sum().backward()
            optimizer.step()
    assert close(*weights)


def test_scaler_skips_a_nan_and_refuses_a_second_unscale():
    scaler, optimizer = GradScaler("cpu", 8.0), sgd()
    (weight,) = optimizer.param_groups[0]["params"]
    scaler.scale((weight * torch.tensor([1.0, float("nan")])).sum()).backward()
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="unscaled already"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    assert torch.equal(weight, signal(2)) and scaler.get_scale() == 4


def test_query_that_may_attend_to_nothing_gives_zeros():
    query = leaf(1, 2, 2)
    output = scaled_dot_product_attention(query, query, query, torch.tensor([[1, 0], [0, 0]]) > 0)
    output.sum().backward()
    assert close(output, torch.stack([query[:, 0], torch.zeros(1, 2)], 1))
    assert query.grad.tolist() == [[[1, 1], [0, 0]]]


def test_supplied_classes_pickle_under_torchs_names():
    objects = [
        nn.SiLU(),
        nn.Mish(True),
        nn.GELU(),
        torch.optim.AdamW([leaf(1)]),
        schedulers.StepLR(sgd(), 1, verbose=True).state_dict(),
    ]
    data = pickle.dumps(objects)
    assert b"torchcompat" not in data
    assert [type(each) for each in pickle.loads(data)] == [type(each) for each in copy.deepcopy(objects)]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3, padding=1)
        self.exact, self.approximate = nn.GELU(), nn.GELU("tanh")

    def forward(self, wave):
        return F.gelu(self.approximate(self.exact(self.conv(wave))))


class Packing(nn.Module):
    def forward(self, hidden):
        return pack_padded_sequence(hidden, torch.tensor([2, 1]), True).data


@pytest.mark.releases(since="1.6", reason="needs scripting of PackedSequence")
def test_wrapped_layers_script():
    packs = RELEASE >= (1, 13) or sys.version_info < (3, 10)  # Else bare torch misses PackedSequence's annotations.
    model = with_fixed_weights(nn.Sequential(Encoder(), Packing()) if packs else Encoder())
    assert close(torch.jit.script(model)(signal(2, 2, 4)), model(signal(2, 2, 4)))


def test_named_padding_traces():
    conv = with_fixed_weights(nn.Conv1d(1, 1, 4, padding="same"))
    assert close(torch.jit.trace(conv, signal(1, 1, 5))(signal(1, 1, 9)), conv(signal(1, 1, 9)))


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
def test_compiled_model_runs_and_loads():
    model = with_fixed_weights(nn.Sequential(Encoder(), Packing()))
    compiled = torch.compile(model, backend="eager")
    compiled.load_state_dict(compiled.state_dict())
    assert close(compiled(signal(2, 2, 4)), model(signal(2, 2, 4)))


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_lengths_on_the_gpu():
    padded, lengths = signal(3, 2, 1).cuda(), torch.tensor([3, 2])
    assert torch.equal(pack_padded_sequence(padded, lengths.cuda()).data, pack_padded_sequence(padded, lengths).data)


@pytest.mark.releases(before="2.1", reason="needs no patch")
def test_data_module_is_patched_when_imported_late_and_restored(tmp_path):
    passes(
        tmp_path,
        """
        import torch, torchcompat
        from torch.utils.data import Sampler

        Sampler()
        original = torchcompat.original(vars(Sampler)["__init__"])
        torchcompat.disable()
        assert vars(Sampler)["__init__"] is original
        torchcompat.enable()
        Sampler()
        """,
    )


@pytest.mark.releases(before="1.9", reason="torch has its own")
def test_parametrization_reaches_the_weights_of_an_rnn():
    from torch.nn.utils import parametrize

    class Double(torch.nn.Module):
        def forward(self, weight):
            return 2 * weight

    rnn, doubled, x = torch.nn.GRU(2, 2), torch.nn.GRU(2, 2), torch.ones(3, 1, 2)
    doubled.load_state_dict(dict(rnn.state_dict(), weight_hh_l0=2 * rnn.weight_hh_l0.detach()))
    parametrize.register_parametrization(rnn, "weight_hh_l0", Double())
    for model in (rnn, doubled):
        model(x)[0].sum().backward()
    assert torch.allclose(rnn.parametrizations.weight_hh_l0.original.grad, 2 * doubled.weight_hh_l0.grad)
