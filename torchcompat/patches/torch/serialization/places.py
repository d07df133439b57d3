"""Where torch calls, indexes or looks up by name what a file has set, and what may stand there."""

from functools import lru_cache
from typing import Any, Dict, FrozenSet

from torch import Tensor, nn

from torchcompat.engine.api import find

from .allowed import HOOKS, LAYERS
from .pickled_modules import mentioned_by
from .records import Record
from .shapes import INERT, KEY, NAME, Either, anything, is_torchs, named, trusted

#: What programs call on the content of a checkpoint. Many a Namespace has a `type` that is a class.
METHODS = frozenset(dir(nn.Module) + dir(dict)) - {"type"}


def _layer(*names: str) -> Either:
    return Either(
        lambda value: type(value) is Record and value.rule and value.maker and value.cls.__name__ in names, trusted
    )


_TENSOR = Either(Tensor, None)
_HOOKS = "backward backward_pre forward state_dict_pre load_state_dict_post"
ACTIVATION = {"activation": Either(named(r"torch\.(nn\.functional|_C\._nn)\.\w+"), nn.Module, INERT)}
#: By the name of a class of torch's. Every other attribute that torch's code mentions must be INERT.
_PLACES: Dict[str, Dict[str, Any]] = {
    "Module": {
        "_modules": {NAME: Either(nn.Module, None)},
        "_parameters": {NAME: _TENSOR},
        "_buffers": {NAME: _TENSOR},
        "_forward_pre_hooks": {int: _layer("WeightNorm", "SpectralNorm")},
        "_state_dict_hooks": {int: _layer("SpectralNormStateDictHook")},
        "_load_state_dict_pre_hooks": {int: _layer("SpectralNormLoadStateDictPreHook", "_WrappedHook")},
        **{"_{}_hooks".format(when): HOOKS for when in _HOOKS.split()},
    },
    "_WrappedHook": {"hook": _layer("SpectralNormLoadStateDictPreHook"), "module": nn.Module},
    "SpectralNormStateDictHook": {"fn": _layer("SpectralNorm")},
    "SpectralNormLoadStateDictPreHook": {"fn": _layer("SpectralNorm")},
    "SpectralNorm": {"name": KEY},
    "WeightNorm": {"name": KEY},
    "ParameterDict": {"_keys": {KEY: None}, "_parameters": {KEY: _TENSOR}},
    "RNNBase": {
        "_all_weights": [[KEY]],
        "all_weights": [[KEY]],
        "_flat_weights_names": [KEY],
        "_flat_weights": [_TENSOR],
    },
    "TransformerDecoderLayer": ACTIVATION,
    "TransformerEncoderLayer": ACTIVATION,
    "Optimizer": {"param_groups": [{"params": [Tensor], anything: INERT}]},
    "HParams": {"_hparam_types": {KEY: anything}},
    "OrderedDict": {"_metadata": INERT},
}


@lru_cache(maxsize=None)
def places_of(cls: type, is_trusted: bool) -> Dict[str, Any]:
    bases = [base for base in reversed(cls.__mro__) if is_torchs(base) or not is_trusted]
    places = {name: shape for base in bases for name, shape in _PLACES.get(base.__name__, {}).items()}
    return places if is_trusted or not issubclass(cls, nn.Module) else {**ACTIVATION, **places}


@lru_cache(maxsize=None)
def read_by_torch(cls: Any) -> FrozenSet[str]:
    """The attributes that torch's part of a trusted class may read. For False, those that any listed class may.

    They are taken from this release's own code. One layer may stand in for another, and a layer for a tensor.
    """
    if not cls:
        homes = [(package.replace("nn.modules", "nn"), name) for package in LAYERS for name in LAYERS[package].split()]
        inner = "", ".modules.module", ".weight_norm", ".spectral_norm", ".lr_scheduler"
        classes = {find("{}{}.{}".format(home, each, name)) for home, name in homes for each in inner} - {None}
        words = [mentioned_by(base) for base in {base for each in classes for base in each.__mro__}]
        return METHODS.union(dir(Tensor), dir(list), dir(str), *words)
    bases = [base for base in cls.__mro__ if is_torchs(base)]
    # Module's own code mentions many common words, but of an instance it reads only private names.
    words = [{word for word in mentioned_by(base) if base is not nn.Module or word[:1] == "_"} for base in bases]
    return frozenset().union(*words, *map(vars, bases)) - {"type"}
