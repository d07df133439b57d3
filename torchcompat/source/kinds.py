"""The kind of value that torch's functions and operators return. `patterns` lists the kinds."""

import ast
from typing import Any, Dict

#: "inverted" is a uint8 mask after `~`, and "pairs" a float tensor of real and imaginary parts.
TENSORS = ("byte", "inverted", "bool", "long", "half", "float", "pairs", "tensor")
OF_CONSTANT = {int: "int", float: "fraction", bool: "flag", str: "str", type(None): "none"}
#: In the tables below, this says that the result has the dtype of the first argument.
SAME = "same"


def _kind_by_name(**names_by_kind: str) -> Dict[str, str]:
    return {name: kind for kind, names in names_by_kind.items() for name in names.split()}


DTYPES = _kind_by_name(
    byte="uint8 ByteTensor",
    bool="bool BoolTensor",
    long="long int short int8 int16 int32 int64 LongTensor IntTensor ShortTensor CharTensor",
    half="half float16 bfloat16 HalfTensor",
    float="float double float32 float64 FloatTensor DoubleTensor Tensor",
)
#: Methods whose result is taken for a tensor even where nothing is known of their object.
METHOD_RESULTS = _kind_by_name(
    byte="byte",
    bool="bool",
    long="long int short",
    half="half bfloat16",
    float="float double",
    same="unsqueeze unsqueeze_ contiguous detach expand_as view_as permute masked_fill masked_fill_ index_select "
    "new_zeros new_ones new_full new_empty cuda cpu clamp_min",
    tensor="type_as",
)
#: Methods that neither a NumPy array nor a layer has, so that their object must be a tensor.
ONLY_OF_TENSORS = {
    *("size", "dim", "numel", "byte", "bool", "long", "unsqueeze", "contiguous", "detach", "permute", "expand_as"),
    *("masked_fill", "masked_fill_", "new_zeros", "new_ones", "type_as", "topk", "symeig", "gesv", "gels", "potrf"),
    *("potri", "potrs", "pstrf", "trtrs", "btrifact", "btrisolve"),
}
#: With a dimension, these return values and indices.
WITH_INDICES = ("max", "min", "sort", "topk", "median", "kthvalue")
#: The results of torch's functions, and of the methods of an object that is known to be a tensor.
RESULTS = _kind_by_name(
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


_NUMBERS = "int", "fraction"
#: Arithmetic on a tensor of each kind keeps that kind if the other operand is one of these.
_KEEPS_ITS_KIND_WITH = {"half": "half int fraction", "long": "long int", "byte": "byte int"}


def is_one_of(value: Any, kinds: str) -> bool:
    """`kinds` are separated by spaces, as in a pattern."""
    wanted = kinds.split()
    if "any" in wanted:
        return True
    if "tensor" in wanted and value in TENSORS:
        return True
    if value == "inverted":
        return "byte" in wanted
    return value in wanted


def of_arithmetic(operator: type, left: Any, right: Any) -> Any:
    """The kind of `left + right` and the like. `operator` is a class of `ast`."""
    if left in TENSORS or right in TENSORS:
        return _of_tensor_arithmetic(operator, left, right)
    if left not in _NUMBERS or right not in _NUMBERS:
        return None
    if operator is ast.Pow:  # `2 ** n` is a float for a negative n.
        return None
    return "fraction" if "fraction" in (left, right) or operator is ast.Div else "int"


def _of_tensor_arithmetic(operator: type, left: Any, right: Any) -> Any:
    if operator in (ast.BitAnd, ast.BitOr, ast.BitXor):
        return left if left == right else "tensor"
    if "float" in (left, right):
        return "float"
    if operator is ast.Div and "half" not in (left, right):  # The dtype of integers' quotient differs by release.
        return "tensor"
    for kind, operands in _KEEPS_ITS_KIND_WITH.items():
        if kind in (left, right) and is_one_of(left, operands) and is_one_of(right, operands):
            return kind
    if left == right == "bool" and operator is ast.Mult:
        return "bool"
    return "tensor"
