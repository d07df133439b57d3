"""Reading and rewriting a call's arguments, as handlers do."""

from typing import Any, Callable, Dict, Tuple

Function = Callable[..., Any]
Args = Tuple[Any, ...]
Kwargs = Dict[str, Any]
Handler = Callable[[Function, Args, Kwargs], Any]

#: A handler returns this to leave the call to torch.
DECLINED: Any = object()


def argument(args: Args, kwargs: Kwargs, position: int, name: str) -> Any:
    """The argument passed at this position or under this name, or None."""
    return args[position] if len(args) > position else kwargs.get(name)


def with_argument(args: Args, kwargs: Kwargs, position: int, name: str, value: Any) -> Tuple[Args, Kwargs]:
    """The same call with one argument replaced, in the way the caller passed it."""
    if len(args) > position:
        return args[:position] + (value,) + args[position + 1 :], kwargs
    return args, {**kwargs, name: value}


def given(keyword: str) -> Callable[[Function, Function], Function]:
    """The fast path of a handler that wants only the calls with this keyword."""
    return lambda original, handle: lambda *args, **kwargs: (handle if keyword in kwargs else original)(*args, **kwargs)


def parameters_of(function: Any) -> Tuple[str, ...]:
    """The named parameters of a Python function. `inspect.signature` is too slow to call often at import."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def by_name(*values: Any) -> Dict[str, Any]:
    """A table of functions or classes, each under its own name."""
    return {value.__name__: value for value in values}
