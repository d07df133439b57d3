import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from tests.patches.torch.oracle import case
from tests.tensors import RELEASE, leaf, signal, with_fixed_weights, with_gradients


@case("cat-dtypes", native=(2, 13))
def cat_keeps_what_half_cannot_hold():
    small, large = signal(2, 2).half().requires_grad_(), (1e6 * signal(2, 1)).requires_grad_()
    return with_gradients(torch.cat([small, large], dim=-1), small, large)


@case("cat-dtypes", native=(2, 13))
def stack_by_keyword():
    single, double = leaf(3), signal(3, phase=1).double().requires_grad_()
    return with_gradients(torch.stack(tensors=(single, double), dim=1), single, double)


@case("cat-dtypes", native=(2, 13))
def every_pair_of_dtypes():
    dtypes = [torch.uint8, torch.int8, torch.int32, torch.int64, torch.half, torch.float, torch.double]
    return [str(torch.cat([torch.ones(1).to(a), torch.ones(1).to(b)]).dtype) for a in dtypes for b in dtypes]


@case("cat-dtypes", native=(2, 13))
def cat_onto_an_empty_accumulator():
    return torch.cat([torch.Tensor(), torch.tensor([[3, 4]])])


@case("cat-dtypes", native=(2, 13))
def cat_into_out():
    out = torch.empty(0)
    return torch.cat([signal(2).half(), signal(1)], 0, out=out) is out, out


@case("flatten-dtypes", native=(2, 13), overlaps=["cat-dtypes"])
def all_reduce_of_mixed_gradients():
    gradients = [signal(2, 2).t().half(), 1e6 * signal(3), signal(1).double()]
    flat = torch._utils._flatten_dense_tensors(gradients)
    return flat, torch._utils._unflatten_dense_tensors(flat, gradients)


@case("flatten-dtypes", native=(2, 13))
def unflatten_gives_views_of_a_half_buffer():
    gradients = [signal(2, 2).half(), signal(3).half()]
    flat = torch._utils._flatten_dense_tensors(gradients)
    views = torch._utils._unflatten_dense_tensors(flat, gradients)
    flat.copy_(signal(7, phase=1))
    return views


@case("flatten-dtypes", native=(2, 13), since=(1, 3))
def half_and_bfloat16_meet_in_float():
    return torch._utils._flatten_dense_tensors([signal(2).half(), (1e6 * signal(2)).to(torch.bfloat16)])


def _audio(dtype):
    audio = ((64 * signal(2, 3)).round() / 64).to(dtype).t()  # Exact, since 1.2 cuts off where others round.
    arrays = [audio.numpy(), np.asarray(audio), np.array(audio), np.asarray(audio, np.float64)]
    return [(str(each.dtype), each.tolist()) for each in arrays]


@case("bfloat16-numpy", native=(2, 13), reference=lambda: _audio(torch.float32), since=(1, 2))
def bfloat16_audio_for_numpy():
    return _audio(torch.bfloat16)


@case("int32-ids", native=(2, 13))
def ids_as_numpy_makes_them_on_windows():
    ids, tables = torch.IntTensor([[1, 3, 1], [0, 2, 3]]), [leaf(4, 2) for _ in range(4)]
    return [
        with_gradients(F.embedding(ids, tables[0], padding_idx=0), tables[0]),
        with_gradients(F.embedding(ids, tables[1], max_norm=0.5), tables[1]),
        with_gradients(F.embedding_bag(ids, tables[2]), tables[2]),
        with_gradients(F.embedding_bag(ids.view(-1), tables[3], torch.tensor([0, 2]), mode="sum"), tables[3]),
    ]


@case("autocast-norms", native=(2, 13), since=(1, 10))
def norms_under_autocast():
    results = []
    for norm in (nn.LayerNorm(5), nn.GroupNorm(2, 4), nn.BatchNorm1d(4), nn.InstanceNorm1d(4, affine=True)):
        x = signal(2, 4, 5).bfloat16().requires_grad_()
        with torch.autocast("cpu"):
            normalized = with_fixed_weights(norm)(x)
        if RELEASE < (1, 12):  # Its own autocast returns float32 for some of these, and a call that works must stay.
            normalized = normalized.bfloat16()
        results.append(
            with_gradients(normalized, x) + [norm.weight.grad.dtype == torch.float32, norm.weight.grad.bfloat16()]
        )
    return results
