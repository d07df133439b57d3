"""Custom functions and gradient modes."""

from typing import Any, Iterator

from torchcompat.engine.api import Args, Change, Function, Kwargs, SupplyClass, Wrap, find, patch, supply_missing
from torchcompat.source.patterns import CustomRule, Name


@patch(
    "legacy-function",
    errors=["Legacy autograd function with non-static forward method is deprecated"],
    fix="an autograd.Function with instance methods runs through a static one",
    edit="make forward and backward static methods that take `ctx`, and call the class's `apply`",
    since="1.5",
    patterns=[CustomRule("instance-function")],
)
def patch_legacy_function() -> Iterator[Change]:
    def load_and_call(original: Function, args: Args, kwargs: Kwargs) -> Any:
        from .legacy_function import call_instance

        return call_instance(original, args, kwargs)

    yield Wrap("torch.autograd.Function.__call__", handler=load_and_call)


@patch(
    "inference-mode",
    errors=["module 'torch' has no attribute 'inference_mode'"],
    fix="torch.inference_mode is supplied, and turns gradients off",
    edit="use torch.no_grad()",
    before="1.9",
    probed=True,
    patterns=[Name("torch.{inference_mode autograd.inference_mode is_inference_mode_enabled}")],
)
def inference_mode() -> Iterator[Change]:
    if find("torch.inference_mode") is None:
        from .grad_modes import InferenceMode, is_inference_mode_enabled

        homes = "torch.autograd.grad_mode.inference_mode", "torch.autograd.inference_mode", "torch.inference_mode"
        yield SupplyClass(*homes, value=InferenceMode)
        yield from supply_missing("torch", is_inference_mode_enabled=is_inference_mode_enabled)
