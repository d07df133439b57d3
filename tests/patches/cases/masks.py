import torch

from ...tensors import signal, with_gradients
from ..oracle import case


def padding():
    return torch.arange(6).view(2, 3) > 1


def fills(low, high):
    scores = signal(2, 3).half().requires_grad_()
    in_place = signal(2, 3).half()
    returned = in_place.masked_fill_(padding(), value=low)
    return (
        with_gradients(scores.masked_fill(padding(), low), scores),
        returned is in_place,
        in_place,
        signal(2, 3).half().masked_fill(mask=padding(), value=int(high)),
        signal(2, 3).half().masked_fill(padding(), torch.tensor(low)),
    )


@case("mask-fill-half", native=(2, 13), reference=lambda: fills(-65504.0, 65504.0))
def fill_beyond_half():
    return fills(-1e9, 1e9)


@case("mask-fill-half", native=(2, 13))
def infinite_fill_stays_infinite():
    return signal(2, 3).half().masked_fill(padding(), -float("inf"))


def bfloat16_fill(source):
    return torch.masked_fill(signal(2, 3).bfloat16(), padding(), torch.finfo(source).min)


@case("mask-fill-half", native=(2, 13), reference=lambda: bfloat16_fill(torch.bfloat16), since=(1, 7))
def lowest_float_into_bfloat16():
    return bfloat16_fill(torch.float32)
