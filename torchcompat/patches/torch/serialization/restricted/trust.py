"""What the names beyond data stand for, if the user or the program has vouched for them."""

import importlib
import sys
from operator import attrgetter
from typing import Any, Dict, Set

from torch import nn

from torchcompat.engine import settings

from .. import moved
from ..files import torch_list
from ..safe_globals import ADDED
from . import advice, data, torch_objects
from .instructions import Name
from .limits import Load, Refusal
from .modules import is_a_module
from .survey import GIVEN_LAYERS, HELD


def admit(uses: Dict[Name, Set[str]], this_load: Load) -> Dict[str, Any]:
    """The value of each name that needs trust. Raises one `Refusal` for all that lack it."""
    by_user = {name: value for name in uses for value in [_trusted_by_the_user(name)] if value is not None}
    by_program = {**ADDED, **torch_list("_get_user_allowed_globals")}
    holds_a_model = any(isinstance(value, type) and issubclass(value, nn.Module) for value in by_user.values())
    trusts_torch = holds_a_model or "torch" in settings.trusted
    if trusts_torch:
        by_user.update((name, value) for name in uses for value in [torch_objects.find(name)] if value is not None)

    admitted, refused = {}, {}
    for name, use in uses.items():
        value = by_user.get(name, by_program.get(name.path))
        if value is None and "." in name.name:
            value = _through_getattr(name, use, by_program)
        is_allowed = data.is_allowed(name, this_load.weights_only)
        if value is None and by_user and is_allowed:
            value = _class_of_data(name)  # Trusted objects hold such classes as Path and ndarray.
        if value is not None:
            admitted[name.path] = value
        elif not (is_allowed and _is_used_as_data(name, use)):
            refused[name] = use
    if refused:
        raise advice.refusal(refused)
    if this_load.needs_trust and not by_user and ADDED.keys().isdisjoint(admitted):  # torch knows of neither.
        raise Refusal("torch refuses it")
    return admitted


def _through_getattr(name: Name, use: Set[str], by_program: Dict[str, Any]) -> Any:
    """A dotted name may be spelt with `getattr`. As in torch, the program's list lets no file call its result."""
    owner, _, attributes = name.name.partition(".")
    is_admitted = "builtins.getattr" in settings.trusted or ("builtins.getattr" in by_program and use == {HELD})
    found = is_admitted and (
        by_program.get(name.module + "." + owner) or _trusted_by_the_user(Name(name.module, owner))
    )
    return attrgetter(attributes)(found) if found else None


def _is_used_as_data(name: Name, use: Set[str]) -> bool:
    may_be_held = HELD not in use or data.harmless_value(name) is not None
    return may_be_held and (use <= {HELD, GIVEN_LAYERS} or data.constructor_for(name) is not None)


def _class_of_data(name: Name) -> Any:
    is_data = data.constructor_for(name) and not name.module.startswith("tensorflow")
    value = moved.look_up(name.module, name.name) if is_data else None
    return value if isinstance(value, type) and value is not type else None


def _trusted_by_the_user(name: Name) -> Any:
    """Only a module that the user named is imported."""
    if name.path in settings.trusted:
        # After `from .train import train`, "pkg.train" is a function too. Trust in the module must not admit that.
        value = None if is_a_module(name.path) else moved.look_up(name.module, name.name, must_exist=True)
        return None if is_a_module(name.path) else value  # An editable package is found only by its import.
    if name.module in settings.trusted and name.module != "torch":  # That word means `torch_objects`.
        found: Any = importlib.import_module(name.module)
        # A dotted name must be a nested class: "os.system" is also reached through a module that imports os.
        for part in name.name.split("."):
            found = vars(found).get(part) if isinstance(found, (type, type(sys))) else None
            if not isinstance(found, type) and not advice.is_member_of_an_enum(found):
                return None
        return found if found.__module__ == name.module else None
    # `pathlib.PosixPath` also stands for the name that this class is pickled under, as in `add_safe_globals`.
    namesakes = [each for each in settings.trusted if each.endswith("." + name.name) and not is_a_module(each)]
    homes = [each.rpartition(".")[0] for each in namesakes]
    aliases = [getattr(sys.modules.get(home), "__dict__", {}).get(name.name) for home in homes]
    return next((each for each in aliases if getattr(each, "__module__", None) == name.module), None)
