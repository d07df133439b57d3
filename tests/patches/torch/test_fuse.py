"""`enable("fuse")` takes a function for what it computes. Everything here runs in one other process."""

import json
from itertools import permutations

import pytest
import torch

import torchcompat
from tests.processes import python
from tests.tensors import close, identical, leaf, signal, with_gradients

pytestmark = [
    pytest.mark.releases(ci="1.0 1.2 1.6 1.8 2.16"),
    pytest.mark.releases(since="1.7", reason="has no kernel to route to"),
]


def count_in_a_tensor(first, second, count):
    n = count[0]
    x = first + second
    return torch.tanh(x[:, :n, :]) * torch.sigmoid(x[:, n:, :])


def count_as_an_int(first, second, count: int):
    x = first + second
    return torch.tanh(x[:, :count, :]) * torch.sigmoid(x[:, count:, :])


def reordered_methods(first, second, count: int):
    x = second + first
    return x[:, count:].sigmoid() * x[:, 0:count].tanh()


def chunked(first, second):
    filtered, gated = (first + second).chunk(2, dim=1)
    return torch.tanh(filtered) * torch.sigmoid(gated)


def folding_snake(x, alpha):
    shape = x.shape
    x = x.reshape(shape[0], shape[1], -1)
    return (x + (alpha + 1e-9).reciprocal() * torch.sin(alpha * x).pow(2)).reshape(shape)


def dividing_snake(x, alpha):
    return x + (1.0 / (alpha + 0.000000001)) * torch.sin(x * alpha) ** 2


def snake_with_beta(x, alpha, beta):
    return x + torch.sin(x * alpha) ** 2 / (beta + 1e-9)


def packed(first, second, count: int):
    x = (first + second).contiguous()
    return torch.tanh(x[:, :count]) * torch.sigmoid(x[:, count:])


def halves_swapped(first, second, count: int):
    x = first + second
    return torch.sigmoid(x[:, :count]) * torch.tanh(x[:, count:])


def scaled_sum(first, second, count: int):
    x = torch.add(first, second, alpha=2)
    return torch.tanh(x[:, :count]) * torch.sigmoid(x[:, count:])


def clamped(first, second, count: int):
    x = (first + second).clamp(-50, 50)
    return torch.tanh(x[:, :count]) * torch.sigmoid(x[:, count:])


def split_in_time(first, second, count: int):
    x = first + second
    return torch.tanh(x[:, :, :count]) * torch.sigmoid(x[:, :, count:])


def also_writes(first, second, count: int):
    x = first + second
    second.detach().mul_(1)
    return torch.tanh(x[:, :count]) * torch.sigmoid(x[:, count:])


def fused_add_tanh_sigmoid_multiply(first, second, count: int):
    x = first + second
    return torch.tanh(x[:, :count]) + torch.sigmoid(x[:, count:])


def another_epsilon(x, alpha):
    return x + torch.sin(x * alpha) ** 2 / (alpha + 1e-3)


def pair(*rest):
    return (leaf(2, 4, 4), leaf(2, 4, 4, phase=1), *rest)


def with_alpha(*shape):
    return leaf(2, 4, 4), (signal(*shape) + 1.5).requires_grad_()


FUSED = {
    "WaveGlow, SqueezeWave and VITS": (count_in_a_tensor, lambda: pair(torch.IntTensor([2]))),
    "speaker embedding": (count_in_a_tensor, lambda: (leaf(2, 4, 3), leaf(2, 4, 1), torch.IntTensor([2]))),
    "speaker first": (count_as_an_int, lambda: (leaf(2, 4, 1), leaf(2, 4, 3), 2)),
    "channels last": (chunked, lambda: [each.detach().transpose(1, 2).requires_grad_() for each in pair()]),
    "DeepLearningExamples": (count_as_an_int, lambda: pair(2)),
    "reordered": (reordered_methods, lambda: pair(2)),
    "chunked": (chunked, pair),
    "DAC": (folding_snake, lambda: with_alpha(1, 4, 1)),
    "with beta": (snake_with_beta, lambda: (*with_alpha(1, 4, 1), signal(4, 1) + 2)),
    "BigVGAN": (dividing_snake, lambda: with_alpha(1, 4, 1)),
}
LEFT_ALONE = {
    **{f.__name__: (f, lambda: pair(2)) for f in (halves_swapped, scaled_sum, clamped, split_in_time, also_writes)},
    "only the name": (fused_add_tanh_sigmoid_multiply, lambda: pair(2)),
    "another epsilon": (another_epsilon, lambda: with_alpha(1, 4, 1)),
    "a count that broadcasts": (count_as_an_int, lambda: pair(1)),
    "alpha along time": (dividing_snake, lambda: with_alpha(4)),
}


def fired():
    return next(status.fired for status in torchcompat.report() if status.name == "fuse")


def in_each_order(*shape):
    for order in permutations(range(3)):
        yield signal(*[shape[dim] for dim in order]).permute(*[order.index(dim) for dim in range(3)])


def calls_with_other_strides():
    inputs = [each for shape in [(2, 4, 5), (1, 4, 5), (2, 4, 1)] for each in in_each_order(*shape)]
    calls = {function: [(a, b, 2) for a in inputs for b in inputs] for function in (count_as_an_int, packed)}
    calls.update({function: [(x, signal(1, 4, 1)) for x in inputs] for function in (folding_snake, dividing_snake)})
    for function, argument_lists in calls.items():
        scripted = torch.jit.script(function)
        for arguments in argument_lists:
            before, ours, theirs = fired(), scripted(*arguments), function(*arguments)
            is_same = all(size == 1 or a == b for size, a, b in zip(ours.shape, ours.stride(), theirs.stride()))
            if fired() > before and not (is_same and close(ours, theirs)):
                yield function.__name__, [(each.shape, each.stride()) for each in arguments[:2]]


def survey():
    def results(function, arguments):
        return with_gradients(function(*arguments), *arguments[:2])

    torchcompat.enable("fuse")
    outcomes = {}
    for name, (function, arguments) in {**FUSED, **LEFT_ALONE}.items():
        before = fired()
        pairs = list(zip(results(torch.jit.script(function), arguments()), results(function, arguments())))
        outcomes[name] = [fired() > before, all(close(*each) for each in pairs)]

    outcomes["report"] = next(status.detail for status in torchcompat.report() if status.name == "fuse")
    gate, a = torch.jit.script(count_as_an_int), signal(1, 4, 3).half()
    before = fired()
    gate(a, count=2, second=a)
    outcomes["by keyword"] = fired() == before + 1
    try:
        gate(a.float(), signal(1, 4, 2), 2)
    except RuntimeError as error:
        outcomes["mistake"] = str(error)
    torchcompat.disable("fuse")
    a = a.float()
    outcomes["disabled"] = identical(gate(a, a, 2), count_as_an_int(a, a, 2)) and fired() == before + 1
    torchcompat.enable("fuse")
    outcomes["other strides"] = list(calls_with_other_strides())
    print(json.dumps(outcomes))


@pytest.fixture(scope="module")
def outcomes():
    done = python("-c", "from tests.patches.torch.test_fuse import survey; survey()")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", [*FUSED, *LEFT_ALONE])
def test_only_the_real_thing_is_fused_and_all_keep_their_values(outcomes, name):
    assert outcomes[name] == [name in FUSED, True]


def test_keywords_mistakes_and_switching_off(outcomes):
    assert outcomes["by keyword"] and outcomes["disabled"] and "must match the size" in outcomes["mistake"]


def test_a_fused_result_has_the_functions_own_strides(outcomes):
    assert outcomes["other strides"] == []


def test_the_report_names_what_was_fused(outcomes):
    assert "chunked (gate)" in outcomes["report"] and "clamped" not in outcomes["report"]


def test_off_by_default():
    assert [status.state for status in torchcompat.report() if status.name == "fuse"] == ["disabled"]
