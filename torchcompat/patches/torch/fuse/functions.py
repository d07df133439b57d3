"""Recognising the gate and Snake in a scripted function."""

import inspect
from functools import partial
from itertools import permutations
from typing import Any, Callable, Iterator, Optional, Sequence, Tuple

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Patch
from torchcompat.patches.torch.jit.script import Answer, in_order

from . import calls
from .graphs import makes_a_copy, result_term
from .terms import END, START, Term, add, argument, as_rows, channels, middle, multiply, snake

#: Takes the call's arguments, and whether the function makes a copy.
Route = Callable[[Sequence[Any], bool], Any]


def fused_answer_for(patch: Patch, graph: Any, signature: inspect.Signature) -> Optional[Answer]:
    term, arity, copies = result_term(graph), len(signature.parameters), makes_a_copy(graph)
    found = [(op, route) for op, known, route in _known_terms(arity) if known == term]
    if not found:
        return None
    op, route = found[0]

    def answer(scripted: Any, call: Function, args: Args, kwargs: Kwargs) -> Any:
        try:
            values = in_order(signature, args, kwargs) if kwargs or len(args) != arity else args
        except TypeError:
            return DECLINED
        result = route(values, copies)
        if result is not DECLINED:
            patch.subjects[scripted.name] = op
        return result

    return answer


def _known_terms(arity: int) -> Iterator[Tuple[str, Term, Route]]:
    """Each op, for every order of its parameters. A function with a parameter to spare is not ours."""
    if arity == 3:
        for a, b, n in permutations(range(3)):
            yield "gate", _gate_term(add(argument(a), argument(b)), argument(n)), partial(_route_gate, a, b, n)
    if arity == 2:
        total = add(argument(0), argument(1))
        for counted in (total, argument(0)):
            yield "gate", _gate_term(total, middle(counted)), partial(_route_gate, 0, 1, None)
    for places in permutations(range(arity)) if arity in (2, 3) else ():
        x, alpha, beta = places[0], places[1], places[-1]
        plain = snake(argument(x), argument(alpha), argument(beta))
        yield "Snake", plain, partial(_route_snake, x, alpha, beta, False)
        folded = ("reshape", snake(as_rows(argument(x)), argument(alpha), argument(beta)), ("shape", argument(x)))
        yield "Snake", folded, partial(_route_snake, x, alpha, beta, True)


def _gate_term(total: Term, count: Term) -> Term:
    return multiply(("tanh", channels(total, START, count)), ("sigmoid", channels(total, count, END)))


def _route_gate(a: int, b: int, count: Optional[int], values: Sequence[Any], copies: bool) -> Any:
    return calls.gate(values[a], values[b], None if count is None else values[count], copies)


def _route_snake(x: int, alpha: int, beta: int, is_folded: bool, values: Sequence[Any], copies: bool) -> Any:
    return calls.snake(values[x], values[alpha], values[beta], is_folded, copies)
