"""Recognising the gate and Snake in a scripted function, and sending its calls to our kernels."""

import inspect
from functools import partial
from itertools import permutations
from typing import Any, Callable, Iterator, Optional, Sequence, Tuple

from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs
from torchcompat.engine.dtypes import FLOATS
from torchcompat.engine.modes import runs_eagerly
from torchcompat.ops import _gate, snake
from torchcompat.ops._formulas import SNAKE_EPSILON
from torchcompat.patches.torch.jit.script import Answer, in_order

from .terms import END, START, Term, add, argument, channels, constant, middle, multiply, result_term

Route = Callable[[Sequence[Any]], Any]


def fused_answer_for(graph: Any, signature: inspect.Signature) -> Optional[Answer]:
    term, arity = result_term(graph), len(signature.parameters)
    route = next((route for known, route in _known_terms(arity) if known == term), None)
    if route is None:
        return None

    def answer(scripted: Any, call: Function, args: Args, kwargs: Kwargs) -> Any:
        if not kwargs and len(args) == arity:
            return route(args)
        try:
            values = in_order(signature, args, kwargs)
        except TypeError:
            return DECLINED
        return route(values)

    return answer


def _known_terms(arity: int) -> Iterator[Tuple[Term, Route]]:
    """Each op, for every order of its parameters. A function with a parameter to spare is not ours."""
    if arity == 3:
        for a, b, n in permutations(range(3)):
            yield _gate_term(add(argument(a), argument(b)), argument(n)), partial(_route_gate, a, b, n)
    if arity == 2:
        total = add(argument(0), argument(1))
        for counted in (total, argument(0)):
            yield _gate_term(total, middle(counted)), partial(_route_gate, 0, 1, None)
        for x, alpha in permutations(range(2)):
            yield _snake_term(argument(x), argument(alpha)), partial(_route_snake, x, alpha, False)
            # DAC's folds every dimension after the channels into one, and back.
            sizes = [("size", argument(x), constant(dim)) for dim in (0, 1)]
            rows = ("reshape", argument(x), ("list", *sizes, constant(-1)))
            folded = ("reshape", _snake_term(rows, argument(alpha)), ("shape", argument(x)))
            yield folded, partial(_route_snake, x, alpha, True)


def _gate_term(total: Term, count: Term) -> Term:
    return multiply(("tanh", channels(total, START, count)), ("sigmoid", channels(total, count, END)))


def _snake_term(x: Term, alpha: Term) -> Term:
    sine = ("sin", multiply(alpha, x))
    return add(x, multiply(("reciprocal", add(alpha, constant(SNAKE_EPSILON))), sine, sine))


def _are_ours(first: Any, second: Any) -> bool:
    return runs_eagerly(first, second) and first.dtype in FLOATS and second.dtype in FLOATS


def _route_gate(a_at: int, b_at: int, n_at: Optional[int], values: Sequence[Any]) -> Any:
    """The term says what is computed, but not from which shapes. Any odd call stays the function's own."""
    a, b = values[a_at], values[b_at]
    if not (_are_ours(a, b) and a.dim() == b.dim() == 3 and a.size(1) == b.size(1)):
        return DECLINED
    try:
        plan = _gate.plan_for(a, b, None if n_at is None else _gate.channel_count(values[n_at]))
    except (TypeError, ValueError):
        return DECLINED
    return DECLINED if plan is None else _gate.run(plan, a, b)


def _route_snake(x_at: int, alpha_at: int, folded: bool, values: Sequence[Tensor]) -> Any:
    x, alpha = values[x_at], values[alpha_at]
    if _are_ours(x, alpha) and (x.dim() == 3 or (folded and x.dim() > 1)) and x.numel() and x.device == alpha.device:
        per_channel = alpha.shape[-2:] == (x.size(1), 1) and alpha.shape[:-2] in ((), (1,))
        if per_channel:
            return snake(x, alpha)
    return DECLINED
