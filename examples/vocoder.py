"""A small source-filter vocoder, written as code was in 2019. It never mentions torchcompat.

    python examples/vocoder.py             crashes on every release from 1.0 to 2.16
    torchcompat run examples/vocoder.py    learns to sing three vowels, and writes vocoder.wav

The lines marked "crashes" are the reasons.
"""

import argparse
import math
import struct
import wave

import torch
import torch.nn.functional as F
from torch import nn

RATE, HOP, N_FFT, FULL_SCALE = 8000, 64, 256, 32767.0
HARMONICS = 16
VOWEL_FORMANTS = [(730, 1090), (270, 2290), (300, 870)]  # "ah", "ee", "oo", in Hz


@torch.jit.script  # crashes on 2.16
def gate(signal, condition, n_channels):
    n = n_channels[0]
    total = signal + condition  # crashes on old releases: one is float, the other half
    return torch.tanh(total[:, :n, :]) * torch.sigmoid(total[:, n:, :])


class Vocoder(nn.Module):
    """Turns a spectrogram into the loudness of each harmonic of a buzzing source."""

    def __init__(self, channels=32, layers=2):
        super(Vocoder, self).__init__()
        self.n_channels = torch.IntTensor([channels])
        self.start = nn.Conv1d(N_FFT // 2 + 1, channels, 1)
        self.layers = nn.ModuleList([nn.Conv1d(channels, 2 * channels, 3, padding=1) for _ in range(layers)])
        self.end = nn.Conv1d(channels, HARMONICS, 1)
        rotation = torch.qr(torch.randn(channels, channels))[0]  # crashes on 2.16
        self.end.weight.data.copy_(0.1 * rotation[:HARMONICS].unsqueeze(2))

    def forward(self, spectrogram, source):
        hidden = self.start(spectrogram)
        condition = spectrogram[:, : 2 * int(self.n_channels[0])].half()  # Half, as if to save memory.
        for layer in self.layers:
            hidden = hidden + gate(layer(hidden), condition, self.n_channels)
        loudness = F.interpolate(self.end(hidden), size=source.size(2), mode="linear", align_corners=True)
        return (loudness * source).sum(1) * (FULL_SCALE / HARMONICS)


def sing(seconds=1.5):
    """The source's harmonics, and the 16-bit recording that a singer makes of them."""
    time = torch.arange(int(seconds * RATE)).double() / RATE
    pitch = 150 + 30 * time + 4 * torch.sin(2 * math.pi * 5 * time)
    frequencies = torch.arange(1, HARMONICS + 1).double().unsqueeze(1) * pitch
    source = torch.sin(2 * math.pi * frequencies.cumsum(1) / RATE)
    loudness = torch.zeros_like(source)
    for index, formants in enumerate(VOWEL_FORMANTS):
        presence = torch.exp(-(((time / seconds * 3 - index - 0.5) / 0.35) ** 4))
        for formant in formants:
            loudness += presence / (1 + ((frequencies - formant) / 120) ** 2)
    audio = (loudness * source).sum(0)
    return source.float().unsqueeze(0), (audio / audio.abs().max() * 0.7 * FULL_SCALE).short().unsqueeze(0)


def analyse(pcm):
    pairs = torch.stft(pcm.float() / FULL_SCALE, N_FFT, HOP, window=torch.hann_window(N_FFT))  # crashes since 2.0
    return torch.log1p(pairs.pow(2).sum(-1).sqrt())


def main():
    parser = argparse.ArgumentParser(description="Train a small vocoder, and write what it sings.")
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--output", default="vocoder.wav")
    args = parser.parse_args()

    torch.manual_seed(0)
    source, pcm = sing()
    spectrogram = analyse(pcm)
    model = Vocoder()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for step in range(1, args.steps + 1):
        optimizer.zero_grad()
        loss = F.mse_loss(model(spectrogram, source), pcm) / FULL_SCALE**2  # crashes through 1.13: pcm is int16
        loss.backward()
        optimizer.step()
        if step == 1 or step % 25 == 0:
            print("step {:3d}  loss {:.6f}".format(step, loss.item()))

    with torch.no_grad():
        samples = model(spectrogram, source).clamp(-FULL_SCALE, FULL_SCALE).short().view(-1).tolist()
    with open(args.output, "wb") as stream, wave.open(stream, "wb") as output:
        output.setparams((1, 2, RATE, len(samples), "NONE", "not compressed"))
        output.writeframes(struct.pack("={}h".format(len(samples)), *samples))
    print("torch {}: wrote {}".format(torch.__version__, args.output))


if __name__ == "__main__":
    main()
