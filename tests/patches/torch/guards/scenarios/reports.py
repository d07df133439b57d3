"""The two reports that the guards answer, in small."""

import inspect
import traceback

import pytest
import torch
from torch import nn

from . import refused, scenario


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.symbols = nn.Embedding(80, 8)

    def forward(self, text):
        return nn.functional.dropout(self.symbols(text), 0.5)


class Synthesizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = Encoder()

    def forward(self, text):
        return self.encoder(text)


class Diffusion(nn.Module):
    def __init__(self, steps):
        super().__init__()
        self.register_buffer("levels", torch.linspace(1, 0, steps))

    def forward(self, batch):
        step = torch.randint(1, len(self.levels) + 1, [batch], dtype=torch.long)
        return self.levels[step - 1] - self.levels[step]


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


@scenario
def a_symbol_beyond_the_table(device):
    model, text = Synthesizer().to(device), torch.tensor([[3, 79, 0], [5, 1, 80]], device=device)
    assert refused(lambda: model(text)).splitlines() == [
        "embedding: index 80 at position [1, 2] is out of range for a table of 80 rows: "
        "the valid range is 0 to 79. Out of range: 1 of 6 values.",
        "  Module: Embedding, at Synthesizer.encoder.symbols",
        "  Called from {}:{}, in {}.forward".format(__file__, line_of(Encoder, "dropout"), __name__),
    ]
    refused(lambda: model.encoder.symbols(text), "Synthesizer.encoder.symbols")
    assert model(text[:1]).cpu().shape == (1, 3, 8), "the device is still usable"


@scenario
def a_step_that_is_now_and_then_one_too_many(device):
    model, survived = Diffusion(50).to(device), []
    with pytest.raises(IndexError, match=r"index 50 at position \[0\].* -50 to 49.*\n  Module: Diffusion") as caught:
        for _ in range(5000):
            survived.append(model(1).item())
    assert survived and all(gap == pytest.approx(1 / 49, abs=1e-5) for gap in survived)
    last = [frame for frame in traceback.extract_tb(caught.tb) if frame.filename == __file__][-1]
    assert last.lineno == line_of(Diffusion, "return self.levels")
