"""The settings that a repository has already: in torchcompat.ini, in the variables, and in its calls to us."""

import os
from contextlib import suppress
from typing import Dict, Iterable, List, Optional, Sequence, Set

from torchcompat.cli.advice import as_argument
from torchcompat.engine import options, settings, settings_file
from torchcompat.patches import registry

from .authors import AuthorsRelease
from .rules import EDIT, FIXED, OPTION
from .scan import CallToUs, Finding, place_of


class ExistingSettings:
    """`file` is the torchcompat.ini that holds for the code. Raises ValueError if it is not valid."""

    def __init__(self, file: Optional[str], calls: Iterable[CallToUs]):
        self.written_for: List[AuthorsRelease] = []
        #: The values of each other key, such as "trust".
        self._values: Dict[str, List[str]] = {}
        if file is not None:
            for key, values in settings_file.read(file).items():
                self._add(key, values, as_argument(file))
        for key, variable in settings.VARIABLES.items():
            self._add(key, settings.split_names(os.environ.get(variable, "")), variable)
        for call in calls:
            with suppress(ValueError):  # A bad argument raises its own error when the program runs.
                values = settings.split_names(",".join(call.arguments))
                self._add(call.function.replace("_", "-"), values, place_of(call))

    def _add(self, key: str, values: Sequence[str], source: str) -> None:
        if key == "written-for":
            self.written_for = with_declared_releases(self.written_for, values, source)
        elif key == "device" and values:  # A later device replaces an earlier one. The other settings add up.
            self._values[key] = [value for value in values if value != settings.NOTHING]
        else:
            self._values.setdefault(key, []).extend(values)

    def has(self, key: str) -> bool:
        return bool(self._values.get(key))

    def applied_to(self, finding: Finding) -> Finding:
        """The finding, with the verdict that it has under these settings."""
        if finding.verdict == FIXED and self._turns_off(finding.code):
            return finding._replace(verdict=EDIT)
        if finding.verdict == OPTION and self._gives_the_option(finding):
            return finding._replace(verdict=FIXED, options="")
        return finding

    def _turns_off(self, patch: str) -> bool:
        return patch in self._patches_named_by("disable") and patch not in self._patches_named_by("enable")

    def _gives_the_option(self, finding: Finding) -> bool:
        option, _, wanted = finding.options.partition(" ")
        key = option.lstrip("-")
        # A stand-in names no option, since `run` turns it on. To enable it does the same for the plain import.
        if key == "enable" or not option:
            return finding.code in self._patches_named_by("enable")
        if key == "device" or not wanted:
            return self.has(key)
        return all(self._names_module(key, module) for module in wanted.split(","))

    def _names_module(self, key: str, module: str) -> bool:
        """A name inside it counts too: whoever trusts "glow.WaveGlow" has thought of the module "glow"."""
        return any(value == module or value.startswith(module + ".") for value in self._values.get(key, []))

    def _patches_named_by(self, key: str) -> Set[str]:
        """The names of the patches that "enable" or "disable" selects. A name that selects none is ignored."""
        names: Set[str] = set()
        for name in self._values.get(key, ()):
            with suppress(ValueError):
                names.update(patch.name for patch in registry.select([name], key))
        return names


def with_declared_releases(
    releases: Sequence[AuthorsRelease], values: Sequence[str], source: str
) -> List[AuthorsRelease]:
    """The releases after these values of `written-for` have replaced or cleared them. torch's comes first."""
    by_library = {each.library: each for each in releases}
    for value in values:
        if settings.one_spelling(value) == settings.NOTHING:
            by_library.clear()
        else:
            library, release = options.library_and_release(registry, value, source)
            is_a_flag = source.startswith("--")
            by_library[library] = AuthorsRelease(library, release, None if is_a_flag else source)
    return sorted(by_library.values(), key=lambda each: each.library != "torch")
