"""Whole modules that another release pickled.

Unpickling skips `__init__`, so a layer lacks each attribute that its writer had not yet
introduced, or had already dropped.
"""

import inspect
import weakref
from collections import OrderedDict
from typing import Any, Callable, Dict, List, Set, Tuple

import torch

from torchcompat.engine.api import Args, Function, Kwargs, find

State = Dict[str, Any]


def _reversed_padding(state: State) -> Tuple[int, ...]:
    return tuple(amount for amount in reversed(state["padding"][:3]) for _ in range(2))


def _weight_names(state: State) -> List[str]:
    return [name for layer in state["_all_weights"] for name in layer]


def _weights(state: State) -> List[Any]:
    # Under weight norm, a weight is a plain attribute.
    return [state["_parameters"].get(name, state.get(name)) for name in _weight_names(state)]


#: Options, by the class in torch.nn that has them, with the value that means "as before this option".
_OPTIONS: Dict[str, State] = {
    "_ConvNd": {"padding_mode": "zeros"},
    "RNNBase": {"proj_size": 0},
    "AvgPool2d": {"divisor_override": None},
    "AvgPool3d": {"divisor_override": None},
    "CTCLoss": {"zero_infinity": False},
    "CrossEntropyLoss": {"label_smoothing": 0.0},
    "EmbeddingBag": {"include_last_offset": False, "padding_idx": None},
    "GELU": {"approximate": "none"},
    "KLDivLoss": {"log_target": False},
    "MultiheadAttention": {"batch_first": False},
    "SmoothL1Loss": {"beta": 1.0},
    "Transformer": {"batch_first": False},
    "TransformerDecoderLayer": {"norm_first": False},
    "TransformerEncoderLayer": {"norm_first": False},
    "Upsample": {"recompute_scale_factor": None},
}

#: Attributes that change no result, or that follow from the rest of the state.
_DERIVED: Dict[str, Dict[str, Callable[[State], Any]]] = {
    "Module": {
        "_backend": lambda state: find("torch.nn.backends.thnn.backend"),
        "_non_persistent_buffers_set": lambda state: set(),
        "_is_full_backward_hook": lambda state: None,
        "_load_state_dict_post_hooks": lambda state: OrderedDict(),
    },
    "_ConvNd": {
        "_reversed_padding_repeated_twice": _reversed_padding,
        "_padding_repeated_twice": lambda state: _reversed_padding(state)[::-1],
    },
    "RNNBase": {"_flat_weights_names": _weight_names, "_flat_weights": _weights},
    "RNN": {"nonlinearity": lambda state: "relu" if state["mode"] == "RNN_RELU" else "tanh"},
    "Hardsigmoid": {"inplace": lambda state: False},
    "Hardswish": {"inplace": lambda state: False},
    "ParameterDict": {"_keys": lambda state: dict.fromkeys(state["_parameters"])},
    "ParameterList": {"_size": lambda state: len(state["_parameters"])},
    "PReLU": {"init": lambda state: 0.25},
    # 1.0's ReLU is a Threshold.
    "Threshold": {"threshold": lambda state: 0.0, "value": lambda state: 0.0},
    "TransformerEncoder": {
        "enable_nested_tensor": lambda state: False,
        "use_nested_tensor": lambda state: False,
        "mask_check": lambda state: True,
    },
    "TransformerEncoderLayer": {"activation_relu_or_gelu": lambda state: 0},
}


def mentioned_by(kind: type) -> Set[str]:
    """The attributes that this release's methods mention, which tell what it has better than a version does."""
    methods = [each.fget if type(each) is property else each for each in vars(kind).values()]
    words = [inspect.unwrap(each).__code__ for each in methods if inspect.isfunction(each)]
    for word in words:  # It grows by what each piece of code holds.
        words += word.co_names + word.co_consts if inspect.iscode(word) else ()
    return {word for word in words if isinstance(word, str)}


# torch.compile warns of an lru_cache that it meets, as it would here when compiled code copies a module.
_EXPECTED: Any = weakref.WeakKeyDictionary()


def _expected(kind: type) -> Tuple[Dict[str, Callable[[State], Any]], State]:
    """What this release gives an instance of `kind`, and the options that it has never heard of."""
    needed, unknown = {}, {}
    for base in kind.__mro__:
        if base.__module__.startswith("torch.nn.modules.") and base.__name__ in {*_OPTIONS, *_DERIVED}:
            used = mentioned_by(base).difference(vars(base))
            for name, value in _OPTIONS.get(base.__name__, {}).items():
                if name in used:
                    needed[name] = _constant(value)
                # A subclass may have its own use for the name, and a class that we supply may hold its default.
                elif kind.__module__ == base.__module__ and name not in vars(base):
                    unknown[name] = value
            needed.update((name, make) for name, make in _DERIVED.get(base.__name__, {}).items() if name in used)
    return needed, unknown


def _constant(value: Any) -> Callable[[State], Any]:
    return lambda state: value


def complete(module: torch.nn.Module) -> bool:
    """Add the attributes that `module` lacks, and say whether there were any."""
    kind: Any = type(module)
    if kind not in _EXPECTED:
        _EXPECTED[kind] = _expected(kind)
    needed, unknown = _EXPECTED[kind]
    state, added = vars(module), False
    for name, make in needed.items():
        if name not in state and not any(
            name in state.get(held, ()) for held in ("_parameters", "_buffers", "_modules")
        ):
            try:
                state[name] = make(state)
            except KeyError:  # A subclass that pickles only part of its state restores the rest itself.
                continue
            added = True
    for name, value in unknown.items():
        if state.get(name, value) != value:
            message = (
                "This torch's {} has no option {}, so it would compute another result than with the value {!r} that "
                "it was saved with. Use a later torch, or save the model's state_dict() there."
            )
            raise RuntimeError(message.format(kind.__name__, name, state[name]))
    return added


def set_state(original: Function, args: Args, kwargs: Kwargs, fire: Callable[[], None]) -> Any:
    result = original(*args, **kwargs)
    if complete(args[0]):
        fire()
    return result
