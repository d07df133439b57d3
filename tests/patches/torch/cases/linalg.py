import torch

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_gradients


def factors_and_gradient(qr, *shape):
    matrix = leaf(*shape)
    q, r = qr(matrix)
    return q, r, with_gradients(torch.cat([q.reshape(-1), r.reshape(-1)]), matrix)[1]


@case("linalg-module", native=(2, 13))
def linalg_qr_square_tall_wide_and_batched():
    return [factors_and_gradient(torch.linalg.qr, *shape) for shape in [(3, 3), (4, 2), (2, 4), (2, 3, 2)]]


@case("linalg-module", native=(2, 13))
def linalg_qr_modes():
    from torch.linalg import qr

    return qr(signal(4, 2), mode="complete"), qr(signal(4, 2), "r").R, qr(signal(4, 2), "r").Q.numel()


@case("linalg-module", native=(2, 13))
def linalg_qr_into_out():
    out = (torch.empty(0), torch.empty(0))
    torch.linalg.qr(signal(3, 2), out=out)
    return out


@case("linalg-removed", native=(1, 13))
def waveglow_initialisation():
    weight = torch.qr(signal(4, 4))[0]
    weight[:, 0] = -1 * weight[:, 0]
    return weight.view(4, 4, 1), signal(3, 2).qr()


@case("linalg-removed", native=(1, 13), since=(1, 3))
def qr_options_and_gradient():
    out = (torch.empty(0), torch.empty(0))
    torch.qr(signal(3, 2), out=out)
    return factors_and_gradient(torch.qr, 2, 3, 3), signal(3, 2).qr(some=False).Q, torch.qr(signal(3, 2), False).R, out


@case("linalg-removed", native=(1, 13), since=(1, 2))
def qr_in_scripted_code():
    @torch.jit.script
    def orthogonal(matrix):
        return torch.qr(matrix)[0]

    return orthogonal(signal(3, 3))


def invertible_convolution(compute):
    results = []
    for function in (torch.logdet, torch.inverse, torch.det, lambda w: w.inverse(), lambda w: w.slogdet()[1]):
        weight = (0.3 * signal(3, 3) + torch.eye(3)).half().requires_grad_()
        results.append(with_gradients(compute(function, weight), weight))
    return results


@case("linalg-half", native=(2, 13), reference=lambda: invertible_convolution(lambda f, w: f(w.float()).half()))
def half_inverse_and_determinants():
    return invertible_convolution(lambda function, weight: function(weight))


def linalg_spellings(dtype):
    weight = (0.3 * signal(2, 2, 2) + torch.eye(2)).half().to(dtype)
    out = torch.empty(0, dtype=dtype)
    torch.inverse(weight, out=out)
    results = torch.linalg.inv(weight), torch.linalg.det(weight), torch.linalg.slogdet(weight).logabsdet, out
    return [(result.dtype == dtype, result.half()) for result in results]


@case("linalg-half", native=(2, 13), reference=lambda: linalg_spellings(torch.float), since=(1, 8))
def half_through_torch_linalg():
    return linalg_spellings(torch.half)
