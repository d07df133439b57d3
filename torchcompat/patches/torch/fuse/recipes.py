"""Recognising both Snakes in a module's term, and getting their arguments from the module."""

from functools import partial
from itertools import product
from typing import Any, Callable, Iterator, List, NamedTuple, Optional, Sequence, Tuple

from torch import Tensor

from torchcompat.engine.api import DECLINED

from . import calls
from .operations import INPUT, conv1d, conv_transpose1d, cropped, is_parameter, pad
from .terms import Term, as_rows, constant, multiply, snake

_TWO, _REPLICATE = constant(2), constant("replicate")


class Recipe(NamedTuple):
    op: str
    #: Takes the input and the values of the trace, and gives the result or `DECLINED`.
    run: Callable[[Tensor, Sequence[Any]], Any]


def recipe_for(term: Term, rank: int, makes_a_copy: bool) -> Optional[Recipe]:
    return _anti_aliased_snake(term) if term[0] == "conv1d" else _snake(term, rank, makes_a_copy)


def _snake(term: Term, rank: int, makes_a_copy: bool) -> Optional[Recipe]:
    shape = ("list", *[("size", INPUT, constant(dim)) for dim in range(rank)])
    is_folded = term[0] == "reshape" and term[2] == shape
    parameters = _parameters_of_snake(term[1], as_rows(INPUT)) if is_folded else _parameters_of_snake(term, INPUT)
    # The parameters may have widened a later step, so its dtype need not be the input's.
    if parameters is None or any(each[0] == "dtype" and each[1] != INPUT for each in _parts(term)):
        return None
    return Recipe("Snake", partial(_run_snake, parameters, is_folded, makes_a_copy))


def _anti_aliased_snake(term: Term) -> Optional[Recipe]:
    upsampled = next((each for each in _parts(term) if each[0] == "conv_transpose1d"), None)
    if upsampled is None or term[1][0] != "pad" or not (is_parameter(upsampled[2]) and is_parameter(term[2])):
        return None
    (up, up_groups), (down, down_groups), activated = upsampled[2:4], term[2:4], term[1][1]
    padded = pad(INPUT, ("list", constant(5), constant(5)), _REPLICATE)
    fine = multiply(_TWO, cropped(conv_transpose1d(padded, up, stride=_TWO, groups=up_groups), slice(15, -15)))
    parameters = _parameters_of_snake(activated, fine)
    padded = pad(activated, ("list", constant(5), constant(6)), _REPLICATE)
    if parameters is None or term != conv1d(padded, down, stride=_TWO, groups=down_groups):
        return None
    return Recipe(
        "anti-aliased Snake", partial(_run_anti_aliased_snake, parameters, (up, down, up_groups, down_groups))
    )


def _parameters_of_snake(term: Term, x: Term) -> Optional[Tuple[Term, Term]]:
    """Alpha and beta, if `term` is Snake of `x`."""
    factors = [each for part in _parts(term) if part[0] in ("add", "multiply") for each in part[1:]]
    found: List[Term] = []
    for each in filter(is_parameter, factors):
        if each not in found:
            found.append(each)
    pairs = product(found, found) if len(found) <= 2 else ()
    return next(((alpha, beta) for alpha, beta in pairs if snake(x, alpha, beta) == term), None)


def _parts(term: Term) -> Iterator[Term]:
    yield term
    for operand in term[1:] if term[0] != "constant" else ():
        if type(operand) is tuple:
            yield from _parts(operand)


def _run_snake(parameters: Sequence[Term], is_folded: bool, copies: bool, x: Tensor, values: Sequence[Any]) -> Any:
    arguments = _arguments(parameters, (), x, values)
    return DECLINED if arguments is None else calls.snake(x, arguments[0], arguments[1], is_folded, copies)


def _run_anti_aliased_snake(
    parameters: Sequence[Term], others: Sequence[Term], x: Tensor, values: Sequence[Any]
) -> Any:
    arguments = _arguments(parameters, others, x, values)
    if arguments is None:
        return DECLINED
    alpha, beta, up, down, up_groups, down_groups = arguments
    return calls.anti_aliased_snake(x, up, down, alpha, beta) if up_groups == down_groups == x.size(1) else DECLINED


def _arguments(parameters: Sequence[Term], others: Sequence[Term], x: Tensor, values: Sequence[Any]) -> Any:
    """None if one cannot be had, as when a filter does not fit the input. The module then raises its own error."""
    try:
        alpha = _value(parameters[0], x, values)
        beta = alpha if parameters[1] is parameters[0] else _value(parameters[1], x, values)
        return [alpha, beta, *[_value(each, x, values) for each in others]]
    except (IndexError, RuntimeError, TypeError):
        return None


def _value(term: Term, x: Tensor, values: Sequence[Any]) -> Any:
    kind = term[0]
    if kind == "constant":
        return term[1]
    if kind == "method":
        return getattr(_value(term[2], x, values), term[1])(*[_value(each, x, values) for each in term[3:]])
    if kind == "tensor":
        return values[term[1]]
    if kind == "list":
        return tuple([_value(each, x, values) for each in term[1:]])
    if kind == "size" and term[1] == INPUT:
        return x.size(term[2][1])
    if kind in ("dtype", "device"):
        return getattr(x, kind)
    raise TypeError("only the module itself can compute this")
