"""librosa's `resample` with a Kaiser filter, where resampy is not installed."""

import math
import sys
from typing import Any

import numpy as np

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs
from torchcompat.patches.resampy.kaiser import FIRST, declared_design, resample


def without_resampy(original: Function, args: Args, kwargs: Kwargs) -> Any:
    complete = len(args) + ("y" in kwargs) == 1 and {"orig_sr", "target_sr"}.issubset(kwargs)
    if not complete or str(kwargs.get("res_type")) not in FIRST.filters or kwargs["orig_sr"] == kwargs["target_sr"]:
        return DECLINED
    return _as_librosa(*args, **kwargs)


def _as_librosa(
    y: Any,
    orig_sr: float,
    target_sr: float,
    res_type: str,
    fix: bool = True,
    scale: bool = False,
    axis: int = -1,
    **padding: Any,
) -> Any:
    util = sys.modules["librosa"].util
    util.valid_audio(np.ravel(y) if isinstance(y, np.ndarray) else y)
    if min(orig_sr, target_sr) <= 0:
        raise ValueError("sample rates must be positive, not {} and {}".format(orig_sr, target_sr))
    ratio = float(target_sr) / orig_sr
    result = resample(np.moveaxis(y, axis, -1), orig_sr, target_sr, declared_design() or FIRST, res_type)
    result = np.moveaxis(result, -1, axis)
    if fix:
        result = util.fix_length(result, size=math.ceil(y.shape[axis] * ratio), axis=axis, **padding)
    return result / math.sqrt(ratio) if scale else result
