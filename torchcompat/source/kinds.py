"""What torch's functions and operators return, in the words of `patterns`."""

import ast
from typing import Any, Dict

#: "inverted" is a uint8 mask after `~`, and "pairs" a float tensor.
TENSORS = ("byte", "inverted", "bool", "long", "half", "float", "pairs", "tensor")
OF_CONSTANT = {int: "int", float: "fraction", bool: "flag", str: "str", type(None): "none"}
#: The result has the dtype of the first argument.
SAME = "same"


def _table(**names: str) -> Dict[str, str]:
    return {name: kind for kind, text in names.items() for name in text.split()}


DTYPES = _table(
    byte="uint8 ByteTensor",
    bool="bool BoolTensor",
    long="long int short int8 int16 int32 int64 LongTensor IntTensor ShortTensor CharTensor",
    half="half float16 bfloat16 HalfTensor",
    float="float double float32 float64 FloatTensor DoubleTensor Tensor",
)
#: Methods that say "tensor" whatever their object is.
TELLING = _table(
    byte="byte",
    bool="bool",
    long="long int short",
    half="half bfloat16",
    float="float double",
    same="unsqueeze unsqueeze_ contiguous detach expand_as view_as permute masked_fill masked_fill_ index_select "
    "new_zeros new_ones new_full new_empty cuda cpu clamp_min",
    tensor="type_as",
)
#: Methods that neither an array nor a layer has.
ONLY_OF_TENSORS = {
    *("size", "dim", "numel", "byte", "bool", "long", "unsqueeze", "contiguous", "detach", "permute", "expand_as"),
    *("masked_fill", "masked_fill_", "new_zeros", "new_ones", "type_as", "topk", "symeig", "gesv", "gels", "potrf"),
    *("potri", "potrs", "pstrf", "trtrs", "btrifact", "btrisolve"),
}
#: With a dimension, these return values and indices.
WITH_INDICES = ("max", "min", "sort", "topk", "median", "kthvalue")
#: Functions of torch, and methods of what is known to be a tensor.
RESULTS = _table(
    bool="eq ne lt le gt ge isnan isinf isfinite logical_and logical_or logical_not logical_xor",
    long="argmax argmin argsort nonzero randint randperm multinomial bucketize",
    float="zeros ones empty eye rand randn linspace hann_window",
    pairs="view_as_real",
    same="view reshape expand repeat squeeze squeeze_ transpose t flatten clone flip triu tril narrow gather abs clamp "
    "zero_ fill_ new zeros_like ones_like empty_like full_like rand_like randn_like pin_memory to type Variable",
    tensor="from_numpy tensor as_tensor arange full cat stack where matmul mm bmm exp log sqrt sin cos tanh sigmoid "
    "softmax sum mean cumsum pow floor ceil round norm mul add sub div any all stft istft complex polar",
)
SYMBOLS = {
    "+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "//": ast.FloorDiv, "%": ast.Mod, "@": ast.MatMult,
    "&": ast.BitAnd, "|": ast.BitOr, "^": ast.BitXor,
    "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq,
}  # fmt: skip
UNARY_SYMBOLS = {"-": ast.USub, "~": ast.Invert}


def holds(value: Any, words: str) -> bool:
    wanted = words.split()
    if "any" in wanted or ("tensor" in wanted and value in TENSORS):
        return True
    return {"inverted": "byte"}.get(value, value) in wanted if isinstance(value, str) else False


def of_arithmetic(operator: type, left: Any, right: Any) -> Any:
    if left not in TENSORS and right not in TENSORS:
        if left not in ("int", "fraction") or right not in ("int", "fraction") or operator is ast.Pow:
            return None
        return "fraction" if "fraction" in (left, right) or operator is ast.Div else "int"
    if operator in (ast.BitAnd, ast.BitOr, ast.BitXor):
        return left if left == right else "tensor"
    if "float" in (left, right):
        return "float"
    if operator is ast.Div and "half" not in (left, right):  # Its dtype is what releases differ on.
        return "tensor"
    for kind, partners in (("half", "half int fraction"), ("long", "long int"), ("byte", "byte int")):
        if kind in (left, right) and holds(left, partners) and holds(right, partners):
            return kind
    return "bool" if left == right == "bool" and operator is ast.Mult else "tensor"
