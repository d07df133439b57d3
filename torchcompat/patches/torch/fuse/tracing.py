"""What a module computes, as a term, found without calling it.

A copy of its `forward` runs on stand-ins for the input, for `self` and for every global. It can reach no real object
but numbers and strings, so it has no side effects, and whatever a stand-in does not know ends the trace. Each value
that it asked for is noted. The term holds for as long as those are the same.
"""

import dis
import inspect
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Callable, Dict, FrozenSet, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

import torch
from torch import nn

from torchcompat.engine.api import MISSING
from torchcompat.engine.wrapper import innermost

from . import operations
from .operations import INPUT, Unknown
from .terms import Term, constant

_BUILTINS = {each.__name__: each for each in (enumerate, float, getattr, hasattr, int, len, pow, range, tuple, zip)}
#: These would act outside the copy, or catch the end of the trace.
_REFUSED = {"STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME", "SETUP_EXCEPT", "SETUP_FINALLY", "PUSH_EXC_INFO"}
#: The anti-aliased Snake takes about 25. This keeps the trace of a whole network short.
_MOST_OPS = 48
_ANY = object()


class Read(NamedTuple):
    """`get(values[owner], key)` gave a `kind`, equal to `value` unless that is `_ANY`. It becomes the next value."""

    get: Callable[[Any, Any], Any]
    owner: int
    key: Any
    kind: type
    value: Any


class Trace(NamedTuple):
    """It holds no module and no tensor, only the way to them. A slot is an index into the result of `values_of`."""

    #: None if the trace ended early.
    term: Optional[Term]
    reads: Sequence[Read]
    #: The slots of the modules whose `forward` it follows.
    called: Sequence[int]
    makes_a_copy: bool

    def values_of(self, module: nn.Module) -> Optional[List[Any]]:
        """The module and all that was read from it, as they are now. None if the trace no longer holds."""
        values: List[Any] = [module]
        for get, owner, key, kind, expected in self.reads:
            value = get(values[owner], key)
            if type(value) is not kind or not (value is expected or expected is _ANY or value == expected):
                return None
            values.append(value)
        return values


def trace(module: nn.Module, rank: int, has_usual_call: Callable[[type], bool]) -> Trace:
    """For one argument: a tensor of `rank` dimensions."""
    tracer, term = _Tracer(module, has_usual_call), None
    try:
        result = _meaning(_Module(tracer, 0).call(tracer.new_tensor(INPUT, rank)))
        # An op whose result is dropped might have raised. And a module that only passes its input on is not the one.
        if type(result) is _Tensor and tracer.unused == {result} and result.term not in tracer.passed_on:
            term = result.term
    except Exception:
        pass  # `Unknown`, or what Python makes of a stand-in, or an error that the real call will raise too.
    return Trace(term, tracer.reads, tracer.called, tracer.makes_a_copy)


def _attribute(module: nn.Module, name: str) -> Any:
    own = module.__dict__
    if name in own:
        return own[name]
    for table in (own["_modules"], own["_parameters"], own["_buffers"]):
        if name in table:
            return table[name]
    return getattr(type(module), name, MISSING)


def _of_class(module: nn.Module, question: Callable[[type], bool]) -> bool:
    return question(type(module))


def _names_of_children(module: nn.Module, _: None) -> Tuple[str, ...]:
    return tuple(module.__dict__["_modules"])


def _member(namespace: ModuleType, name: str) -> Any:
    return namespace.__dict__.get(name, MISSING)  # `getattr` might import something.


def _global(function: FunctionType, name: str) -> Any:
    return function.__globals__.get(name, MISSING)


def _enclosed(function: Any, index: int) -> Any:
    return function.__closure__[index].cell_contents


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, torch.Size):
        return all(map(_is_plain, value))
    return value is None or value is ... or type(value) in (bool, int, float, str)


class _Tracer:
    def __init__(self, module: nn.Module, has_usual_call: Callable[[type], bool]):
        self.has_usual_call = has_usual_call
        self.values: List[Any] = [module]
        self.reads: List[Read] = []
        self.called: List[int] = []
        self.unused: Set[_Tensor] = set()
        #: What inner modules made of the input itself.
        self.passed_on: List[Term] = []
        self.makes_a_copy = False
        self._answers: Dict[Any, Any] = {}
        self._ops = 0

    def read(self, get: Callable[[Any, Any], Any], owner: int, key: Any) -> Any:
        """A plain value, `MISSING`, or a stand-in."""
        if (get, owner, key) not in self._answers:
            value = get(self.values[owner], key)
            is_code = issubclass(type(innermost(value)), (FunctionType, BuiltinFunctionType, ModuleType, CodeType))
            is_plain = value is MISSING or _is_plain(value)
            self.reads.append(Read(get, owner, key, type(value), value if is_plain or is_code else _ANY))
            self.values.append(value)
            self._answers[get, owner, key] = value if is_plain else _StandIn(self._meaning_of(len(self.reads)))
        return self._answers[get, owner, key]

    def _meaning_of(self, slot: int) -> "_Meaning":
        value = self.values[slot]
        kind = type(innermost(value))
        if kind in (torch.Tensor, nn.Parameter):
            return _Tensor(self, ("tensor", slot), None)
        if issubclass(kind, nn.Module):
            return _Module(self, slot)
        if issubclass(kind, ModuleType):
            return _Namespace(self, slot)
        if kind is MethodType:
            return _Callable(partial(self._run_bound, slot))
        name = operations.name_of(value) if kind in (FunctionType, BuiltinFunctionType) else None
        if name:
            return _Callable(partial(self.apply, name))
        return _Callable(partial(self._run, slot)) if type(value) is FunctionType else _Meaning()

    def _run_bound(self, slot: int, *args: Any, **kwargs: Any) -> Any:
        return self.read(getattr, slot, "__func__")(self.read(getattr, slot, "__self__"), *args, **kwargs)

    def _run(self, slot: int, *args: Any, **kwargs: Any) -> Any:
        function = self.values[slot]
        code = function.__code__
        self.read(getattr, slot, "__code__")
        named = {name: self.read(_global, slot, name) for name in _globals_named_in(code)}
        scope = {"__builtins__": _BUILTINS, **{name: value for name, value in named.items() if value is not MISSING}}
        cells = tuple(_cell(self.read(_enclosed, slot, index)) for index in range(len(code.co_freevars)))
        # Defaults that are not plain come as a stand-in, which is refused here.
        defaults = self.read(getattr, slot, "__defaults__") if function.__defaults__ else None
        return FunctionType(code, scope, None, defaults, cells)(*args, **kwargs)

    def new_tensor(self, term: Term, rank: Optional[int]) -> Any:
        tensor = _Tensor(self, term, rank)
        if rank is not None:
            self.unused.add(tensor)
        return _StandIn(tensor)

    def apply(self, name: str, *args: Any, **kwargs: Any) -> Any:
        self._ops += 1
        if self._ops > _MOST_OPS:
            raise Unknown
        term = operations.term_of_call(name, *map(_term, args), **{key: _term(each) for key, each in kwargs.items()})
        if operations.is_parameter(term):
            return self.new_tensor(term, None)
        operands = [_meaning(each) for each in (*args, *kwargs.values())]
        tensors = [each for each in operands if isinstance(each, _Tensor)]
        self.unused.difference_update(tensors)
        self.makes_a_copy |= name == "contiguous"
        rank = max((each.rank for each in tensors if each.rank is not None), default=None)
        return self.new_tensor(term, len(term[2]) - 1 if term[0] == "reshape" else rank)


@lru_cache(maxsize=1024)
def _globals_named_in(code: CodeType) -> FrozenSet[str]:
    instructions = list(dis.get_instructions(code))
    changes_a_cell = any(each.opname == "STORE_DEREF" and each.argval in code.co_freevars for each in instructions)
    if changes_a_cell or any(each.opname in _REFUSED for each in instructions):
        raise Unknown
    if any(map(_compares_identities, instructions, instructions[1:])):
        raise Unknown
    inner = [_globals_named_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return frozenset(each.argval for each in instructions if each.opname == "LOAD_GLOBAL").union(*inner)


def _compares_identities(before: dis.Instruction, instruction: dis.Instruction) -> bool:
    """A stand-in cannot refuse `is`, and its answer is right only against None, True and False."""
    is_old_form = instruction.opname == "COMPARE_OP" and instruction.argval in ("is", "is not")  # Before Python 3.9.
    if not (is_old_form or instruction.opname == "IS_OP"):
        return False
    follows_a_singleton = before.opname == "LOAD_CONST" and (before.argval is None or type(before.argval) is bool)
    return instruction.is_jump_target or not follows_a_singleton


def _cell(value: Any) -> Any:
    holder: Any = lambda: value  # noqa: E731
    return holder.__closure__[0]


def _term(value: Any) -> Term:
    if type(value) in (tuple, list, torch.Size):
        return ("list", *map(_term, value))
    if _is_plain(value) or (type(value) is slice and _is_plain((value.start, value.stop, value.step))):
        return constant(value)
    meaning = _meaning(value)
    if not isinstance(meaning, _Symbol):
        raise Unknown
    return meaning.term


class _Meaning:
    """What a stand-in stands for. Of this one the code may ask only whether it is None."""

    def attribute(self, name: str) -> Any:
        raise Unknown

    def call(self, *args: Any, **kwargs: Any) -> Any:
        raise Unknown

    def operator(self, name: str, *operands: Any) -> Any:
        raise Unknown


class _StandIn:
    """All that the traced code holds. It shows nothing of its own, so it cannot be compared, tested or printed."""

    __slots__ = ("meaning",)

    def __init__(self, meaning: _Meaning):
        object.__setattr__(self, "meaning", meaning)

    def __getattribute__(self, name: str) -> Any:
        return _meaning(self).attribute(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _meaning(self).call(*args, **kwargs)


def _operator(name: str) -> Callable[..., Any]:
    return lambda stand_in, *operands: _meaning(stand_in).operator(name, *operands)


_FOLLOWED = "add radd mul rmul truediv rtruediv pow getitem iter"
_WITH_A_DEFAULT = "iadd imul itruediv ipow bool eq ne hash repr setattr delattr"  # Each meaning refuses these.
for _name in map("__{}__".format, _FOLLOWED.split() + _WITH_A_DEFAULT.split()):
    setattr(_StandIn, _name, _operator(_name))


def _meaning(value: Any) -> _Meaning:
    return object.__getattribute__(value, "meaning") if type(value) is _StandIn else _Meaning()


class _Callable(_Meaning):
    def __init__(self, function: Callable[..., Any]):
        self._function = function

    def call(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


class _Namespace(_Meaning):
    """A Python module, such as `torch`."""

    def __init__(self, tracer: _Tracer, slot: int):
        self._tracer, self._slot = tracer, slot

    def attribute(self, name: str) -> Any:
        value = self._tracer.read(_member, self._slot, name)
        if value is MISSING:
            raise Unknown
        return value


class _Module(_Meaning):
    def __init__(self, tracer: _Tracer, slot: int):
        self._tracer, self._slot, self._module = tracer, slot, tracer.values[slot]
        self._kind = type(self._module)

    def _inherits(self, base: type, *names: str) -> bool:
        return all(getattr(self._kind, name, None) is getattr(base, name, None) for name in names)

    def attribute(self, name: str) -> Any:
        shared = inspect.getattr_static(self._kind, name, MISSING)
        is_computed = hasattr(type(shared), "__get__") and type(shared) not in (FunctionType, staticmethod)
        if is_computed or not self._inherits(nn.Module, "__getattr__", "__getattribute__"):
            raise Unknown
        if shared is not MISSING and name in self._module._modules:  # The class's value hides the child.
            raise Unknown
        value = self._tracer.read(_attribute, self._slot, name)
        if value is MISSING:
            raise AttributeError(name)
        if type(shared) is FunctionType and name not in vars(self._module):
            return _StandIn(_Callable(partial(_meaning(value).call, _StandIn(self))))
        return value

    def call(self, *args: Any, **kwargs: Any) -> Any:
        has_usual_call = self._tracer.read(_of_class, self._slot, self._tracer.has_usual_call)
        if not (has_usual_call and self._inherits(nn.Module, "_call_impl")):
            raise Unknown
        self._tracer.called.append(self._slot)
        result = self.attribute("forward")(*args, **kwargs)
        if self._slot and args and getattr(_meaning(args[0]), "term", None) == INPUT:
            self._tracer.passed_on.append(_term(result))
        return result

    def operator(self, name: str, *operands: Any) -> Any:
        is_list = any(self._inherits(base, name) for base in (nn.Sequential, nn.ModuleList))
        if name not in ("__iter__", "__getitem__") or not is_list:
            raise Unknown
        children = [self.attribute(key) for key in self._tracer.read(_names_of_children, self._slot, None)]
        return iter(children) if name == "__iter__" else children[int(operands[0])]


class _Symbol(_Meaning):
    """A size, a dtype or a device of the input. It can be passed to an op, and nothing more."""

    def __init__(self, term: Term):
        self.term = term


class _Tensor(_Symbol):
    """`rank` is None for one that does not depend on the input."""

    def __init__(self, tracer: _Tracer, term: Term, rank: Optional[int]):
        super().__init__(term)
        self._tracer, self.rank = tracer, rank

    def attribute(self, name: str) -> Any:
        if name in operations.NAMES and hasattr(torch.Tensor, name):
            return _StandIn(_Callable(partial(self.operator, name)))
        if name in ("dtype", "device") and self.rank is not None:
            return _StandIn(_Symbol((name, self.term)))
        if name not in ("shape", "ndim", "size", "dim"):
            raise Unknown
        shape = tuple(self._sizes())
        if name == "size":
            return _StandIn(_Callable(lambda dim=None: shape if dim is None else shape[dim]))
        return {"shape": shape, "ndim": len(shape), "dim": _StandIn(_Callable(shape.__len__))}[name]

    def _sizes(self) -> Iterator[Any]:
        if self.rank is None:
            if self.term[0] != "tensor":
                raise Unknown
            yield from self._tracer.read(getattr, self.term[1], "shape")
        for dim in range(self.rank or 0):  # No step of a term that we recognise changes the batch or the channels.
            yield _StandIn(_Symbol(("size", INPUT if dim < 2 else self.term, constant(dim))))

    def operator(self, name: str, *operands: Any, **keywords: Any) -> Any:
        if name not in operations.NAMES:
            raise Unknown
        if name == "__getitem__" and list in map(type, operands[0] if type(operands[0]) is tuple else operands):
            raise Unknown  # A term does not tell a list from a tuple, and an index does.
        return self._tracer.apply(name, _StandIn(self), *operands, **keywords)
