"""Reading a scripted function's graph: is it pointwise and pure, and which input feeds which output?"""

from typing import Any, Dict, FrozenSet, List, NamedTuple, Optional, Set

Sources = FrozenSet[int]

#: Among a value's sources, this says that the function chose the value's dtype itself.
EXPLICIT_CAST = -1


def _kinds(namespace: str, names: str) -> FrozenSet[str]:
    return frozenset("{}::{}".format(namespace, name) for name in names.split())


_BINARY = _kinds(
    "aten", "add sub rsub mul div true_divide pow atan2 fmod remainder clamp_min clamp_max min max minimum maximum"
)
_TERNARY = _kinds("aten", "clamp clip lerp addcmul addcdiv where masked_fill")
_ARITHMETIC = (_BINARY | _TERNARY) | _kinds(
    "aten",
    """neg abs sign reciprocal square sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh
    tanh sigmoid erf erfc floor ceil round trunc frac relu leaky_relu elu selu celu gelu silu mish softplus hardtanh
    threshold log_sigmoid glu sum mean softmax log_softmax cat stack""",
)
_REARRANGING = _kinds(
    "aten",
    """slice select narrow chunk split split_with_sizes unsqueeze squeeze transpose t permute view reshape flatten
    expand contiguous clone detach __getitem__""",
) | _kinds("prim", "ListConstruct ListUnpack TupleConstruct TupleUnpack TupleIndex ConstantChunk")
# These give a number or a mask, whose dtype owes nothing to their operands'.
_READING = _kinds(
    "aten", "Int Float Bool IntImplicit FloatImplicit ScalarImplicit item floordiv __and__ __or__ __not__"
) | _kinds("prim", "ImplicitTensorToNum TensorToNum TensorToBool Int Float Bool")
_COMPARING = _kinds("aten", "eq ne lt le gt ge")
_INERT = _kinds("aten", "size dim len numel format __is__ __isnot__") | _kinds(
    "prim", "Constant None Undefined NumToTensor shape dtype device RaiseException"
)
_CASTING = _kinds("aten", "to _cast_Float _cast_Half _cast_Double")
# The operand that gives the result its dtype, where the other lends only a shape or values.
_DTYPE_FROM = {"aten::type_as": 1, "aten::expand_as": 0, "aten::view_as": 0, "aten::reshape_as": 0}
# The operand that is a mask.
_MASK_AT = {"aten::where": 0, "aten::masked_fill": 1}


class Flow(NamedTuple):
    """In each field, inputs are given by position."""

    outputs: List[Sources]
    #: For each arithmetic op, the inputs that meet in it.
    meetings: List[Sources]
    #: Inputs that serve as a count or a mask, such as WaveGlow's `n_channels`.
    read: Sources


def pointwise_flow(graph: Any) -> Optional[Flow]:
    """None unless every op is known, writes nothing, draws no random number, and always runs."""
    sources: Dict[int, Sources] = {value.unique(): frozenset([index]) for index, value in enumerate(graph.inputs())}
    meetings: List[Sources] = []
    read: Set[int] = set()
    nothing: Sources = frozenset()
    for node in graph.nodes():
        kind = node.kind()
        operands = [sources[value.unique()] for value in node.inputs()]
        if kind in _MASK_AT:
            read |= operands.pop(_MASK_AT[kind])
        result = nothing.union(*operands)
        if kind in _ARITHMETIC or kind in _COMPARING:
            if _writes_out(node):
                return None
            meetings.append(result)
            result = nothing if kind in _COMPARING else result
        elif kind in _READING:
            read |= result
            result = nothing
        elif kind in _INERT or _is_assertion(node):
            result = nothing
        elif kind in _CASTING:
            result = frozenset([EXPLICIT_CAST])
        elif kind in _DTYPE_FROM:
            result = operands[_DTYPE_FROM[kind]]
        elif kind not in _REARRANGING:
            return None
        sources.update((value.unique(), result) for value in node.outputs())

    outputs = list(graph.outputs())
    if len(outputs) == 1 and outputs[0].node().kind() in ("prim::TupleConstruct", "prim::ListConstruct"):
        outputs = list(outputs[0].node().inputs())
    return Flow([sources[value.unique()] for value in outputs], meetings, frozenset(read))


def _is_assertion(node: Any) -> bool:
    if node.kind() != "prim::If" or list(node.outputs()):
        return False
    return all(inner.kind() in _INERT for block in node.blocks() for inner in block.nodes())


def _writes_out(node: Any) -> bool:
    """`torch.add(a, b, out=c)` has the kind of a pure add, and one more tensor at the end."""
    kind, inputs = node.kind(), list(node.inputs())
    arity = 3 if kind in _TERNARY else 2 if kind in _BINARY or kind in _COMPARING else 1
    return len(inputs) > arity and inputs[-1].type().kind() in ("TensorType", "DynamicType")
