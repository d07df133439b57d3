"""What TorchScript, fx and torch.compile must be told about a wrapper, release by release."""

import sys
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any, Optional, Tuple

from .lookup import find
from .versions import Releases

SCRIPT_MARKS = ("__script_if_tracing_wrapper", "__original_fn")
_DYNAMO_MARKS = ("_torchdynamo_inline",)
ALL_MARKS = frozenset(SCRIPT_MARKS + _DYNAMO_MARKS)


@lru_cache(maxsize=None)
def marks_for_dynamo(version: str) -> Tuple[str, ...]:
    """The attributes by which this release's dynamo goes from a wrapper to the function that it should read."""
    if Releases(since="2.5", before="2.6").include(version):  # Given the usual mark, it guards the wrapper's defaults.
        return SCRIPT_MARKS
    return _DYNAMO_MARKS if Releases(since="1.14").include(version) else ()


@lru_cache(maxsize=None)
def keep_dynamo_out(codes: Tuple[CodeType, ...], handlers: str) -> None:
    """Where torch.compile runs code eagerly, it still compiles each Python function that is called: not these."""
    home = "torch._C._dynamo.eval_frame."
    assign, strategy = find(home + "set_code_exec_strategy"), find(home + "_FrameExecStrategy")
    action, skip_alone = find(home + "_FrameAction"), find(home + "skip_code")
    if assign and strategy and action:
        for code in codes:
            assign(code, strategy(action.SKIP, action.SKIP))
    elif skip_alone:  # This older form does not reach what a function calls, so the handler's module is listed too.
        functions = [each for each in vars(sys.modules[handlers]).values() if type(each) is FunctionType]
        for code in [*codes, *(each.__code__ for each in functions if each.__module__ == handlers)]:
            skip_alone(code)


def _function_of_jit(name: str) -> Any:
    """None while torch is still importing, which is when a wrapper for NumPy may be built."""
    return find("torch.jit._builtins." + name) or find("torch.jit." + name)


def register_with_jit(wrapper: Any, path: str, op: Optional[str]) -> None:
    """Some tables go by id(), so a wrapper needs its own entry wherever the original has one."""
    look_up, register = _function_of_jit("_find_builtin"), _function_of_jit("_register_builtin")
    op = op or (look_up and look_up(wrapper.__wrapped__))
    if op and register:
        register(wrapper, op)
    # fx looks for a builtin without a module in torch, where it now finds the wrapper instead.
    if type(wrapper.__wrapped__) is BuiltinFunctionType and wrapper.__wrapped__.__module__ is None:
        wrapper.__wrapped__.__module__ = path.rpartition(".")[0]
    # torch.compile before 2.3, if it ran before we were imported.
    table = "torch._dynamo.allowed_functions"
    allowed = table in sys.modules and find(table + "._allowed_function_ids.function_ids")
    if allowed and id(wrapper.__wrapped__) in allowed:
        allowed.add(id(wrapper))
