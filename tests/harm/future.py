"""A torch without one private name, for each name in turn. Every trial is a fork of one process that has torch.

python -m tests.harm.future RESULTS.json NAME ...
"""

import io
import json
import multiprocessing
import sys
import warnings
from functools import reduce

import torch
import torch.nn.functional as F

from tests.patches.torch.oracle import outcome


def _round_trip(value, **options):
    stream = io.BytesIO()
    torch.save(value, stream)
    stream.seek(0)
    return torch.load(stream, **options)


def _seeded(make):
    torch.manual_seed(0)
    return make()


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return 2 * x


X, MASK = torch.arange(16.0).view(4, 4) / 16 + torch.eye(4), torch.eye(4) > 0
#: Calls of wrapped functions that work on bare torch.
CALLS = {
    "inverse": lambda: (torch.inverse(X), X.logdet(), torch.linalg.inv(X), torch.det(X)),
    "losses": lambda: (F.mse_loss(X, X.t()), F.l1_loss(X, X.t()), F.binary_cross_entropy_with_logits(X, MASK.float())),
    "fill": lambda: (X.masked_fill(MASK, -1e9), X.half().masked_fill(MASK, 2.0), X.masked_select(MASK)),
    "fill with a tensor": lambda: X.half().masked_fill_(MASK, torch.tensor(2.0)),
    "masks": lambda: (~MASK, 1 - X, -X, X.argmax(), torch.where(MASK, X, -X), ~MASK.byte(), MASK.byte() & 1),
    "attention": lambda: _seeded(lambda: torch.nn.MultiheadAttention(4, 2))(X, X, X, attn_mask=MASK)[0],
    "stft": lambda: torch.istft(torch.stft(X.flatten(), 4, return_complex=True), 4),
    "fft": lambda: torch.fft.rfft(X),
    "load": lambda: _round_trip({"weight": torch.nn.Parameter(X), "step": 3}),
    "load weights": lambda: _round_trip({"weight": X}, weights_only=True),
    "load sparse": lambda: _round_trip(X.to_sparse_csr()).to_dense(),
    "load a module": lambda: _round_trip(_seeded(lambda: torch.nn.Conv1d(4, 4, 1)), weights_only=False)(X),
    "state": lambda: list(torch.nn.Linear(2, 2).load_state_dict(torch.nn.Linear(2, 2).state_dict())),
    "loader": lambda: list(torch.utils.data.DataLoader(list(X), batch_size=2)),
    "pack": lambda: torch.nn.utils.rnn.pack_padded_sequence(X, [4, 3, 2, 1]).data,
    "function": lambda: Double.apply(X),
}


def delete(name):
    parent, _, last = name.rpartition(".")
    owner = sys.modules.get(parent) or reduce(getattr, parent.split(".")[1:], torch)
    if name in sys.modules:
        sys.modules[name] = None  # Importing it now fails.
    if last in vars(owner):
        delattr(owner, last)
    else:  # A method of a C base class cannot be deleted, only hidden.
        setattr(owner, last, None)


def trial(name):
    if name != "nothing":
        delete(name)
    bare = {key: outcome(call) for key, call in CALLS.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        import torchcompat
    from torchcompat.cli.doctor import internals

    patched = {key: outcome(call) for key, call in CALLS.items() if "value" in bare[key]}
    return {
        "working": sorted(patched),
        "broken": {key: result for key, result in patched.items() if result != bare[key]},
        "failed": [status.name for status in torchcompat.report() if status.state == "failed"],
        "warnings": [str(warning.message) for warning in caught],
        "lost": internals.lost(),
    }


def _answer(name, pipe):
    try:
        pipe.send(trial(name))
    except Exception as error:
        pipe.send({"error": repr(error)})


def main(path, *names):
    import packaging.version  # noqa: F401  Once, and not in every fork.
    import wrapt  # noqa: F401

    for call in CALLS.values():
        outcome(call)  # So too what torch imports on first use.
    results, context = {}, multiprocessing.get_context("fork")
    for name in names:
        ours, theirs = context.Pipe(False)
        child = context.Process(target=_answer, args=(name, theirs))
        child.start()
        theirs.close()
        results[name] = ours.recv()
        child.join()
    with open(path, "w") as file:
        json.dump(results, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
