"""The line that names the cure for an error. Which option cures what is read from the patch records."""

import linecache
import locale
import os
import re
import sys
import warnings
from typing import Dict, Iterator, List, NamedTuple, Optional, Tuple

from torchcompat.engine import callers, probes, settings
from torchcompat.engine.api import Change, Patch, find
from torchcompat.patches import registry

from . import DEFAULT_GROUP, GUARD_GROUP, packages
from .failures import Failure, demands_a_gpu, failures_in, frames_in

_REFUSED = re.compile(r"names code that is not trusted: .*\n.*\n +{}=([\w.,]+)".format(settings.TRUST_VARIABLE))
#: Errors that Python words alike for any module, object or function. The group is the one at fault.
_SUBJECT = re.compile(r"(\w+)(?:'(?: object)? has no attribute|\(\) (?:got|takes|missing))")
#: A file is read, or text is written, in a code page or in ASCII.
_NOT_UTF8 = re.compile(r"Unicode(De|En)codeError: '(?!utf)[\w-]+' codec can't")


class Option(NamedTuple):
    """A key of torchcompat.ini, with one value."""

    key: str
    value: str

    def as_flag(self) -> str:
        if self == _GUARD:
            return "--guard"
        flag = "--{} {}".format(*self)
        disabled = settings.split_names(os.environ.get(settings.DISABLE_VARIABLE, ""))
        if self.key == "enable" and self.value in disabled:  # Given both, disabling wins.
            return "{} in place of --disable {}".format(flag, self.value)
        return flag

    def in_every_form(self) -> str:
        call = 'torchcompat.{}("{}")'.format(self.key.replace("-", "_"), self.value)
        return "{}, {}={} or `torchcompat run {}`".format(
            call, settings.VARIABLES[self.key], self.value, self.as_flag()
        )


_CPU, _GUARD = Option("device", "cpu"), Option("enable", GUARD_GROUP)
_EFFECTS = {
    _CPU: "sends hard-coded CUDA to the CPU",
    _GUARD: "a bad index or target then raises at your own line, before a kernel sees it",
}


def hint_for(traceback: str) -> Optional[str]:
    """Under `run`, which also names a package to install."""
    failures = failures_in(traceback)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cures = _trust_for(failures) or _cures(failures, traceback)
        if cures:
            return _line({option.as_flag(): effect for option, effect in cures.items()})
        cure = packages.cure_for(failures, frames_in(traceback))
    return "torchcompat: try again " + cure if cure else _hint_for_a_code_page(failures)


def hint_without_run(traceback: str) -> Optional[str]:
    """A refused checkpoint needs none, since the refusal names its own cure."""
    failures = failures_in(traceback)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cures = _cures(failures, traceback)
    forms = {option.in_every_form(): effect for option, effect in cures.items()}
    return _line(forms) if forms else _hint_for_a_code_page(failures)


def _line(cures: Dict[str, str]) -> str:
    if len(cures) == 1:
        return "torchcompat: try again with {} ({})".format(*cures.popitem())
    return "torchcompat: try again with " + " or ".join(cures)


def _hint_for_a_code_page(failures: List[Failure]) -> Optional[str]:
    encoding = locale.getpreferredencoding(False)
    if encoding.lower().replace("-", "") == "utf8" or not any(_NOT_UTF8.search(each.message) for each in failures):
        return None
    if sys.version_info < (3, 7) and os.name == "nt":  # Python has no UTF-8 mode yet.
        return None
    variable = "PYTHONUTF8=1" if sys.version_info >= (3, 7) else "LC_ALL=C.UTF-8"
    return _line({variable: "files are then read and written as UTF-8, not as " + encoding})


def _trust_for(failures: List[Failure]) -> Dict[Option, str]:
    refusals = filter(None, (_REFUSED.search(failure.message) for failure in failures))
    effect = "only if you trust the checkpoint: it can then run that code"
    return {Option("trust", refusal.group(1)): effect for refusal in list(refusals)[:1]}


def _cures(failures: List[Failure], traceback: str) -> Dict[Option, str]:
    """Each option, and what it does."""
    cures = dict(_of_the_two_rules(traceback))
    for patch in registry.patches:
        if not registry.wants(patch) and any(_removes(patch, failure.message) for failure in failures):
            option = _option(patch)
            cures[option] = _EFFECTS.get(option, patch.fix)
    if settings.device is None and any(map(demands_a_gpu, failures)) and _has_no_gpu():
        cures[_CPU] = _EFFECTS[_CPU]
    if any(patch.group == GUARD_GROUP and registry.wants(patch) for patch in registry.patches):
        cures.pop(_GUARD, None)
    return cures


def _of_the_two_rules(traceback: str) -> Iterator[Tuple[Option, str]]:
    """Where we held something back, from an installed package or from a line that tested for it."""
    frames = frames_in(traceback)
    of_stand_ins = [text for patch in registry.patches if patch.group == DEFAULT_GROUP for text in patch.errors]
    could_help = settings.releases or settings.device or any(text in traceback for text in of_stand_ins)
    for package in sorted({callers.installed_as(file).partition(".")[0] for file, _ in frames} & callers.passed_over):
        if could_help and package not in callers.LIBRARIES and package not in settings.own:
            yield Option("own", package), "stand-ins, --written-for and --device then reach that installed package"
    for (tested_in, name), (probe, patch) in list(probes.answered.items()):
        is_a_stand_in = patch.group == DEFAULT_GROUP
        # In the statement that holds the test, or at a later use of what that would have bound.
        lines = [line for file, line in frames if file == tested_in]
        places = [(tested_in, line) for line in lines[-1:]] + (frames[-1:] if is_a_stand_in else [])
        words = {word for place in places for word in re.findall(r"\w+", linecache.getline(*place))}
        if is_a_stand_in:  # The program may have noted that it is absent, and say so much later.
            words.update(re.findall(r"\w+", traceback.rpartition('File "')[2].partition("\n")[2].lower()))
        if any(probe.first <= line <= probe.last for line in lines) or words & probe.binds:
            text = "{} tests for {}, was told no as without us, and its own branch failed".format(tested_in, name)
            yield Option("enable", patch.name) if is_a_stand_in else Option("disable", "library-probes"), text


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
        return None if _awaits_setting(patch) else registry.plans.get(patch) or patch.changes()
    except Exception:  # Enabling it would fail in the same way.
        return []


def _awaits_setting(patch: Patch) -> bool:
    values = {settings.DEVICE_VARIABLE: settings.device, settings.WRITTEN_FOR_VARIABLE: settings.releases}
    return not patch.default and patch.follows in values and not values[patch.follows]


def _option(patch: Patch) -> Option:
    if _awaits_setting(patch):
        return _CPU if patch.follows == settings.DEVICE_VARIABLE else Option("written-for", "RELEASE")
    if patch.group == "mixed-dtypes" and patch.name not in registry.choices:  # One of its patches is seldom enough.
        return Option("enable", patch.group)
    return _GUARD if patch.group == GUARD_GROUP else Option("enable", patch.name)


def _has_no_gpu() -> bool:
    is_available = find("torch.cuda.is_available")
    return is_available is not None and not is_available()
