"""Gives a spawned worker the patches and settings that its parent has, as a forked one has them.

multiprocessing copies a process's `_config` to each child, and unpickles it there before the child's target.
"""

import sys

from . import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict, Tuple

    from .registry import Registry


class _Settings:
    """It is pickled as a call that restores the settings of that moment."""

    def __init__(self, registry: "Registry"):
        self._registry = registry

    def __reduce__(self) -> "Tuple[Any, ...]":
        declared = {name: getattr(settings, name) for name in ("trusted", "own", "releases", "undeclared", "device")}
        return _restore, (declared, dict(self._registry.choices))


def send_with_each_process(registry: "Registry") -> None:
    sys.modules["multiprocessing.process"].current_process()._config["torchcompat"] = _Settings(registry)


def _restore(declared: "Dict[str, Any]", choices: "Dict[str, Tuple[bool, bool]]") -> _Settings:
    from . import options

    registry: Registry = sys.modules["torchcompat.patches"].registry
    settings.trusted, settings.undeclared = declared["trusted"], declared["undeclared"]
    options.set_own(declared["own"])
    if settings.releases != declared["releases"]:
        options.set_releases(registry, declared["releases"])
    if settings.device != declared["device"]:
        options.set_device(registry, declared["device"])
    if registry.choices != choices:
        for patch in registry.patches:
            if patch.name in choices and registry.choices.get(patch.name) != choices[patch.name]:
                registry.switch([patch], *choices[patch.name])
    return _Settings(registry)
