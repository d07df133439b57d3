"""The functions that old releases lack: each fallback on this release, and mistakes."""

import json

import pytest
import torch

from tests.tensors import signal
from torchcompat.patches.torch.tensors import elementwise, reductions, searching, shapes

from .cases.tensors import generated_calls
from .oracle import differences, recorded

pytestmark = pytest.mark.filterwarnings("ignore")


def fallback(name):
    name = {"moveaxis": "movedim", "row_stack": "vstack"}.get(name, name)
    return next(getattr(each, name) for each in (elementwise, reductions, searching, shapes) if hasattr(each, name))


def test_fallbacks_give_the_native_values_even_where_they_are_not_installed():
    got = json.loads(json.dumps(generated_calls(fallback)))
    assert differences(got, recorded()["tensors.generated_functions"]) == []


@pytest.mark.parametrize("name, share", [("maximum", [0, 0.5, 1]), ("minimum", [1, 0.5, 0])])
def test_a_tie_shares_the_gradient(name, share):
    x, level = torch.tensor([0.0, 1.0, 2.0], requires_grad=True), torch.ones(3, requires_grad=True)
    fallback(name)(x, level).sum().backward()
    assert x.grad.tolist() == share == (1 - level.grad).tolist()


MISTAKES = {
    "misspelt rounding": lambda: torch.div(signal(2), 2, rounding_mode="flor"),
    "misspelt keyword": lambda: torch.div(signal(2), 2, rounding_mode="floor", ot=None),
    "integer by zero": lambda: torch.div(torch.arange(2), 0, rounding_mode="floor"),
    "floats into integers": lambda: torch.arange(2).true_divide_(2),
    "maximum with a number": lambda: torch.maximum(signal(2), 0.0),
    "missing dimension": lambda: torch.amax(signal(2), 1),
    "repeated dimension": lambda: torch.movedim(signal(2, 2), (0, 0), (0, 1)),
    "matrix of boundaries": lambda: torch.bucketize(signal(2, 2), signal(2, 2)),
    "rows that do not match": lambda: torch.searchsorted(signal(2, 2), signal(3, 2)),
    "too few repeats": lambda: torch.repeat_interleave(signal(3), torch.tensor([1, 2])),
    "outer of matrices": lambda: torch.outer(signal(2, 2), signal(2)),
    "mT of a vector": lambda: signal(2).mT,
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_still_raises(name):
    with pytest.raises((RuntimeError, TypeError, IndexError)):
        MISTAKES[name]()


def test_an_alias_can_be_scripted():
    @torch.jit.script
    def limit(x):
        return torch.clip(x, -0.5, 0.5)

    assert torch.equal(limit(signal(4)), signal(4).clamp(-0.5, 0.5))


def test_clip_wraps_no_bound_and_truncates_none():
    clip, small = elementwise.AS_BORN["clamp"], torch.tensor([0, 5, 200], dtype=torch.uint8)
    assert [clip(small, -1, 100).tolist(), clip(small, 1, 300).tolist()] == [[0, 5, 100], [1, 5, 200]]
    assert clip(small, 0.5, 5.5).tolist() == [0.5, 5, 5.5]
    with pytest.raises(RuntimeError, match="holds no value"):
        clip(small, max=-1)


@pytest.mark.releases(before="1.2", reason="comparisons are bool")
def test_supplied_functions_wrap_no_comparison():
    keep = torch.tensor([1.0, -1.0]) > 0
    results = torch.multiply(keep, -1), torch.greater(keep, -1), torch.where(keep, keep, -3)
    assert [each.tolist() for each in results] == [[-1, 0], [1, 1], [1, -3]]
    for call in (lambda: torch.subtract(keep, 1), lambda: torch.diff(keep)):
        with pytest.raises(RuntimeError, match="cannot hold"):
            call()


@pytest.mark.parametrize("name", ["cat", "concat", "concatenate"])
def test_joins_take_axis(name):
    assert getattr(torch, name)([torch.ones(1, 1), torch.zeros(1, 1).long()], axis=1).tolist() == [[1, 0]]
