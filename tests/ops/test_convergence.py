import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.tensors import RELEASE, with_fixed_weights
from torchcompat.ops import fused_add_tanh_sigmoid_multiply, snake

from . import plain

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 2.16")


class Predictor(nn.Module):
    """Predicts a waveform's next sample through gated layers and Snake."""

    def __init__(self, gate, activation, dtype):
        super().__init__()
        self.gate, self.activation, self.dtype = gate, activation, dtype
        self.start, self.condition, self.end = nn.Conv1d(1, 8, 4), nn.Conv1d(1, 32, 4), nn.Conv1d(8, 1, 1)
        self.layers = nn.ModuleList([nn.Conv1d(8, 16, 1) for _ in range(2)])
        with_fixed_weights(self, scale=0.3)
        self.alpha = nn.Parameter(torch.ones(8))

    def forward(self, past):
        hidden, condition = self.start(past), self.condition(past).to(self.dtype)
        for index, layer in enumerate(self.layers):
            gated = self.gate(layer(hidden).to(self.dtype), condition[:, 16 * index : 16 * (index + 1)], 8)
            hidden = hidden + self.activation(gated, self.alpha).float()
        return self.end(hidden)


def losses(model, device):
    time = torch.arange(130.0).view(2, 1, 65)
    wave = (torch.sin(0.4 * time) + 0.5 * torch.sin(1.3 * time)).tanh().to(device)
    optimizer, history = torch.optim.SGD(model.to(device).parameters(), lr=0.02, momentum=0.8), []
    for _ in range(300):
        optimizer.zero_grad()
        loss = F.mse_loss(model(wave[..., :-1]), wave[..., 4:])
        loss.backward()
        optimizer.step()
        history.append(loss.item())
    return history


@pytest.mark.parametrize("dtype, drift", [(torch.float, 1e-3), (torch.half, 2e-2)][: 1 if RELEASE < (1, 6) else 2])
def test_training_follows_the_plain_float_model(device, dtype, drift):
    wanted = losses(Predictor(plain.gate, plain.snake, torch.float), device)
    got = losses(Predictor(fused_add_tanh_sigmoid_multiply, snake, dtype), device)
    assert wanted[-1] < wanted[0] / 5
    assert max(abs(ours / theirs - 1) for ours, theirs in zip(got, wanted)) < drift
