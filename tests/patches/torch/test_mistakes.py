"""A real mistake still raises, and names itself."""

import pytest
import torch
import torch.nn.functional as F

from tests.tensors import RELEASE, signal

from .cases.jit_dtypes import waveglow_gate

pytestmark = pytest.mark.filterwarnings("ignore")


def error_of(call):
    with pytest.raises(Exception) as caught:
        call()
    return caught.type, str(caught.value).split("frame #")[0]


# Each is called with the dtype that needs a patch, and with float, which needs none.
MISTAKES = {
    "misspelt reduction": (torch.long, lambda d: F.l1_loss(signal(3), signal(3).to(d), reduction="meen")),
    "misspelt keyword": (torch.long, lambda d: F.mse_loss(signal(3), signal(3).to(d), reductoin="sum")),
    "target of another shape": (torch.long, lambda d: F.binary_cross_entropy_with_logits(signal(3), signal(4).to(d))),
    "probability above one": (torch.long, lambda d: F.binary_cross_entropy(signal(2) + 3, torch.ones(2).to(d))),
    "missing target": (torch.long, lambda d: F.l1_loss(signal(3).to(d))),
    "cat of unequal shapes": (torch.half, lambda d: torch.cat([signal(2, 2).to(d), signal(2, 3)])),
    "stack on a missing dimension": (torch.half, lambda d: torch.stack([signal(2).to(d), signal(2)], 5)),
    "singular matrix": (torch.half, lambda d: torch.inverse(torch.zeros(2, 2).to(d))),
    "mask of another shape": (torch.half, lambda d: signal(3).to(d).masked_fill(signal(4) > 0, -1e9)),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_raises_as_it_does_in_float(name):
    dtype, call = MISTAKES[name]
    assert error_of(lambda: call(dtype)) == error_of(lambda: call(torch.float))


def test_wrong_shape_in_a_scripted_gate_is_named_and_not_remembered():
    gate, count = torch.jit.script(waveglow_gate), torch.IntTensor([2])
    with pytest.raises(RuntimeError, match="size"):
        gate(signal(1, 4, 3), signal(1, 4, 2).half(), count)
    assert gate(signal(1, 4, 3), signal(1, 4, 3).half(), count).shape == (1, 2, 3)


def test_integer_matrix_has_no_inverse():
    with pytest.raises(RuntimeError):
        torch.eye(2).long().inverse()


def test_overflowing_fill_of_an_integer_tensor():
    with pytest.raises(RuntimeError, match="overflow"):
        torch.zeros(2).short().masked_fill(signal(2) > 0, -1e9)


def test_floats_do_not_go_into_an_integer_out():
    with pytest.raises((RuntimeError, TypeError)):
        torch.cat([signal(2).half(), signal(2)], out=torch.zeros(4).long())


def test_misspelt_qr_mode():
    with pytest.raises(RuntimeError, match="unrecognized mode"):
        torch.linalg.qr(signal(2, 2), mode="full")


@pytest.mark.releases(but="1.11", reason="its own switch checks nothing")
def test_misspelt_fusion_strategy():
    with pytest.raises((ValueError, RuntimeError), match="STATIC"):
        torch._C._jit_set_fusion_strategy([("STATCI", 1)])


@pytest.mark.releases(since="1.2", reason="cannot compile out=")
def test_scripted_function_with_out_never_writes_to_a_copy():
    @torch.jit.script
    def add_into(a, b, out):
        return torch.add(torch.tanh(a), b, out=out)

    out = torch.zeros(2).half()
    try:
        add_into(torch.zeros(2).half(), torch.ones(2), out)
    except RuntimeError:
        assert RELEASE < (2, 1)
    else:
        assert out.float().tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.rfft(signal(4), 2),
        lambda: torch.fft(signal(4, 3), 1),
        lambda: torch.irfft(signal(3, 2), 1, signal_sizes=(9,)),
        lambda: torch.istft(signal(4, 5, 2), 4, onesided=True),
        lambda: torch.istft(signal(3, 5, 2), 4, 4, window=torch.hann_window(4)),
        lambda: torch.gesv(signal(3, 1), signal(2, 2)),
        lambda: torch.potrf(-torch.eye(2)),
        lambda: torch.pstrf(-torch.eye(2)),
        lambda: torch.lstsq(signal(3, 1), signal(4, 2)),
        lambda: torch.linalg.norm(signal(2, 2), ord="frobenius"),
        lambda: torch.linalg.eigh(signal(2, 2), "lower"),
    ],
)
def test_mistakes_in_restored_transforms_and_solvers(call):
    with pytest.raises((RuntimeError, ValueError)):
        call()
