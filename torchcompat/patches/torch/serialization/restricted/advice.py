"""Wording a refusal. It advises trust in classes, and in no function or class that the file could call to do harm.

No module of the file's choice is imported for it. For the user's own classes it names their module, which admits no
alias and no function. For a library's it names each class, so that no other class of the library is admitted.
"""

import enum
import re
import sys
from typing import Any, Dict, Optional, Set

import torch

from torchcompat.engine import settings
from torchcompat.engine.callers import origin_of
from torchcompat.source.distributions import PACKAGES

from . import data, torch_objects
from .instructions import Name
from .limits import Refusal
from .modules import definition_of, is_a_module
from .survey import CALLED, CREATED, GIVEN_LAYERS, HELD

#: All that we advise of Python, NumPy and torch, beside data, enums, distributions and torch's layers.
_KNOWN = re.compile(
    r"typing\.Any|uuid\.UUID|random\.Random|collections\.(ChainMap|UserDict|UserList|UserString)|torch\._C\.Generator"
    r"|numpy\.(matrix|record|(rec\.)?recarray|ma\.(core\.)?(MaskedArray|MaskedConstant))"
)
#: A class with one of these holds a file, a lock, a process or a connection, or runs a function that it was given.
_ACTING_METHODS = {
    "__del__",
    "__enter__",
    "__fspath__",
    "close",
    "open",
    "write",
    "connect",
    "start",
    "run",
    "__call__",
}
_MOST_SHOWN, _MOST_ADVISED = 50, 200


def refusal(refused: Dict[Name, Set[str]]) -> Refusal:
    paths = sorted(ascii(name.path)[1:-1] for name in refused)
    text = "it names code that is not trusted: " + ", ".join(paths[:_MOST_SHOWN] + ["..."] * (len(paths) > _MOST_SHOWN))
    if len(refused) > _MOST_ADVISED:  # For each, a source file may be read.
        return Refusal(text)
    cures = {name: _to_trust(name, use) for name, use in refused.items()}
    if None in cures.values():
        return Refusal(text)
    wanted = {cure for cure in cures.values() if cure}
    if any(cure != "torch" and _is_a_model(name, refused[name]) for name, cure in cures.items()):
        wanted.discard("torch")  # Trust in that class admits torch's layers too.
    advice = (
        ".\nA checkpoint can run whatever is trusted, with arguments of its choice. If you trust this one, set"
        "\n    {}={}\nor give the same names to `torchcompat run --trust` or torchcompat.trust()"
    )
    return Refusal(text + advice.format(settings.TRUST_VARIABLE, ",".join(sorted(wanted | settings.trusted))))


def is_member_of_an_enum(value: Any) -> bool:
    return isinstance(value, enum.Enum)


def _imported(name: Name) -> Any:
    """The thing itself, if its module has been imported."""
    found = sys.modules.get(name.module)
    for part in name.name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _is_a_model(name: Name, use: Set[str]) -> bool:
    found = _imported(name)
    return issubclass(found, torch.nn.Module) if isinstance(found, type) else GIVEN_LAYERS in use


def _to_trust(name: Name, use: Set[str]) -> Optional[str]:
    """What admits this name, or None if we advise nothing."""
    package, found = name.module.partition(".")[0], _imported(name)
    if not all(part.isidentifier() for part in name.path.split(".")):
        return None
    if torch_objects.would_import(name):
        return "torch" if CREATED in use else None
    if name.path in torch_objects.OTHERS or torch_objects.find(name) is not None:
        return "torch"
    is_class = isinstance(found, type) and found is not type
    is_data = data.constructor_for(name) and (HELD not in use or is_class)
    if is_data or use == {HELD} and data.harmless_value(name) is not None or _KNOWN.fullmatch(name.path):
        return name.path
    if name.module in settings.trusted or name.module in sys.modules and not _is_defined_there(found, name):
        has_moved = is_class and origin_of(str(found.__module__).partition(".")[0]) == "user"
        return name.path if has_moved and not is_a_module(name.path) else None
    if is_member_of_an_enum(found) or is_class and issubclass(found, enum.Enum) and len(found.__members__) > 0:
        return name.path
    origin = origin_of(package)
    if origin == "python" or package in ("torch", "numpy", "torchcompat"):
        kinds = torch.distributions.Distribution, torch.distributions.Transform
        return name.path if is_class and issubclass(found, kinds) and CALLED not in use else None
    is_capitalized = name.name.lstrip("_")[:1].isupper()
    if origin == "user":
        if is_class:
            return _its_module(name)
        may_be_a_class = (is_capitalized or CREATED in use) and not _definition(name).startswith("def ")
        return _its_module(name) if may_be_a_class else None
    is_only_created = CREATED in use and use.isdisjoint({CALLED, HELD})
    if not is_a_module(package):
        # The program may yet put it on the path. A package that we know may come from a hook, as distutils does.
        return _its_module(name) if is_only_created and is_capitalized and package not in PACKAGES else None
    return name.path if _is_a_passive_class(name, is_only_created) and not is_a_module(name.path) else None


def _definition(name: Name) -> str:
    return definition_of(name.module, name.name)


def _is_a_passive_class(name: Name, is_only_created: bool) -> bool:
    """For a library's. One that the file calls, or holds for another object to call, must be a layer or a container."""
    found = _imported(name)
    if not isinstance(found, type):
        source = _definition(name) if is_only_created else ""
        return source.startswith("class ") and _ACTING_METHODS.isdisjoint(re.findall(r"\bdef (\w+)", source))
    if issubclass(found, (torch.nn.Module, torch.optim.Optimizer)):
        return True
    methods = {method for cls in found.__mro__ for method, value in vars(cls).items() if callable(value)}
    return (is_only_created or issubclass(found, (dict, list, tuple))) and methods.isdisjoint(_ACTING_METHODS)


def _its_module(name: Name) -> Optional[str]:
    """A file can give a function as the module of a made-up class, and trust in that name would admit the function."""
    if "." not in name.module or is_a_module(name.module):
        return name.module
    is_not_installed = not is_a_module(name.module.partition(".")[0])
    return name.path if is_not_installed and name.name.rpartition(".")[2][:1].isupper() else None


def _is_defined_there(found: Any, name: Name) -> bool:
    return (isinstance(found, type) or is_member_of_an_enum(found)) and found.__module__ == name.module
