"""What amp does to a model: its weights' type, and casts around its methods.

The methods live in a subclass. As attributes of the instance they would go on calling the first model from its deep
copies and its DataParallel replicas.
"""

import copy
import functools
import inspect
from typing import Any, Callable, Dict, List, Tuple

import torch
from torch import nn

from torchcompat.engine.api import Args, Function, Kwargs

from . import casts

#: Runs a bound method with these arguments.
Around = Callable[[Function, Args, Kwargs], Any]
_NO_FORWARD = nn.Module.forward, nn.ModuleList.forward, nn.ModuleDict.forward


def cast_weights(model: nn.Module, dtype: Any, keep_batchnorm: bool) -> None:
    kept = [m for m in model.modules() if keep_batchnorm and isinstance(m, nn.modules.batchnorm._BatchNorm)]
    # Copies, since a round trip through half would round them.
    states = [{name: tensor.data.clone() for name, tensor in _tensors(module)} for module in kept]
    if isinstance(model, torch.jit.ScriptModule):
        nn.Module.to(model, dtype)  # In 1.0 its own `to` only raises.
    else:
        model.to(dtype)
    for module, state in zip(kept, states):
        module.float()
        for name, tensor in _tensors(module):
            tensor.data.copy_(state[name])


def _tensors(module: nn.Module) -> List[Tuple[str, torch.Tensor]]:
    return [*module.named_parameters(), *module.named_buffers()]


def cast_at_the_edges(model: nn.Module, inputs: Any, outputs: Any) -> None:
    """Every level but O1: `forward` casts what it takes and returns. Other methods take what the caller gives."""

    def forward(method: Function, args: Args, kwargs: Kwargs) -> Any:
        if inputs:
            args, kwargs = casts.to_dtype((args, kwargs), inputs)
        return casts.to_dtype(method(*args, **kwargs), outputs)

    _surround(model, {_entry(model): forward, "state_dict": _state_in_float32})


def accept_half(model: nn.Module) -> None:
    """The model had to stay in float32, and its callers, who expect a half one, will pass half."""

    def around(method: Function, args: Args, kwargs: Kwargs) -> Any:
        return method(*casts.widened(args), **casts.widened(kwargs))

    _surround_all(model, around)


def autocast_methods(model: nn.Module, device: str) -> None:
    """O1. Results leave in float32, so that the criterion, which runs outside, sums in float32 as under apex."""

    def around(method: Function, args: Args, kwargs: Kwargs) -> Any:
        if casts.thread.disabled or casts.thread.inside_a_model:
            return method(*args, **kwargs)
        casts.thread.inside_a_model = True
        try:
            with casts.autocast(device, True):
                return casts.widened(method(*args, **kwargs))
        finally:
            casts.thread.inside_a_model = False

    for module in model.modules():
        if device == "cpu" and isinstance(module, nn.LSTM):
            _surround(module, {"forward": _lstm_in_half})
    _surround_all(model, around)


def _lstm_in_half(method: Function, args: Args, kwargs: Kwargs) -> Any:
    """Given float32 under autocast, torch picks oneDNN's half LSTM without asking whether this processor has one."""
    if casts.autocasting_on_cpu():
        args, kwargs = casts.narrowed((args, kwargs))
    return method(*args, **kwargs)


def _state_in_float32(method: Function, args: Args, kwargs: Kwargs) -> Any:
    destination = args[0] if args else kwargs.get("destination")
    others = set(destination or ())
    state = method(*args, **kwargs)
    for key in state.keys() - others:
        if not isinstance(state[key], nn.Parameter):  # `keep_vars` asks for the parameters themselves.
            state[key] = casts.widened(state[key])
    return state


def _surround_all(model: nn.Module, around: Around) -> None:
    """The model's methods, and if it only holds other models, as a ModuleDict does, theirs too."""
    holds_only = _entry(model) == "forward" and original_class(model).forward in _NO_FORWARD
    _surround(model, dict.fromkeys(_methods(model), around))
    for child in model.children() if holds_only else ():
        _surround_all(child, around)


def _entry(model: nn.Module) -> str:
    """A scripted `forward`, or one that was assigned to the instance, cannot be overridden."""
    return "__call__" if isinstance(model, torch.jit.ScriptModule) or "forward" in vars(model) else "forward"


def _methods(model: nn.Module) -> List[str]:
    """`forward`, and the public methods that the user's classes add, such as `infer`."""
    classes = [cls for cls in type(model).__mro__ if cls.__module__.partition(".")[0] != "torch"]
    names = {name for cls in classes for name in vars(cls) if name[0] != "_" and not hasattr(nn.Module, name)}
    return [_entry(model)] + [name for name in names if inspect.isfunction(inspect.getattr_static(type(model), name))]


def _surround(model: nn.Module, arounds: Dict[str, Around]) -> None:
    base: Any = type(model)

    def override(name: str, around: Around) -> Function:
        @functools.wraps(getattr(base, name))
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            return around(getattr(base, name).__get__(self), args, kwargs)

        return method

    members: Dict[str, Any] = {name: override(name, around) for name, around in arounds.items()}
    members.update(__module__=base.__module__, __qualname__=base.__qualname__, __doc__=base.__doc__)
    members.update(_amp_original=original_class(model), __reduce_ex__=_pickle_as_original)
    if not hasattr(base, "__deepcopy__"):
        members.update(__deepcopy__=_deep_copy)
    object.__setattr__(model, "__class__", type(base)(base.__name__, (base,), members))


def original_class(model: nn.Module) -> Any:
    return getattr(type(model), "_amp_original", type(model))


def _pickle_as_original(model: Any, protocol: int) -> Any:
    """A checkpoint of the whole model names the user's class, and loads without us."""
    plain = object.__new__(original_class(model))
    vars(plain).update(vars(model))
    return plain.__reduce_ex__(1)  # From protocol 2 on, pickle insists that the class be the object's own.


def _deep_copy(model: Any, memo: Dict[int, Any]) -> Any:
    twin = memo[id(model)] = object.__new__(type(model))
    twin.__setstate__(copy.deepcopy(_pickle_as_original(model, 2)[2], memo))
    return twin
