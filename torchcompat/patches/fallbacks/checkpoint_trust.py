"""The names that the user has vouched for, and the error that says how to vouch for more."""

import importlib
from pickle import UnpicklingError
from typing import Any, Dict, Set, Tuple

from ...engine import find, settings


def torch_list(name: str) -> Dict[str, Any]:
    """One of the lists of torch's `weights_only`, if this release has it."""
    look_up = find("torch._weights_only_unpickler." + name)
    return look_up() if look_up else {}


def trusted(module: str, name: str) -> Any:
    """The global, if it is trusted, or None. Only a module that the user named is imported."""
    by_name = module + "." + name in settings.trusted
    if not by_name and module not in settings.trusted:
        return None
    found: Any = importlib.import_module(module)
    for part in name.split("."):
        # A dotted name must be a nested class: "os.system" is also reached through a module that imports os.
        if not (by_name or part in vars(found) and isinstance(vars(found)[part], type)):
            return None
        found = getattr(found, part)
    return found if by_name or found.__module__ == module else None


def refusal(source: str, refused: Dict[Tuple[str, str], bool], weights_only: bool) -> UnpicklingError:
    """`refused` says of each global whether the file uses it as a class."""
    names = ", ".join(sorted(ascii(module + "." + name)[1:-1] for module, name in refused))
    if weights_only:
        return UnpicklingError(
            "Weights only load failed. {} names more than weights: {}. "
            "If you trust the file to run code, pass weights_only=False.".format(source, names)
        )
    wanted: Set[str] = set()
    for (module, name), is_class in refused.items():
        whole = is_class and module not in settings.trusted and module.partition(".")[0] not in ("torch", "builtins")
        wanted.add(module if whole else module + "." + name)
    message = "{} was not loaded, because it names code that is not trusted: {}.".format(source, names)
    if all(part.isidentifier() for name in wanted for part in name.split(".")):
        message += (
            "\nA checkpoint can run whatever is trusted, with arguments of its choice. If you trust this one, set"
            "\n    {}={}\nor give the same names to `torchcompat run --trust` or torchcompat.trust()."
        ).format(settings.TRUST_VARIABLE, ",".join(sorted(wanted | settings.trusted)))
    return UnpicklingError(message)
