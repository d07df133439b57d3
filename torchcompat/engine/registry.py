"""Which patches the user wants, and keeping the process in step with that."""

import threading
from functools import partial
from typing import Dict, Iterable, List, Mapping, Optional, Sequence, Set

from .changes import Change
from .collector import PausedCollector
from .import_hook import Callback, stop_waiting, when_imported
from .ledger import Ledger
from .record import Patch
from .settings import DISABLE_VARIABLE, ENABLE_VARIABLE, split_names
from .status import Report, Status

EVERYTHING = "all"


class Registry:
    def __init__(self, patches: Sequence[Patch]):
        self.patches = patches
        self.defaults = [patch for patch in patches if patch.default]
        self._wanted: Set[Patch] = set(self.defaults)
        self.plans: Dict[Patch, List[Change]] = {}
        self._retired: List[List[Change]] = []  # Their wrappers must outlive them: see Change.
        self._imported: Set[Optional[str]] = {None}
        self._awaited: Dict[str, Callback] = {}
        self._started = self._settling = self._unsettled = False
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
        """Apply the wanted patches, each as soon as its library is imported."""
        with self._lock:
            self._started = True
            self._settle()

    def switch(self, patches: Iterable[Patch], on: bool) -> None:
        with self._lock:
            if on:
                self._wanted.update(patches)
            else:
                self._wanted.difference_update(patches)
            self._settle()

    def follow(self, variable: str, is_set: bool) -> None:
        """A setting has changed. It switches the opt-in patches that follow it, and all of them plan again."""
        with self._lock:
            followers = [patch for patch in self.patches if patch.follows == variable]
            wanted = [patch for patch in followers if (patch in self._wanted if patch.default else is_set)]
            self.switch(followers, False)
            self._retired += [self.plans.pop(patch, []) for patch in followers]
            self.switch(wanted, True)

    def wants(self, patch: Patch) -> bool:
        return patch in self._wanted

    def report(self) -> Report:
        with self._lock:
            return Report(
                Status(patch.name, patch.group, self._state(patch), patch.fired, patch.failure or patch.fix)
                for patch in self.patches
            )

    def _settle(self) -> None:
        """A plan may import a library that other patches wait for. They get their turn in another round."""
        self._unsettled = True
        if self._settling or not self._started:
            return
        self._settling = True
        try:
            with PausedCollector():
                while self._unsettled:
                    self._await_libraries()
                    self._unsettled = False
                    self._undo_and_apply()
        finally:
            self._settling = False

    def _await_libraries(self) -> None:
        libraries = {patch.library for patch in self._wanted if patch.library and patch.library not in self._imported}
        for library in set(self._awaited) - libraries:
            stop_waiting(library, self._awaited.pop(library))
        for library in sorted(libraries - set(self._awaited)):
            self._awaited[library] = partial(self._arrive, library)
            when_imported(library, self._awaited[library])

    def _arrive(self, library: str) -> None:
        with self._lock:
            self._imported.add(library)
            self._settle()

    def _undo_and_apply(self) -> None:
        for patch in reversed(self.patches):
            if patch.active and patch not in self._wanted:
                patch.active = False
                self._ledger.undo(patch)
        for patch in self.patches:
            if patch in self._wanted and patch.library in self._imported and not (patch.active or patch.failure):
                try:
                    self._apply(patch)
                except Exception as error:
                    patch.skip(error)

    def _apply(self, patch: Patch) -> None:
        if patch not in self.plans:
            self.plans[patch] = list(patch.plan()) if patch.may_be_needed() else []
        if self.plans[patch]:
            self._ledger.apply(patch, self.plans[patch])
            patch.active = True

    def _state(self, patch: Patch) -> str:
        if patch not in self._wanted:
            return "disabled"
        if patch.failure:
            return "failed"
        if patch.active:
            return "active"
        return "unneeded" if self._started and patch.library in self._imported else "waiting"
