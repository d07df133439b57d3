"""Each model trains a step with each part cast in turn, and stays within that dtype's error of float32."""

import functools
import math

import pytest
import torch

import torchcompat
from tests.patches.torch.seeded import Seeded

from .models import FRAMES, HOP, MODELS

pytestmark = [
    pytest.mark.releases(ci="1.0 1.8 1.13 2.16"),
    pytest.mark.releases(since="1.13", reason="the models use complex tensors as torch has them from 1.13"),
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.usefixtures("mixed_dtypes"),
]
PARTS = {
    "HiFi-GAN": "mel generator discriminator loss",
    "VITS": "mel text posterior flow durations decoder discriminator loss",
    "Vocos": "mel backbone head discriminator loss",
    "DAC": "encoder quantizer decoder discriminator loss",
}
#: A user may cast a part's weights, what it is given, or both. The part "" is the whole model.
MIXES = [
    (name, part, dtype, what)
    for name, parts in PARTS.items()
    for part in ["", *parts.split()]
    for dtype in ("float16", "bfloat16")
    for what in ("weights", "inputs", "both")
]
LOSS_SCALE = 64


def pytest_generate_tests(metafunc):
    if "mix" in metafunc.fixturenames:
        is_whole, choices = metafunc.config.getoption("--exhaustive"), Seeded(22)
        chosen = [mix for mix in MIXES if choices.below(8) == 0 or is_whole or (mix[1], mix[3]) == ("", "both")]
        metafunc.parametrize("mix", chosen, ids=lambda mix: "-".join(word or "whole" for word in mix))


def built(name):
    torch.manual_seed(0)
    time = torch.arange(FRAMES * HOP)
    return MODELS[name](), 0.3 * torch.sin(time * torch.tensor([[[0.2]], [[0.5]]])) + 0.1 * torch.randn(2, 1, len(time))


def cast(model, part, dtype, what):
    module = model.get_submodule(part)
    if what != "inputs":
        module.to(dtype)
    if what != "weights":
        module.register_forward_pre_hook(lambda _, xs: tuple(x.to(dtype) if x.is_floating_point() else x for x in xs))


def loss_and_gradient(model, wave):
    loss = model(wave)
    (loss * LOSS_SCALE).backward()
    assert all(weight.grad.dtype == weight.dtype for weight in model.parameters())
    return loss.item(), torch.cat([weight.grad.float().reshape(-1) for weight in model.parameters()]) / LOSS_SCALE


@functools.lru_cache(maxsize=None)
def in_float(name):
    return loss_and_gradient(*built(name))


def assert_near_float(name, loss, gradient, epsilon):
    """A share `epsilon` of the kinks in L1 and ReLU changes sides, so the gradient's error goes with its root."""
    wanted_loss, wanted_gradient = in_float(name)
    assert abs(loss - wanted_loss) <= 4 * epsilon * wanted_loss
    assert (gradient - wanted_gradient).norm() <= 4 * math.sqrt(epsilon) * wanted_gradient.norm()


def test_a_step_of_training(mix):
    name, part, dtype, what = mix
    model, wave = built(name)
    cast(model, part, getattr(torch, dtype), what)
    dtypes = {key: value.dtype for key, value in model.state_dict().items()}
    loss, gradient = loss_and_gradient(model, wave)
    assert_near_float(name, loss, gradient, torch.finfo(getattr(torch, dtype)).eps)

    torch.nn.utils.clip_grad_value_(model.parameters(), 100)  # Adam squares it in the weight's dtype.
    torch.optim.AdamW(model.parameters(), 1e-3, eps=1e-2).step()
    assert model(wave).item() < loss
    assert {key: value.dtype for key, value in model.state_dict().items()} == dtypes


@pytest.mark.parametrize("name", MODELS)
def test_a_wave_that_numpy_made_float64(name):
    model, wave = built(name)
    assert_near_float(name, *loss_and_gradient(model, wave.double()), torch.finfo(torch.float32).eps)


@pytest.mark.parametrize("name", MODELS)
def test_under_autocast(name):
    model, wave = built(name)
    model.forward = torch.autocast("cpu", dtype=torch.bfloat16)(model.forward)
    assert_near_float(name, *loss_and_gradient(model, wave), torch.finfo(torch.bfloat16).eps)


@pytest.mark.parametrize("name", MODELS)
def test_float32_keeps_its_bits_and_half_fails_without_the_group(name):
    loss, gradient = in_float(name)
    torchcompat.disable("mixed-dtypes")
    try:
        bare_loss, bare_gradient = loss_and_gradient(*built(name))
        model, wave = built(name)
        with pytest.raises(RuntimeError, match="Half|dtype"):
            model(wave.half())
    finally:
        torchcompat.enable("mixed-dtypes")
    assert loss == bare_loss and torch.equal(gradient, bare_gradient)
