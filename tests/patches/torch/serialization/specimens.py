"""What each release writes for the others to read. Run as a program, on bare torch, with a folder."""

import argparse
import collections
import datetime
import inspect
import json
import pathlib
import sys

import numpy as np
import torch
from torch import nn

from tests.tensors import numbers, signal, with_fixed_weights


class Flow(nn.Module):
    """A repository's own class."""

    def __init__(self):
        super().__init__()
        self.start = nn.utils.weight_norm(nn.Conv1d(4, 2, 1))

    def forward(self, wave):
        return torch.tanh(self.start(wave))


def layers():
    """Each takes a tensor of 2 x 4 x 4."""
    made = {
        "flow": Flow(),
        "stack": nn.Sequential(
            nn.utils.weight_norm(nn.Conv1d(4, 3, 3, padding=2, dilation=2)),
            nn.BatchNorm1d(3),
            nn.ReLU(),
            nn.utils.weight_norm(nn.ConvTranspose1d(3, 2, 4, stride=2)),
            nn.LeakyReLU(0.1),
            nn.ReflectionPad1d(1),
            nn.Upsample(scale_factor=2),
            nn.AvgPool1d(2),
            nn.PReLU(),
            nn.Dropout(),
        ),
        "dense": nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GroupNorm(2, 4), nn.AvgPool2d(2), nn.Softmax(1)),
        "lstm": nn.LSTM(4, 3, num_layers=2, bidirectional=True, batch_first=True),
        "gru": nn.GRU(4, 3, bias=False),
        "rnn": nn.RNN(4, 3, nonlinearity="relu"),
    }
    with_fixed_weights(made["stack"])(signal(2, 4, 4))  # So that batch norm has statistics to lose.
    return {name: with_fixed_weights(layer).eval() for name, layer in made.items()}


def behaviour(layer):
    wave = signal(2, 4, 4).requires_grad_()
    output = layer(wave)
    output = output[0] if isinstance(output, tuple) else output
    output.backward(signal(*output.shape, phase=1))
    return [numbers(output), numbers(wave.grad), sorted(layer.state_dict())]


def data():
    base, tagged = signal(3, 4), nn.Parameter(signal(2))
    tagged.group = "decay"
    dtypes = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.half, torch.float, torch.double]
    return {
        "base": base,
        "view": base.t()[1:],
        "typed": [torch.arange(3).to(dtype) for dtype in dtypes],
        "mask": base > 0,
        "empty": torch.zeros(0, 2),
        "tagged": tagged,
        "torch": [torch.Size([2, 3]), torch.device("cpu"), torch.float16],
        "version": [torch.__version__],
        "numpy": [np.float32(0.5), np.arange(6).reshape(2, 3).T, np.array(["a", "bc"]), np.array([{}, 1])],
        "plain": [
            argparse.Namespace(rate=22050),
            collections.Counter("aab"),
            collections.defaultdict(int, a=1),
            collections.deque([1], 3),
            {b"\xff", frozenset([1])},
            pathlib.Path("runs/a"),
            datetime.datetime(2019, 1, 2),
        ],
    }


def write(folder):
    expected = {name: behaviour(layer) for name, layer in layers().items()}
    (folder / "expected.json").write_text(json.dumps(expected))
    has_two_formats = "_use_new_zipfile_serialization" in inspect.signature(torch.save).parameters
    for name, content in (("data", data()), ("layers", layers())):
        torch.save(content, str(folder / (name + "-default.pt")))
        if has_two_formats:
            torch.save(content, str(folder / (name + "-pre-zip.pt")), _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    from . import specimens  # So that Flow is not saved as a class of __main__.

    specimens.write(pathlib.Path(sys.argv[1]))
