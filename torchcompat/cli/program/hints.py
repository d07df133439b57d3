"""The line that names the cure for an error. Which option cures what is read from the patch records."""

import linecache
import os
import re
import sys
import warnings
from typing import Dict, Iterator, List, Optional, Tuple

from torchcompat import _registry
from torchcompat.engine import callers, probes, settings
from torchcompat.engine.api import Change, Patch, find

from . import DEFAULT_GROUP, GUARD_GROUP, packages
from .failures import Failure, demands_a_gpu, failures_in, frames_in

_DEVICE = "--device cpu", "sends hard-coded CUDA to the CPU"
_REFUSED = re.compile(r"names code that is not trusted: .*\n.*\n +{}=([\w.,]+)".format(settings.TRUST_VARIABLE))
#: Errors that Python words alike for any module, object or function. The group is the one at fault.
_SUBJECT = re.compile(r"(\w+)(?:'(?: object)? has no attribute|\(\) (?:got|takes|missing))")


def hint_for(traceback: str) -> Optional[str]:
    failures = failures_in(traceback)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cures = _cures(failures, traceback)
        cure = None if cures else packages.cure_for(failures, frames_in(traceback))
    if not cures:
        return cure and "torchcompat: try again " + cure
    if len(cures) == 1:
        return "torchcompat: try again with {} ({})".format(*cures.popitem())
    return "torchcompat: try again with " + " or ".join(cures)


def _cures(failures: List[Failure], traceback: str) -> Dict[str, str]:
    """Each option, and what it does."""
    for failure in failures:
        refused = _REFUSED.search(failure.message)
        if refused:
            return {"--trust " + refused.group(1): "only if you trust the checkpoint: it can then run that code"}
    cures = dict(_of_the_two_rules(traceback))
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


def _of_the_two_rules(traceback: str) -> Iterator[Tuple[str, str]]:
    """Where we held something back, from an installed package or from a line that tested for it."""
    frames = frames_in(traceback)
    of_stand_ins = [text for patch in _registry.patches if patch.group == DEFAULT_GROUP for text in patch.errors]
    could_help = settings.written_for or settings.device or any(text in traceback for text in of_stand_ins)
    for package in sorted({callers.installed_as(file).partition(".")[0] for file, _ in frames} & callers.passed_over):
        if could_help and package not in callers.LIBRARIES and package not in settings.own:
            yield "--own " + package, "stand-ins, --written-for and --device then reach that installed package"
    for (tested_in, name), probe in list(probes.answered.items()):
        # In the statement that holds the test, or at a later use of what that would have bound.
        lines = [line for file, line in frames if file == tested_in]
        words = {word for line in lines[-1:] for word in re.findall(r"\w+", linecache.getline(tested_in, line))}
        if any(probe.first <= line <= probe.last for line in lines) or words & probe.binds:
            text = "{} tests for {}, was told no as without us, and its own branch failed".format(tested_in, name)
            yield "--disable library-probes", text


def _removes(patch: Patch, message: str) -> bool:
    matches = [(text, line) for text in patch.errors for line in message.splitlines() if text in line]
    changes = _changes(patch) if matches else []
    if changes is None or any(not change.paths for change in changes):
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
        return None if _awaits_setting(patch) else _registry.plans.get(patch) or patch.changes()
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
