"""`tf.contrib.training.HParams`, as in TensorFlow 1.15."""

import json
from numbers import Integral, Number
from typing import Any, Dict, Mapping, Tuple

from .parser import parse_values

_NO_PROTOCOL_BUFFERS = "torchcompat's stand-in for HParams has no protocol buffers. Use to_json and parse_json."


def _converted(name: str, kind: type, value: Any) -> Any:
    """`value` as a `kind`, if that keeps its meaning. A default of None fixes no type."""
    if type(value) is kind or kind is type(None):
        return value
    families = (str, bytes), Integral, Number
    same_family = all(isinstance(value, family) for family in families if issubclass(kind, family))
    if not same_family or (kind is bool) != isinstance(value, bool):
        raise ValueError("Could not cast hparam '{}' of type '{}' from value {!r}".format(name, kind, value))
    return kind(value)


class HParams:
    """Hyperparameters as attributes. Each keeps the type of its default."""

    __module__ = "torchcompat.pickled"

    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any):
        if hparam_def:
            raise NotImplementedError(_NO_PROTOCOL_BUFFERS)
        # TensorFlow's private names, which subclasses read: the type, or the items' type, and whether it is a list.
        self._hparam_types: Dict[str, Tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name in kwargs:
            self.add_hparam(name, kwargs[name])

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError("Hyperparameter name is reserved: " + name)
        several = isinstance(value, (list, tuple))
        if several and len(value) == 0:
            raise ValueError("Multi-valued hyperparameters cannot be empty: " + name)
        self._hparam_types[name] = type(value[0] if several else value), several
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, several = self._hparam_types[name]
        if several and not isinstance(value, list):
            raise ValueError("Must pass a list for multi-valued parameter: {}.".format(name))
        if isinstance(value, list) and not several:
            raise ValueError("Must not pass a list for single-valued parameter: " + name)
        items = [_converted(name, kind, item) for item in (value if several else [value])]
        setattr(self, name, items if several else items[0])

    def del_hparam(self, name: str) -> None:
        if hasattr(self, name):
            delattr(self, name)
            self._hparam_types.pop(name)

    def parse(self, values: str) -> "HParams":
        """Take the values in a text such as "rate=0.1,sizes=[2,3]"."""
        kinds = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, kinds))

    def parse_json(self, values_json: str) -> "HParams":
        return self.override_from_dict(json.loads(values_json))

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> "HParams":
        for item in values_dict.items():
            self.set_hparam(*item)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> "HParams":
        return self.override_from_dict(values_map)

    def values(self) -> Dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def get(self, key: str, default: Any = None) -> Any:
        """The value, or `default` for an unknown name. For a known one, `default` must suit its type."""
        if key not in self._hparam_types:
            return default
        if default is not None:
            self._check_default(key, default)
        return getattr(self, key)

    def _check_default(self, name: str, default: Any) -> None:
        kind, several = self._hparam_types[name]
        described = ("list<{}>" if several else "{}").format(kind)
        complaint = "Hparam '{}' of type '{}' is incompatible with default={}".format(name, described, default)
        if several != isinstance(default, list):
            raise ValueError(complaint)
        for item in default if several else [default]:
            try:
                _converted(name, kind, item)
            except ValueError as error:
                raise ValueError("{}. {}".format(complaint, error)) from None

    def get_model_structure(self) -> Any:
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def to_proto(self, export_scope: Any = None) -> Any:
        raise NotImplementedError(_NO_PROTOCOL_BUFFERS)

    @staticmethod
    def from_proto(hparam_def: Any, import_scope: Any = None) -> "HParams":
        raise NotImplementedError(_NO_PROTOCOL_BUFFERS)

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join("{}={}".format(*item) for item in self.values().items())

    def __repr__(self) -> str:
        return "{}({})".format(type(self).__name__, sorted(self.values().items()))
