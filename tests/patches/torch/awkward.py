"""Awkward calls of each rescue, as source text that is the same on every release, and their outcomes.

A capital word in a form is a hole. Each call gets fresh tensors, and the floating ones record a gradient.
"""

import json
import math
import re
import sys
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F

from tests.tensors import as_a_new_program, numbers, signal

from .seeded import Seeded

HOLES = {
    "TENSOR": ["t(SEED, SHAPE, DTYPE)"],
    "NONZERO": ["t(SEED, SHAPE, DTYPE, 1)"],
    "FLOAT": ["t(SEED, SHAPE, REAL)", "t(SEED, SHAPE, REAL, 2)"],
    "ROW": ["t(SEED, [3], DTYPE)"],
    "GRID": ["t(SEED, [2, 3], DTYPE)", "t(SEED, [3, 2], DTYPE).t()"],
    "MASK": ["(t(SEED, [2, 3], 'int64') > 0)", "(t(SEED, [3], 'int64') < 2)"],
    "FULL": ["(t(SEED, [2, 3], 'int64') > 0)"],
    "OPERAND": ["TENSOR", "NUMBER", "MASK"],
    "DIVISOR": ["NONZERO", "2", "-3", "1.5"],
    "NUMBER": ["0", "1", "2", "-3", "0.5", "-1.5", "1.0"],
    "SHAPE": ["[]", "[3]", "[2, 3]", "[2, 3]", "[2, 1]", "[2, 2, 3]", "[0, 3]"],
    "DTYPE": ["REAL", "'float32'", "'int64'", "'int32'", "'uint8'"],
    "REAL": ["'float32'", "'float64'"],
    "DIM": ["0", "1", "-1", "-2", "2"],
    "FLAG": ["True", "False"],
    "OUT": ["", "", ", out=empty(DTYPE)"],
    "OUTS": ["", "", ", out=(empty(REAL), empty(DTYPE))"],
    "SQUARE": ["m(SEED, [3, 3])", "m(SEED, [2, 3, 3])", "m(SEED, [3, 3]).t()", "SINGULAR", "m(SEED, [3, 3]).double()"],
    "SINGULAR": ["m(SEED, [3, 3]) * torch.tensor([1.0, 0, 1])"],
    "MATRIX": ["SQUARE", "m(SEED, [4, 3])", "m(SEED, [3, 4])", "m(SEED, [3, 3]).long()", "m(SEED, [3, 3])[0]"],
    "POSITIVE": [
        "gram(m(SEED, [3, 3]))",
        "gram(m(SEED, [2, 3, 3]))",
        "-gram(m(SEED, [3, 3]))",
        "gram(m(SEED, [3, 3]))",
    ],
    "RIGHT": ["s(SEED, [3, 2])", "s(SEED, [3])", "s(SEED, [2, 3, 1])", "s(SEED, [4, 2])", "s(SEED, [3, 1])"],
    "SIGNAL": [
        "s(SEED, [4, 5, 6])",
        "s(SEED, [3, 4, 5])",
        "s(SEED, [2, 3, 4, 4])",
        "s(SEED, [5])",
        "s(SEED, [6, 4]).t()",
    ],
    "PAIRS": [
        "s(SEED, [4, 3, 3, 2])",
        "s(SEED, [3, 4, 4, 2])",
        "s(SEED, [2, 5, 2])",
        "s(SEED, [2, 4, 4]).permute(1, 2, 0)",
    ],
    "AXES": ["1", "2", "3"],
    "ORDER": ["None", "1", "2", "0", "-1", "3", "math.inf", "-math.inf", "'fro'", "'nuc'"],
}
#: Functions that we supply only where torch lacks them.
#: The solvers get no `out`: with one of the wrong dtype, releases 1.2 to 1.8 corrupt their memory.
NAME_FORMS = """
    torch.{multiply subtract not_equal greater greater_equal less less_equal}(TENSOR, OPERAND OUT)
    own(TENSOR).{multiply_ subtract_ not_equal_ greater_ less_equal_ multiply subtract less}(OPERAND)
    torch.subtract(TENSOR, OPERAND, alpha=NUMBER)
    torch.{divide true_divide floor_divide}(TENSOR, DIVISOR OUT)
    own(TENSOR).{divide divide_ true_divide_ floor_divide_}(DIVISOR)
    torch.{absolute negative fix arctan arcsin arccos square sinc exp2 deg2rad rad2deg logit}(TENSOR OUT)
    torch.{square nan_to_num isposinf isneginf logical_not sinc exp2 logit argwhere count_nonzero nansum}({FLOAT MASK})
    torch.clip(TENSOR, NUMBER, NUMBER)
    torch.{maximum minimum fmax fmin logaddexp arctan2}({TENSOR FLOAT}, TENSOR OUT)
    torch.{logical_and logical_or logical_xor}({TENSOR FLOAT MASK}, TENSOR OUT)
    torch.{amax amin nansum nanmean}({TENSOR FLOAT MASK}, {DIM (0,1) axis=DIM}, {keepdim keepdims}=FLAG)
    torch.{std_mean var_mean}(TENSOR, DIM, FLAG, FLAG)
    torch.count_nonzero(TENSOR, DIM)
    torch.{hstack vstack dstack column_stack}([TENSOR, TENSOR])
    torch.{movedim swapaxes swapdims}(TENSOR, DIM, DIM)
    torch.{ravel fliplr flipud atleast_2d atleast_3d}(TENSOR)
    torch.tile(TENSOR, {(2,) (2,1) (1,0) ()})
    torch.diff({TENSOR MASK}, {1 2}, DIM)
    torch.tensor_split(TENSOR, {2 5 [1] [2,1]}, DIM)
    torch.outer(ROW, TENSOR)
    torch.repeat_interleave(TENSOR, {2 0 ROW.abs()}, {DIM None})
    torch.bucketize(OPERAND, ROW.sort()[0], right=FLAG)
    torch.searchsorted(GRID.sort()[0], OPERAND, right=FLAG)
    torch.isin(TENSOR, {TENSOR NUMBER}, invert=FLAG)
    torch.take_along_dim(GRID, t(SEED, SHAPE, 'int64').abs() % 2, DIM)
    torch.{fft ifft}(PAIRS, AXES, FLAG)
    torch.rfft(SIGNAL, AXES, FLAG, FLAG)
    torch.irfft(PAIRS, AXES, FLAG, FLAG)
    torch.irfft(s(SEED, [2, 4, 3, 2]), 2, FLAG, True, (4, {4 5 6}))
    torch.irfft(s(SEED, [3, 4, 3, 2]), 3, FLAG, True, (3, 4, {4 5}))
    torch.{gesv solve}(RIGHT, MATRIX)[0]
    torch.{gels lstsq}(RIGHT, MATRIX OUTS)[0].abs()
    torch.{trtrs triangular_solve}(RIGHT, MATRIX, FLAG, FLAG, FLAG)[0]
    torch.{potrs cholesky_solve}(RIGHT, SQUARE.{triu tril}(), FLAG)
    torch.{potri cholesky_inverse}(SQUARE.detach(), FLAG OUT)
    torch.{potrf cholesky}(POSITIVE, FLAG OUT)
    torch.symeig(MATRIX, FLAG, FLAG OUTS)[0]
    torch.eig(MATRIX.detach(), FLAG OUTS)[0].sort(0)[0]
    torch.qr(MATRIX.detach() OUTS)[1].abs()
    torch.matrix_rank(MATRIX{ ,1.5})
    torch.{btrifact lu}(MATRIX.detach())[0]
    torch.linalg.{inv det svdvals eigvalsh matrix_rank}(MATRIX OUT)
    torch.linalg.solve(MATRIX, RIGHT OUT)
    torch.linalg.solve_triangular(SQUARE, RIGHT, upper=FLAG, unitriangular=FLAG)
    torch.linalg.cholesky(POSITIVE)
    torch.linalg.{norm vector_norm}(TENSOR, ORDER, {None DIM (0,1)}, FLAG)
    F.{silu mish gelu}(TENSOR)
""".strip().splitlines()
#: Functions and operators that we also wrap, where torch refuses these arguments.
ARGUMENT_FORMS = """
    s(SEED, [2, 3]).{sum mean std prod}(axis=DIM, keepdims=FLAG)
    torch.{div divide}(TENSOR, DIVISOR, rounding_mode={None 'floor' 'trunc'} OUT)
    torch.{sum mean argmax cumsum squeeze unsqueeze softmax}(t(SEED, [2, 1, 3], REAL), axis=DIM)
    torch.{cat stack concat concatenate}([GRID, GRID], {dim axis}=DIM OUT)
    TENSOR {+ - * < >= ==} {TENSOR MASK}
    own(TENSOR).{add_ sub_ mul_}(TENSOR)
    NONZERO {/ %} NONZERO
    torch.{max min fmod}(TENSOR, NONZERO)
    torch.where(MASK, OPERAND, OPERAND)
    {MASK NUMBER} - MASK
    MASK - NUMBER
    MASK - MASK
    {~ -}(1 - MASK)
    GRID[~(1 - FULL){ .clone() .t().t() .view(2,3) .byte()}]
    (lambda mask: GRID[~mask[None][0]])(1 - FULL)
    GRID[~((1 - FULL) {& | *} {FULL (1-FULL)})]
    torch.where(~(1 - MASK), s(SEED, [2, 3]), s(SEED, [2, 3]))
    ((1 - MASK) + (1 - MASK)).sum()
    (~(1 - MASK)).{float() sum() any()}
    GRID.masked_fill({ ~}(1 - MASK), NUMBER)
    GRID.masked_select({ ~}(1 - MASK))
    MASK.{argmax argmin}(DIM) >= 0
    MASK.topk(2)[0]
    torch.stft(s(SEED, {[32] [2,32]}), {8 7}, {2 3}, {6 7}, center=FLAG, normalized=FLAG, onesided=FLAG)
    torch.istft(s(SEED, {[5,6,2] [2,8,4,2]}), 8, {2 4}, normalized=FLAG, onesided=FLAG, length={None 9})
    F.gelu(TENSOR, approximate={'tanh' 'none' 'exact'})
    F.conv1d(s(SEED, [1, 2, 7]), s(SEED, [2, 2, {2 3 4}]), None, {1 2}, {'same' 'valid'}, {1 2})
""".strip().splitlines()
FORMS = NAME_FORMS + ARGUMENT_FORMS


def calls(form, count):
    draw = Seeded(sum(map(ord, form)))

    def fill(match):
        word = match.group()
        if word == "SEED":
            return str(draw.below(100))
        return filled(draw.choice(word[1:-1].split(" ") if word[0] == "{" else HOLES[word]))

    def filled(text):
        return re.sub(r"\{[^{}]*\}|\b[A-Z]{3,}\b", fill, text)

    return sorted({filled(form.strip()) for _ in range(count)})


def outcome(call):
    """The results, then each input's gradient, or None in the place of those. An error gives its text."""
    leaves = []
    as_a_new_program()

    def kept(tensor):
        leaves.extend([tensor.requires_grad_()] if tensor.is_floating_point() and "out=" not in call else [])
        return tensor

    def t(seed, shape, dtype, kind=0):
        """Few distinct values, so that ties are common. Kind 1 has no zero, and kind 2 has inf and nan."""
        draw, is_float = Seeded(seed), "float" in dtype
        pool = [1, 2, 3, 7] + [0] * (kind != 1) + [-1, -3, -8] * (dtype != "uint8") + [0.5, -2.25] * is_float
        pool += [math.inf, -math.inf, math.nan] * (kind == 2)
        values = [float(draw.choice(pool)) for _ in range(int(torch.Size(shape).numel()))]
        return kept(torch.tensor(values).reshape(shape).to(getattr(torch, dtype)))

    names = {
        "torch": torch, "F": F, "math": math, "t": t, "own": lambda x: x.clone(),
        "s": lambda seed, shape: kept(signal(*shape, phase=seed)),
        "m": lambda seed, shape: kept(signal(*shape, phase=seed) + 3 * torch.eye(*shape[-2:])),
        "gram": lambda x: x @ x.transpose(-1, -2), "empty": lambda dtype: torch.zeros(0, dtype=getattr(torch, dtype)),
    }  # fmt: skip
    try:
        result = eval(call, names)
    except Exception as error:
        return "{}: {}".format(type(error).__name__, error)
    results = list(result) if isinstance(result, (tuple, list)) else [result]
    try:
        sum((each * signal(*each.shape).to(each)).sum() for each in results if each.requires_grad).backward()
        gradients = [numbers(torch.zeros_like(each) if each.grad is None else each.grad) for each in leaves]
    except Exception:
        gradients = None
    # Masks are uint8 on the oldest releases, so the two dtypes read alike.
    return [
        [[str(each.dtype).replace("bool", "uint8"), list(each.shape), numbers(each)] for each in results],
        gradients,
    ]


def survey(count):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {call: outcome(call) for form in FORMS for call in calls(form, count)}


if __name__ == "__main__":
    Path(sys.argv[1], "outcomes.json").write_text(json.dumps(survey(int(sys.argv[2]))))
