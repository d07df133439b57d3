"""Each solver on drawn shapes, dtypes and options."""

import math

import torch

from tests.patches.torch.oracle import case

from .drawing import Draw, digest


def square(draw, *batches):
    """A leaf, a well-conditioned matrix made from it, and a symmetric positive one."""
    size = draw(3, 4)
    leaf = draw.leaf(*draw(*batches or [()]), size, size)
    lift = torch.diag(torch.arange(2.0, 2 + 2 * size, 2)).to(leaf.dtype)
    return leaf, leaf + lift, leaf @ leaf.transpose(-1, -2) + lift


def right_side(draw, matrix):
    return draw.tensor(*matrix.shape[:-1], draw(1, 3), dtype=matrix.dtype).requires_grad_()


def trials(seed, count=6):
    draw = Draw(seed)
    return [draw] * count


@case("linalg-removed", native=(1, 0))
def lapack_solvers():
    results = []
    for draw in trials(1):
        leaf, general, positive = square(draw)
        right, upper = right_side(draw, general), draw(True, False)
        factor = torch.potrf(positive, upper)
        results += [
            digest(torch.gesv(right, general)[0], right),
            digest(right.detach().gesv(general.detach())),
            digest(torch.trtrs(right, general, upper, draw(True, False), draw(True, False))[0], right, leaf),
            digest(factor, leaf),
            digest([torch.potri(factor.detach(), upper), right.detach().potrs(factor.detach(), upper)]),
            digest(torch.pstrf(positive.detach(), upper)),
        ]
    return results


@case("linalg-removed", native=(1, 0))
def lapack_least_squares_and_lu():
    results = []
    for draw in trials(2):
        design = draw.tensor(draw(2, 5), 3)
        _, batch, _ = square(draw, (2,))
        factors, pivots = torch.btrifact(batch.detach().flip(1))
        vectors = draw.tensor(*batch.shape[:2], dtype=batch.dtype)
        results += [
            digest(torch.gels(draw.tensor(len(design), 2), design)),
            digest(batch.detach().btrifact_with_info()),
            digest([factors, pivots, torch.btrisolve(vectors, factors, pivots), *torch.btriunpack(factors, pivots)]),
        ]
    return results


@case("linalg-renamed", native=(1, 8))
def solvers_of_the_middle_years():
    results = []
    for draw in trials(3):
        leaf, general, positive = square(draw, (), (2,))
        right, upper = right_side(draw, general), draw(True, False)
        factor, design = torch.cholesky(positive.detach(), upper), draw.tensor(draw(2, 5), 3)
        results += [
            digest(torch.solve(right, general)[0], right),
            digest(torch.triangular_solve(right, general, upper, draw(True, False))[0], right, leaf),
            digest(torch.cholesky_solve(right.detach(), factor, upper)),
            digest(torch.lstsq(draw.tensor(len(design), 2), design)),
        ]
    return results


@case("linalg-renamed", native=(1, 8))
def lu_and_cholesky_inverse():
    draw = Draw(4)
    batch, matrix = draw.tensor(2, 3, 3), draw.tensor(3, 3)
    factors, pivots = torch.lu(batch)
    inverse = torch.cholesky_inverse(torch.cholesky(matrix @ matrix.t() + torch.eye(3)))
    return digest([*torch.lu_unpack(factors, pivots), torch.lu_solve(draw.tensor(2, 3, 2), factors, pivots), inverse])


@case("linalg-removed", native=(1, 8), since=(1, 2))
def eigenvalues_and_rank():
    results = []
    for draw in trials(5):
        leaf, general, positive = square(draw, (), (2,))
        values, vectors = torch.symeig(positive, eigenvectors=True)
        spun = torch.eig(draw.tensor(3, 3, dtype=torch.double), True)
        low_rank = draw.tensor(4, 2, dtype=torch.double) @ draw.tensor(2, 5, dtype=torch.double)
        results += [
            digest([values, vectors.pow(2)], leaf),
            digest(general.detach().symeig(upper=draw(True, False)).eigenvalues),
            digest([spun.eigenvalues, spun.eigenvectors.abs()]),
            digest([torch.matrix_rank(low_rank), torch.matrix_rank(low_rank, tol=draw(1e-3, 0.8))]),
        ]
    return results


@case("linalg-removed", native=(1, 8), since=(1, 2))
def named_results_and_out():
    draw = Draw(6)
    matrices, right = draw.tensor(2, 2, 2) + 2 * torch.eye(2), draw.tensor(2, 2)
    out = (torch.empty(0), torch.empty(0))
    torch.solve(right, matrices[0], out=out)
    return torch.solve(right, matrices).solution, torch.solve(right, matrices).LU, out


@case("linalg-module", native=(2, 13))
def norms():
    results, orders = [], (1, -1, 2, math.inf, -math.inf)
    for draw in trials(7, 12):
        x, keepdim = draw.leaf(2, 3, 4), draw(True, False)
        results += [
            digest(torch.linalg.vector_norm(x, draw(*orders, 3), draw(None, 0, -1, (0, 2)), keepdim), x),
            digest(torch.linalg.matrix_norm(x, draw(*orders, -2, "fro", "nuc"), draw((1, 2), (2, 0)), keepdim), x),
            digest(torch.linalg.norm(x, draw(None, 1, math.inf), draw(1, (0, 1)), keepdim), x),
        ]
    return results


@case("linalg-module", native=(2, 13))
def module_solvers():
    linalg, results = torch.linalg, []
    for draw in trials(8, 4):
        for compute in (
            lambda general, positive, right: linalg.solve(general, right),
            lambda general, positive, right: linalg.solve(general, right[..., 0]),
            lambda general, positive, right: linalg.solve_triangular(general, right, upper=False),
            lambda general, positive, right: [linalg.inv(general), linalg.slogdet(general).logabsdet],
            lambda general, positive, right: [0.1 * linalg.det(general), 0.1 * linalg.matrix_power(general, 2)],
            lambda general, positive, right: linalg.cholesky(positive),
            lambda general, positive, right: [linalg.eigh(positive)[0], linalg.eigh(positive.detach())[1].pow(2)],
            lambda general, positive, right: [linalg.cond(general).reshape(-1), linalg.eigvalsh(positive.detach())],
        ):
            leaf, general, positive = square(draw, (), (2,))
            results.append(digest(compute(general, positive, right_side(draw, general)), leaf))
    return results


@case("linalg-module", native=(2, 13))
def module_rectangles():
    linalg, results = torch.linalg, []
    for draw in trials(9):
        x = draw.tensor(*draw((), (2,)), draw(2, 5), 3, dtype=torch.double).requires_grad_()
        left, values, right = linalg.svd(x, full_matrices=False)
        fit = linalg.lstsq(x.detach(), right_side(draw, x).detach(), driver=draw("gelss", "gelsd"))
        results += [
            digest([values, left @ right, linalg.pinv(x), linalg.svdvals(x)], x),
            digest([fit.solution, fit.rank, linalg.matrix_rank(x.detach()), linalg.cross(x, x.flip(-1) + 1)]),
            digest(linalg.multi_dot([draw.tensor(2), draw.tensor(2, 3), draw.tensor(3, 4)])),
        ]
    return results
