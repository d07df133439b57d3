"""The object that stands in a patched function's place.

A closure would break `jit.script`, pickle and `__torch_function__` tables. A wrapt
proxy has the original's hash, equality, class, signature and source.
"""

import importlib
import inspect
import sys
from functools import partial, wraps
from operator import attrgetter
from types import FunctionType, MethodType, ModuleType
from typing import Any, Callable, Dict, Optional, Tuple

import wrapt

from . import settings
from .callers import caller, is_in_undeclared_code
from .calls import DECLINED, Args, Function, Kwargs
from .compilers import ALL_MARKS, SCRIPT_MARKS, keep_dynamo_out, marks_for_dynamo, register_with_jit
from .importlib_bootstrap import skip_in_warnings
from .lookup import MISSING, find
from .probes import caller_has_fallback
from .retries import call_as_without_us, errors_that_the_caller_retries


class Wrapper(wrapt.ObjectProxy):  # type: ignore[misc,type-arg]
    """Looks like `wrapped`. Each call goes to whatever `route()` returns."""

    def __init__(self, wrapped: Function, path: str, route: Callable[[], Function], original: Any):
        super().__init__(wrapped)
        # wrapt keeps an attribute on the proxy itself only if its name begins with "_self_".
        self._self_path = path
        self._self_route = route
        self._self_original = original
        self._self_binds = hasattr(type(wrapped), "__get__") and getattr(wrapped, "_self_binds", True)
        self._self_call = wrapped
        self._self_script_as: Optional[Function] = None
        self._self_module: Optional[ModuleType] = None
        self._self_supplier: Any = None
        self._self_patch: Any = None
        self._self_fast_path: Any = None
        self._self_fast_call: Optional[Function] = None

    @property
    def __call__(self) -> Function:
        # A property leaves no frame of its own on the stack. TorchScript
        # resolves names by counting frames, and so do warnings.
        return self._self_route()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if self._self_supplier is not None:
            _refuse_a_probe(self._self_supplier, owner)
        return MethodType(self, instance) if instance is not None and self._self_binds else self

    def __getattr__(self, name: str) -> Any:
        # jit.script compiles `__original_fn` in place of a function with this marker.
        # As class attributes they would divert torch.compile too.
        if name in SCRIPT_MARKS and self._self_script_as is not None:
            return self._self_script_as
        is_member = not name.startswith("_") and hasattr(self._self_module, name)
        if is_member and not caller_has_fallback(self._self_patch, name, sys._getframe(1)):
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


def _refuse_a_probe(change: Any, owner: Any) -> None:
    """For a member that we have given to a class."""
    name = change.paths[-1].rpartition(".")[2]
    if caller_has_fallback(change.patch, name, sys._getframe(2)):
        raise AttributeError("{!r} object has no attribute {!r}".format(getattr(owner, "__name__", ""), name))


class SuppliedProperty(property):
    def __init__(self, value: property, change: Any):
        super().__init__(value.fget)
        self._change = change

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        _refuse_a_probe(self._change, owner)
        return super().__get__(instance, owner)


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
    """What lies under all of our proxies and fast paths. Only its type is asked, so a lazy module stays unloaded."""
    while issubclass(type(value), Wrapper) or _is_a_fast_path(value):
        value = value.__wrapped__
    return value


def _is_a_fast_path(value: Any) -> bool:
    return id(value) in _PLAIN_WRAPPERS and "_self_fast_path" in vars(value)


class _ModuleByName:
    def __init__(self, name: str):
        self.name = name

    def __reduce__(self) -> Tuple[Any, ...]:
        return importlib.import_module, (self.name,)


def intercept(original: Function, change: Any) -> Function:
    """What takes the place of `original` for a `Wrap`."""
    call = _through_the_handler(original, change)
    fast_call = change.fast_path and change.fast_path(_next_after(change.fast_path, original), call)
    _hide_our_frames(change, call, fast_call)
    if change.plain and fast_call:
        return _plain_operator(original, fast_call, change)
    if change.plain and _has_dynamo():
        return _plain_method(original, call)
    return _proxy(original, change, call, fast_call)


def _through_the_handler(original: Function, change: Any) -> Function:
    """The function that shows a call to the handler, unless a rule leaves it to the original."""
    patch, keywords = change.patch, change.patch.keywords
    name = change.paths[0].rpartition(".")[2]
    is_an_operator = name.startswith("__") and name != "__init__"
    may_be_retried = patch.cures_only_errors and not is_an_operator
    is_an_old_meaning = patch.follows == settings.WRITTEN_FOR_VARIABLE

    # One function, since each further one would be a frame on every call.
    def call(*args: Any, **kwargs: Any) -> Any:
        if keywords and kwargs and _expects_a_type_error(patch, kwargs):
            return original(*args, **kwargs)
        if is_an_old_meaning and settings.undeclared and is_in_undeclared_code():
            return original(*args, **kwargs)
        retried = may_be_retried and errors_that_the_caller_retries(name)
        if retried:
            result = call_as_without_us(original, args, kwargs, retried)
            if result is not DECLINED:
                return result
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

    return call


def _has_dynamo() -> bool:
    return find("torch._C._dynamo") is not None


def _hide_our_frames(change: Any, call: Function, fast_call: Optional[Function]) -> None:
    """A warning must name the caller's line, and torch.compile must not compile our code."""
    module_of_handler = getattr(change.handler, "func", change.handler).__module__
    for module in (__name__, call_as_without_us.__module__, module_of_handler, (fast_call or call).__module__):
        skip_in_warnings(module)
    if _has_dynamo():
        codes = [call.__code__, Wrapper.__get__.__code__, _InliningWrapper.__getattribute__.__code__]
        if fast_call:
            codes += [fast_call.__code__, _BINDER_CODE]
        keep_dynamo_out(tuple(codes), module_of_handler)


def _proxy(original: Function, change: Any, call: Function, fast_call: Optional[Function]) -> Function:
    patch = change.patch
    if change.inlined:
        kind = _inlining(change.script_as or original)
    elif inspect.isfunction(original):
        kind = Wrapper
    else:
        kind = _BuiltinWrapper
    if fast_call:
        kind = _with_fast_call(kind, fast_call, original)
    # A reference taken by `from torch import cat` outlives disable(), and must then go to the original.
    wrapper: Any = kind(original, change.paths[0], lambda: call if patch.active else original, original)
    wrapper._self_call, wrapper._self_patch = call, patch
    if fast_call:
        wrapper._self_fast_path, wrapper._self_fast_call = change.fast_path, fast_call
    wrapper._self_script_as, wrapper._self_module = change.script_as, change.module
    register_with_jit(wrapper, change.paths[0], None)
    return wrapper  # type: ignore[no-any-return]


def _next_after(fast_path: Any, below: Any) -> Any:
    """Where a call goes that has passed `fast_path`. Fast paths stack without a proxy in between."""
    while _is_ours(below) and getattr(below, "_self_fast_call", None) is not None:
        if below._self_fast_path not in getattr(fast_path, "implies", ()):
            return below._self_fast_call
        below = below.__wrapped__
    return below


def _expects_a_type_error(patch: Any, kwargs: Kwargs) -> bool:
    names = patch.keywords.intersection(kwargs)
    return any(caller_has_fallback(patch, name, caller("torchcompat"), "keyword") for name in names)


def _binder(function: Function) -> Function:
    return lambda self, instance, owner=None: self if instance is None else MethodType(function, instance)


#: Every function that `_binder` makes has this code.
_BINDER_CODE = _binder(len).__code__


def _with_fast_call(kind: Any, fast_call: Function, original: Function) -> Any:
    """A class whose calls go straight to `fast_call`. The proxy is then only what the name leads to on a class."""
    marks = {name: value for name, value in vars(kind).items() if name in ALL_MARKS}
    members = {**marks, "__call__": staticmethod(fast_call)}
    if hasattr(type(innermost(original)), "__get__"):
        members["__get__"] = _binder(fast_call)
    fast_call.__name__ = original.__name__  # A bound method is pickled by it.
    _PLAIN_WRAPPERS[id(fast_call)] = fast_call, original
    return type("Wrapper", (kind,), members)


#: Each plain function that stands for another, and that other. By id(), since `original()` may be given anything.
_PLAIN_WRAPPERS: Dict[int, Tuple[Function, Function]] = {}


def _never() -> bool:
    return False


def _plain_method(original: Function, call: Function) -> Function:
    """Some releases of dynamo trace a proxy's `__get__`, fail, and then leave the whole caller uncompiled."""
    dynamo_is_reading = find("torch.compiler.is_dynamo_compiling") or find("torch._utils.is_compiling") or _never

    def choose(*args: Any, **kwargs: Any) -> Any:
        return (original if dynamo_is_reading() else call)(*args, **kwargs)

    # TorchScript reads the original's source, and looks its names up in this function's globals.
    namespace = getattr(inspect.unwrap(original), "__globals__", {})
    method = wraps(original)(FunctionType(choose.__code__, namespace, closure=choose.__closure__))
    keep_dynamo_out((choose.__code__,), __name__)
    _PLAIN_WRAPPERS[id(method)] = method, original
    return method


def _plain_operator(original: Function, fast_call: Function, change: Any) -> Function:
    """Python calls a plain function without binding it first, which more than halves what a fast path costs."""
    owner, _, name = change.paths[0].rpartition(".")
    module, _, kind = owner.rpartition(".")
    fast_call.__module__, fast_call.__qualname__ = module, kind + "." + name  # It is pickled by these.
    fast_call.__name__, fast_call.__doc__ = original.__name__, original.__doc__
    vars(fast_call).update(__wrapped__=original, _self_fast_path=change.fast_path, _self_fast_call=fast_call)
    native = innermost(original)
    # What torch.compile reads where code names the operator, as in `Tensor.__add__(a, b)`.
    vars(fast_call)["_torchdynamo_inline"] = lambda *args, **kwargs: native(*args, **kwargs)
    _PLAIN_WRAPPERS[id(fast_call)] = fast_call, original
    return fast_call


def _hides_its_dtype(args: Args, kwargs: Kwargs) -> bool:
    """A tensor subclass may answer a few functions and refuse all else, a handler's first look included."""
    tensor = find("torch.Tensor")
    try:
        answers = [value.dtype for value in (*args, *kwargs.values()) if tensor and isinstance(value, tensor)]
    except Exception:
        return True
    return not all(isinstance(answer, find("torch.dtype")) for answer in answers)


def count_calls(replaced: Any, change: Any) -> Wrapper:
    """What a `Supply` binds for a function. `replaced` is MISSING, or a function that exists only to raise."""
    function: Function = change.value
    patch = change.patch

    name = change.paths[0].rpartition(".")[2]
    may_be_retried = patch.cures_only_errors and replaced is not MISSING

    def after_the_original(errors: Any, *args: Any, **kwargs: Any) -> Any:
        result = call_as_without_us(replaced, args, kwargs, errors)
        if result is not DECLINED:
            return result
        patch.fire()
        return function(*args, **kwargs)

    def route() -> Function:
        retried = may_be_retried and errors_that_the_caller_retries(name)
        if retried:
            return partial(after_the_original, retried)
        patch.fire()
        return function

    kind, original = (Wrapper, function) if change.native else (_inlining(function), replaced)
    wrapper = kind(function, change.paths[0], route, original)
    wrapper._self_supplier = change if replaced is MISSING else None
    register_with_jit(wrapper, change.paths[0], change.op)
    return wrapper


def _is_ours(obj: Any) -> bool:
    return isinstance(obj, Wrapper) or id(obj) in _PLAIN_WRAPPERS


def unwrap(obj: Any) -> Any:
    """What torch itself has in the place of `obj`."""
    if type(obj) is MethodType and _is_ours(obj.__func__):
        return unwrap(obj.__func__).__get__(obj.__self__, type(obj.__self__))
    if not _is_ours(obj):
        return obj
    below = obj._self_original if isinstance(obj, Wrapper) else _PLAIN_WRAPPERS[id(obj)][1]
    if below is MISSING:
        raise LookupError("{} has no original: this torch lacks it, and we supply it".format(obj._self_path))
    return unwrap(below)
