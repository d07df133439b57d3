"""The term that each of torch's ops gives in a trace. An op that is not here ends the trace."""

from types import BuiltinFunctionType
from typing import Any, Callable, Dict, Optional

from torchcompat.engine.api import find
from torchcompat.engine.wrapper import unwrap

from .terms import Term, add, argument, constant, multiply

INPUT = argument(0)
CHANNELS = ("size", INPUT, constant(1))
_NONE, _ZERO, _ONE, _TWO = constant(None), constant(0), constant(1), constant(2)
_CONSTANT_MODE = constant("constant")
_EVERYTHING = constant(slice(None))


class Unknown(Exception):
    """The code does something that a trace cannot follow."""


def is_parameter(term: Term) -> bool:
    """One of a module's tensors, as ("tensor", slot), or a method's result on one, as ("method", name, term, ...)."""
    return term[0] in ("tensor", "method")


def _power(input: Term, exponent: Term) -> Term:
    if exponent != _TWO:
        raise Unknown
    return multiply(input, input)


def _divide(input: Term, other: Term) -> Term:
    return multiply(input, ("reciprocal", other))


def pad(input: Term, pad: Term, mode: Term = _CONSTANT_MODE, value: Term = _NONE) -> Term:
    if value not in (_NONE, _ZERO):
        raise Unknown
    return ("pad", input, pad, mode)


def _single(size: Term) -> Term:
    return size[1] if size[0] == "list" and len(size) == 2 else size


def conv1d(
    input: Term, weight: Term, bias: Term = _NONE, stride: Term = _ONE, padding: Term = _ZERO, dilation: Term = _ONE,
    groups: Term = _ONE,
) -> Term:  # fmt: skip
    if (bias, _single(padding), _single(dilation)) != (_NONE, _ZERO, _ONE):
        raise Unknown
    return ("conv1d", input, weight, groups, _single(stride))


def conv_transpose1d(
    input: Term, weight: Term, bias: Term = _NONE, stride: Term = _ONE, padding: Term = _ZERO,
    output_padding: Term = _ZERO, groups: Term = _ONE, dilation: Term = _ONE,
) -> Term:  # fmt: skip
    if (bias, _single(output_padding), _single(dilation)) != (_NONE, _ZERO, _ONE):
        raise Unknown
    whole, margin = ("conv_transpose1d", input, weight, groups, _single(stride)), _single(padding)[1]
    return cropped(whole, slice(margin, -margin)) if margin else whole


def cropped(term: Term, part: slice) -> Term:
    """`term[..., part]`. A gain is kept outside, where it would stand had it come after."""
    if term[0] == "multiply" and len(term) == 3 and _TWO in term[1:]:
        return multiply(_TWO, cropped(term[2] if term[1] == _TWO else term[1], part))
    return ("cropped", term, constant(part))


def _subscript(input: Term, index: Term) -> Term:
    """Both spellings mean the same in three dimensions, and only a convolution's result is ever cropped."""
    if index[0] != "list" or index[1:-1] not in ((constant(...),), (_EVERYTHING, _EVERYTHING)):
        raise Unknown
    if type(index[-1][1]) is not slice:
        raise Unknown
    return cropped(input, index[-1][1])


def _reshape(input: Term, *shape: Term) -> Term:
    return ("reshape", input, shape[0] if shape[0][0] == "list" and len(shape) == 1 else ("list", *shape))


#: By the name of the function, the method or the operator. The parameters have torch's names.
_OPERATIONS: Dict[str, Callable[..., Term]] = {
    **dict.fromkeys(["add", "__add__", "__radd__"], lambda input, other: add(input, other)),
    **dict.fromkeys(["mul", "__mul__", "__rmul__"], lambda input, other: multiply(input, other)),
    **dict.fromkeys(["div", "true_divide", "__truediv__"], _divide),
    **dict.fromkeys(["pow", "__pow__"], _power),
    **dict.fromkeys(["reshape", "view"], _reshape),
    "__rtruediv__": lambda input, other: _divide(other, input),
    "__getitem__": _subscript,
    "addcmul": lambda input, tensor1, tensor2: add(input, multiply(tensor1, tensor2)),
    "square": lambda input: multiply(input, input),
    "reciprocal": lambda input: ("reciprocal", input),
    "sin": lambda input: ("sin", input),
    "contiguous": lambda input: input,
    "pad": pad,
    "conv1d": conv1d,
    "conv_transpose1d": conv_transpose1d,
}
#: What may be done to a parameter. These are cheap, so each call does them again with the real tensor.
_OF_PARAMETERS = {"exp", "unsqueeze", "squeeze", "view", "reshape", "expand", "repeat", "contiguous", "__getitem__"}
NAMES = {*_OPERATIONS, *_OF_PARAMETERS, "to", "type_as"}


def term_of_call(name: str, *operands: Term, **keywords: Term) -> Term:
    if operands and is_parameter(operands[0]):
        if name in _OF_PARAMETERS and set(keywords) <= {"dim"}:
            return ("method", name, *operands, *keywords.values())
        if name in ("to", "type_as"):
            return _cast(*operands, *keywords.values())
    if name not in _OPERATIONS:
        raise Unknown
    return _OPERATIONS[name](*operands, **keywords)


def _cast(parameter: Term, *targets: Term) -> Term:
    for target in targets:
        if target[0] == "constant" or is_parameter(target):
            raise Unknown
        for each in [target] if target[0] in ("dtype", "device") else [("device", INPUT), ("dtype", target)]:
            parameter = ("method", "to", parameter, each)
    return parameter


def name_of(function: Any) -> Optional[str]:
    """Which of these ops a function of torch is. A replacement that another library has put there is none."""
    function = unwrap(function)
    if type(function) is BuiltinFunctionType:
        name = function.__name__
        home = "torch.nn.functional." if name == "pad" else "torch."  # On some releases, such as 1.13, it is a builtin.
        return name if name in NAMES and function is unwrap(find(home + name)) else None
    is_functional = getattr(function, "__globals__", {}).get("__name__") == "torch.nn.functional"
    return "pad" if is_functional and function.__name__ in ("pad", "_pad") else None
