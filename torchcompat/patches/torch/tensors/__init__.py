"""Tensor functions, aliases and keywords that only later releases have."""

import math
from functools import partial
from typing import Dict, Iterator, List

from torchcompat.engine.api import Call, Change, Keyword, Name, Patch, Supply, Wrap, find, given, parameters_of, patch
from torchcompat.engine.lookup import look_up
from torchcompat.patches.torch.spellings import spellings, writes
from torchcompat.source.paths import expand

#: By the first release that has them: each alias, and the older name.
_ALIASES = {
    "1.6": "absolute=abs",
    "1.7": "arccos=acos arcsin=asin arctan=atan clip=clamp divide=div fix=trunc greater=gt greater_equal=ge less=lt "
    "less_equal=le multiply=mul negative=neg not_equal=ne subtract=sub",
    "1.8": "swapdims=transpose",
    "1.10": "concat=cat",
    "1.11": "arctan2=atan2",
    "1.13": "concatenate=cat",
}
_ALIAS_ROWS = [(since, *word.split("=")) for since, words in _ALIASES.items() for word in words.split()]
#: Likewise. Each is defined under its own name, less any underscore, in one of the files beside this one.
_FUNCTIONS = {
    "1.1": "torch.{,Tensor.}repeat_interleave",
    "1.2": "torch.{std_mean var_mean} torch.Tensor.{T ndim}",
    "1.3": "torch.{,Tensor.}{logical_not logical_xor} torch.Tensor.{unflatten logical_not_ logical_xor_}",
    "1.5": "torch.{,Tensor.}{floor_divide logical_and logical_or square true_divide} "
    "torch.Tensor.{floor_divide logical_and logical_or square true_divide}_",
    "1.6": "torch.{,Tensor.}{deg2rad rad2deg fliplr flipud logaddexp} torch.{bucketize searchsorted} "
    "torch.Tensor.{isfinite isinf isnan deg2rad_ rad2deg_}",
    "1.7": "torch.{,Tensor.}{amax amin count_nonzero exp2 isneginf isposinf logit maximum minimum movedim nansum} "
    "torch.{,Tensor.}outer torch.{atleast_1d atleast_2d atleast_3d dstack hstack vstack} torch.Tensor.{exp2_ logit_}",
    "1.8": "torch.{,Tensor.}{broadcast_to diff fmax fmin moveaxis nan_to_num ravel sinc swapaxes tensor_split tile} "
    "torch.{column_stack row_stack} torch.Tensor.{nan_to_num_ sinc_}",
    "1.9": "torch.{,Tensor.}take_along_dim torch.permute",
    "1.10": "torch.{,Tensor.}nanmean torch.isin",
    "1.11": "torch.{,Tensor.}argwhere torch.Tensor.mT",
    "1.13": "torch.unflatten",
}
_REDUCTIONS = "argmax argmin logsumexp max mean median min mode prod std sum var"


def _is_missing(path: str) -> bool:
    owner, _, name = path.rpartition(".")
    return look_up(find(owner), name, None) is None


@patch(
    "div-rounding",
    errors=["got an unexpected keyword argument 'rounding_mode'", "rounding_mode=str", "rounding_mode=NoneType"],
    fix="div takes rounding_mode",
    edit="write torch.floor(a / b) or torch.trunc(a / b), on floats",
    before="1.9",  # 1.8 refuses only None.
    keywords="rounding_mode",
    patterns=[Call("{torch. .}{div div_ divide divide_}", keywords="rounding_mode", before="1.8")],
)
def div_rounding() -> Iterator[Change]:
    from .division import with_rounding_mode

    for path in spellings("div", "divide"):
        if not path.endswith("__"):
            yield Wrap(path, handler=partial(with_rounding_mode, writes(path)), fast_path=given("rounding_mode"))


# Before the aliases, so that those stand for the wrapped functions.
numpy_keywords = Patch(
    "numpy-keywords",
    errors=["got an unexpected keyword argument 'axis'", "axis=int", 'missing 1 required positional arguments: "dim"'],
    fix="reductions, cat, squeeze and their kin take `axis` for dim, and `keepdims` for keepdim",
    edit="write dim= and keepdim=",
    before="1.2",
    rows=[
        Keyword("torch.{,Tensor.}{%s}" % _REDUCTIONS, "axis", "dim", "x, axis=1"),
        Keyword("torch.{,Tensor.}{%s}" % _REDUCTIONS, "keepdims", "keepdim", "x, 1, keepdims=True"),
        Keyword("torch.{,Tensor.}{argsort cumprod cumsum log_softmax softmax sort}", "axis", "dim", "x, axis=1"),
        Keyword("torch.{,Tensor.}{squeeze unbind unsqueeze} torch.Tensor.{,un}squeeze_", "axis", "dim", "x, axis=1"),
        Keyword("torch.{,Tensor.}{all any}", "axis", "dim", "x > 1, axis=1"),
        Keyword("torch.{,Tensor.}{all any}", "keepdims", "keepdim", "x > 1, 1, keepdims=True"),
        Keyword("torch.{,Tensor.}{chunk kthvalue topk}", "axis", "dim", "x, 2, axis=1"),
        Keyword("torch.{,Tensor.}gather", "axis", "dim", "x, axis=1, index=(x > 1).long()"),
        Keyword("torch.{,Tensor.}index_select", "axis", "dim", "x, axis=1, index=(x[0] > 1).long()"),
        Keyword("torch.{cat stack}", "axis", "dim", "[x, x], axis=1"),
    ],
)


@patch(
    "numpy-aliases",
    errors=["module 'torch' has no attribute 'clip'", "module 'torch' has no attribute 'concatenate'"],
    fix="clip, concat, multiply, greater, pi and the other NumPy names for what this torch already has",
    edit="use torch's older name, such as clamp for clip and cat for concat, and math.pi for torch.pi",
    before="1.13",
    probed=True,
    patterns=[
        *(Name("torch.{,Tensor.}" + alias, before=since, edit="use " + name) for since, alias, name in _ALIAS_ROWS),
        Name("torch.{e inf nan pi}", before="1.10", edit="take the constant from math"),
    ],
)
def numpy_aliases() -> Iterator[Change]:
    if not _is_missing("torch.concatenate"):  # The last to come.
        return
    from .elementwise import AS_BORN, in_place

    for _, alias, name in _ALIAS_ROWS:
        for form in expand("torch.{,Tensor.}%s{,_}"):
            path, older = form % alias, find(form % name)
            if older is None or not _is_missing(path) or path == "torch.absolute_":  # Only ever a method.
                continue
            if name not in AS_BORN:
                yield Supply(path, value=older, native=True)
            elif form.endswith("_"):
                yield Supply(path, value=in_place(AS_BORN[name]))
            else:
                yield Supply(path, value=AS_BORN[name], op="aten::" + name)
    for path in filter(_is_missing, expand("torch.{e inf nan pi}")):
        yield Supply(path, value=getattr(math, path[len("torch.") :]))


@patch(
    "tensor-functions",
    errors=[
        "module 'torch' has no attribute 'maximum'",
        "module 'torch' has no attribute 'bucketize'",
        "module 'torch' has no attribute 'unflatten'",
        "'Tensor' object has no attribute 'ndim'",
    ],
    fix="maximum, square, bucketize, amax, tile, nan_to_num, hstack, `.T` and other small functions",
    edit="write it with older functions, such as torch.max(a, b) for maximum and x * x for square",
    before="1.13",
    probed=True,
    patterns=[Name(paths, before=since) for since, paths in _FUNCTIONS.items()],
)
def tensor_functions() -> Iterator[Change]:
    if not _is_missing("torch.unflatten"):  # The last to come.
        return
    from . import elementwise, reductions, searching, shapes

    values = {**vars(elementwise), **vars(reductions), **vars(searching), **vars(shapes)}
    missing: Dict[str, List[str]] = {}
    for path in filter(_is_missing, expand(" ".join(_FUNCTIONS.values()))):
        missing.setdefault(path.rpartition(".")[2], []).append(path)
    for name, paths in missing.items():
        value = elementwise.in_place(values[name[:-1]]) if name.endswith("_") else values[name]
        takes_dim = callable(value) and "dim" in parameters_of(value)
        yield Supply(*paths, value=reductions.with_numpy_keywords(value) if takes_dim else value)
