import random

import torch
import torch.nn.functional as F

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_gradients

from .layers import digest, pick


@case("compile", native=(2, 13))
def compiler_switches():
    @torch.compile(disable=True)
    @torch.compiler.disable
    def gate(wave):
        return torch.tanh(wave) * wave

    wave = leaf(3)
    return with_gradients(gate(wave), wave), torch.compiler.is_compiling()


@case("attention", native=(2, 13))
def generated_attention():
    draw, results = random.Random(6).random, []
    for _ in range(24):
        queries, keys, width = pick(draw, 1, 3, 4), pick(draw, 2, 5), pick(draw, 2, 8)
        groups, dtype = pick(draw, 1, 2, 4), pick(draw, torch.float, torch.double)
        shapes = (2, 4, queries, width), (2, groups, keys, width), (2, groups, keys, 3)
        inputs = [signal(*shape, phase=draw()).to(dtype).requires_grad_() for shape in shapes]
        allowed = signal(2, 1, queries, keys)
        allowed[..., 0] = 1
        bias = signal(queries, keys).to(dtype)
        options = pick(draw, {}, {"is_causal": True}, {"attn_mask": allowed > 0}, {"attn_mask": bias})
        output = F.scaled_dot_product_attention(*inputs, scale=pick(draw, None, 0.9), enable_gqa=True, **options)
        results.append(digest(*with_gradients(output, *inputs)))
    return results


@case("attention", native=(2, 13))
def attention_under_a_choice_of_kernel():
    query = signal(1, 1, 2, 2)
    with torch.backends.cuda.sdp_kernel(enable_flash=False, enable_math=True, enable_mem_efficient=False):
        return F.scaled_dot_product_attention(query, query, query, None, 0.0, True)


@case("hardware-queries", native=(2, 13))
def hardware_is_asked_about():
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_tf32 = False
    return torch.get_float32_matmul_precision(), type(torch.backends.mps.is_available()).__name__


@case("autocast-ignored", native=(2, 13))
def region_with_nothing_to_cast():
    with torch.autocast("cpu"):
        return signal(3) * 2
