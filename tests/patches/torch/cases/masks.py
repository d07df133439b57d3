import torch

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_fixed_weights, with_gradients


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


def byte_mask():
    return torch.tensor([[0, 1, 1], [1, 0, 0]], dtype=torch.uint8)


def through_every_masked_function(mask):
    x, y, source, selected = leaf(2, 3), leaf(2, 3), leaf(6, phase=1), leaf(2, 3)
    out, filled, scattered = torch.empty(0), signal(2, 3), signal(2, 3)
    return (
        with_gradients(x.masked_fill(mask, -2.0), x),
        with_gradients(y.masked_scatter(mask, source), y, source),
        with_gradients(selected.masked_select(mask), selected),
        signal(2, 3).masked_fill(value=torch.tensor(3.0), mask=mask[0]),
        torch.masked_select(signal(2, 3), mask=mask, out=out) is out,
        out,
        filled.masked_fill_(mask, 5) is filled,
        filled,
        scattered.masked_scatter_(mask, signal(6, phase=2)) is scattered,
        scattered,
    )


@case("byte-masks", native=(1, 0))
def byte_mask_in_every_function():
    return through_every_masked_function(byte_mask())


@case("byte-masks", native=(1, 0))
def inverted_byte_mask_in_every_function():
    return through_every_masked_function(~byte_mask())


def assignments(mask):
    x, rows, last, row = leaf(2, 3), signal(2, 3), signal(2, 3), signal(2, 3)
    y = x * 1
    y[mask] = 0
    rows[:, mask[0]] = -float("inf")
    last[..., mask[1]] = torch.tensor([7.0])
    row[1, mask[0]] = 4
    put = signal(2, 3).index_put((mask,), torch.tensor(2.0))
    return with_gradients(y, x), rows, last, row, put, signal(2, 3).index_put_((mask,), torch.tensor(3.0))


@case("byte-masks", native=(1, 2))
def assignment_through_a_byte_mask():
    return assignments(byte_mask())


@case("byte-masks", native=(2, 13), reference=lambda: assignments(byte_mask() == 0), since=(1, 10))
def assignment_through_an_inverted_byte_mask():
    return assignments(~byte_mask())


def attend(mask):
    attention = with_fixed_weights(torch.nn.MultiheadAttention(4, 2))
    x = leaf(3, 2, 4)
    return with_gradients(attention(x, x, x, key_padding_mask=mask)[0], x)


@case("byte-masks", native=(2, 13), reference=lambda: attend(byte_mask().bool()), since=(2, 0))
def attention_with_a_byte_mask():
    return attend(byte_mask())


@case("mask-arithmetic", native=(1, 0))
def comparisons_subtract():
    first, second, x = signal(2, 3) > 0, signal(2, 3, phase=1) > 0, leaf(2, 3)
    both = first & second
    masks = [1 - first, 1.0 - first, first - both, first - 0, first - both.byte(), torch.tensor(1) - first]
    masks += [first.sub(other=both), torch.sub(first, both), torch.rsub(first, 1), 1 - (1 - first)]
    return (
        [(mask.long(), mask.dtype == first.dtype) for mask in masks],
        [2 - first, byte_mask() + 1 - first, torch.sub(byte_mask() + 2, first, alpha=2)],
        with_gradients(x.masked_fill(1 - first, 0) * (1 - second).float(), x),
    )


@case("mask-arithmetic", native=(1, 0))
def comparisons_subtract_in_place():
    valid, counts = signal(2, 3) > -2, byte_mask() + 1
    alias = valid
    valid -= signal(2, 3) > 0
    return valid is alias, valid.long(), counts.sub_(signal(2, 3) > 0)


@case("mask-arithmetic", native=(1, 0))
def comparisons_rank():
    stop = torch.tensor([[0.1, 0.9, 0.2], [0.0, 0.1, 0.7]]) > 0.5
    ranks = [stop.argmax(1), torch.argmax(stop, dim=1), (~stop).argmin(1), stop.topk(1)[1]]
    return ranks, (~stop.topk(2)[0]).long(), stop.sort(1)[0].long(), stop.argsort(1)[:, -1]


@case("mask-arithmetic", native=(1, 0))
def byte_mask_into_a_comparison():
    both, either, one = (signal(2, 3) > 0 for _ in range(3))
    both &= byte_mask()
    either |= ~byte_mask()
    one ^= byte_mask()
    return both.long(), either.long(), one.long()


@case("mask-arithmetic", native=(1, 0))
def causal_mask_from_a_comparison():
    full = signal(3, 3) > -2
    moved = [torch.triu(full, diagonal=1), full.tril().flip(0), full.tril_(-1), full]
    return [(mask.long(), mask.dtype == full.dtype) for mask in moved]


@case("mask-meanings", native=(1, 0))
def meanings_after_a_rescue():
    x, mask = signal(2, 3), byte_mask()
    padding = 1 - (x > 0)
    running_total = x > -2
    running_total += x > 0
    sums = [padding + (x < 0.5), torch.add(padding, other=padding), padding.add(True), running_total]
    return x[~mask], (~mask).float(), torch.where(~mask, x, -x), sums


@case("bool-masks", native=(2, 13))
def bool_method():
    x = leaf(5)
    mask = torch.tensor([0.0, 0.5, 256.0, -1.0, 0.0]).bool()
    return with_gradients(x.masked_fill(~mask, 2.0), x), (mask & signal(5).half().bool()).long()


@case("bool-masks", native=(2, 13))
def bool_dtype():
    return torch.ones(2, 2, dtype=torch.bool).long()


@case("bool-masks", native=(2, 13), but=(1, 1))  # 1.1 has the dtype, and its own cast, but hardly an op for it.
def conversions_to_bool():
    x = torch.tensor([0.0, 0.5, 256.0, -1.0])
    masks = [x.to(torch.bool), x.long().to("cpu", dtype=torch.bool), x.type(torch.bool)]
    return [(~mask).long() for mask in masks], x[:2].to(torch.uint8)
