"""Which patches the user wants, and keeping the process in step with that.

It never waits for a lock, since plans import, and another thread's import may be waiting to call us.
"""

import os
from _thread import allocate_lock

from .settings import one_spelling
from .triggers import Triggers
from .waiter import stop_waiting, when_imported, when_sought

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, Iterable, List, Optional, Set, Tuple

    from .record import Library, Patch
    from .status import Report

EVERYTHING = "all"
#: The folder that is loaded with any library's.
_COMMON = "python"


class Registry:
    """`package` has a folder for each library, named as the library is imported, and loaded when it is."""

    def __init__(self, patches: "Iterable[Patch]" = (), package: "Any" = None):
        self._package = package
        self._folders = [name for name in os.listdir(package.__path__[0]) if _is_folder(name)] if package else []
        self._triggers: Dict[str, List[str]] = getattr(package, "TRIGGERS", {})
        #: Whether a folder's opt-in subjects have been loaded too.
        self._loaded: Dict[str, bool] = {}
        self._libraries: Dict[str, Library] = {}
        self._patches: List[Patch] = []
        self._wanted: Set[Patch] = set()
        #: Each patch that the user has switched, by name: whether it is on, and whether it was asked for by a name.
        self.choices: Dict[str, Tuple[bool, bool]] = {}
        #: The variables of the settings that have a value.
        self._settings: Set[str] = set()
        #: The opt-in groups that `run` has made defaults.
        self._default_groups: Set[str] = set()
        self._sought: Set[str] = set()
        self.plans: Dict[Patch, List[Any]] = {}
        self._retired: List[List[Any]] = []  # Their wrappers must outlive them: see Change.
        self._imported: Set[Optional[str]] = {None}
        #: Each library that is waited for, and how to stop waiting.
        self._awaited: Dict[str, Callable[[], None]] = {}
        self._applying: Dict[Patch, object] = {}
        self._started = self._is_behind = False
        self._settling = allocate_lock()
        self._add(patches)

    @property
    def patches(self) -> "List[Patch]":
        for folder in self._folders:
            self._load(folder, True)
        return self._patches

    @property
    def libraries(self) -> "Dict[str, Library]":
        return self._libraries if self.patches else {}

    def distribution_named(self, name: str) -> "Optional[str]":
        """The name for pip of one of our libraries, given that name or the one under which it is imported."""
        for folder in sorted(self._folders, key=lambda folder: one_spelling(folder) not in one_spelling(name)):
            self._load(folder, bool(self._settings))
            names = self._libraries[folder].names(folder) if folder in self._libraries else []
            if one_spelling(name) in names:
                return names[0]
        return None

    def _load(self, folder: str, whole: bool) -> None:
        if folder in self._folders and self._loaded.get(folder) not in (True, whole):
            from .record import records_in

            libraries, patches = records_in(self._package.__name__, folder, whole)
            self._libraries.update(libraries)
            self._add(patches)
            self._loaded[folder] = whole

    def _add(self, patches: "Iterable[Patch]") -> None:
        added = [patch for patch in patches if patch not in self._patches]
        self._wanted.update(patch for patch in added if self.is_default(patch) or patch.follows in self._settings)
        self._patches = sorted({*self._patches, *added}, key=lambda patch: patch.rank)

    def is_default(self, patch: "Patch") -> bool:
        return patch.default or patch.group in self._default_groups

    def make_default(self, group: str, folders: "Iterable[str]") -> None:
        """For stand-ins, whose library may not exist. Each of their folders is loaded when its name is looked for."""

        def arrive(folder: str) -> None:
            self._load(_COMMON, False)
            self._load(folder, False)
            self._settle()

        self._default_groups.add(group)
        self._wanted.update(each for each in self._patches if each.group == group and each.name not in self.choices)
        self._sought.update(folders)
        for folder in folders:
            when_sought(folder, lambda folder=folder: arrive(folder))
        self._settle()

    def names(self) -> "List[str]":
        return sorted({name for patch in self.patches for name in _names_of(patch)})

    def select(self, names: "Iterable[str]", source: str) -> "List[Patch]":
        """The patches that these names of patches, groups and libraries stand for."""
        known, names = self.names(), list(names)
        for name in names:
            if not isinstance(name, str):
                raise TypeError("{} takes names as separate strings, not {!r}".format(source, name))
            if name not in known:
                from difflib import get_close_matches

                text = "{}: no patch or group is named {!r}. Did you mean {!r}? The names are: {}"
                raise ValueError(
                    text.format(source, name, get_close_matches(name.lower(), known, 1, 0)[0], ", ".join(known))
                )
        return [patch for patch in self.patches if set(_names_of(patch)).intersection(names)]

    def configure(self, on: "List[str]", off: "List[str]") -> None:
        """Obey one source's names to enable and to disable. The narrower name wins, and between equals, disabling."""
        for patch in self.patches:
            name = next((name for name in _names_of(patch) if name in on or name in off), None)
            if name is not None:
                self.switch([patch], name not in off, by_name=True)

    def start(self) -> None:
        """Apply the wanted patches, each as soon as its library is imported."""
        self._started = True
        self._settle()

    def switch(self, patches: "Iterable[Patch]", on: bool, by_name: bool = False) -> None:
        """Switching on also puts back a patch that was displaced, and tries one again that failed."""
        for patch in patches:
            patch.named = on and (by_name or patch.named)
            self.choices[patch.name] = on, patch.named
            (self._wanted.add if on else self._wanted.discard)(patch)
            if on and (patch.failure or (not self._settling.locked() and self._is_displaced(patch))):
                self._forget(patch)
        self._settle()

    def follow(self, variable: str, is_set: bool) -> None:
        """A setting has changed. It switches the opt-in patches that follow it, and all of them plan again."""
        (self._settings.add if is_set else self._settings.discard)(variable)
        for folder in [*self._loaded, *getattr(self._package, "ACT_BEFORE_THEIR_IMPORT", ())]:
            self._load(folder, True)
        followers = [patch for patch in self._patches if patch.follows == variable]
        for patch in reversed(followers):
            self._forget(patch)
            if not patch.default:
                self.choices.pop(patch.name, None)
                (self._wanted.add if is_set else self._wanted.discard)(patch)
        self._settle()

    def wants(self, patch: "Patch") -> bool:
        return patch in self._wanted

    def report(self) -> "Report":
        from .status import Report, Status

        patches = self.patches
        self._settle()
        return Report(Status(p.name, p.group, self._state(p), p.fired, p.failure or p.detail) for p in patches)

    def _settle(self) -> None:
        """One thread at a time does the work. Another leaves its wish to that one, which then goes round again."""
        self._is_behind = True
        while self._started and self._is_behind and self._settling.acquire(False):
            try:
                self._is_behind = False
                self._catch_up()
            finally:
                self._settling.release()

    def _catch_up(self) -> None:
        for patch in reversed(self._patches):
            if patch not in self._wanted:
                self._undo(patch)
        self._apply_for(self._imported)
        for folder in self._sought.intersection(self._loaded):
            self._sought.discard(folder)
            when_sought(folder, None)
        needed = {*self._folders} - {*self._loaded} | {patch.library or "" for patch in list(self._wanted)}
        needed -= {"", *self._imported}
        for library in set(self._awaited) - needed:
            self._awaited.pop(library)()
        for library in sorted(needed - set(self._awaited)):
            self._await(library)

    def _await(self, library: str) -> None:
        def arrive() -> None:
            self._arrive(library)

        self._awaited[library] = lambda: stop_waiting(library, arrive)
        if library in self._triggers:
            self._awaited[library] = Triggers(self._triggers[library], arrive).remove
        else:
            when_imported(library, arrive)

    def _arrive(self, library: str) -> None:
        from .collector import PausedCollector

        with PausedCollector():
            self._imported.add(library)
            self._load(_COMMON, False)
            self._load(library, bool(self._settings))
            self._apply_for({None, library})

    def _apply_for(self, libraries: "Set[Optional[str]]") -> None:
        """A plan may import another library, whose patches then come in between. No patch is begun twice."""
        for patch in self._patches:
            is_due = patch in self._wanted and patch.library in libraries and not patch.active
            claim = object()
            if (
                is_due
                and not (patch.failure and patch in self.plans)
                and self._applying.setdefault(patch, claim) is claim
            ):
                try:
                    self._apply(patch)
                except Exception as error:
                    self.plans.setdefault(patch, [])
                    patch.skip(error)
                finally:
                    del self._applying[patch]

    def _apply(self, patch: "Patch") -> None:
        if patch not in self.plans:
            self.plans[patch] = patch.changes()
        earlier, patch.failure = patch.failure, None
        try:
            patch.start(self.plans[patch])
        except Exception:
            patch.failure = earlier  # It has been warned of.
            raise
        patch.active = bool(self.plans[patch])

    def _undo(self, patch: "Patch") -> None:
        if patch.active:
            patch.active = False
            patch.stop(self.plans[patch])

    def _forget(self, patch: "Patch") -> None:
        self._undo(patch)
        self._retired.append(self.plans.pop(patch, []))

    def _is_displaced(self, patch: "Patch") -> bool:
        return patch.active and any(change.is_displaced() for change in self.plans[patch])

    def _state(self, patch: "Patch") -> str:
        if patch not in self._wanted or patch.failure:
            return "failed" if patch in self._wanted else "disabled"
        if patch.active:
            return "displaced" if self._is_displaced(patch) else "active"
        return "unneeded" if self._started and patch.library in self._imported else "waiting"


def _is_folder(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_")


def _names_of(patch: "Patch") -> "List[str]":
    """The narrowest first."""
    of_library = [patch.folder, patch.group] if patch.library != "torch" else [patch.group, patch.folder]
    return [patch.name, *filter(None, of_library), EVERYTHING]
