import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tensors import close, signal, with_gradients
from torchcompat.ops import _backends, anti_aliased_snake

from . import plain
from .plain import dtypes, laid_out, layouts

pytestmark = pytest.mark.filterwarnings("ignore:TypedStorage")


def parameters(channels, device, dtype=torch.double, taps=(12, 12), filters=(1, 1)):
    """The filters are not symmetric, which would hide taps that are read in the wrong order."""
    up, down = [(signal(*filters, n, phase=phase) / 3).to(device, dtype) for phase, n in enumerate(taps)]
    alpha, beta = [(signal(channels, phase=phase) + 1.5).to(device, dtype).requires_grad_() for phase in (2, 3)]
    return [up, down, alpha, beta]


def check(x, *rest, slack=1, **ratios):
    inputs = [x, *rest]
    wide = [each.detach().double().requires_grad_(each.requires_grad) for each in inputs]
    got = with_gradients(anti_aliased_snake(*inputs, **ratios), *[each for each in inputs if each.requires_grad])
    want = with_gradients(plain.anti_aliased_snake(*wide, **ratios), *[each for each in wide if each.requires_grad])
    for each, exact in zip(got, want):
        assert close(each, exact, slack=slack * 3 * max(1, x.numel() // each.numel()) ** 0.5)
    return got


@settings(max_examples=40)
@given(dtypes, layouts, st.sampled_from([1, 3]), st.sampled_from([1, 7, 16, 45]), st.booleans(), st.booleans())
def test_values_and_gradients_follow_float64(device, dtype, layout, channels, length, has_beta, own_filters):
    rest = parameters(channels, device, dtype, filters=(channels, 1) if own_filters else ())
    got = check(laid_out((2, channels, length), dtype, layout, device), *rest[: 3 + has_beta])
    assert {each.dtype for each in got} == {dtype}


def test_both_edges_at_every_short_length_and_around_each_tile(device):
    for length in [*range(1, 36), *range(509, 519), 1025, 2047, 2051]:
        x = (2 * signal(2, 2, length)).to(device, torch.double).requires_grad_()
        check(x, *parameters(2, device), slack=1e-5)


def test_a_mix_of_dtypes_widens_and_one_value_serves_every_channel(device):
    up, down, alpha, beta = parameters(3, device, torch.float)
    x = laid_out((2, 3, 9), torch.half, "dense", device)
    got = check(x, up.half(), down, alpha[:1].detach().requires_grad_(), beta)
    assert [each.dtype for each in got] == [torch.float, torch.half, torch.float, torch.float]


@pytest.mark.parametrize("taps, up, down", [((18, 18), 3, 3), ((8, 7), 2, 2), ((12, 12), 2, 1), ((13, 12), 2, 2)])
def test_other_ratios_and_filter_lengths(taps, up, down):
    x = laid_out((2, 2, 9), torch.double, "dense", "cpu")
    check(x, *parameters(2, "cpu", taps=taps), up_ratio=up, down_ratio=down)


def test_filters_can_be_trained(device):
    check(
        laid_out((2, 2, 9), torch.double, "dense", device), *[each.requires_grad_() for each in parameters(2, device)]
    )


def test_large_angles(device):
    up, down, alpha, beta = parameters(2, device)
    check(laid_out((1, 2, 40), torch.double, "dense", device), up, down, (1e6 * alpha).detach(), beta)


def test_an_infinite_value_spreads_as_far_as_in_the_formula(device):
    x, rest = signal(1, 2, 40).to(device), parameters(2, device, torch.float)
    x[0, 0, 20] = rest[2].data[1] = float("inf")
    ours, theirs = anti_aliased_snake(x, *rest), plain.anti_aliased_snake(*[each.double() for each in (x, *rest)])
    assert (ours != ours).tolist() == (theirs != theirs).tolist()


def test_double_backward_with_one_input_computed_from_another(device):
    up, down, alpha, _ = parameters(2, device)
    x = laid_out((1, 2, 3), torch.double, "dense", device)
    plain.check_double_backward(lambda x, alpha: anti_aliased_snake(x, up, down, alpha, alpha * 2), x, alpha)
    results = [f(x, up, down, alpha, alpha * 2).sum() for f in (anti_aliased_snake, plain.anti_aliased_snake)]
    assert close(*[torch.autograd.grad(each, alpha, create_graph=True)[0] for each in results])


@pytest.mark.releases(since="1.13", reason="needs autocast on the CPU")
def test_autocast_gives_a_convolutions_dtype():
    x, rest = signal(2, 2, 30).requires_grad_(), parameters(2, "cpu", torch.float)
    with torch.autocast("cpu"):
        ours, theirs = anti_aliased_snake(x, *rest), plain.anti_aliased_snake(x, *rest)
    exact = plain.anti_aliased_snake(x, *rest)
    assert ours.dtype == theirs.dtype == torch.bfloat16 and close(ours, exact)
    for pair in zip(*[torch.autograd.grad(each.sum(), [x, *rest[2:]]) for each in (ours, exact)]):
        assert pair[0].dtype == torch.float and close(*pair, slack=5e3)


@pytest.mark.releases(since="1.10", reason="needs hooks on saved tensors")
def test_backward_keeps_only_the_inputs():
    x, rest, kept = signal(2, 2, 30).requires_grad_(), parameters(2, "cpu", torch.float), []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.data_ptr()), lambda _: None):
        anti_aliased_snake(x, *rest)
    assert _backends.cpu.failures or sorted(kept) == sorted(each.data_ptr() for each in [x, *rest])


@pytest.mark.parametrize(
    "changes, error, message",
    [
        ({"x": signal(3, 5)}, ValueError, r"x must be \(batch, channels, time\)"),
        ({"x": torch.zeros(1, 3, 0)}, ValueError, "with samples"),
        ({"up_filter": signal(2, 1, 12)}, ValueError, r"up_filter must be \(taps,\)"),
        ({"down_filter": [0.5, 0.5]}, TypeError, "down_filter must be a tensor"),
        ({"beta": signal(2)}, ValueError, "beta of shape .* one for each of the 3 channels"),
        ({"up_ratio": 0}, ValueError, "up_ratio must be a positive int"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    arguments = {"x": signal(1, 3, 5), "up_filter": signal(12), "down_filter": signal(12), "alpha": signal(3)}
    with pytest.raises(error, match=message):
        anti_aliased_snake(**{**arguments, **changes})
