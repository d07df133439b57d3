"""The settings that a repository has already: in its torchcompat.ini, and in its script's own calls to us."""

from contextlib import suppress
from typing import Dict, Iterable, List, Sequence, Set

from torchcompat import _registry
from torchcompat.engine import settings

from .authors import AuthorsRelease, from_values
from .rules import EDIT, FIXED, OPTION
from .scan import CallToUs, Finding, place_of


class Given:
    def __init__(self) -> None:
        self.written_for: List[AuthorsRelease] = []
        #: The values of each other key, such as "trust".
        self._values: Dict[str, List[str]] = {}

    def add(self, key: str, values: Sequence[str], source: str) -> None:
        if key == "written-for":
            self.written_for = from_values(values, source)
        else:
            self._values.setdefault(key, []).extend(values)

    def add_calls(self, calls: Iterable[CallToUs]) -> None:
        for call in calls:
            values = call.arguments
            if call.function == "written_for":
                try:
                    values = checked_values(",".join(values), place_of(call))
                except ValueError:  # The call will say so itself.
                    continue
            if values:
                self.add(call.function.replace("_", "-"), values, place_of(call))

    def has(self, key: str) -> bool:
        return bool(self._values.get(key))

    def applied_to(self, finding: Finding) -> Finding:
        """The finding, with the verdict that it has under these settings."""
        if finding.verdict == FIXED and finding.code in self._patches("disable") - self._patches("enable"):
            return finding._replace(verdict=EDIT)
        if finding.verdict == OPTION and finding.options and self._has_option(finding):
            return finding._replace(verdict=FIXED, options="")
        return finding

    def _has_option(self, finding: Finding) -> bool:
        option, _, wanted = finding.options.partition(" ")
        key = option.lstrip("-")
        if key == "enable":
            return finding.code in self._patches("enable")
        if key == "device" or not wanted:
            return self.has(key)
        # To trust "glow.WaveGlow" is as good a sign as to trust "glow".
        values = self._values.get(key, [])
        return all(any((value + ".").startswith(name + ".") for value in values) for name in wanted.split(","))

    def _patches(self, key: str) -> Set[str]:
        names: Set[str] = set()
        for name in self._values.get(key, ()):
            with suppress(ValueError):
                names.update(patch.name for patch in _registry.select([name], key))
        return names


def checked_values(text: str, source: str) -> List[str]:
    return [value if "=" in value else settings.checked_release(value, source) for value in settings.split_names(text)]
