"""The optimization levels, and the options that override them."""

from contextlib import suppress
from typing import Any, NamedTuple, Sequence

import torch


class Options(NamedTuple):
    """The fields have apex's names, since programs read them from `amp._amp_state.opt_properties`."""

    enabled: bool = False
    opt_level: Any = None
    cast_model_type: Any = None
    patch_torch_functions: bool = False
    keep_batchnorm_fp32: Any = None
    master_weights: Any = None
    loss_scale: Any = 1.0


_LEVELS = {
    "O0": Options(True, "O0", torch.float32, master_weights=False),
    "O1": Options(True, "O1", patch_torch_functions=True, loss_scale="dynamic"),
    "O2": Options(True, "O2", torch.float16, keep_batchnorm_fp32=True, master_weights=True, loss_scale="dynamic"),
    "O3": Options(True, "O3", torch.float16, keep_batchnorm_fp32=False, master_weights=False),
}
_TRUTHS = {"True": True, "False": False, True: True, False: False}


def choose(level: str, overrides: Sequence[Any]) -> Options:
    """The level's options, with each override that is not None. They come in the order of the last fields."""
    if level not in _LEVELS:
        message = "Unexpected optimization level {}. Choose 'O0', 'O1', 'O2' or 'O3': the letter O, then a digit."
        raise RuntimeError(message.format(level))
    given = {name: value for name, value in zip(Options._fields[2:], overrides) if value is not None}
    if level == "O1":
        if given.get("cast_model_type") in (False, torch.float32):
            del given["cast_model_type"]
        for name in sorted({"cast_model_type", "keep_batchnorm_fp32", "master_weights"}.intersection(given)):
            raise RuntimeError("O1 keeps the weights in float32, so leave {} as None, or use O2.".format(name))
    elif given.get("patch_torch_functions"):
        raise RuntimeError("patch_torch_functions=True is what opt_level='O1' means. Choose that level instead.")
    if "keep_batchnorm_fp32" in given:
        keep = given["keep_batchnorm_fp32"]
        if keep not in _TRUTHS:
            raise ValueError("keep_batchnorm_fp32 takes a bool, 'True' or 'False', not {!r}".format(keep))
        given["keep_batchnorm_fp32"] = _TRUTHS[keep]
    if given.get("loss_scale", "dynamic") != "dynamic":
        given["loss_scale"] = _fixed_scale(given["loss_scale"])
    return _LEVELS[level]._replace(**given)


def _fixed_scale(value: Any) -> float:
    with suppress(ValueError):
        if 0 < float(value) < float("inf"):
            return float(value)
    raise ValueError("loss_scale takes 'dynamic' or a positive number, not {!r}".format(value))
