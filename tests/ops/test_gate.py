import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchcompat.ops import fused_add_tanh_sigmoid_multiply as gate

from ..tensors import close, signal, with_gradients

FLOATS = [torch.half, torch.float, torch.double]


def plain(a, b, n):
    total = a + b
    return torch.tanh(total[:, :n]) * torch.sigmoid(total[:, n:])


@given(st.sampled_from(FLOATS), st.sampled_from(FLOATS), st.integers(1, 3), st.integers(1, 5), st.booleans())
def test_values_and_gradients_follow_float64(first, second, n, length, broadcast):
    a = (3 * signal(2, 2 * n, length)).to(first).requires_grad_()
    b = signal(2, 2 * n, 1 if broadcast else length, phase=1).to(second).requires_grad_()
    wide = [each.detach().double().requires_grad_() for each in (a, b)]
    got, want = with_gradients(gate(a, b, n), a, b), with_gradients(plain(*wide, n), *wide)
    assert [each.dtype for each in got] == [max(first, second, key=FLOATS.index), first, second]
    assert all(map(close, got, want))


@pytest.mark.parametrize("count", [torch.IntTensor([2]), torch.tensor(2)])
def test_channel_count_as_a_tensor(count):
    assert close(gate(signal(1, 4, 3), signal(1, 4, 3), count), plain(signal(1, 4, 3), signal(1, 4, 3), 2))


def test_half_sum_beyond_half_saturates():
    large = torch.tensor([[[6e4], [6e4]]]).half()
    assert gate(large, large, 1).float().item() == 1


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
