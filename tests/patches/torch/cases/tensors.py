import math

import torch

from tests.patches.torch.generated import FLOATS, INTEGERS, Draw, digest
from tests.patches.torch.oracle import case
from tests.tensors import leaf, numbers, signal, with_gradients

SPECIAL = [math.nan, math.inf, -math.inf, 0.0, 1.5]


def text(tensor):
    """NaN equals nothing as a number."""
    return repr([round(value, 4) + 0.0 for value in numbers(tensor)])


@case("div-rounding", native=(2, 13))
def generated_quotients():
    draw, results = Draw(1), []
    for _ in range(40):
        shape, mode = draw.shape(0), draw.choice([None, "trunc", "floor"])
        a = draw.tensor(shape, draw.choice(FLOATS + INTEGERS[1:]))
        b = draw.choice([3, -2, 0.5]) if draw.flag() else draw.tensor(shape[-1:], a.dtype, zeros=False)
        results.append(digest(draw.choice([torch.div, torch.Tensor.div])(a, b, rounding_mode=mode), a, b))
    return results


@case("div-rounding", native=(2, 13))
def quotients_are_exact():
    large, lengths, out = torch.tensor([2**62 + 1, -(2**62) - 1]), torch.tensor([7, -7]), torch.empty(0).long()
    return (
        [torch.div(large, 3, rounding_mode=mode).tolist() for mode in ("floor", "trunc")],
        torch.div(torch.tensor([1.0]).double(), 0.1, rounding_mode="floor"),
        text(torch.div(torch.tensor([1.0, -1.0, 0.0]), 0.0, rounding_mode="trunc")),
        torch.div(lengths, other=2, rounding_mode="trunc", out=out) is out,
        out,
        lengths.div_(2, rounding_mode="floor") is lengths,
        lengths,
    )


@case("numpy-aliases", native=(2, 13))
def aliases_as_functions_and_methods():
    x, y, results = signal(2, 3), signal(2, 3, phase=1), []
    calls = [(name, ()) for name in ["absolute", "arccos", "arcsin", "arctan", "fix", "negative"]]
    binary = "arctan2 divide greater greater_equal less less_equal multiply not_equal subtract"
    for name, rest in [("clip", (-0.5, 0.2)), ("swapdims", (0, 1))] + calls + [(n, (y,)) for n in binary.split()]:
        results += [digest(getattr(torch, name)(x, *rest)), digest(getattr(x, name)(*rest))]
        results.append(digest(getattr(x.clone(), name + "_")(*rest)))
    return results, [torch.pi, torch.e, repr(torch.inf), repr(torch.nan)]


@case("numpy-aliases", native=(2, 13))
def joining_aliases():
    x = leaf(2, 2)
    return with_gradients(torch.concatenate([x, torch.concat((x, x * 2), dim=0)]), x)


def unary(draw):
    return [draw.tensor(draw.shape(0))], {}


def binary(draw):
    shape = draw.shape()
    return [draw.tensor(shape), draw.tensor(shape[draw.below(len(shape)) :], zeros=False)], {}


def floats(draw):
    shape, dtype = draw.shape(), draw.choice(FLOATS)
    return [draw.tensor(shape, dtype), draw.tensor(shape[-1:], dtype)], {}


def reduction(draw, dtype=None):
    shape = draw.shape()
    dim = draw.choice([draw.dim(shape), tuple({0, len(shape) - 1})])
    return [draw.tensor(shape, dtype)], {"dim": dim, "keepdim": draw.flag()}


def along(draw, *rest):
    shape = draw.shape(2)
    return [draw.tensor(shape)] + [make(shape) for make in rest], {}


def pieces(draw):
    shape, dtype = draw.shape(0), draw.choice(FLOATS + INTEGERS)
    return [[draw.tensor(shape, dtype) for _ in range(2)]], {}


def search(draw):
    shape, dtype = draw.shape(), draw.choice(FLOATS + INTEGERS)
    edges = draw.tensor(draw.choice([[], shape[:-1]]) + [1 + draw.below(9)], dtype).detach().sort(-1)[0]
    return [edges, draw.tensor(shape, dtype).detach()], {"right": draw.flag(), "out_int32": draw.flag()}


def buckets(draw):
    edges = draw.tensor([1 + draw.below(9)], torch.float32).detach().sort()[0]
    return [draw.tensor(draw.shape(), torch.float32).detach(), edges], {"right": draw.flag()}


def repeats(draw):
    shape = draw.shape()
    dim = draw.dim(shape)
    counts = torch.tensor([1] + [draw.below(3) for _ in range(shape[dim] - 1)])
    return [draw.tensor(shape)] + draw.choice([[counts, dim], [2, dim], [3]]), {}


def gathered(draw):
    shape = draw.shape(2)
    indices = torch.tensor([draw.below(shape[-1]) for _ in range(3)]).view([1] * (len(shape) - 1) + [3])
    return [draw.tensor(shape), indices, -1], {}


def differences(draw):
    x = draw.tensor([3] + draw.shape(0, 2))
    return [x], {"dim": 0, "prepend": x.detach()[:1]} if draw.flag() else {"dim": 0}


ARGUMENTS = [
    ("square sinc isposinf isneginf nan_to_num ravel atleast_1d atleast_2d atleast_3d", unary),
    ("true_divide isin", binary),
    # Releases differ on the gradient at a tie, and some refuse logical functions of a leaf.
    ("maximum minimum fmax fmin logical_and logical_or", lambda draw: ([x.detach() for x in binary(draw)[0]], {})),
    ("logical_not", lambda draw: ([draw.tensor(draw.shape(0)).detach()], {})),
    ("logical_xor", lambda draw: ([x > 1 for x in binary(draw)[0]], {})),
    ("logaddexp", floats),
    ("deg2rad rad2deg exp2", lambda draw: (floats(draw)[0][:1], {})),
    ("logit", lambda draw: ([draw.tensor([5], torch.float64, zeros=False)], {"eps": 0.01})),
    ("amax amin", reduction),
    ("nansum nanmean", lambda draw: reduction(draw, torch.float32)),
    ("count_nonzero", lambda draw: along(draw, draw.dim)),
    ("movedim moveaxis swapaxes", lambda draw: along(draw, draw.dim, draw.dim)),
    ("movedim", lambda draw: along(draw, lambda shape: (0, -1), lambda shape: (1, 0))),
    ("fliplr flipud argwhere", along),
    ("tile", lambda draw: along(draw, lambda shape: tuple(draw.shape(1, 4)))),
    ("broadcast_to", lambda draw: along(draw, lambda shape: [2] + shape)),
    ("permute", lambda draw: along(draw, lambda shape: list(range(len(shape)))[::-1])),
    ("unflatten", lambda draw: along(draw, lambda shape: -1, lambda shape: (1, -1))),
    ("hstack vstack dstack row_stack column_stack", pieces),
    ("outer", lambda draw: ([draw.tensor([3], torch.float32), draw.tensor([2], torch.float32)], {})),
    ("searchsorted", search),
    ("bucketize", buckets),
    ("repeat_interleave", repeats),
    ("take_along_dim", gathered),
    ("diff", differences),
]


def generated_calls(look_up):
    """{name: digests}, with the function that `look_up` gives for each name."""
    results = {}
    for seed, (names, arguments) in enumerate(ARGUMENTS):
        for name in names.split():
            draw, function = Draw(seed), look_up(name)
            for _ in range(5):
                args, kwargs = arguments(draw)
                if name in ("isposinf", "isneginf", "count_nonzero"):  # 1.7's own refuse a leaf.
                    args = [args[0].detach(), *args[1:]]
                inputs = args[0] if isinstance(args[0], list) else args
                results.setdefault(name, []).append(digest(function(*args, **kwargs), *inputs))
    return results


@case("tensor-functions", native=(2, 13))
def generated_functions():
    return generated_calls(lambda name: getattr(torch, name))


@case("tensor-functions", native=(2, 13))
def last_function_to_arrive():
    return torch.unflatten(signal(2, 4), 1, (2, 2))


@case("tensor-functions", native=(2, 13))
def properties_and_methods():
    x, special = leaf(1, 2, 3), torch.tensor(SPECIAL)
    return (
        x.ndim,
        with_gradients(x.mT.square() + x[0].T.tile(1, 1, 1), x),
        [test().long() for test in (special.isnan, special.isinf, special.isfinite, special.isposinf)],
        signal(2, 3).amax(),
        signal(2, 3).movedim(0, 1).repeat_interleave(2, dim=0),
        [signal(5, 2).tensor_split(cuts) for cuts in (3, [1, 4])],
        torch.std_mean(signal(2, 3), 1),
        torch.var_mean(signal(2, 3), unbiased=False),
        torch.floor_divide(torch.tensor([7, 9]), 2),
    )


@case("tensor-functions", native=(2, 13))
def special_values():
    special, one = torch.tensor(SPECIAL), torch.ones(5)
    return [
        text(result)
        for result in (
            torch.maximum(special, one),
            torch.minimum(one, special),
            torch.fmax(special, one),
            torch.nan_to_num(special, 2.0, 3.0, -4.0),
            torch.nan_to_num(special) / 1e38,
            torch.logaddexp(special[1:], special[1:]),
            torch.nansum(special[[0, 4]]),
            torch.nanmean(special[[0, 3, 4]]),
            torch.bucketize(special[1:], torch.tensor([0.0, 1.0])),
        )
    ]


@case("tensor-functions", native=(2, 13))
def in_place_and_out():
    x, out, special = leaf(3), torch.empty(0), torch.tensor([math.nan, 1.0])
    window = (x * 2).sinc_()
    return with_gradients(window, x), torch.maximum(signal(2), -signal(2), out=out) is out, out, special.nan_to_num_()


@case("numpy-keywords", native=(1, 2))
def numpy_names_for_dim_and_keepdim():
    x = leaf(2, 3)
    return with_gradients(torch.cat([x, x.softmax(axis=0)], axis=1).sum(axis=1, keepdims=True), x)
