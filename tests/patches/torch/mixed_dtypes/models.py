"""Four small speech models with their losses. Like their namesakes they cast nothing, and have parts that one may cast.

Calling one on a wave gives the loss of a training step.
"""

import math

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import weight_norm

MELS, HOP, FRAMES, WIDTH = 12, 16, 24, 16


class Spectrogram(nn.Module):
    """Log mels. The length of a frame is no power of two, and the window and the filters are buffers."""

    def __init__(self, n_fft=80, hop=HOP, bands=MELS):
        super().__init__()
        self.n_fft, self.hop = n_fft, hop
        centres = torch.linspace(0, n_fft // 2, bands + 2)[1:-1].unsqueeze(1)
        distances = (torch.arange(n_fft // 2 + 1) - centres).abs() / (centres[1] - centres[0])
        self.register_buffer("filters", (1 - distances).clamp(min=0))
        self.register_buffer("window", torch.hann_window(n_fft))

    def magnitudes(self, wave):
        margin = (self.n_fft - self.hop) // 2
        wave = F.pad(wave, (margin, margin), mode="reflect").squeeze(1)
        spectrum = torch.stft(wave, self.n_fft, self.hop, window=self.window, center=False, return_complex=True)
        return torch.sqrt(torch.view_as_real(spectrum).pow(2).sum(-1) + 1e-4)

    def forward(self, wave):
        return torch.log(torch.clamp(torch.matmul(self.filters, self.magnitudes(wave)), min=1e-5))


class SpectralLoss(nn.Module):
    """Mel, log-magnitude and convergence terms at two resolutions."""

    def __init__(self):
        super().__init__()
        self.scales = nn.ModuleList([Spectrogram(64, 16, 8), Spectrogram(40, 8, 6)])

    def forward(self, made, real):
        total = 0
        for scale in self.scales:
            ours, theirs = scale.magnitudes(made), scale.magnitudes(real)
            total = total + F.l1_loss(scale(made), scale(real)) + F.l1_loss(ours.log10(), theirs.log10())
            total = total + torch.norm(theirs - ours, p="fro") / torch.norm(theirs, p="fro")
        return total


class Discriminator(nn.Module):
    """One branch each for a period, a pooled scale and a spectrum. It gives the adversarial and feature losses."""

    def __init__(self):
        super().__init__()
        self.period = weight_norm(nn.Conv2d(1, 4, (5, 1), (3, 1)))
        self.pool, self.scale = nn.AvgPool1d(4, 2, padding=2), nn.utils.spectral_norm(nn.Conv1d(1, 4, 15))
        self.grouped, self.spectral = nn.Conv1d(4, 4, 5, 2, groups=2), nn.Conv2d(2, 4, 3)
        self.register_buffer("window", torch.hann_window(48))

    def features(self, wave):
        folded = F.pad(wave, (0, -wave.size(2) % 5), "reflect").view(len(wave), 1, -1, 5)
        spectrum = torch.stft(wave.squeeze(1), 48, 12, window=self.window, return_complex=True)
        return [
            F.leaky_relu(self.period(folded), 0.1),
            self.grouped(F.leaky_relu(self.scale(self.pool(wave)), 0.1)),
            self.spectral(torch.view_as_real(spectrum).permute(0, 3, 2, 1)),
        ]

    def forward(self, made, real):
        pairs = zip(self.features(made), self.features(real))
        return sum(torch.mean((1 - ours) ** 2) + torch.mean(torch.abs(ours - theirs)) for ours, theirs in pairs)


class Upsampler(nn.Module):
    """HiFi-GAN's generator."""

    def __init__(self, channels):
        super().__init__()
        self.first, self.last = weight_norm(nn.Conv1d(channels, WIDTH, 7, padding=3)), nn.Conv1d(WIDTH, 1, 7, padding=3)
        self.ups = nn.ModuleList(weight_norm(nn.ConvTranspose1d(WIDTH, WIDTH, 8, 4, 2)) for _ in range(2))
        self.blocks = nn.ModuleList(weight_norm(nn.Conv1d(WIDTH, WIDTH, 3, dilation=d, padding=d)) for d in (1, 3))

    def forward(self, x):
        x = self.first(x)
        for up, block in zip(self.ups, self.blocks):
            x = up(F.leaky_relu(x, 0.1))
            x = x + block(F.leaky_relu(x, 0.1))
        return torch.tanh(self.last(F.leaky_relu(x)))


class HiFiGAN(nn.Module):
    def __init__(self):
        super().__init__()
        self.mel, self.generator = Spectrogram(), Upsampler(MELS)
        self.discriminator, self.loss = Discriminator(), SpectralLoss()

    def forward(self, wave):
        made = self.generator(self.mel(wave))
        return self.loss(made, wave) + self.discriminator(made, wave)


class ChannelNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.gamma, self.beta = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))

    def forward(self, x):
        return F.layer_norm(x.transpose(1, 2), (WIDTH,), self.gamma, self.beta).transpose(1, 2)


class TextEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.qkv, self.norm = nn.Embedding(10, WIDTH), nn.Conv1d(WIDTH, 3 * WIDTH, 1), ChannelNorm()
        self.relative = nn.Parameter(torch.randn(1, WIDTH, 6) * 0.1)
        self.feed, self.statistics = nn.Conv1d(WIDTH, WIDTH, 3, padding=1), nn.Conv1d(WIDTH, 2 * WIDTH, 1)

    def forward(self, ids, lengths):
        x = self.table(ids).transpose(1, 2)
        mask = (torch.arange(ids.size(1)) < lengths.unsqueeze(1)).unsqueeze(1).to(x.dtype)
        query, key, value = self.qkv(x * mask).chunk(3, 1)
        scores = (query.transpose(1, 2) @ key + torch.matmul(query.transpose(1, 2), self.relative)) / math.sqrt(WIDTH)
        weights = F.softmax(scores.masked_fill(mask == 0, -1e4), -1)
        x = self.norm(x + torch.bmm(value, weights.transpose(1, 2)))
        x = x + torch.relu(self.feed(x * mask))
        return x, (self.statistics(x) * mask * 0.1).chunk(2, 1)


class Gated(nn.Module):
    """One layer of a WaveNet, between two projections."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.first, self.last = nn.Conv1d(inputs, WIDTH, 1), nn.Conv1d(WIDTH, outputs, 1)
        self.middle = weight_norm(nn.Conv1d(WIDTH, 2 * WIDTH, 5, padding=2))

    def forward(self, x):
        x = self.first(x)
        both = self.middle(x)
        return self.last(x + torch.tanh(both[:, :WIDTH]) * torch.sigmoid(both[:, WIDTH:]))


class Coupling(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = Gated(WIDTH // 2, WIDTH // 2)

    def forward(self, z):
        kept, moved = z.chunk(2, 1)
        return torch.flip(torch.cat([kept, moved + self.net(kept)], 1), [1])


class Durations(nn.Module):
    def __init__(self):
        super().__init__()
        self.depthwise = nn.Conv1d(WIDTH, WIDTH, 3, padding=3, dilation=3, groups=WIDTH)
        self.norm, self.last = ChannelNorm(), nn.Conv1d(WIDTH, 2, 1)

    def forward(self, x, frames):
        logits, scale = self.last(F.gelu(self.norm(self.depthwise(x)))).chunk(2, 1)
        knots = torch.cumsum(F.softmax(logits, -1), -1)
        return torch.mean((knots * F.softplus(scale) - torch.log(frames)) ** 2 - F.logsigmoid(scale))


class VITS(nn.Module):
    def __init__(self):
        super().__init__()
        self.mel, self.text, self.posterior = Spectrogram(), TextEncoder(), Gated(MELS, 2 * WIDTH)
        self.flow, self.durations, self.decoder = Coupling(), Durations(), Upsampler(WIDTH)
        self.discriminator, self.loss = Discriminator(), SpectralLoss()
        self.noise, self.ids = torch.randn(2, WIDTH, FRAMES), torch.randint(10, (2, 6))

    def forward(self, wave):
        x, (prior_mean, prior_scale) = self.text(self.ids, torch.tensor([6, 5]))
        mean, scale = (self.posterior(self.mel(wave)) * 0.3).chunk(2, 1)
        z = mean + self.noise.to(mean.dtype) * torch.exp(scale)
        # An even alignment, in the dtype of the frames. A search for the best one would differ with each rounding.
        steps = torch.arange(FRAMES, dtype=z.dtype)
        path = (torch.floor(steps / 4) == torch.arange(6).unsqueeze(1)).to(z.dtype)
        prior_mean, prior_scale = torch.matmul(prior_mean, path), torch.einsum("bct,tf->bcf", prior_scale, path)
        kl = prior_scale - scale - 0.5 + 0.5 * (self.flow(z) - prior_mean) ** 2 * torch.exp(-2 * prior_scale)
        made = self.decoder(z)
        return kl.mean() + self.durations(x, path.sum(1)) + self.loss(made, wave) + self.discriminator(made, wave)


class ConvNeXt(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.depthwise = (
            nn.Conv1d(MELS, WIDTH, 7, padding=3),
            nn.Conv1d(WIDTH, WIDTH, 7, 1, 3, groups=WIDTH),
        )
        self.block = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 32), nn.GELU(), nn.Linear(32, WIDTH))
        self.gamma, self.norm = nn.Parameter(torch.full((WIDTH,), 0.5)), nn.LayerNorm(WIDTH)

    def forward(self, mel):
        x = self.embed(mel)
        return self.norm(x.transpose(1, 2) + self.gamma * self.block(self.depthwise(x).transpose(1, 2)))


class InverseHead(nn.Module):
    """Half of the wave by an overlap-add of its own, and half by istft."""

    def __init__(self, n_fft=48):
        super().__init__()
        self.n_fft, self.out = n_fft, nn.Linear(WIDTH, n_fft + 2)
        self.register_buffer("window", torch.hann_window(n_fft))

    def overlapped(self, frames):
        size, margin = (FRAMES - 1) * HOP + self.n_fft, (self.n_fft - HOP) // 2
        return F.fold(frames, (1, size), (1, self.n_fft), stride=(1, HOP))[:, 0, :, margin:-margin]

    def forward(self, x):
        magnitude, phase = self.out(x).transpose(1, 2).chunk(2, 1)
        magnitude = torch.clip(torch.exp(magnitude), max=1e2)
        spectrum = magnitude * (torch.cos(phase) + 1j * torch.sin(phase))
        frames = torch.fft.irfft(spectrum, self.n_fft, dim=1) * self.window[:, None]
        wave = self.overlapped(frames) / self.overlapped(self.window.square()[None, :, None].expand(1, -1, FRAMES))
        spectrum = (torch.polar(magnitude, phase) + magnitude * torch.exp(phase * 1j)) / 2
        return (wave + torch.istft(spectrum, self.n_fft, HOP, window=self.window, length=FRAMES * HOP)[:, None]) / 2


class Vocos(nn.Module):
    def __init__(self):
        super().__init__()
        self.mel, self.backbone, self.head = Spectrogram(), ConvNeXt(), InverseHead()
        self.discriminator, self.loss = Discriminator(), SpectralLoss()

    def forward(self, wave):
        made = self.head(self.backbone(self.mel(wave)))
        return self.loss(made, wave) + self.discriminator(made, wave)


class Snake(nn.Module):
    def __init__(self):
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(1, WIDTH, 1))

    def forward(self, x):
        return x + (self.alpha + 1e-9).reciprocal() * torch.sin(self.alpha * x).pow(2)


class Quantizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = weight_norm(nn.Conv1d(WIDTH, 4, 1)), weight_norm(nn.Conv1d(4, WIDTH, 1))
        self.codebook = nn.Embedding(4, 4)

    def forward(self, x):
        latents = self.down(x)
        rows, codes = F.normalize(latents.transpose(1, 2).reshape(-1, 4)), F.normalize(self.codebook.weight)
        distances = rows.pow(2).sum(1, keepdim=True) - 2 * rows @ codes.t() + codes.pow(2).sum(1)
        chosen = F.embedding((-distances).max(1)[1].view(len(x), -1), self.codebook.weight).transpose(1, 2)
        loss = 0.25 * F.mse_loss(latents, chosen.detach()) + F.mse_loss(chosen, latents.detach())
        return self.up(latents + (chosen - latents).detach()), loss


class DAC(nn.Module):
    def __init__(self):
        super().__init__()
        down = [weight_norm(nn.Conv1d(inputs, WIDTH, 8, 4, 2)) for inputs in (1, WIDTH)]
        up = [weight_norm(nn.ConvTranspose1d(WIDTH, outputs, 8, 4, 2)) for outputs in (WIDTH, 1)]
        self.encoder, self.quantizer = nn.Sequential(down[0], Snake(), down[1], Snake()), Quantizer()
        self.decoder = nn.Sequential(Snake(), up[0], Snake(), up[1], nn.Tanh())
        self.discriminator, self.loss = Discriminator(), SpectralLoss()

    def forward(self, wave):
        quantized, commitment = self.quantizer(self.encoder(wave))
        made = self.decoder(quantized)
        return commitment + F.l1_loss(made, wave) + self.loss(made, wave) + self.discriminator(made, wave)


MODELS = {"HiFi-GAN": HiFiGAN, "VITS": VITS, "Vocos": Vocos, "DAC": DAC}
