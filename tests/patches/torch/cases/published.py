"""Packages from the registry, unedited. They fail on bare 2.16."""

import math

import torch

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_fixed_weights, with_gradients


def vowel(seconds, rate):
    time = torch.arange(int(seconds * rate)).double() / rate
    phase = 2 * math.pi * (120 * time + 40 * time**2)
    loudness = [sum(1 / (1 + ((130 * k - f) / 90) ** 2) for f in (700, 1200, 2600)) for k in range(1, 25)]
    return 0.1 * sum(level * torch.sin(k * phase) for k, level in enumerate(loudness, 1)).float()


@case("jit-restored", native=(1, 13), package="silero_vad")
def silero_vad():
    from silero_vad import load_silero_vad

    model = load_silero_vad()
    audio = torch.cat([torch.zeros(2048), vowel(0.256, 16000)])
    return torch.cat([model(chunk, 16000) for chunk in audio.split(512)]), isinstance(model, torch.jit.ScriptModule)


@case("jit-restored", native=(1, 13), package="diffwave")
def diffwave():
    from diffwave.model import DiffWave
    from diffwave.params import AttrDict, params

    small = AttrDict({**params, "residual_layers": 2, "residual_channels": 4, "n_mels": 4})
    model = with_fixed_weights(DiffWave(small), scale=0.2)
    noise = model(signal(1, 512), signal(1, 4, 2), torch.tensor([3]))
    loss = torch.nn.L1Loss()(signal(1, 1, 512, phase=1), noise)
    return with_gradients(loss, model.output_projection.weight, model.input_projection.weight)


@case("stft-pairs", native=(1, 13), package="denoiser")
def denoiser_stft_loss():
    from denoiser.stft_loss import MultiResolutionSTFTLoss

    gains = leaf(4, 1)
    estimate = (gains * signal(4, 1024)).view(1, -1)
    convergence, magnitude = MultiResolutionSTFTLoss()(estimate, signal(1, 4096, phase=1))
    return convergence, with_gradients(magnitude + convergence, gains)
