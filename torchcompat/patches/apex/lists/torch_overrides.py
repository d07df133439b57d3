"""The functions of `torch`."""

import torch

from torchcompat.source.paths import expand

MODULE = torch
FP16_FUNCS = list(expand("conv{,_transpose}{1 2 3}d conv_tbc prelu add{mm mv r bmm} matmul mm mv bmm baddbmm"))
_IN_FLOAT = """
    acos asin cosh erfinv exp expm1 log{,10,2} reciprocal rsqrt sinh tan pow
    cumprod cumsum dist norm prod std sum var renorm
"""
FP32_FUNCS = list(expand(_IN_FLOAT))
CASTS = list(expand("addc{div mul} atan2 cross bilinear dot add div mul eq equal ge gt le lt ne"))
SEQUENCE_CASTS = ["cat", "stack"]
