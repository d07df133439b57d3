"""Each story is told twice: as the code of an old release, and as today's."""

import torch
import torch.nn.functional as F

from tests.patches.torch.generated import Draw, digest
from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_fixed_weights, with_gradients

OLD = {"native": (1, 2), "written_for": "1.2"}
NEW = {"native": (2, 13), "written_for": "2.13"}


def divisions():
    draw, results = Draw(1), []
    for _ in range(12):
        shape, dtype = draw.shape(0), draw.choice([torch.uint8, torch.int32, torch.int64])
        a, b = draw.tensor(shape, dtype), draw.choice([2, 3, draw.tensor(shape, dtype, zeros=False)])
        results += [digest(a / b), digest(a.div(b)), digest(torch.div(a, other=b))]
    return results, 20 / torch.tensor([3, -7]), signal(2) / 2


@case("written-for-division", **OLD)
def old_division():
    lengths, out = torch.tensor([2**62 + 1, -7]), torch.empty(0).long()
    alias = lengths
    lengths /= 3
    return divisions(), alias.tolist(), alias.div_(2).tolist(), torch.div(alias, 2**40, out=out) is out, out


@case("written-for-division", **NEW)
def new_division():
    return divisions()


def floor_divisions():
    a, b = torch.tensor([-7, 7, -8, 1]), torch.tensor([2, -2, 4, -3])
    return a // 2, a // b, -9 // b, (3 * signal(4)) // 0.5, a.float() // b.float()


@case("written-for-floor-division", **OLD)
def old_floor_division():
    return floor_divisions()


@case("written-for-floor-division", **NEW)
def new_floor_division():
    return floor_divisions()


def with_scalars():
    n = torch.tensor([7, -7, 2])
    arithmetic = [n * 2.5, 2.5 * n, n + 0.5, n - 1.5, 2.5 - n, n / 2.0, n // 2.0, n.mul(torch.tensor(1.5))]
    return arithmetic, [(n < 7.5).long(), (n == 2.5).long(), n.ge(2.5).long()], signal(2) * 2.5, n * 2


@case("written-for-scalars", **OLD)
def old_scalars():
    return with_scalars(), torch.tensor([3, 4]).mul_(1.5)


@case("written-for-scalars", **NEW)
def new_scalars():
    return with_scalars()


@case("written-for-masks", native=(1, 0), written_for="1.0")
def old_masks():
    mask, x = torch.tensor([1, 0, 0], dtype=torch.uint8), signal(3)
    total = x > -2
    alias = total
    total += x > 0
    return ~mask, x[~mask], torch.where(~mask, x, -x), (x > 0) + (x > -2), torch.add(x > 0, x > 0), alias


def filled():
    explicit = torch.full((1,), 2, dtype=torch.int16)
    return torch.full((2,), 3), torch.full(size=(1,), fill_value=-1), torch.full((1,), 0.5), explicit


@case("written-for-full", **OLD)
def old_full():
    return filled(), torch.full((1,), True)


@case("written-for-full", **NEW)
def new_full():
    return filled(), torch.full((1,), True).long()


def warps(least):
    draw, results = Draw(2), []
    for padding in ("zeros", "border", "reflection"):
        for mode in ("bilinear", "nearest"):
            image, grid = leaf(1, 2, least + draw.below(3), 2 + draw.below(3)), leaf(1, 2, 3, 2, phase=draw.random())
            results.append(digest(F.grid_sample(image, 1.4 * grid, mode, padding_mode=padding), image))
    theta, volume, grid = leaf(1, 2, 3), leaf(1, 1, 2, 3, 2), leaf(1, 1, 2, 2, 3)
    results.append(digest(F.grid_sample(volume, grid), volume, grid))
    return results, with_gradients(F.affine_grid(theta, torch.Size([1, 1, 2, 3])), theta)


@case("written-for-corners", **OLD)
def old_corners():
    return warps(least=2)


@case("written-for-corners", **NEW)
def new_corners():
    return warps(least=1)


def cleared():
    layer, results = with_fixed_weights(torch.nn.Linear(2, 1)), []
    for owner in (layer, torch.optim.SGD(layer.parameters(), lr=0.1)):
        layer(signal(2)).sum().backward()
        owner.zero_grad()
        results.append(None if layer.weight.grad is None else layer.weight.grad.clone())
    return results


@case("written-for-zero-grad", **OLD)
def old_zero_grad():
    return cleared()


@case("written-for-zero-grad", **NEW)
def new_zero_grad():
    return cleared()


def clipped():
    weight = leaf(3)
    weight.pow(2).sum().backward()
    norm = torch.nn.utils.clip_grad_norm_([weight], 1.0)
    return norm, weight.grad.clone(), torch.nn.utils.clip_grad_norm_([weight], 0.1, norm_type=float("inf"))


@case("written-for-grad-norm", **OLD)
def old_grad_norm():
    return clipped()


@case("written-for-grad-norm", **NEW)
def new_grad_norm():
    return clipped()


@case("written-for-plateau", **OLD)
def old_plateau():
    optimizer = torch.optim.SGD([leaf(1)], lr=0.1)
    return torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", 0.5, 3, True).threshold
