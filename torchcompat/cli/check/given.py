"""The settings that a repository has already: in torchcompat.ini, the variables, and its script's calls to us."""

import os
from contextlib import suppress
from typing import Dict, Iterable, List, Optional, Sequence, Set

from torchcompat.cli.advice import as_argument
from torchcompat.engine import options, settings, settings_file
from torchcompat.patches import registry

from .authors import AuthorsRelease
from .rules import EDIT, FIXED, OPTION
from .scan import CallToUs, Finding, place_of


class Given:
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
            with suppress(ValueError):  # The call will say so itself.
                values = settings.split_names(",".join(call.arguments))
                self._add(call.function.replace("_", "-"), values, place_of(call))

    def _add(self, key: str, values: Sequence[str], source: str) -> None:
        if key == "written-for":
            self.written_for = with_values(self.written_for, values, source)
        elif key == "device" and values:
            self._values[key] = [value for value in values if value != settings.NOTHING]
        else:
            self._values.setdefault(key, []).extend(values)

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
                names.update(patch.name for patch in registry.select([name], key))
        return names


def with_values(releases: Sequence[AuthorsRelease], values: Sequence[str], source: str) -> List[AuthorsRelease]:
    """The releases once these values of `written-for` have been declared over them. torch's comes first."""
    by_library = {each.library: each for each in releases}
    for value in values:
        if settings.one_spelling(value) == settings.NOTHING:
            by_library.clear()
        else:
            library, release = options.library_and_release(registry, value, source)
            by_library[library] = AuthorsRelease(library, release, None if source.startswith("--") else source)
    return sorted(by_library.values(), key=lambda each: each.library != "torch")
