"""Ways round cuDNN's RNN kernels, which leave the rest of the model on cuDNN."""

from typing import Iterator

from torchcompat.engine.api import Change, patch


@patch(
    "rnn-without-cudnn",
    errors=["unspecified launch failure", "cudnn RNN backward can only be called in training mode"],
    fix="LSTM, GRU and RNN run on torch's own kernels, and everything else stays on cuDNN",
    edit="call the RNN inside `with torch.backends.cudnn.flags(enabled=False):`",
    default=False,
)
def without_cudnn() -> Iterator[Change]:
    from . import rnn

    yield from rnn.around_kernels(rnn.run_without_cudnn)
    yield rnn.unflattened()


@patch(
    "rnn-backward-sync",
    errors=["unspecified launch failure"],
    fix="the GPU is synchronized before and after the backward of LSTM, GRU and RNN",
    edit="call torch.cuda.synchronize() from a hook on the RNN's output, and from one on its grad_fn",
    default=False,
)
def backward_sync() -> Iterator[Change]:
    from . import rnn

    yield from rnn.around_kernels(rnn.sync_backward)
