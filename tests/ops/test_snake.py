import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tensors import close, numbers, signal, with_gradients
from torchcompat.ops import snake

from . import plain
from .plain import check_against_float64, dtypes, laid_out, later_dimensions, layouts

pytestmark = pytest.mark.filterwarnings("ignore:TypedStorage")


@settings(max_examples=100)
@given(dtypes, dtypes, layouts, st.sampled_from([1, 5]), later_dimensions, st.sampled_from(["BigVGAN", "DAC", "one"]))
def test_values_and_gradients_follow_float64(device, x_dtype, alpha_dtype, layout, channels, later, style):
    x = laid_out((2, channels) + later, x_dtype, layout, device)
    alpha_shape = {"BigVGAN": (channels,), "DAC": (1, channels, 1), "one": (1,)}[style]
    alpha = (signal(*alpha_shape) + 1.25).to(device, alpha_dtype).requires_grad_()
    check_against_float64(snake, plain.snake, x, alpha)


@pytest.mark.parametrize("length", [5, 2500])
@pytest.mark.parametrize(
    "alpha_shape, beta_shape, beta_dtype",
    [
        ((3,), (3,), torch.float),
        ((1, 3, 1), (3,), torch.half),
        ((1,), (1, 3, 1), torch.float),
        ((1,), (1,), torch.float),
    ],
)
def test_beta_divides_in_alphas_place(device, length, alpha_shape, beta_shape, beta_dtype):
    x, alpha, beta = signal(2, 3, length), signal(*alpha_shape) + 1.5, (signal(*beta_shape, phase=1) + 2).to(beta_dtype)
    ours = [each.to(device).requires_grad_() for each in (x, alpha, beta)]
    wide = [each.detach().double().requires_grad_() for each in ours]
    for got, want in zip(with_gradients(snake(*ours), *ours), with_gradients(plain.snake(*wide), *wide)):
        assert close(got, want, slack=length**0.5)


@pytest.mark.parametrize("dtype", [torch.float, torch.double])
def test_an_infinite_factor_gives_nan_as_the_formula_does(device, dtype):
    inf = float("inf")
    x = torch.tensor([[[1, -2, 0], [1, inf, -inf], [1, 2, 3]]], dtype=dtype, device=device, requires_grad=True)
    alpha, beta = torch.tensor([[inf, 1, 1], [1, 1, inf]], dtype=dtype, device=device)
    for rest in ([alpha], [-alpha, beta]):
        ours, theirs = snake(x, *rest), plain.snake(x.double(), *[each.double() for each in rest])
        assert list(map(math.isnan, numbers(ours))) == list(map(math.isnan, numbers(theirs)))
        assert all(map(math.isnan, numbers(torch.autograd.grad(ours.sum(), x)[0][0, 0])))


def test_many_blocks(device):
    x = torch.arange(3 * 20 * 4001.0).double().sin().view(3, 20, 4001).to(device).requires_grad_()
    alpha = (signal(20, 2).double() + 1.5).to(device)[:, 0].requires_grad_()
    ours, theirs = [(f(x, alpha), *torch.autograd.grad(f(x, alpha).sum(), [x, alpha])) for f in (snake, plain.snake)]
    assert all(map(torch.allclose, ours, theirs))


@pytest.mark.parametrize("scale", [1e-4, 1, 300, 9e4, 2e5, 1e9, 1e30])
def test_sine_is_as_exact_as_float_at_any_angle(device, scale):
    """With alpha at 1 the angle is x itself, and the gradient 1 + sin(2x) shows it without x's own rounding."""
    x = (scale * signal(1, 2, 500)).to(device).requires_grad_()
    (gradient,) = torch.autograd.grad(snake(x, torch.ones(2, device=device)).sum(), x)
    assert (gradient.double() - 1 - (2 * x.detach().double()).sin()).abs().max() < 1e-6


def test_tiny_alpha_keeps_its_gradient(device):
    x, alpha = signal(2, 2, 40).to(device), torch.tensor([1e-6, -1e-5], device=device, requires_grad=True)
    check_against_float64(snake, plain.snake, x.requires_grad_(), alpha)


def test_zero_alpha_and_huge_values_give_no_nan(device):
    x = torch.tensor([[[0.5, -2.0], [3e38, -3e38]]], device=device, requires_grad=True)
    alpha = torch.tensor([0.0, 10.0], device=device)
    result, gradient = with_gradients(snake(x, alpha), x)
    assert close(result, x) and all(map(math.isfinite, numbers(gradient)))


def test_empty_input(device):
    assert snake(torch.zeros(2, 3, 0, device=device), torch.ones(3, device=device)).shape == (2, 3, 0)


def test_double_backward(device):
    x = laid_out((2, 2, 3), torch.double, "dense", device)
    plain.check_double_backward(snake, x, (signal(2) + 1.5).to(x).detach().requires_grad_())
    plain.check_double_backward(snake, x, *[(signal(n) + 1.5).to(x).detach().requires_grad_() for n in (2, 1)])


@pytest.mark.parametrize("shape", [(4,), (1, 1, 3), (2, 3, 1), (1, 3, 3)])
def test_alpha_of_the_wrong_shape_is_named(shape):
    with pytest.raises(ValueError, match="one for each of the 3 channels"):
        snake(signal(2, 3, 3), torch.ones(shape))
