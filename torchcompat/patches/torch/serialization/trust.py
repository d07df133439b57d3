"""What a name in a file stands for: something listed, something that the user trusts, or a refusal with advice."""

import importlib
import re
import sys
from typing import Any, Dict, Iterable, List, Optional, Tuple

import torch

from torchcompat.engine import settings
from torchcompat.engine.api import find
from torchcompat.engine.callers import origin_of

from . import allowed, moved
from .files import torch_list
from .records import Record, Refusal
from .safe_globals import ADDED

_CONSTANTS = tuple(filter(None, map(find, ["torch.dtype", "torch.qscheme", "torch.memory_format"])))
#: Python, torch and NumPy have many names that call whatever they are given. These parts of them have none.
_ADVISABLE = (
    r"(collections|datetime|decimal|fractions|posixpath|ntpath|math|random|uuid|zoneinfo)\.[A-Za-z]\w*|typing\.Any"
    r"|numpy\.(ma\.(core\.)?(Masked\w+|_mareconstruct)|matrix|(rec\.)?recarray|record|random\._?(pickle|[a-z]+\d+)\.\w+)"
    r"|torch\.(nn\.(functional|modules\.\w+)|(optim|distributions)\.\w+|functional|_C\._nn)\.(?!handle_)[A-Za-z]\w*"
)
_OPERATOR = r"torch\.(?:_C\._VariableFunctions(?:Class)?\.)?([a-z]\w*)"


def listed(module: str, name: str, weights_only: bool) -> Tuple[Any, Optional[allowed.Rule]]:
    """The global and its rule, if a list has it. Only a module that a list spells out is imported."""
    path = module + "." + name
    rule = None if "." in name else allowed.WEIGHTS.get(path) or (None if weights_only else allowed.DATA.get(path))
    if rule and (not allowed.AS_TORCH_DOES.match(path) or path in torch_list("_get_allowed_globals")):
        try:
            home = sys.modules.get(module) if module.startswith("tensorflow") else importlib.import_module(module)
            return moved.foreign_path(module, name) or getattr(home, name), rule
        except (ImportError, AttributeError):
            pass
    elif not weights_only and name in allowed.LAYERS.get(module.rpartition(".")[0], "").split():
        rule = allowed.LAYER
    elif module not in ("torch", "torch.cuda", "torch.sparse", "torch.cuda.sparse", "torch.storage"):
        return None, None
    value = getattr(sys.modules.get(module), "__dict__", {}).get(name) or moved.substitute(module, name)
    if isinstance(value, type) and value in torch._storage_classes:
        stand_in = module != "torch.storage" and find("torch.serialization.StorageType")
        return stand_in(name) if stand_in else value, allowed.Rule()
    if isinstance(value, type) and value in torch._tensor_classes:
        return value, allowed.Rule() if "sparse" in module else allowed.EMPTY_TENSOR
    return (value, rule or allowed.Rule()) if isinstance(value, _CONSTANTS) or (rule and value) else (None, None)


def _vouched_for(module: str, name: str) -> Any:
    """The global, if the user told us to trust it, or None. Only a module that the user named is imported."""
    path = module + "." + name
    if path not in settings.trusted and module not in settings.trusted:
        # `pathlib.PosixPath` also stands for the name that this class is pickled under, as in `add_safe_globals`.
        homes = [each.rpartition(".")[0] for each in settings.trusted if each.endswith("." + name)]
        aliases = [getattr(sys.modules.get(home), "__dict__", {}).get(name) for home in homes]
        return next((each for each in aliases if getattr(each, "__module__", None) == module), ADDED.get(path))
    found: Any = importlib.import_module(module)
    for part in name.split("."):
        # A dotted name must be a nested class: "os.system" is also reached through a module that imports os.
        if path not in settings.trusted and not isinstance(vars(found).get(part), type):
            return ADDED.get(path)
        found = getattr(found, part)
    return found if path in settings.trusted or found.__module__ == module else None


def trusted(module: str, name: str) -> Any:
    found = torch_list("_get_user_allowed_globals").get(module + "." + name)
    return _vouched_for(module, name) if found is None else found


def resolve(names: Iterable[Record], weights_only: bool, needs_trust: bool) -> None:
    """Give each global its `value`, `cls`, `rule` and `trusted`, or refuse all that are missing at once."""
    found: Dict[Any, Tuple[Any, Any]] = {}
    refused = []
    for record in names:
        module, name = record.name
        if record.name not in found:
            found[record.name] = listed(module, name, weights_only)
            vouched = None if found[record.name][1] else trusted(module, name)
            if vouched is not None:
                needs_trust = needs_trust and _vouched_for(module, name) is None
                value, rule = listed(module, name, False)  # A listed name keeps its rule, under trust too.
                found[record.name] = value if rule else vouched, rule
        record.value, record.rule = found[record.name]
        record.cls, record.trusted = type(record.value), record.value is not None and not record.rule
        refused += [record] if record.value is None else []
    if refused:
        raise _refusal(refused)
    if needs_trust:
        raise Refusal("torch refuses it")


def _refusal(refused: List[Record]) -> Refusal:
    refused = list({(record.name, record.is_new): record for record in refused}.values())
    paths = sorted({ascii(".".join(record.name))[1:-1] for record in refused})
    text, wanted = "it names code that is not trusted: " + ", ".join(paths), set(map(_to_trust, refused))
    if "" not in wanted:
        text += (
            ".\nA checkpoint can run whatever is trusted, with arguments of its choice. If you trust this one, set"
            "\n    {}={}\nor give the same names to `torchcompat run --trust` or torchcompat.trust()"
        ).format(settings.TRUST_VARIABLE, ",".join(sorted(wanted | settings.trusted)))
    return Refusal(text)


def _to_trust(record: Record) -> str:
    """What would admit this name. Nothing if, for all that we know, it could call anything."""
    module, name = record.name
    path, package = module + "." + name, module.partition(".")[0]
    if not all(part.isidentifier() for part in path.split(".")):
        return ""
    operator = re.fullmatch(_OPERATOR, path)
    is_operator = operator and hasattr(torch._C._VariableFunctions, operator.group(1))
    if listed(module, name, False)[1] or re.fullmatch(_ADVISABLE, path) or is_operator:
        return path
    # A library's function may be one of dill's, and a dotted name may lead through `import os`.
    origin, is_class = origin_of(package), record.is_new or name.lstrip("_")[:1].isupper()
    is_unknown = ".__" in path or not (is_class or (origin == "user" and "." not in name))
    if origin == "python" or package in ("torch", "numpy", "torchcompat") or is_unknown:
        return ""
    return module if record.is_new and module not in settings.trusted else path
