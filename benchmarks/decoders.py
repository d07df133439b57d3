"""Autoregressive decoders at batch 1. Their ops are tiny, so this is where a wrapper's cost would show."""

from functools import partial
from typing import Any, Dict, Iterator

import torch
from torch import nn

import torchcompat
from torchcompat.engine.api import Releases, running

from . import plain
from .timing import Benchmark, Variant

#: The declaration that wraps the most operators on this torch.
FARTHEST = "1.0" if running(Releases(since="1.3")) else "2.16"
LIMITS = {"bare": None, "import": 1.05, "declared": 1.15}


class Tacotron(nn.Module):
    """Location-sensitive attention over a padded text, kept to a window that moves forward."""

    def __init__(self, width: int, mels: int = 80):
        super().__init__()
        self.prenet, self.cell = nn.Linear(mels, width), nn.LSTMCell(2 * width, width)
        self.query, self.location = nn.Linear(width, 128), nn.Conv1d(2, 128, 7, padding=3)
        self.score, self.frame = nn.Linear(128, 1), nn.Linear(2 * width, mels)
        self.register_buffer("memory", torch.randn(1, 40, width))

    def forward(self, steps: int) -> Any:
        memory: Any = self.memory
        places = torch.arange(memory.size(1), device=memory.device).unsqueeze(0)
        frames = memory.new_zeros(1, steps + 1, self.frame.out_features)
        hidden = state = context = torch.zeros_like(memory[:, 0])
        weights = total = torch.zeros_like(memory[..., 0])
        for step in range(steps):
            hidden, state = self.cell(torch.cat([self.prenet(frames[:, step]).relu(), context], -1), (hidden, state))
            located = self.location(torch.stack([weights, total], 1)).transpose(1, 2)
            scores = self.score(torch.tanh(self.query(hidden).unsqueeze(1) + located + memory[..., :128])).squeeze(-1)
            behind = places - weights.argmax(-1, keepdim=True) < -3
            scores = scores.masked_fill(places >= 36, -1e4).masked_fill_(behind, -1e4)
            weights = torch.softmax(scores - scores.max(), -1)
            total = total + weights
            context = torch.bmm(weights.unsqueeze(1), memory).squeeze(1)
            frames[:, step + 1] = self.frame(torch.cat([hidden, context], -1))
        return frames


class WaveRNN(nn.Module):
    """One sample a step, through a recurrent cell that is written out, as the repositories have it."""

    def __init__(self, width: int, levels: int = 256):
        super().__init__()
        self.inputs, self.recurrent = nn.Linear(1 + 80, 3 * width), nn.Linear(width, 3 * width)
        self.hidden, self.logits = nn.Linear(width, width), nn.Linear(width, levels)
        self.register_buffer("mel", torch.randn(1, 80))

    def forward(self, steps: int) -> Any:
        mel: Any = self.mel
        wave, sample, state = mel.new_zeros(1, steps), mel.new_zeros(1, 1), mel.new_zeros(1, self.hidden.in_features)
        for step in range(steps):
            given, kept = self.inputs(torch.cat([sample, mel], 1)).chunk(3, 1), self.recurrent(state).chunk(3, 1)
            update, reset = torch.sigmoid(given[0] + kept[0]), torch.sigmoid(given[1] + kept[1])
            state = update * state + (1 - update) * torch.tanh(given[2] + reset * kept[2])
            logits = self.logits(self.hidden(state).relu())
            logits = logits.masked_fill(logits < -1, -1e4)
            sample = logits.argmax(-1, keepdim=True).float() / 127.5 - 1
            wave[:, step] = sample[:, 0]
        return wave


def benchmarks(device: torch.device) -> Iterator[Benchmark]:
    """At the published width, and at one so narrow that nearly all of a step is Python's."""
    for kind, published in ((Tacotron, 1024), (WaveRNN, 512)):
        for width in (published, 128):
            name = "{} decoder, batch 1, width {}".format(kind.__name__, width)
            yield Benchmark(name, partial(_variants, kind, width, device), seconds=6)


def _variants(kind: Any, width: int, device: torch.device) -> Dict[str, Variant]:
    torch.manual_seed(0)
    model, steps = kind(width).to(device), 3200 // width

    def run() -> Any:
        with torch.no_grad():
            return (model(steps),)

    def switch_to(mode: str) -> None:
        torchcompat.written_for(None)
        plain.switch_to("bare" if mode == "bare" else "import")
        if mode == "declared":
            torchcompat.written_for(FARTHEST)
        run()  # Switching empties Python's caches of attributes, which no real loop pays for.

    return {mode: Variant(run, partial(switch_to, mode), limit) for mode, limit in LIMITS.items()}
