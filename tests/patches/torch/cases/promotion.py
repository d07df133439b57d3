import operator

import torch

from tests.patches.torch.generated import FLOATS, INTEGERS, Draw, digest
from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_gradients


def mixed(seed, functions, dtypes=FLOATS + INTEGERS, count=6):
    draw, results = Draw(seed), []
    for function in functions:
        for _ in range(count):
            first = draw.choice(dtypes)
            second = draw.choice([dtype for dtype in dtypes if dtype != first])
            shape = draw.shape()
            a, b = draw.tensor(shape, first), draw.tensor(shape[draw.below(len(shape)) :], second, zeros=False)
            results.append(digest(function(a, b), a, b))
    return results


@case("type-promotion", native=(2, 13))
def generated_arithmetic():
    by_keyword = [lambda a, b: torch.add(input=a, other=b, alpha=2), lambda a, b: a.sub(other=b)]
    return mixed(1, [operator.add, operator.sub, operator.mul, torch.mul, lambda a, b: a.double() / b] + by_keyword)


@case("type-promotion", native=(2, 13))
def generated_comparisons():
    return mixed(2, [operator.eq, operator.ne, operator.lt, operator.ge, torch.gt, lambda a, b: a.le(b)], count=4)


@case("type-promotion", native=(2, 13))
def generated_extremes():
    # Releases differ on the gradient of a tie.
    return mixed(3, [lambda a, b: torch.max(a.detach(), b.detach()), lambda a, b: a.detach().min(b.detach())])


@case("type-promotion", native=(2, 13))
def generated_bits():
    def wider_first(operation):  # The other order works from 1.5 to 1.9, with a narrow result.
        return lambda *pair: operation(*sorted(torch.broadcast_tensors(*pair), key=lambda each: -each.element_size()))

    return mixed(4, map(wider_first, [operator.and_, operator.or_, operator.xor]), INTEGERS, count=4)


@case("type-promotion", native=(2, 13))
def comparison_with_a_byte_mask():
    valid, causal = signal(3, 3) > 0, torch.ones(3, 3).tril().byte()
    return valid & causal, causal | valid, valid ^ causal, valid[:1] & causal


@case("type-promotion", native=(2, 13))
def frames_times_a_comparison():
    frames = leaf(2, 3)
    return with_gradients(frames * (signal(2, 3) > 0) / torch.tensor([[2], [3]]), frames)


@case("type-promotion", native=(2, 13))
def remainder_and_power():
    lengths = torch.tensor([7, 9, 4])
    return lengths % torch.tensor([2, 5, 3]).int(), lengths ** signal(3), (signal(3) + 2).fmod(lengths)


@case("type-promotion", native=(2, 13))
def in_place_keeps_its_dtype():
    x, wide = leaf(3), signal(3, phase=1).double().requires_grad_()
    total = alias = x * 1
    total *= torch.tensor([1, 2, 3])
    total += wide
    out = torch.empty(0)
    return total is alias, with_gradients(total, x, wide), torch.mul(signal(2), torch.arange(2), out=out) is out, out


@case("type-promotion", native=(2, 13))
def half_meets_float():
    small, large = signal(3).half().requires_grad_(), (1e6 * signal(3)).requires_grad_()
    return with_gradients(small + large, small, large)


@case("where-operands", native=(2, 13))
def generated_choices():
    return mixed(5, [lambda a, b: torch.where(a > 0, a, b), lambda a, b: a.where(a > 1, other=b)])


@case("where-operands", native=(2, 13))
def where_with_numbers():
    x, mask, counts = leaf(4), signal(4) > 0, torch.arange(4).int()
    numbers = [torch.where(mask, *pair) for pair in [(1, 0), (1.5, 0.0), (counts, 2), (counts, 0.5), (0, signal(4))]]
    return with_gradients(torch.where(mask, x, -1e9) * 1e-9 + x.where(~mask, 2.0), x), numbers
