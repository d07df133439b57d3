import copy
import random
import re

import torch
import torch.nn.functional as F
from torch import nn

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_fixed_weights, with_gradients


def pick(draw, *options):
    return options[int(draw() * len(options))]


def digest(*tensors):
    """Each tensor's dtype and shape, and a sum in which every place has its own weight."""
    return [
        (str(t.dtype), list(t.shape), (t.double() * signal(*t.shape, phase=3).double()).sum().item()) for t in tensors
    ]


def through(function, seed):
    draw, results = random.Random(seed).random, []
    for _ in range(4):
        shape = [pick(draw, 1, 2, 5) for _ in range(pick(draw, 1, 2, 3))]
        wave = (signal(*shape) * pick(draw, 1, 4, 50)).to(pick(draw, torch.float, torch.double)).requires_grad_()
        inner = wave * 1
        results.append(digest(*with_gradients(function(inner), wave), inner))
    return results


@case("activations", native=(2, 13))
def generated_activations():
    modules = [nn.SiLU(), nn.SiLU(inplace=True), nn.GELU(), nn.Mish(), nn.Mish(True)]
    return [through(function, seed) for seed, function in enumerate(modules + [F.silu, F.gelu, F.mish])]


@case("activations", native=(2, 13), since=(1, 6))
def scripted_activations():
    def both(wave):
        return F.silu(wave) + F.mish(wave)

    return torch.jit.script(nn.Sequential(nn.SiLU(), nn.Mish(), nn.GELU()))(signal(3)), torch.jit.script(both)(
        signal(3)
    )


@case("gelu-approximate", native=(2, 13))
def generated_gelu():
    functions = [
        lambda wave: F.gelu(wave, approximate="tanh"),
        lambda wave: F.gelu(wave, approximate="none"),
        nn.GELU("tanh"),
        copy.deepcopy(nn.GELU(approximate="tanh")),
        nn.GELU(approximate="none"),
    ]
    # The two forms differ by less than the tolerance of a comparison.
    gap = 1e4 * (nn.GELU("tanh")(3 * signal(4).double()) - nn.GELU()(3 * signal(4).double()))
    return [through(function, seed) for seed, function in enumerate(functions)], gap


def convolutions(seed, modes):
    draw, results = random.Random(seed).random, []
    for _ in range(18):
        axes, groups, padding = pick(draw, 1, 2, 3), pick(draw, 1, 2), pick(draw, "same", "same", "valid")
        kernel = tuple(pick(draw, 1, 2, 3, 4) for _ in range(axes))
        options = {"padding": padding, "groups": groups, "dilation": tuple(pick(draw, 1, 2) for _ in range(axes))}
        options["stride"] = pick(draw, 1, 2) if padding == "valid" else 1
        dtype, mode = pick(draw, torch.float, torch.double), pick(draw, *modes)
        wave = signal(1, 2, *[pick(draw, 7, 8) for _ in range(axes)]).to(dtype).requires_grad_()
        if mode not in ("zeros", "functional"):
            options["padding_mode"] = mode
        conv = with_fixed_weights(getattr(nn, "Conv{}d".format(axes))(2, 2, kernel, **options)).to(dtype)
        function = getattr(F, "conv{}d".format(axes))
        output = function(wave, conv.weight, **options) if mode == "functional" else conv(wave)
        results.append(digest(*with_gradients(output, wave, conv.weight)))
    return results


@case("padding-same", native=(2, 13))
def generated_named_padding():
    return convolutions(3, ["zeros", "functional"])


@case("padding-same", native=(2, 13), since=(1, 6))
def generated_padding_modes():
    reflecting = with_fixed_weights(nn.Conv1d(1, 1, 4, padding="same", padding_mode="reflect"))
    return convolutions(4, ["replicate", "circular"]), reflecting(signal(1, 1, 5))


@case("parametrizations", native=(2, 13))
def generated_weight_norm():
    from torch.nn.utils.parametrizations import weight_norm
    from torch.nn.utils.parametrize import is_parametrized, remove_parametrizations

    draw, results = random.Random(5).random, []
    for _ in range(8):
        kind = pick(draw, nn.Conv1d, nn.ConvTranspose1d)
        dtype, wave = pick(draw, torch.float, torch.double), signal(1, 2, 5)
        conv = with_fixed_weights(kind(2, pick(draw, 1, 3), pick(draw, 2, 3))).to(dtype)
        conv = weight_norm(conv, dim=pick(draw, 0, 1, 2, None))
        chain, twin = conv.parametrizations.weight, copy.deepcopy(conv)
        twin.parametrizations.weight.original0.data.mul_(2)
        trained = with_gradients(conv(wave.to(dtype)), chain.original0, chain.original1)
        results.append([digest(*trained, twin.weight), list(conv.state_dict()), type(conv).__name__])
        remove_parametrizations(conv, "weight")
        results.append([digest(conv.weight), list(conv.state_dict()), type(conv) is kind, is_parametrized(conv)])
    return results


@case("parametrizations", native=(2, 13))
def hook_state_into_the_parametrized_form():
    from torch.nn.utils.parametrizations import weight_norm

    saved = with_fixed_weights(nn.Sequential(nn.utils.weight_norm(nn.Conv1d(1, 2, 3)))).state_dict()
    model = nn.Sequential(weight_norm(nn.Conv1d(1, 2, 3)))
    model.load_state_dict(saved)
    loaded = model(signal(1, 1, 4))
    model[0].weight = signal(2, 1, 3)
    return loaded, sorted(saved), model[0].parametrizations.weight.original0


@case("parametrizations", native=(2, 13))
def parametrization_of_ones_own():
    from torch.nn.utils import parametrize

    class Squared(nn.Module):
        def forward(self, weight):
            return weight * weight

    layer = with_fixed_weights(nn.Linear(2, 2))
    weight = layer.weight
    for name in ("weight", "weight", "bias"):
        parametrize.register_parametrization(layer, name, Squared())
    with parametrize.cached():
        once = layer.weight is layer.weight
    trained = with_gradients(layer(signal(1, 2)), weight)
    parametrize.remove_parametrizations(layer, "bias")
    parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    return once, trained, layer.weight is weight, dict(layer.state_dict())


@case("parametrizations", native=(2, 13))
def spectral_norm_run_twice():
    from torch.nn.utils.parametrizations import spectral_norm

    torch.manual_seed(0)
    conv = spectral_norm(with_fixed_weights(nn.ConvTranspose1d(2, 3, 2)), n_power_iterations=100)
    output = conv(signal(1, 2, 2)) + conv(signal(1, 2, 2, phase=1))
    keys = [re.sub(r"\.([uv])$", r"._\1", key) for key in conv.state_dict()]  # 1.9's own have no underscore.
    return with_gradients(output, conv.parametrizations.weight.original), keys


def load_normed(length, direction):
    model = nn.Sequential(nn.utils.weight_norm(nn.Conv1d(1, 2, 3)))
    state = {"0.bias": signal(2), "0." + length: signal(2, 1, 1), "0." + direction: signal(2, 1, 3)}
    model.load_state_dict(state)
    wave = leaf(1, 1, 4)
    return with_gradients(model(wave), wave), len(state)


@case("weight-norm-keys", native=(2, 13), reference=lambda: load_normed("weight_g", "weight_v"))
def parametrized_state_into_the_hook_form():
    return load_normed("parametrizations.weight.original0", "parametrizations.weight.original1")


class OldEncoderLayer(nn.Module):
    def forward(self, src, src_mask=None, src_key_padding_mask=None):
        return torch.tanh(src + src.sum(0)).masked_fill(src_key_padding_mask.t().unsqueeze(-1), 0)


class OldDecoderLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.self_attn = with_fixed_weights(nn.MultiheadAttention(2, 1))

    def forward(
        self, tgt, memory, tgt_mask=None, memory_mask=None, tgt_key_padding_mask=None, memory_key_padding_mask=None
    ):
        return self.self_attn(tgt, tgt, tgt, attn_mask=tgt_mask)[0] + memory.mean(0)


class OldEncoder(nn.Module):
    def forward(self, src, mask=None, src_key_padding_mask=None):
        return src * 2


@case("transformer-layers", native=(1, 8), since=(1, 6))
def own_parts_in_torchs_transformers():
    source, target, padding = leaf(3, 1, 2), leaf(2, 1, 2, phase=1), torch.tensor([[False, False, True]])
    decoder = nn.TransformerDecoder(OldDecoderLayer(), 2)
    memory = nn.TransformerEncoder(OldEncoderLayer(), 2, nn.Softplus())(source, src_key_padding_mask=padding)
    decoded = decoder(target, memory, torch.full((2, 2), -1e9).triu(1))
    results = with_gradients(decoded, source, target)
    whole = with_fixed_weights(nn.Transformer(2, 1, custom_encoder=OldEncoder(), custom_decoder=decoder))
    return results, whole(source, target)
