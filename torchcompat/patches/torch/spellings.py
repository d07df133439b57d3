"""The ways to write one tensor operation: function, method, in place and operator."""

import sys
from typing import List

_OPERATORS = {
    "add": "add radd iadd",
    "sub": "sub isub",
    "rsub": "rsub",
    "mul": "mul rmul imul",
    "div": "truediv itruediv",
    "floor_divide": "floordiv ifloordiv",
    "remainder": "mod",
    "pow": "pow",
    "neg": "neg",
    "bitwise_and": "and iand",
    "bitwise_or": "or ior",
    "bitwise_xor": "xor ixor",
    **{name: name for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}
_NATIVE_ARITHMETIC = "__add__ __radd__ __iadd__ __sub__ __isub__ __mul__ __rmul__ __imul__ __truediv__"


def spellings(*names: str) -> List[str]:
    """The paths that this torch has for these operations."""
    torch = sys.modules["torch"]
    paths = []
    for name in names:
        operators = ["__{}__".format(operator) for operator in _OPERATORS.get(name, "").split()]
        paths += ["torch." + each for each in (name, name + "_") if each in vars(torch)]
        paths += ["torch.Tensor." + each for each in [name, name + "_"] + operators if hasattr(torch.Tensor, each)]
    return paths


def writes(path: str) -> bool:
    """Whether this spelling changes its first argument."""
    name = path.rpartition(".")[2]
    return name.startswith("__i") if name.endswith("__") else name.endswith("_")


def is_native_arithmetic(path: str) -> bool:
    """Whether this is an operator such as `+`. torch reports those to `__torch_function__` under a method's name."""
    return path.rpartition(".")[2] in _NATIVE_ARITHMETIC.split()
