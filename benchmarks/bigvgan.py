"""A generator with the published dimensions of BigVGAN, in plain modules that script nothing."""

import math
from typing import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MELS = 100
#: The base model's first channels, and each stage's upsampling.
BASE = 512, (8, 8, 2, 2)


class Snake(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.log_alpha, self.log_beta = (nn.Parameter(0.3 * torch.randn(channels)) for _ in range(2))
        self.epsilon = 1e-9

    def forward(self, x: Tensor) -> Tensor:
        alpha, beta = self.log_alpha.view(1, -1, 1).exp(), self.log_beta.view(1, -1, 1).exp()
        return x + torch.sin(x * alpha).pow(2) * (1.0 / (beta + self.epsilon))


class Resampler(nn.Module):
    """Holds a windowed sinc that passes the lower half of the band."""

    def __init__(self) -> None:
        super().__init__()
        times = [(k - 5.5) * math.pi / 2 for k in range(12)]
        taps = torch.tensor([math.sin(t) / t * math.cos(t / 6) ** 2 for t in times])
        self.register_buffer("taps", (taps / taps.sum()).view(1, 1, 12))
        self.edge = "replicate"


class Upsampler(Resampler):
    def forward(self, x: Tensor) -> Tensor:
        taps = self.taps.expand(x.size(1), -1, -1)
        return (2 * F.conv_transpose1d(F.pad(x, [5, 5], self.edge), taps, stride=2, groups=x.size(1)))[:, :, 15:-15]


class Downsampler(Resampler):
    def forward(self, x: Tensor) -> Tensor:
        return F.conv1d(F.pad(x, [5, 6], self.edge), self.taps.expand(x.size(1), -1, -1), stride=2, groups=x.size(1))


class AntiAliasedSnake(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.up, self.snake, self.down = Upsampler(), Snake(channels), Downsampler()

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.snake(self.up(x)))


class Block(nn.Module):
    def __init__(self, channels: int, size: int):
        super().__init__()

        def layer(dilation: int) -> Sequence[nn.Module]:
            padding = dilation * (size // 2)
            return AntiAliasedSnake(channels), nn.Conv1d(channels, channels, size, padding=padding, dilation=dilation)

        self.branches = nn.ModuleList([nn.Sequential(*layer(dilation), *layer(1)) for dilation in (1, 3, 5)])

    def forward(self, x: Tensor) -> Tensor:
        for branch in self.branches:
            x = x + branch(x)
        return x


class Generator(nn.Module):
    def __init__(self, channels: int, rates: Sequence[int], sizes: Sequence[int] = (3, 7, 11)):
        super().__init__()
        self.enter = nn.Conv1d(MELS, channels, 7, padding=3)
        self.upsamplers, self.stages = nn.ModuleList(), nn.ModuleList()
        for rate in rates:
            self.upsamplers.append(nn.ConvTranspose1d(channels, channels // 2, 2 * rate, rate, rate // 2))
            channels //= 2
            self.stages.append(nn.ModuleList([Block(channels, size) for size in sizes]))
        self.leave = nn.Sequential(AntiAliasedSnake(channels), nn.Conv1d(channels, 1, 7, padding=3), nn.Tanh())

    def forward(self, mel: Tensor) -> Tensor:
        x = self.enter(mel)
        for upsample, blocks in zip(self.upsamplers, self.stages):
            x = upsample(x)
            x = sum(block(x) for block in blocks) / len(blocks)
        return self.leave(x)
