"""A flow vocoder with the published dimensions of WaveGlow or SqueezeWave: 12 flows of 8 layers of 256 channels."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

MELS, HOP, FLOWS, LAYERS, CHANNELS = 80, 256, 12, 8, 256


class Coupling(nn.Module):
    """Predicts a scale and a shift for one half of the signal from the other."""

    def __init__(self, half: int, conditions: int, separable: bool):
        super().__init__()
        self.count = torch.IntTensor([CHANNELS])
        self.enter, self.leave = nn.Conv1d(half, CHANNELS, 1), nn.Conv1d(CHANNELS, 2 * half, 1)
        self.condition = nn.Conv1d(conditions, 2 * CHANNELS * LAYERS, 1)
        self.filters = nn.ModuleList([self._filter(layer, separable) for layer in range(LAYERS)])
        # WaveGlow has a skip path beside the residual one. SqueezeWave has the residual one alone.
        self.mixers = nn.ModuleList([nn.Conv1d(CHANNELS, CHANNELS * (2 - separable), 1) for _ in range(LAYERS)])
        self.leave.weight.data.mul_(0.05)

    @staticmethod
    def _filter(layer: int, separable: bool) -> nn.Module:
        if separable:
            depthwise = nn.Conv1d(CHANNELS, CHANNELS, 3, padding=1, groups=CHANNELS)
            return nn.Sequential(depthwise, nn.Conv1d(CHANNELS, 2 * CHANNELS, 1))
        return nn.Conv1d(CHANNELS, 2 * CHANNELS, 3, padding=2**layer, dilation=2**layer)

    def forward(self, signal: Any, features: Any, gate: Any) -> Any:
        hidden, skips = self.enter(signal), 0
        conditions = self.condition(features).chunk(LAYERS, 1)
        for condition, convolve, mix in zip(conditions, self.filters, self.mixers):
            if condition.size(2) != hidden.size(2):
                condition = F.interpolate(condition, size=hidden.size(2))
            mixed = mix(gate(convolve(hidden), condition, self.count))
            hidden = hidden + mixed[:, :CHANNELS]
            skips = skips + mixed[:, CHANNELS:] if mixed.size(1) > CHANNELS else hidden
        return self.leave(skips).chunk(2, 1)


class FlowVocoder(nn.Module):
    def __init__(self, squeezed: bool):
        super().__init__()
        self.group = 128 if squeezed else 8
        self.upsample = None if squeezed else nn.ConvTranspose1d(MELS, MELS, 4 * HOP, HOP)
        conditions = MELS if squeezed else MELS * self.group
        self.couplings = nn.ModuleList([Coupling(self.group // 2, conditions, squeezed) for _ in range(FLOWS)])
        rotations = [nn.init.orthogonal_(torch.empty(self.group, self.group)) for _ in range(FLOWS)]
        self.rotations = nn.ParameterList([nn.Parameter(each) for each in rotations])

    def loss(self, mel: Any, audio: Any, gate: Any) -> Any:
        features, signal, volume = self._features(mel), self._grouped(audio.unsqueeze(1)), 0
        for rotation, coupling in zip(self.rotations, self.couplings):
            kept, changed = F.conv1d(signal, rotation.unsqueeze(2)).chunk(2, 1)
            log_scale, shift = coupling(kept, features, gate)
            signal = torch.cat([kept, changed * log_scale.exp() + shift], 1)
            volume = volume + log_scale.float().mean() / 2 + torch.slogdet(rotation.float())[1] / self.group
        return F.mse_loss(signal.float(), torch.zeros_like(signal).float()) / 2 - volume

    def infer(self, mel: Any, noise: Any, gate: Any) -> Any:
        features, signal = self._features(mel), self._grouped(noise.unsqueeze(1))
        if not hasattr(self, "inverses"):  # The repositories also invert once, on the first call.
            self.inverses = [each.float().inverse().to(each.dtype).unsqueeze(2) for each in self.rotations]
        for inverse, coupling in reversed(list(zip(self.inverses, self.couplings))):
            kept, changed = signal.chunk(2, 1)
            log_scale, shift = coupling(kept, features, gate)
            signal = F.conv1d(torch.cat([kept, (changed - shift) / log_scale.exp()], 1), inverse)
        return signal.transpose(1, 2).reshape(len(signal), -1)

    def _features(self, mel: Any) -> Any:
        return mel if self.upsample is None else self._grouped(self.upsample(mel)[..., : mel.size(2) * HOP])

    def _grouped(self, samples: Any) -> Any:
        """Each `group` neighbouring samples become channels of one step."""
        batch, channels, _ = samples.shape
        return (
            samples.reshape(batch, channels, -1, self.group).transpose(2, 3).reshape(batch, channels * self.group, -1)
        )
