"""Every loss on every pair of dtypes: what works bare keeps its bits, and the rest is widened."""

import inspect
import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F

import torchcompat
from tests.tensors import RELEASE, close, identical
from torchcompat.patches.torch.dtype_support import supports
from torchcompat.patches.torch.losses import LOSSES

FLOATS = [torch.half, torch.float, torch.double]
DTYPES = FLOATS + [torch.int32, torch.int64]
NAMES = [name for name in LOSSES if hasattr(F, name)]
pytestmark = [pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16"), pytest.mark.filterwarnings("ignore")]


def arguments(name, first, second, leaf, as_double=False):
    """`leaf` is the index of the argument that records a gradient, or None."""
    predicted = torch.tensor([[0.25, 0.5, 0.875], [0.125, 0.75, 0.625]] if first in FLOATS else [[1, 0, 1], [1, 1, 0]])
    tensors = [predicted.to(first), torch.tensor([[1, 0, 1], [0, 1, 1]]).to(second)]
    extra = {"gaussian_nll_loss": (2, 3), "margin_ranking_loss": (2, 3), "cosine_embedding_loss": (2,)}
    if name in extra:
        tensors.append(torch.ones(extra[name]).to(second))
    tensors = [tensor.double() if as_double else tensor for tensor in tensors]
    if leaf is not None:
        tensors[leaf].requires_grad_()
    return tensors


def attempt(loss, tensors, leaf, reduction):
    """The loss and the gradient, or None if either direction raises."""
    try:
        value = loss(*tensors, reduction=reduction)
        if leaf is None:
            return [value]
        value.backward(torch.ones(value.shape).to(value.dtype))
        return [value, tensors[leaf].grad]
    except (RuntimeError, AssertionError):
        return None


def calls():
    for first, second, reduction in itertools.product(DTYPES, DTYPES, ["mean", "none"]):
        for leaf in [None] + [index for index, dtype in enumerate([first, second]) if dtype in FLOATS]:
            yield first, second, leaf, reduction


def bare_outcomes(name):
    """A loss that is written in Python would reach our operators on old releases, so they are off meanwhile."""
    bare = torchcompat.original(getattr(F, name))
    torchcompat.disable("type-promotion", "where-operands", "mask-arithmetic")
    try:
        return {call: attempt(bare, arguments(name, *call[:3]), *call[2:]) for call in calls()}
    finally:
        torchcompat.enable()


def widest(first, second):
    return max([d for d in (first, second) if d in FLOATS] or [torch.float], key=FLOATS.index)


@pytest.mark.parametrize("name", NAMES)
def test_loss_on_every_pair_of_dtypes(name):
    patched = getattr(F, name)
    bare = torchcompat.original(patched)
    rescued = 0
    for call, before in bare_outcomes(name).items():
        first, second, leaf, reduction = call
        after = attempt(patched, arguments(name, first, second, leaf), leaf, reduction)
        truth = attempt(bare, arguments(name, first, second, leaf, as_double=True), leaf, reduction)
        if before is not None:
            assert after is not None and all(map(identical, after, before)), call
        elif truth is not None:  # Else no dtype helps: some releases have no derivative for the target.
            rescued += 1
            assert after is not None and after[0].dtype == widest(first, second), call
            finite = [pair for pair in zip(after, truth) if float(pair[1].abs().max()) < 6e4]
            assert all(close(got.half() if torch.half in call else got.float(), want) for got, want in finite), call
    assert (patched is not bare) == (rescued > 0)


def test_boolean_target():
    target = torch.tensor([1.0, 0.0]) > 0.5
    logits = torch.tensor([0.5, -2.0])
    for loss in (F.l1_loss, F.binary_cross_entropy_with_logits):
        assert close(loss(logits, target), loss(logits, target.float()))


def test_deciding_moves_no_random_state_and_leaves_no_gradient():
    predicted, state = torch.ones(1, 1, 1, 1, 2, requires_grad=True), torch.get_rng_state()
    F.binary_cross_entropy_with_logits(predicted, torch.ones(1, 1, 1, 1, 2).short())
    assert torch.equal(torch.get_rng_state(), state) and predicted.grad is None


def test_first_call_under_a_trace():
    def loss(logits, stops):
        return F.binary_cross_entropy_with_logits(logits, stops, reduction="sum")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(loss, (torch.ones(1, 1, 1, 2), torch.ones(1, 1, 1, 2).char()))
    logits, stops = torch.tensor([[[[2.0, -1.0]]]]), torch.tensor([[[[0, 1]]]])
    assert close(traced(logits, stops.char()), loss(logits, stops.float()))


@pytest.mark.parametrize("options", [{}] if RELEASE < (1, 11) else [{"use_reentrant": True}, {"use_reentrant": False}])
def test_first_call_under_checkpointing(options):
    from torch.utils.checkpoint import checkpoint

    logits = torch.tensor([[0.0, 0.0]], requires_grad=True)
    stops = torch.tensor([[0, 1]]).to(torch.int16 if options.get("use_reentrant") else torch.int8)
    loss = checkpoint(lambda x: F.binary_cross_entropy_with_logits(x, stops), logits, **options)
    with ThreadPoolExecutor(1) as pool:  # On old releases, an error in another test's `grad` spoils this thread for it.
        pool.submit(loss.backward).result()
    assert logits.grad.tolist() == [[0.25, -0.25]]


@pytest.mark.releases(since="1.13", reason="needs autocast on the CPU")
def test_autocast_keeps_its_float_result():
    probabilities = torch.tensor([0.25, 0.5]).bfloat16()
    with torch.autocast("cpu"):
        same = F.binary_cross_entropy(probabilities, probabilities)
        assert identical(same, torchcompat.original(F.binary_cross_entropy)(probabilities, probabilities))
        assert F.binary_cross_entropy(probabilities, torch.tensor([0, 1])).dtype == torch.float32


def test_new_value_of_an_option_is_not_tried_again():
    if "beta" not in inspect.signature(F.smooth_l1_loss).parameters:
        pytest.skip("needs beta")
    x, target = torch.ones(2, requires_grad=True), torch.zeros(2).long()
    F.smooth_l1_loss(x, target, beta=0.1)
    tried = supports.cache_info().misses
    assert [F.smooth_l1_loss(x, target, beta=beta).item() for beta in (0.5, 0.25)] == [0.75, 0.875]
    assert supports.cache_info().misses == tried


@pytest.mark.skipif(not hasattr(torch, "get_autocast_cpu_dtype"), reason="needs autocast on the CPU")
def test_first_mixed_loss_leaves_the_callers_autocast_alone():
    layer, inputs = torch.nn.Linear(64, 64), torch.randn(3, 32, 64)

    def gradient():
        with torch.autocast("cpu"):
            loss = F.l1_loss(layer(inputs[0]), inputs[2]) + F.l1_loss(layer(inputs[1]), inputs[2])
        return torch.autograd.grad(loss, layer.weight)[0]

    supports.cache_clear()
    assert torch.equal(gradient(), gradient())
