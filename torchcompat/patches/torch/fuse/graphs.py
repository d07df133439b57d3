"""What a scripted function computes, as a term. Anything unknown makes the whole graph unknown."""

from typing import Any, Dict, List, Optional, Sequence

from .terms import END, START, Term, add, argument, channels, constant, middle, multiply

_END = 2**63 - 1
_COPIES = {"aten::contiguous", "aten::clone"}
_SAME_VALUES = {*_COPIES, "prim::NumToTensor"}
_TO_NUMBER = {"aten::Int", "aten::IntImplicit", "aten::item", "aten::ScalarImplicit", "prim::ImplicitTensorToNum"}


def makes_a_copy(graph: Any) -> bool:
    """A term leaves that out, but the result's strides may show it."""
    return any(node.kind() in _COPIES for node in graph.nodes())


def result_term(graph: Any) -> Optional[Term]:
    terms: Dict[int, Term] = {value.unique(): argument(index) for index, value in enumerate(graph.inputs())}
    for node in graph.nodes():
        outputs = list(node.outputs())
        results = _read(node, [terms[value.unique()] for value in node.inputs()], outputs)
        if results is None or len(results) != len(outputs):
            return None
        terms.update(zip((value.unique() for value in outputs), results))
    (result,) = graph.outputs()
    return terms[result.unique()]


def _read(node: Any, operands: List[Term], outputs: List[Any]) -> Optional[Sequence[Term]]:
    kind = node.kind()
    if kind == "prim::Constant":
        value = outputs[0].toIValue()
        return [constant(value)] if value is None or isinstance(value, (int, float)) else None
    if kind == "prim::ConstantChunk":
        return _halves(operands[0], middle(operands[0])) if (node.i("chunks"), node.i("dim")) == (2, 1) else None
    if kind == "prim::ListUnpack":
        return operands[0][1:] if operands[0][0] == "list" else None
    term = _single(kind, operands)
    return None if term is None else [term]


def _halves(term: Term, count: Term) -> List[Term]:
    return [channels(term, START, count), channels(term, count, END)]


def _single(kind: str, operands: List[Term]) -> Optional[Term]:
    """Each op is matched with its number of operands: one more would be an `out` to write to."""
    name, count, one = kind.partition("::")[2], len(operands), constant(1)
    first, second, third = (*operands, None, None, None)[:3]
    if kind == "prim::ListConstruct":
        return ("list", *operands)
    if first is None:
        return None
    if kind in _SAME_VALUES:
        return first
    if kind in _TO_NUMBER:
        return first[1] if first[0] == "select" and first[2:] == (START, START) else first
    if count == 1:
        known = {"square": multiply(first, first), "size": ("shape", first)}
        return (name, first) if name in ("tanh", "sigmoid", "sin", "reciprocal") else known.get(name)
    assert second is not None
    if count == 2:
        return _binary(name, first, second)
    if name == "add" and operands[2:] == [one]:
        return add(first, second)
    if name == "slice" and count == 5 and operands[4] == one:
        start = START if third == constant(None) else operands[2]
        end = END if operands[3] == constant(_END) else operands[3]
        if (start, end) == (START, END):
            return first
        return channels(first, start, end) if second == one else None
    if name in ("chunk", "split") and operands[2:] == [one] and (name == "split" or second == constant(2)):
        return ("list", *_halves(first, second if name == "split" else middle(first)))
    return (name, *operands) if name == "select" and count == 3 else None


def _binary(name: str, first: Term, second: Term) -> Optional[Term]:
    if name == "mul":
        return multiply(first, second)
    if name == "div":
        return multiply(first, ("reciprocal", second))
    if name == "pow":
        return multiply(first, first) if second == constant(2) else None
    if name == "__getitem__" and first[0] == "shape":
        return ("size", first[1], second)
    if name == "__getitem__" and first[0] == "list" and second in (constant(0), constant(1)) and len(first) == 3:
        return first[1 + second[1]]
    if name in ("reshape", "view"):
        return ("reshape", first, second)
    return (name, first, second) if name in ("size", "floordiv") else None
