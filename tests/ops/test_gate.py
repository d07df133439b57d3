import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tensors import close, numbers, signal, with_gradients
from torchcompat.ops import fused_add_tanh_sigmoid_multiply as gate

from . import plain
from .plain import check_against_float64, dtypes, laid_out, later_dimensions, layouts

pytestmark = pytest.mark.filterwarnings("ignore:TypedStorage")


@settings(max_examples=150)
@given(
    st.tuples(dtypes, dtypes) | dtypes.map(lambda dtype: (dtype, dtype)),
    st.tuples(layouts, layouts),
    st.sampled_from([1, 3, 8]),
    later_dimensions,
    st.sampled_from(["whole", "over time", "over the batch"]),
)
def test_values_and_gradients_follow_float64(device, mix, layout, n, later, broadcast):
    shape = (2, 2 * n) + later
    b_shape = {"whole": shape, "over time": shape[:2] + (1,) * len(later), "over the batch": (1,) + shape[1:]}
    a, b = laid_out(shape, mix[0], layout[0], device), laid_out(b_shape[broadcast], mix[1], layout[1], device, 1)
    check_against_float64(lambda a, b: gate(a, b, n), lambda a, b: plain.gate(a, b, n), a, b)


@pytest.mark.parametrize("shape", [(3, 40, 4001), (70000, 2, 1)], ids=["many blocks", "more rows than a grid has"])
@pytest.mark.parametrize("dtype", [torch.half, torch.float])
def test_large_inputs(device, shape, dtype):
    values = torch.arange(torch.Size(shape).numel()).double().view(shape)
    a, b = [each.to(device, dtype).requires_grad_() for each in (values.sin(), values.cos())]
    result, exact = gate(a, b, shape[1] // 2), plain.gate(a.double(), b.double(), shape[1] // 2)
    # sum() hands backward a gradient with strides of zero.
    gradients = [torch.autograd.grad(each.double().sum(), a)[0].double() for each in (result, exact)]
    assert (result.double() - exact).abs().max() < 1e-3 and (gradients[0] - gradients[1]).abs().max() < 2e-3


@pytest.mark.releases(since="1.7", reason="old allocators touch the memory")
def test_offsets_beyond_32_bits(device):
    memory = torch.empty(2**31 + 64, dtype=torch.half, device=device)  # Only 32 elements are ever touched.
    a = memory.as_strided((1, 2, 16), (0, 2**31 + 8, 1)).copy_(signal(1, 2, 16))
    assert close(gate(a, a, 1), plain.gate(a.double(), a.double(), 1))


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 4, 0)])
def test_empty_input(device, shape):
    a = torch.zeros(shape, device=device, requires_grad=True)
    result = gate(a, a, 2)
    result.sum().backward()
    assert result.shape == (shape[0], 2, shape[2]) and a.grad.shape == shape


@pytest.mark.parametrize("dtype, large", [(torch.half, 6e4), (torch.float, 3e38), (torch.float, float("inf"))])
def test_large_values_saturate(device, dtype, large):
    a = (large * torch.tensor([[[1.0, -1, 1, -1], [1, 1, -1, -1]]])).to(device, dtype).requires_grad_()
    result, gradient = with_gradients(gate(a, a.detach(), 1), a)
    assert numbers(result) == [1, -1, 0, 0] and not any(numbers(gradient))


def test_half_is_no_less_exact_than_rounding_at_every_step(device):
    def rounded(x):
        return x.half().double()

    a, b = [(3 * signal(2, 32, 100, phase=phase)).half().to(device) for phase in (0, 1)]
    tanh, sigmoid = rounded(a.double() + b.double()).chunk(2, 1)
    stepwise, exact = rounded(rounded(tanh.tanh()) * rounded(sigmoid.sigmoid())), plain.gate(a.double(), b.double(), 16)
    assert (gate(a, b, 16).double() - exact).abs().max() <= (stepwise - exact).abs().max()


def test_double_backward(device):
    a, b = laid_out((1, 4, 3), torch.double, "dense", device), laid_out((1, 4, 1), torch.double, "dense", device, 1)
    plain.check_double_backward(lambda a, b: gate(a, b, 2), a, b)


def test_an_input_that_broadcasts_over_time_leaves_the_result_contiguous(device):
    assert gate(signal(2, 4, 1).to(device), signal(2, 4, 5).to(device), 2).stride() == (10, 5, 1)


def test_result_may_be_changed_in_place(device):
    a = laid_out((1, 4, 3), torch.float, "dense", device)
    ours, theirs = [torch.autograd.grad(f(a, a, 2).mul_(3).sum(), a)[0] for f in (gate, plain.gate)]
    assert close(ours, theirs)


@pytest.mark.parametrize("count", [torch.IntTensor([2]), torch.tensor(2)])
def test_channel_count_as_a_tensor(count):
    assert close(gate(signal(1, 4, 3), signal(1, 4, 3), count), plain.gate(signal(1, 4, 3), signal(1, 4, 3), 2))


@pytest.mark.parametrize(
    "b, count, error, message",
    [
        (signal(1, 4, 3), 3, ValueError, "must have 6 channels"),
        (signal(1, 4, 2), 2, ValueError, r"\(1, 4, 3\) and \(1, 4, 2\) do not broadcast"),
        (signal(1, 4, 3), 2.0, TypeError, "n_channels must be an int"),
        (signal(1, 4, 3), torch.tensor([2, 2]), TypeError, "n_channels must be an int"),
        (None, 2, TypeError, "input_b must be a tensor"),
    ],
)
def test_bad_input_is_named(b, count, error, message):
    with pytest.raises(error, match=message):
        gate(signal(1, 4, 3), b, count)
