"""The object that stands in a patched function's place.

A closure would break `jit.script`, pickle and `__torch_function__` tables. A wrapt
proxy has the original's hash, equality, class, signature and source.
"""

import importlib
import inspect
from functools import wraps
from operator import attrgetter
from types import MethodType, ModuleType
from typing import Any, Callable, Dict, Optional, Tuple

import wrapt

from .calls import DECLINED, Args, Function, Kwargs
from .changes import MISSING, Supply, Wrap, find
from .compilers import ALL_MARKS, SCRIPT_MARKS, keep_dynamo_out, marks_for_dynamo, register_with_jit
from .record import Patch


class Wrapper(wrapt.ObjectProxy):  # type: ignore[misc,type-arg]
    """Looks like `wrapped`. Each call goes to whatever `route()` returns."""

    def __init__(self, wrapped: Function, path: str, route: Callable[[], Function], original: Any):
        super().__init__(wrapped)
        self._self_path = path
        self._self_route = route
        self._self_original = original
        self._self_binds = hasattr(type(wrapped), "__get__") and getattr(wrapped, "_self_binds", True)
        self._self_call = wrapped
        self._self_script_as: Optional[Function] = None
        self._self_module: Optional[ModuleType] = None

    @property
    def __call__(self) -> Function:
        # A property leaves no frame of its own on the stack. TorchScript
        # resolves names by counting frames, and so do warnings.
        return self._self_route()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return MethodType(self, instance) if instance is not None and self._self_binds else self

    def __getattr__(self, name: str) -> Any:
        # jit.script compiles `__original_fn` in place of a function with this marker.
        # As class attributes they would divert torch.compile too.
        if name in SCRIPT_MARKS and self._self_script_as is not None:
            return self._self_script_as
        if not name.startswith("_") and hasattr(self._self_module, name):
            return getattr(self._self_module, name)
        return super().__getattr__(name)

    def __copy__(self) -> "Wrapper":
        return self

    def __deepcopy__(self, memo: Any) -> "Wrapper":
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle under the original's own name if that leads here. Else as a look-up, which bare torch can read too."""
        for own_name in (getattr(self, "__qualname__", ""), getattr(self, "__name__", "")):
            if find("{}.{}".format(getattr(self, "__module__", None), own_name)) is self:
                return own_name
        parent, _, name = self._self_path.rpartition(".")
        owner = find(parent)
        return getattr, (owner if isinstance(owner, type) else _ModuleByName(parent), name)


class _BuiltinWrapper(Wrapper):
    """A builtin counts no frames, so its calls need no route. That saves two Python calls on every `a + b`."""

    __call__ = property(attrgetter("_self_call"))  # type: ignore[assignment]


class _InliningWrapper(Wrapper):
    """dynamo reads a mark both straight from the class and through the object, and wants a function."""

    def __getattribute__(self, name: str) -> Any:
        if name in ALL_MARKS and name in vars(type(self)):
            return vars(type(self))[name]
        return super().__getattribute__(name)


def _inlining(function: Function) -> Any:
    """The wrapper class for a function that torch.compile reads. It cannot guard on a proxy of one."""
    # NumPy is wrapped while torch is still importing, and has no version yet.
    version = find("torch.__version__")
    marks = () if version is None else marks_for_dynamo(str(version))
    if not marks:
        return Wrapper
    return type("Wrapper", (_InliningWrapper,), dict.fromkeys(marks, innermost(function)))


def innermost(value: Any) -> Any:
    """What lies under all of our proxies. Only its type is asked, so a lazy module stays unloaded."""
    while issubclass(type(value), Wrapper):
        value = value.__wrapped__
    return value


class _ModuleByName:
    def __init__(self, name: str):
        self.name = name

    def __reduce__(self) -> Tuple[Any, ...]:
        return importlib.import_module, (self.name,)


def intercept(original: Function, patch: Patch, change: Wrap) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            result = change.handler(original, args, kwargs) if patch.active else DECLINED
        except Exception:
            if not _hides_its_dtype(args, kwargs):
                raise
            result = DECLINED
        if result is DECLINED:
            return original(*args, **kwargs)
        if change.counted:
            patch.fire()
        return result

    if find("torch._C._dynamo") is not None:
        codes = call.__code__, Wrapper.__get__.__code__, _InliningWrapper.__getattribute__.__code__
        keep_dynamo_out(codes, getattr(change.handler, "func", change.handler).__module__)
        if change.plain:
            return _plain_method(original, call)
    # A reference taken by `from torch import cat` outlives disable(), and must go quiet.
    kind = _inlining(original) if change.inlined else Wrapper if inspect.isfunction(original) else _BuiltinWrapper
    wrapper = kind(original, change.paths[0], lambda: call if patch.active else original, original)
    wrapper._self_call = call
    wrapper._self_script_as, wrapper._self_module = change.script_as, change.module
    register_with_jit(wrapper, change.paths[0], None)
    return wrapper


#: Each plain method and what it stands over. By id(), since `original()` may be given anything.
_PLAIN: Dict[int, Tuple[Function, Function]] = {}


def _plain_method(original: Function, call: Function) -> Function:
    """Some releases of dynamo trace a proxy's `__get__`, fail, and then leave the whole caller uncompiled."""
    from .modes import dynamo_is_reading

    @wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return (original if dynamo_is_reading() else call)(*args, **kwargs)

    keep_dynamo_out((method.__code__,), __name__)  # type: ignore[attr-defined]
    _PLAIN[id(method)] = method, original
    return method


def _hides_its_dtype(args: Args, kwargs: Kwargs) -> bool:
    """A tensor subclass may answer a few functions and refuse all else, a handler's first look included."""
    tensor = find("torch.Tensor")
    try:
        [value.dtype for value in (*args, *kwargs.values()) if tensor and isinstance(value, tensor)]
    except Exception:
        return True
    return False


def count_calls(replaced: Any, patch: Patch, change: Supply) -> Wrapper:
    function: Function = change.value

    def route() -> Function:
        patch.fire()
        return function

    kind, original = (Wrapper, function) if change.native else (_inlining(function), replaced)
    wrapper = kind(function, change.paths[0], route, original)
    register_with_jit(wrapper, change.paths[0], change.op)
    return wrapper


def _is_ours(obj: Any) -> bool:
    return isinstance(obj, Wrapper) or id(obj) in _PLAIN


def unwrap(obj: Any) -> Any:
    """What torch itself has in the place of `obj`."""
    if type(obj) is MethodType and _is_ours(obj.__func__):
        return unwrap(obj.__func__).__get__(obj.__self__, type(obj.__self__))
    if not _is_ours(obj):
        return obj
    below = obj._self_original if isinstance(obj, Wrapper) else _PLAIN[id(obj)][1]
    if below is MISSING:
        raise LookupError("{} has no original: this torch lacks it, and we supply it".format(obj._self_path))
    return unwrap(below)
