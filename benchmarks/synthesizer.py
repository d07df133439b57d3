"""A model with the layers and widths of Tacotron 2, indexed the way such code is."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SYMBOLS, SPEAKERS, MELS = 148, 10, 80


def _convolutions(*widths: int) -> nn.ModuleList:
    pairs = zip(widths, widths[1:])
    return nn.ModuleList(nn.Sequential(nn.Conv1d(a, b, 5, padding=2), nn.BatchNorm1d(b)) for a, b in pairs)


class Synthesizer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.symbols, self.speakers = nn.Embedding(SYMBOLS, 512), nn.Embedding(SPEAKERS, 512)
        self.convolutions = _convolutions(512, 512, 512, 512)
        self.encoder = nn.LSTM(512, 256, batch_first=True, bidirectional=True)
        self.prenet = nn.Sequential(nn.Linear(MELS, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU())
        self.cells = nn.ModuleList([nn.LSTMCell(256 + 512, 1024), nn.LSTMCell(1024 + 512, 1024)])
        self.query, self.key, self.energy = nn.Linear(1024, 128), nn.Linear(512, 128), nn.Linear(128, 1)
        self.location = nn.Conv1d(1, 128, 31, padding=15)
        self.projection = nn.Linear(1024 + 512, MELS + 1)
        self.postnet = _convolutions(MELS, 512, 512, 512, 512, MELS)

    def encode(self, text: Tensor, lengths: Tensor) -> Tensor:
        x = self.symbols(text).transpose(1, 2)
        for index in range(len(self.convolutions)):
            x = F.relu(self.convolutions[index](x))
        lengths, order = lengths.sort(descending=True)
        order = order.to(x.device)
        packed = nn.utils.rnn.pack_padded_sequence(x.transpose(1, 2)[order], lengths, batch_first=True)
        return nn.utils.rnn.pad_packed_sequence(self.encoder(packed)[0], batch_first=True)[0][order.sort()[1]]

    def decode(self, memory: Tensor, mels: Tensor) -> Tensor:
        inputs, keys = self.prenet(F.pad(mels, [0, 0, 1, -1])).transpose(0, 1), self.key(memory)
        states = [(memory.new_zeros(len(memory), 1024),) * 2] * 2
        context, seen, frames = torch.zeros_like(memory[:, 0]), torch.zeros_like(memory[:, :, 0]), []
        for time in range(len(inputs)):
            x = inputs[time]
            for layer, cell in enumerate(self.cells):
                states[layer] = cell(torch.cat([x, context], 1), states[layer])
                x = states[layer][0]
                if layer == 0:
                    place = self.location(seen[:, None]).transpose(1, 2)
                    weights = self.energy(torch.tanh(self.query(x)[:, None] + keys + place))[..., 0].softmax(1)
                    context, seen = torch.bmm(weights[:, None], memory)[:, 0], seen + weights
            frames.append(self.projection(torch.cat([x, context], 1)))
        return torch.stack(frames, 1)

    def forward(self, text: Tensor, lengths: Tensor, speakers: Tensor, mels: Tensor, stops: Tensor) -> Tensor:
        """The loss."""
        frames = self.decode(self.encode(text, lengths) + self.speakers(speakers)[:, None], mels)
        coarse = frames[..., :MELS]
        residual = coarse.transpose(1, 2)
        for layer in self.postnet:
            residual = torch.tanh(layer(residual))
        stop_loss = F.binary_cross_entropy(torch.sigmoid(frames[..., MELS]), stops)
        return F.mse_loss(coarse, mels) + F.mse_loss(coarse + residual.transpose(1, 2), mels) + stop_loss
