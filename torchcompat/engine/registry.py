"""Which patches the user wants, and keeping the process in step with that."""

import gc
import threading
import warnings
from typing import Dict, Iterable, List, Mapping, Sequence, Set

from .changes import Change
from .ledger import Ledger
from .record import Patch, log
from .status import Report, Status
from .versions import running

EVERYTHING = "all"
ENABLE_VARIABLE = "TORCHCOMPAT_ENABLE"
DISABLE_VARIABLE = "TORCHCOMPAT_DISABLE"


def split_names(text: str) -> List[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


class Registry:
    def __init__(self, patches: Sequence[Patch]):
        self.patches = patches
        self.defaults = [patch for patch in patches if patch.default]
        self._wanted: Set[Patch] = set(self.defaults)
        self.plans: Dict[Patch, List[Change]] = {}
        self._retired: List[List[Change]] = []  # Their wrappers must outlive them: see Change.
        self._failures: Dict[Patch, str] = {}
        self._started = False
        self._ledger = Ledger()
        self._lock = threading.RLock()

    def select(self, names: Iterable[str], source: str) -> List[Patch]:
        """The patches that these patch and group names stand for."""
        known = sorted({EVERYTHING}.union(*((patch.name, patch.group) for patch in self.patches)))
        names = list(names)
        for name in names:
            if not isinstance(name, str):
                raise TypeError("{} takes names as separate strings, not {!r}".format(source, name))
            if name not in known:
                from difflib import get_close_matches

                raise ValueError(
                    "{}: no patch or group is named {!r}. Did you mean {!r}? The names are: {}".format(
                        source, name, get_close_matches(name.lower(), known, 1, 0)[0], ", ".join(known)
                    )
                )
        return [patch for patch in self.patches if {EVERYTHING, patch.group, patch.name}.intersection(names)]

    def configure(self, environment: Mapping[str, str]) -> None:
        """Obey the two variables. The narrower name wins, and between equals, disabling does."""
        on, off = (split_names(environment.get(variable, "")) for variable in (ENABLE_VARIABLE, DISABLE_VARIABLE))
        self.select(on, ENABLE_VARIABLE)
        self.select(off, DISABLE_VARIABLE)
        for patch in self.patches:
            for name in (patch.name, patch.group, EVERYTHING):
                if name in on or name in off:
                    self.switch([patch], name not in off)
                    break

    def start(self) -> None:
        """Apply the wanted patches. torch must be imported by now."""
        with self._lock:
            self._started = True
            # Our few thousand objects can set off a full collection over torch's, which doubles the import's time.
            collecting = gc.isenabled()
            gc.disable()
            try:
                self._settle()
            finally:
                if collecting:
                    gc.enable()

    def switch(self, patches: Iterable[Patch], on: bool) -> None:
        with self._lock:
            if on:
                self._wanted.update(patches)
            else:
                self._wanted.difference_update(patches)
            if self._started:
                self._settle()

    def plan_again(self, patches: Sequence[Patch], on: bool) -> None:
        """For patches whose plan depends on a setting that has changed."""
        with self._lock:
            self.switch(patches, False)
            for patch in patches:
                self._retired.append(self.plans.pop(patch, []))
            self.switch(patches, on)

    def report(self) -> Report:
        with self._lock:
            return Report(
                Status(patch.name, patch.group, self._state(patch), patch.fired, self._failures.get(patch, patch.fix))
                for patch in self.patches
            )

    def _settle(self) -> None:
        for patch in reversed(self.patches):
            if patch.active and patch not in self._wanted:
                self._ledger.undo(patch)
        for patch in self.patches:
            if patch in self._wanted and not patch.active and patch not in self._failures:
                try:
                    self._apply(patch)
                except Exception as error:
                    self._skip(patch, error)

    def _apply(self, patch: Patch) -> None:
        if patch not in self.plans:
            concerned = patch.probed or running(patch.releases)
            self.plans[patch] = list(patch.plan()) if concerned else []
        if self.plans[patch]:
            self._ledger.apply(patch, self.plans[patch])

    def _skip(self, patch: Patch, error: Exception) -> None:
        self._failures[patch] = "{}: {}".format(type(error).__name__, error)
        message = "torchcompat skipped its patch {0} ({1}). {2}={0} silences this.".format(
            patch.name, self._failures[patch], DISABLE_VARIABLE
        )
        try:
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        except RuntimeWarning:  # Under `-W error` the warning would break the import after all.
            log.warning(message)

    def _state(self, patch: Patch) -> str:
        if patch.active:
            return "active"
        if patch not in self._wanted:
            return "disabled"
        if patch in self._failures:
            return "failed"
        return "unneeded" if self._started else "waiting"
