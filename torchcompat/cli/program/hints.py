"""The line that names the option which cures an error. What cures what is read from the patch records."""

import os
import re
import sys
import warnings
from typing import Dict, List, Optional

from torchcompat import _registry
from torchcompat.engine import Change, Patch, find, settings
from torchcompat.engine.effects import Effect

from . import GUARD_GROUP
from .failures import Failure, demands_a_gpu, failures_in

_DEVICE = "--device cpu", "sends hard-coded CUDA to the CPU"
_REFUSED = re.compile(r"names code that is not trusted: .*\n.*\n +{}=([\w.,]+)".format(settings.TRUST_VARIABLE))
#: Errors that Python words alike for any module, object or function. The group is the one at fault.
_SUBJECT = re.compile(r"(\w+)(?:'(?: object)? has no attribute|\(\) (?:got|takes|missing))")


def hint_for(traceback: str) -> Optional[str]:
    failures = failures_in(traceback)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cures = _cures(failures)
    if not cures:
        return None
    if len(cures) == 1:
        return "torchcompat: try again with {} ({})".format(*cures.popitem())
    return "torchcompat: try again with " + " or ".join(cures)


def _cures(failures: List[Failure]) -> Dict[str, str]:
    """Each option, and what it does."""
    for failure in failures:
        refused = _REFUSED.search(failure.message)
        if refused:
            return {"--trust " + refused.group(1): "only if you trust the checkpoint: it can then run that code"}
    cures = {}
    for patch in _registry.patches:
        if not _registry.wants(patch) and any(_removes(patch, failure.message) for failure in failures):
            option = _option(patch)
            cures[option] = _DEVICE[1] if option == _DEVICE[0] else patch.fix
    if settings.device is None and any(map(demands_a_gpu, failures)) and _has_no_gpu():
        cures.update([_DEVICE])
    if any(patch.group == GUARD_GROUP and _registry.wants(patch) for patch in _registry.patches):
        cures.pop("--guard", None)
    elif "--guard" in cures:
        cures["--guard"] = "a bad index or target then raises at your own line, before a kernel sees it"
    return cures


def _removes(patch: Patch, message: str) -> bool:
    matches = [(text, line) for text in patch.errors for line in message.splitlines() if text in line]
    changes = _changes(patch) if matches else []
    if changes is None or any(isinstance(change, Effect) for change in changes):
        return True
    touched = {part for change in changes for path in change.paths for part in path.split(".")}
    for text, line in matches if changes else []:
        subject = _SUBJECT.search(line)
        if subject is None or subject.group(1) in touched or subject.group(1) in text:
            return True
    return False


def _changes(patch: Patch) -> Optional[List[Change]]:
    """What the patch would change here. None if that depends on a setting which has not been made."""
    if patch.library is not None and sys.modules.get(patch.library) is None:
        return []
    try:
        if not patch.may_be_needed():
            return []
        if _awaits_setting(patch):
            return None
        return _registry.plans.get(patch) or list(patch.plan())
    except Exception:  # Enabling it would fail in the same way.
        return []


def _awaits_setting(patch: Patch) -> bool:
    values = {settings.DEVICE_VARIABLE: settings.device, settings.WRITTEN_FOR_VARIABLE: settings.written_for}
    return not patch.default and patch.follows in values and values[patch.follows] is None


def _option(patch: Patch) -> str:
    if _awaits_setting(patch):
        return _DEVICE[0] if patch.follows == settings.DEVICE_VARIABLE else "--written-for RELEASE"
    if patch.group == GUARD_GROUP:
        return "--guard"
    if patch.name in settings.split_names(os.environ.get(settings.DISABLE_VARIABLE, "")):
        return "--enable {0} in place of --disable {0}".format(patch.name)  # Given both, disabling wins.
    return "--enable " + patch.name


def _has_no_gpu() -> bool:
    is_available = find("torch.cuda.is_available")
    return is_available is not None and not is_available()
