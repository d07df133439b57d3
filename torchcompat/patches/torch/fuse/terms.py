"""What a function or a module computes, as one term that is the same for every spelling of it.

A term is a tuple: an operation, then its operands.
"""

from typing import Any, Sequence, Tuple

from torchcompat.ops._formulas import SNAKE_EPSILON

Term = Tuple[Any, ...]


def argument(index: int) -> Term:
    return ("argument", index)


def constant(value: Any) -> Term:
    return ("constant", value)


def add(*terms: Term) -> Term:
    return _commutative("add", terms)


def multiply(*terms: Term) -> Term:
    return _commutative("multiply", [term for term in terms if term != constant(1)])


def channels(term: Term, start: Term, end: Term) -> Term:
    """`term[:, start:end]`."""
    return ("channels", term, start, end)


START, END = constant(0), constant(None)


def middle(term: Term) -> Term:
    """Half of the term's channels, as a number."""
    return ("floordiv", ("size", term, constant(1)), constant(2))


def snake(x: Term, alpha: Term, beta: Term) -> Term:
    sine = ("sin", multiply(alpha, x))
    return add(x, multiply(("reciprocal", add(beta, constant(SNAKE_EPSILON))), sine, sine))


def as_rows(x: Term) -> Term:
    """DAC folds every dimension after the channels into one."""
    return ("reshape", x, ("list", ("size", x, constant(0)), ("size", x, constant(1)), constant(-1)))


def _commutative(name: str, terms: Sequence[Term]) -> Term:
    operands = [operand for term in terms for operand in (term[1:] if term[0] == name else [term])]
    return operands[0] if len(operands) == 1 else (name, *sorted(operands, key=repr))
