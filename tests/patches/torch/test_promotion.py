"""Every pair of dtypes: what works bare keeps its bits, and the rest has today's dtype."""

import itertools

import pytest
import torch

import torchcompat
from tests.tensors import close, identical, signal
from torchcompat.patches.torch.operands import result_dtype

pytestmark = pytest.mark.filterwarnings("ignore")
DTYPES = [torch.uint8, torch.int8, torch.int32, torch.int64, torch.float32, torch.float64]
TENSORS = [torch.tensor(values).to(dtype) for dtype in DTYPES for values in (2.0, [3.0, 1.0])]


@pytest.mark.parametrize("name", ["__add__", "__mul__", "__mod__", "__pow__", "__lt__", "__eq__", "max", "atan2"])
def test_every_pair_of_dtypes_and_ranks(name):
    patched = getattr(torch.Tensor, name)
    bare = torchcompat.original(patched)
    for a, b in itertools.product(TENSORS, TENSORS):
        try:
            before = bare(a, b)
        except RuntimeError:
            dtype = result_dtype(a, b)
            if dtype.is_floating_point or name != "atan2":
                assert identical(patched(a, b), bare(a.to(dtype), b.to(dtype))), (a, b)
        else:
            assert identical(patched(a, b), before), (a, b)


@pytest.mark.releases(since="1.8", reason="needs torch's own rule to compare with")
def test_result_dtype_is_torchs():
    tensors = TENSORS + [each.to(dtype) for each in TENSORS[:2] for dtype in (torch.bool, torch.half, torch.bfloat16)]
    for a, b in itertools.product(tensors, tensors + [True, 2, 2.5]):
        assert result_dtype(a, b) == torch.result_type(a, b), (a, b)


MISTAKES = {
    "other shape": lambda: signal(2) * torch.arange(3),
    "floats into integers": lambda: torch.arange(2).mul_(signal(2)),
    "floats into an integer out": lambda: torch.add(signal(2), torch.arange(2), out=torch.arange(2)),
    "bits of floats": lambda: signal(2) & torch.arange(2),
    "misspelt keyword": lambda: torch.add(signal(2), torch.arange(2), alpah=2),
    "writing to a leaf": lambda: signal(2).requires_grad_().add_(signal(2).double()),
    "floating condition": lambda: torch.where(signal(2), signal(2), 0.0),
    "text as a choice": lambda: torch.where(signal(2) > 0, signal(2), "0"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_still_raises(name):
    with pytest.raises((RuntimeError, TypeError)):
        MISTAKES[name]()


def test_first_mixed_call_under_a_trace():
    traced = torch.jit.trace(lambda x, n: x * n, (signal(2), torch.ones(2).short()))
    assert close(traced(signal(2), torch.tensor([2, 3]).short()), signal(2) * torch.tensor([2.0, 3.0]))
