"""The switches for cuDNN's RNNs."""

import threading
from contextlib import contextmanager

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

import torchcompat
from tests.tensors import RELEASE, close, identical, leaf, signal, with_gradients

from . import scenario

KINDS = [nn.LSTM, nn.GRU, nn.RNN, lambda *sizes, **options: nn.RNN(*sizes, nonlinearity="relu", **options)]


@contextmanager
def switched(name):
    torchcompat.enable(name)
    try:
        yield
    finally:
        torchcompat.disable(name)


def fired(name):
    return next(status.fired for status in torchcompat.report() if status.name == name)


def step(rnn, packed, device):
    x = leaf(5, 2, 3)
    output = rnn(pack_padded_sequence(x.to(device), [5, 3]) if packed else x.to(device))[0]
    return with_gradients(output.data if packed else output, x)


@scenario
def every_kind_goes_through_both_switches_and_keeps_its_numbers(device):
    for kind in KINDS:
        for packed in (False, True):
            rnn = kind(3, 4, bidirectional=True).to(device)
            expected, before = step(rnn, packed, device), (fired("rnn-without-cudnn"), fired("rnn-backward-sync"))
            with switched("cudnn"):
                rnn.flatten_parameters()
                results = step(rnn, packed, device)
            step(rnn, packed, device)
            assert (fired("rnn-without-cudnn"), fired("rnn-backward-sync")) == (before[0] + 1, before[1] + 1)
            assert all(identical(a, b) if device == "cpu" else close(a, b, 200) for a, b in zip(results, expected))


@scenario
def cudnn_is_off_inside_the_kernel_only():
    if RELEASE < (1, 8):
        pytest.skip("nothing can look inside a kernel")
    spy = type("Spy", (), {"__torch_function__": classmethod(lambda *_, **__: torch.backends.cudnn.enabled)})()
    call = spy, signal(1, 1, 1), [signal(1)], True, 1, 0.0, False, False, False
    assert torch.gru(*call) is True
    with switched("rnn-without-cudnn"):
        assert torch.gru(*call) is False and torch._VF.gru(*call) is False and torch.backends.cudnn.enabled


@scenario
def the_flag_is_restored_after_an_error_and_by_the_last_thread():
    from torchcompat.patches.torch.cudnn.rnn import run_without_cudnn

    with switched("rnn-without-cudnn"):
        with pytest.raises(IndexError if RELEASE[:2] == (1, 1) else RuntimeError):
            torch.gru(signal(2, 1, 3), signal(1, 1, 4), [signal(1)] * 4, True, 1, 0.0, False, False, False)
        assert torch.backends.cudnn.enabled
        with torch.backends.cudnn.flags(enabled=False):
            nn.GRU(3, 4)(signal(2, 1, 3))
            assert not torch.backends.cudnn.enabled

    inside, leave = threading.Event(), threading.Event()
    first = threading.Thread(target=run_without_cudnn, args=(lambda: inside.set() or leave.wait(), (), {}))
    first.start()
    inside.wait()
    assert run_without_cudnn(lambda: leave.set() or first.join() or torch.backends.cudnn.enabled, (), {}) is False
    assert torch.backends.cudnn.enabled


@scenario
def the_waits_stand_round_the_rnns_backward_alone(device):
    from torchcompat.patches.torch.cudnn import rnn

    events, lstm = [], nn.LSTM(3, 4).to(device)
    with switched("rnn-backward-sync"), pytest.MonkeyPatch.context() as patches:
        patches.setattr(rnn, "wait_for", lambda device, real=rnn.wait_for: events.append("wait") or real(device))
        with torch.no_grad():
            lstm(signal(5, 2, 3).to(device))
        before = leaf(5, 2, 3).to(device) * 2
        after = lstm(before)[0] * 2
        before.register_hook(lambda _: events.append("earlier layer"))
        after.register_hook(lambda _: events.append("later layer"))
        assert events == []
        after.sum().backward()
    assert events[0] == "later layer" and events[-1] == "earlier layer" and events.count("wait") >= 2


@scenario
def backward_works_in_eval_mode(device):
    gru = nn.GRU(3, 4).to(device)
    expected = step(gru, False, device)
    with switched("rnn-without-cudnn"):
        assert all(close(a, b, 200) for a, b in zip(step(gru.eval(), False, device), expected))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(3, 4), nn.GRU(4, 4)

    def forward(self, x):
        return self.gru(self.lstm(x)[0])[0]


@scenario
def rnns_still_script_and_trace():
    model, x = Recurrent(), signal(5, 2, 3)
    with switched("cudnn"):
        assert close(torch.jit.trace(model, x, check_trace=False)(x), model(x))
        assert RELEASE < (1, 2) or close(torch.jit.script(model)(x), model(x))
