"""`torch.compile` and `torch.compiler` for releases that run everything eagerly."""

from typing import Any, Optional

from torchcompat.engine.api import Function, find


def compile(
    model: Optional[Function] = None,
    *,
    fullgraph: bool = False,
    dynamic: Optional[bool] = None,
    backend: Any = "inductor",
    mode: Optional[str] = None,
    options: Any = None,
    disable: bool = False,
) -> Any:
    """The model itself, or without one a decorator that returns its function."""
    if model is not None and not callable(model):
        raise TypeError("torch.compile needs a module or a function, not {!r}".format(model))
    return compile if model is None else model


def compile_in_place(self: Any, **options: Any) -> None:
    """Leave the module to run eagerly."""
    compile(self, **options)


def disable(fn: Optional[Function] = None, recursive: bool = True, *, reason: Optional[str] = None) -> Any:
    """Keep a function from the compiler, if this release has one."""
    if find("torch._dynamo.disable") is None:
        return disable if fn is None else fn
    return find("torch._dynamo.disable")(fn)


def reset() -> None:
    """Clear the compiler's caches, if this release has any."""
    if find("torch._dynamo.reset") is not None:
        find("torch._dynamo.reset")()


def is_compiling() -> bool:
    """Whether the compiler is reading the caller, if this release has one."""
    return _compiler_is_reading()


_compiler_is_reading = find("torch._utils.is_compiling") or (lambda: False)
