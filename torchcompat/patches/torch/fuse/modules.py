"""Finding the modules that compute a Snake, at no lasting cost to the others.

A new module is noted, and the next call of any module first traces all that were noted. The class of one that we
recognise gets a `__call__` of ours. Its `forward` stays as it is, for the compilers to read, as does each instance.
"""

import gc
import threading
import weakref
from itertools import takewhile
from types import FunctionType
from typing import Any, Dict, List, NamedTuple, Optional

import torch
from torch import nn

from torchcompat.engine import ledger
from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, find
from torchcompat.engine.compilers import keep_dynamo_out
from torchcompat.engine.tensors.modes import is_compiling, runs_eagerly

from .recipes import Recipe, recipe_for
from .tracing import Trace, trace

#: The rank that a module is first traced for. A call with another traces it again.
_USUAL_RANK = 3
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_OF_TORCH = vars(find("torch.nn.modules.module"))
_GLOBAL_HOOKS = [name for name in ["_global" + name for name in _HOOKS] if name in _OF_TORCH]


class _Finding(NamedTuple):
    #: Its callback removes the finding when the module goes.
    module: "weakref.ref[nn.Module]"
    kind: type
    rank: int
    trace: Trace
    recipe: Optional[Recipe]
    #: Only such a module is traced again when something about it changes.
    was_recognised: bool


class FusedModules(Change):
    def __init__(self) -> None:
        self._lock = threading.RLock()
        # By id(), since a module may define equality.
        self._noted: Any = weakref.WeakValueDictionary()
        self._findings: Dict[int, _Finding] = {}
        self._routed: Any = weakref.WeakSet()

    def start(self) -> None:
        _started.append(self)
        for each in gc.get_objects():  # Nothing else knows the modules that exist already.
            if issubclass(type(each), nn.Module) and self._may_be_new(type(each)):
                self._examine(each)

    def stop(self) -> None:
        with self._lock:
            _started[:] = [each for each in _started if each is not self]
            self._noted.clear()
            self.end_watch()
            for kind in list(self._routed):
                if _is_fused_call(vars(kind).get("__call__")):
                    vars(kind)["__call__"].ledger_entry.undo()
            self._routed.clear()
            self._findings.clear()

    def note(self, original: Function, args: Args, kwargs: Kwargs) -> Any:
        """A handler for the methods by which a module comes to be. The module is not yet whole."""
        if self._may_be_new(type(args[0])):
            with self._lock:
                self._noted[id(args[0])] = args[0]
                if not isinstance(vars(nn.Module)["__call__"], _Watch):
                    entry = ledger.Entry(nn.Module, "__call__")
                    entry.put(_Watch(self, entry))
        return DECLINED

    def give_way(self, original: Function, args: Args, kwargs: Kwargs) -> Any:
        """A handler for the start of a compilation. torch.compile reads `super().__call__` without a look-up."""
        self.end_watch()
        return DECLINED

    def end_watch(self) -> None:
        with self._lock:
            watch = vars(nn.Module)["__call__"]
            if isinstance(watch, _Watch):
                watch.entry.undo()
            modules = list(self._noted.values())
            self._noted.clear()
            for module in modules:
                if self._may_be_new(type(module)):
                    self._examine(module)

    def _may_be_new(self, kind: type) -> bool:
        """Whether to trace a module ahead of its call. Where the class has our `__call__`, that does it."""
        is_torchs = str(kind.__module__).startswith("torch.") and kind is not nn.Sequential
        return not is_torchs and not _callers(kind)

    def _examine(self, module: nn.Module) -> None:
        if self._find(module, _USUAL_RANK, False).recipe is None:
            del self._findings[id(module)]
        else:
            _give_a_fused_call(type(module))
            self._routed.add(type(module))

    def _find(self, module: nn.Module, rank: int, was_recognised: bool) -> _Finding:
        key, findings, traced = id(module), self._findings, trace(module, rank, _has_usual_call)
        recipe = recipe_for(traced.term, rank, traced.makes_a_copy) if traced.term else None
        reference = weakref.ref(module, lambda _: findings.pop(key, None))
        finding = _Finding(reference, type(module), rank, traced, recipe, was_recognised or bool(recipe))
        findings[key] = finding
        return finding

    def answer(self, module: nn.Module, x: Any) -> Any:
        finding = self._findings.get(id(module))
        if (finding and not finding.was_recognised) or not runs_eagerly(x, x) or x.layout != torch.strided:
            return DECLINED
        finding = finding or self._find(module, _USUAL_RANK, False)
        values = finding.trace.values_of(module) if (finding.kind, finding.rank) == (type(module), x.dim()) else None
        if values is None:
            finding = self._find(module, x.dim(), finding.was_recognised)
            values = finding.trace.values_of(module)
        if values is None or finding.recipe is None or _has_hooks([values[slot] for slot in finding.trace.called]):
            return DECLINED
        result = finding.recipe.run(x, values)
        if result is not DECLINED:
            self.patch.subjects["{0.__module__}.{0.__qualname__}".format(finding.kind)] = finding.recipe.op
            self.patch.fire()
        return result


#: Empty while `fuse` is off.
_started: List[FusedModules] = []


class _Watch:
    """Stands in the place of `Module.__call__` until anything first looks that up.

    It is no function, so it leaves no frame, and what fx or torch.compile take from there is always the real one.
    """

    def __init__(self, change: FusedModules, entry: ledger.Entry):
        self._change, self.entry = change, entry

    def __get__(self, module: Any, kind: Any = None) -> Any:
        came_directly = module is not None and not _callers(type(module))
        self._change.end_watch()
        ours = _callers(type(module)) if came_directly else []
        return (ours[0] if ours else self.entry.earlier).__get__(module, kind)


keep_dynamo_out((_Watch.__get__.__code__,), __name__)


def _callers(kind: type) -> List[Any]:
    """Each `__call__` that comes before torch's own."""
    bases = takewhile(lambda base: base is not nn.Module, kind.__mro__)
    return [vars(base)["__call__"] for base in bases if "__call__" in vars(base)]


def _has_usual_call(kind: type) -> bool:
    """Each fused call asks this of every inner module, so it builds no list."""
    for base in kind.__mro__:
        if base is nn.Module:
            break
        if "__call__" in base.__dict__ and not _is_fused_call(base.__dict__["__call__"]):
            return False
    return True


def _has_hooks(modules: List[nn.Module]) -> bool:
    for module in modules:
        own = module.__dict__
        if any(map(own.get, _HOOKS)) or own.get("_compiled_call_impl") is not None:
            return True
    return any(map(_OF_TORCH.get, _GLOBAL_HOOKS))


def _answer(module: nn.Module, x: Any) -> Any:
    for change in _started:
        return change.answer(module, x)
    return DECLINED


def _is_fused_call(function: Any) -> bool:
    return hasattr(function, "ledger_entry")


def _give_a_fused_call(kind: type) -> None:
    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_compiling() and len(args) == 1 and not kwargs:
            result = _answer(self, args[0])
            if result is not DECLINED:
                return result
        return super(kind, self).__call__(*args, **kwargs)  # type: ignore[arg-type]

    if hasattr(__call__.__code__, "replace"):  # torch.compile keeps its graphs with the code, and only a few.
        __call__ = FunctionType(__call__.__code__.replace(), globals(), "__call__", None, __call__.__closure__)
    entry = ledger.Entry(kind, "__call__")
    setattr(__call__, "ledger_entry", entry)  # Kept with the class, so that it keeps no class alive.
    entry.put(__call__)
