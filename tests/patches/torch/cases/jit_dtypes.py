import torch
import torch.nn.functional as F

from tests.patches.torch.oracle import case
from tests.tensors import signal, with_gradients


def waveglow_gate(input_a, input_b, n_channels):
    n = n_channels[0]
    total = input_a + input_b
    return torch.tanh(total[:, :n, :]) * torch.sigmoid(total[:, n:, :])


def gate_with_int(input_a, input_b, n_channels: int):
    total = input_a + input_b
    return torch.tanh(total[:, :n_channels]) * torch.sigmoid(total[:, n_channels:])


def inputs(*dtypes):
    return [signal(1, 4, 2, phase=index).to(dtype).requires_grad_() for index, dtype in enumerate(dtypes)]


@case("jit-dtypes", native=(2, 13))
def gate_on_every_mix():
    gate, results = torch.jit.script(waveglow_gate), []
    for mix in [(torch.float, torch.half), (torch.half, torch.double), (torch.half, torch.half)]:
        a, b = inputs(*mix)
        results.append(with_gradients(gate(a, b, torch.IntTensor([2])), a, b))
    return results


@case("jit-dtypes", native=(2, 13), since=(1, 1))
def gate_by_keyword():
    a, b = inputs(torch.half, torch.half)
    return with_gradients(torch.jit.script(gate_with_int)(a, n_channels=2, input_b=b), a, b)


@case("jit-dtypes", native=(2, 13))
def each_output_has_the_dtype_of_its_own_inputs():
    @torch.jit.script
    def two(a, b):
        return torch.tanh(a), torch.sin(a) * b

    return two(*inputs(torch.half, torch.float))


@case("jit-dtypes", native=(2, 13))
def chunks_and_functional_activations():
    @torch.jit.script
    def activate(a, b):
        first, second = torch.chunk(a + b, 2, dim=1)
        return F.leaky_relu(first, 0.1) * torch.sigmoid(second)

    a, b = inputs(torch.half, torch.half)
    return with_gradients(activate(a, b), a, b)


@case("jit-dtypes", native=(2, 13))
def integer_mask_and_scalar_tensor():
    @torch.jit.script
    def masked(frames, mask, gain):
        return torch.tanh(frames * gain) * mask

    return masked(signal(3).half(), torch.tensor([1, 0, 1]), torch.tensor(0.5))


@case("jit-dtypes", native=(2, 13))
def promoted_function_is_still_inlined():
    gate = torch.jit.script(waveglow_gate)

    @torch.jit.script
    def layer(a, b, n_channels):
        return gate(a, b, n_channels) * 2

    return layer(*inputs(torch.half, torch.float), torch.IntTensor([2]))


@case("jit-dtypes", native=(2, 13))
def function_that_writes_is_left_alone():
    @torch.jit.script
    def remember(cache, frames):
        cache.copy_(torch.tanh(frames))
        return frames

    cache = torch.zeros(3).half()
    remember(cache, signal(3))
    return cache
