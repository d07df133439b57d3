"""The ops as repositories write them, and inputs laid out as models lay them out."""

import torch
import torch.nn.functional as F
from hypothesis import strategies as st

from tests.tensors import RELEASE, close, signal, with_gradients

FLOATS = [torch.half, torch.float, torch.double] + ([torch.bfloat16] if RELEASE >= (1, 7) else [])
LAYOUTS = {
    "dense": lambda x: x,
    "channel slice": lambda x: torch.cat([x, x, x], 1)[:, x.size(1) : 2 * x.size(1)],
    "time slice": lambda x: torch.cat([x, x], -1)[..., : x.size(-1)],
    "channels last": lambda x: x.transpose(1, -1).contiguous().transpose(1, -1),
    "every other": lambda x: torch.stack([x, x], -1)[..., 0],
    "off alignment": lambda x: torch.cat([x.new_zeros(1), x.reshape(-1)])[1:].view(x.shape),
}
dtypes = st.sampled_from(FLOATS)
layouts = st.sampled_from(sorted(LAYOUTS))
later_dimensions = st.sampled_from([(), (1,), (3,), (8,), (16,), (21,), (150,), (2, 4), (3, 1, 5)])


def gate(a, b, n):
    total = a + b
    return torch.tanh(total[:, :n]) * torch.sigmoid(total[:, n:])


def snake(x, alpha, beta=None):
    alpha, beta = [each.reshape([-1] + [1] * (x.dim() - 2)) for each in (alpha, alpha if beta is None else beta)]
    return x + (beta + 1e-9).reciprocal() * torch.sin(alpha * x).pow(2)


def anti_aliased_snake(x, up, down, alpha, beta=None, up_ratio=2, down_ratio=2):
    channels = x.size(1)
    up, down = [each.reshape(-1, 1, each.size(-1)).expand(channels, -1, -1) for each in (up, down)]
    margin = up.size(2) // up_ratio - 1
    fine = up_ratio * F.conv_transpose1d(F.pad(x, (margin, margin), "replicate"), up, None, up_ratio, groups=channels)
    spare = fine.size(2) - up_ratio * x.size(2)
    fine = snake(fine[..., spare // 2 : spare // 2 - spare], alpha, beta)
    fine = F.pad(fine, ((down.size(2) - 1) // 2, down.size(2) // 2), "replicate")
    return F.conv1d(fine, down, stride=down_ratio, groups=channels)


def laid_out(shape, dtype, layout, device, phase=0.0):
    """A leaf with this layout's strides and offset."""
    like = LAYOUTS[layout](2 * signal(*shape, phase=phase))
    memory = torch.tensor(like.storage().tolist()).to(device, dtype)
    return memory.new().set_(memory.storage(), like.storage_offset(), like.shape, like.stride()).requires_grad_()


def widest(first, second):
    return first if first == second else torch.double if torch.double in (first, second) else torch.float


def check_against_float64(ours, theirs, first, second):
    wide = [each.detach().double().requires_grad_() for each in (first, second)]
    got, want = with_gradients(ours(first, second), first, second), with_gradients(theirs(*wide), *wide)
    assert [each.dtype for each in got] == [widest(first.dtype, second.dtype), first.dtype, second.dtype]
    for each, exact in zip(got, want):
        summed = max(1, got[0].numel() // max(1, each.numel()))  # A broadcast input's gradient adds up the errors.
        assert close(each, exact, slack=3 * summed**0.5)
    with torch.no_grad():
        assert close(ours(first, second), want[0])


def check_double_backward(function, *inputs):
    # TorchScript fuses after its first calls, and the last bit then changes.
    assert torch.autograd.gradgradcheck(function, inputs, **({"nondet_tol": 1e-12} if RELEASE >= (1, 2) else {}))
