"""Tensor subscripts in a module that was rewritten as it was imported."""

import random
import warnings

import numpy
import torch

from tests.tensors import RELEASE, identical, signal

from . import refused, scenario, unguarded

SQUARE_MASK = torch.eye(2, 3) > 0


@scenario
def reads_writes_and_updates_name_the_dimension(device):
    x, index = torch.zeros(2, 3, 4, device=device), torch.tensor([[0, 1], [-5, 4]], device=device)

    def write():
        x[:, 0, index] = 1

    def update():
        x[None, ..., index] += 1

    for call in (lambda: x[x[:, :, 0] == 0, index[1, :1]], lambda: x[0, 0, [1, -5]], lambda: x[..., index.cpu()]):
        refused(call, "index -5", "dimension 2 of size 4")
    for call in (write, update):
        refused(call, "index -5 at position [1, 0]", "the valid range is -4 to 3", "2 of 4 values")
    assert not x.sum()
    x[1, 2, index[0] - 1] += 2
    assert x[1, 2].tolist() == [2, 0, 0, 2]


def random_part(draw):
    values = [draw.choice([0, 0, 0, 1, 1, -1, -2, 2, 3, -4, 4]) for _ in range(draw.choice([1, 2, 2]))]
    return draw.choice(
        [
            values,
            tuple(values),
            [values, values],
            torch.tensor(values),
            torch.tensor(values).view(-1, 1),
            numpy.array(values),
            numpy.array([values, values]),
            numpy.int64(1),
            torch.zeros(0, dtype=torch.long),
            torch.tensor([0, 1]) > draw.choice([0, 1]),
            SQUARE_MASK,
            [True, False],
            slice(None),
            slice(0, 0),
            Ellipsis,
            None,
            True,
            1,
        ]
    )


def left_to_torch(key):
    """It checks integers on the host. After a mask of two dimensions, old releases lose count of the dimensions."""
    parts = key if isinstance(key, (tuple, list)) else [key]
    if RELEASE < (2, 0) and any(part is SQUARE_MASK for part in parts):
        return True
    return any(type(part) in (int, numpy.int64) and part != 0 for part in parts)


def outcome(x, key):
    try:
        return x[key]
    except Exception as error:
        return error


@scenario
def random_keys_agree_with_bare_torch():
    draw, x, refusals = random.Random(0), signal(2, 3, 4), 0
    keys = [draw.choice([tuple, tuple, list])(random_part(draw) for _ in range(draw.randint(1, 3))) for _ in range(300)]
    keys += [random_part(draw) for _ in range(60)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with unguarded():
            expected = [outcome(x, key) for key in keys]
        for key, bare in zip(keys, expected):
            guarded = outcome(x, key)
            if not isinstance(bare, Exception):
                assert not isinstance(guarded, Exception) and identical(guarded, bare), (key, guarded)
            elif "Called from" in str(guarded):
                refusals += 1
            else:
                assert str(guarded).splitlines()[0] == str(bare).splitlines()[0], key
                assert "out of bounds" not in str(bare) or left_to_torch(key), (key, bare)
    assert refusals > 30


@scenario
def gradients_flow_and_tensor_is_left_alone():
    x, index = signal(3).requires_grad_(), torch.tensor([2, 2, 0])
    x[index].sum().backward()
    assert x.grad.tolist() == [1, 0, 2]
    assert torch.tensor([x.grad[0], x.grad[2]]).tolist() == [1, 2]
    assert "torchcompat" not in repr(torch.Tensor.__getitem__) + repr(type(torch.Tensor.__getitem__))


@scenario
def rewritten_code_goes_quiet_when_disabled():
    x, index = signal(3), torch.tensor([3])
    with unguarded():
        assert "Called from" not in str(outcome(x, index))
    assert "Called from" in str(outcome(x, index))
