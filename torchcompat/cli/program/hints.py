"""The hint after a failure: one line that names the option to try. The patch records say which error each removes."""

import linecache
import locale
import os
import re
import sys
import warnings
from typing import Dict, Iterator, List, NamedTuple, Optional

from torchcompat.engine import callers, probes, settings
from torchcompat.engine.api import Change, Patch, find
from torchcompat.patches import registry
from torchcompat.source.probes import Probe

from . import GUARD_GROUP, STAND_IN_GROUP, packages
from .failures import Failure, demands_a_gpu, failures_in, frames_in

_REFUSED = re.compile(r"names code that is not trusted: .*\n.*\n +{}=([\w.,]+)".format(settings.TRUST_VARIABLE))
#: Errors that Python words alike for any module, object or function. The group is the name of the one at fault.
_SUBJECT = re.compile(r"(\w+)(?:'(?: object)? has no attribute|\(\) (?:got|takes|missing))")
#: The error of reading or writing text in a code page or in ASCII.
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


class Suggestion(NamedTuple):
    option: Option
    #: What it does, or why it may help.
    effect: str


_CPU = Option("device", "cpu")
_GUARD = Option("enable", GUARD_GROUP)
#: These options turn on many patches, so no single patch's description fits them.
_EFFECTS = {
    _CPU: "sends hard-coded CUDA to the CPU",
    _GUARD: "a bad index or target then raises at your own line, before a kernel sees it",
}


def hint_for(traceback: str) -> Optional[str]:
    """The hint under `run`, which may also name a package to install."""
    failures = failures_in(traceback)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        effects = _trust_option(failures) or _options_to_try(failures, traceback)
        if effects:
            return _hint_text({option.as_flag(): effect for option, effect in effects.items()})
        advice = packages.advice_for(failures, frames_in(traceback))
    if advice:
        return "torchcompat: try again " + advice
    return _hint_for_a_code_page(failures)


def hint_without_run(traceback: str) -> Optional[str]:
    """The hint after a plain import. A refused checkpoint needs none, since its error says what to do."""
    failures = failures_in(traceback)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        effects = _options_to_try(failures, traceback)
    if effects:
        return _hint_text({option.in_every_form(): effect for option, effect in effects.items()})
    return _hint_for_a_code_page(failures)


def _hint_text(effects: Dict[str, str]) -> str:
    """`effects` says what each option does. With several options there is no room for that."""
    if len(effects) == 1:
        option, effect = effects.popitem()
        return "torchcompat: try again with {} ({})".format(option, effect)
    return "torchcompat: try again with " + " or ".join(effects)


def _hint_for_a_code_page(failures: List[Failure]) -> Optional[str]:
    encoding = locale.getpreferredencoding(False)
    if encoding.lower().replace("-", "") == "utf8" or not any(_NOT_UTF8.search(each.message) for each in failures):
        return None
    if sys.version_info < (3, 7) and os.name == "nt":  # Python has no UTF-8 mode yet.
        return None
    variable = "PYTHONUTF8=1" if sys.version_info >= (3, 7) else "LC_ALL=C.UTF-8"
    return _hint_text({variable: "files are then read and written as UTF-8, not as " + encoding})


def _trust_option(failures: List[Failure]) -> Dict[Option, str]:
    """The option that opens a refused checkpoint, with its effect. Empty if none was refused."""
    for failure in failures:
        refusal = _REFUSED.search(failure.message)
        if refusal:
            return {Option("trust", refusal.group(1)): "only if you trust the checkpoint: it can then run that code"}
    return {}


def _options_to_try(failures: List[Failure], traceback: str) -> Dict[Option, str]:
    """Each option that may help, with its effect."""
    suggestions = [
        *_for_skipped_packages(traceback),
        *_for_failed_probes(traceback),
        *_for_patches_that_are_off(failures),
    ]
    effects = dict(suggestions)
    if settings.device is None and any(map(demands_a_gpu, failures)) and _has_no_gpu():
        effects[_CPU] = _EFFECTS[_CPU]
    if any(patch.group == GUARD_GROUP and registry.wants(patch) for patch in registry.patches):
        effects.pop(_GUARD, None)  # The user knows of the guards, and has chosen which to have.
    return effects


def _for_skipped_packages(traceback: str) -> Iterator[Suggestion]:
    """Some patches act only on the user's own code. An installed package in the traceback may have needed one."""
    stand_in_errors = [text for patch in registry.patches if patch.group == STAND_IN_GROUP for text in patch.errors]
    if not (settings.releases or settings.device or any(text in traceback for text in stand_in_errors)):
        return
    in_traceback = {callers.installed_as(frame.file).partition(".")[0] for frame in frames_in(traceback)}
    for package in sorted(in_traceback & callers.passed_over):
        if package not in callers.LIBRARIES and package not in settings.own:
            effect = "stand-ins, --written-for and --device then reach that installed package"
            yield Suggestion(Option("own", package), effect)


def _for_failed_probes(traceback: str) -> Iterator[Suggestion]:
    """A line that tests for a name is told what bare torch would say. The branch that it then took may have failed."""
    for (file, name), (probe, patch) in list(probes.answered.items()):
        is_a_stand_in = patch.group == STAND_IN_GROUP
        if _may_come_of_probe(traceback, file, probe, is_a_stand_in):
            option = Option("enable", patch.name) if is_a_stand_in else Option("disable", "library-probes")
            effect = "{} tests for {}, was told no as without us, and its own branch failed".format(file, name)
            yield Suggestion(option, effect)


def _may_come_of_probe(traceback: str, file: str, probe: Probe, is_a_stand_in: bool) -> bool:
    """Whether the error came inside the probe's statement, or at a later use of a name that it would have bound."""
    frames = frames_in(traceback)
    frames_in_file = [frame for frame in frames if frame.file == file]
    if any(probe.first <= frame.line <= probe.last for frame in frames_in_file):
        return True
    texts = [linecache.getline(frame.file, frame.line) for frame in frames_in_file[-1:]]
    if is_a_stand_in:
        # The program may have noted that the package is absent, and complain of that much later in another file.
        texts += [linecache.getline(frame.file, frame.line) for frame in frames[-1:]]
        after_the_last_frame = traceback.rpartition('File "')[2].partition("\n")[2]
        texts.append(after_the_last_frame.lower())
    return not probe.binds.isdisjoint(re.findall(r"\w+", " ".join(texts)))


def _for_patches_that_are_off(failures: List[Failure]) -> Iterator[Suggestion]:
    for patch in registry.patches:
        if not registry.wants(patch) and any(_would_remove(patch, failure.message) for failure in failures):
            option = _option_that_enables(patch)
            yield Suggestion(option, _EFFECTS.get(option, patch.fix))


def _would_remove(patch: Patch, message: str) -> bool:
    """Whether the error is one that the patch lists, and is about something that the patch would change here."""
    matches = [(text, line) for text in patch.errors for line in message.splitlines() if text in line]
    if not matches:
        return False
    if patch.library is not None and sys.modules.get(patch.library) is None:
        return False
    if _waits_for_a_setting(patch):  # What it would change depends on that setting, so the text alone must decide.
        return True
    changes = _changes_of(patch)
    if not changes:
        return False
    if any(not change.paths for change in changes):  # Such a change has no name to compare.
        return True

    changed_names = {part for change in changes for path in change.paths for part in path.split(".")}
    for text, line in matches:
        subject = _SUBJECT.search(line)
        if subject is None or subject.group(1) in changed_names or subject.group(1) in text:
            return True
    return False


def _changes_of(patch: Patch) -> List[Change]:
    try:
        return registry.plans.get(patch) or patch.changes()
    except Exception:  # Enabling it would fail in the same way.
        return []


def _waits_for_a_setting(patch: Patch) -> bool:
    """Whether the patch comes on with `--device` or `--written-for`, and that has not been given."""
    if patch.default:
        return False
    if patch.follows == settings.DEVICE_VARIABLE:
        return not settings.device
    if patch.follows == settings.WRITTEN_FOR_VARIABLE:
        return not settings.releases
    return False


def _option_that_enables(patch: Patch) -> Option:
    if _waits_for_a_setting(patch):
        return _CPU if patch.follows == settings.DEVICE_VARIABLE else Option("written-for", "RELEASE")
    if patch.group == "mixed-dtypes" and patch.name not in registry.choices:  # One of its patches is seldom enough.
        return Option("enable", patch.group)
    if patch.group == GUARD_GROUP:
        return _GUARD
    return Option("enable", patch.name)


def _has_no_gpu() -> bool:
    is_available = find("torch.cuda.is_available")
    return is_available is not None and not is_available()
