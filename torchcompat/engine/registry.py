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
        self._set_variables: Set[str] = set()
        #: The opt-in groups that `run` has made defaults.
        self._default_groups: Set[str] = set()
        #: The folders of stand-ins that are loaded when their name is first looked for.
        self._awaited_stand_ins: Set[str] = set()
        #: The changes that each patch has asked for in this process.
        self.plans: Dict[Patch, List[Any]] = {}
        self._former_plans: List[List[Any]] = []  # Kept, since their wrappers must stay alive: see `Rebinding`.
        #: The libraries that have been imported. None stands for a patch that waits for none.
        self._imported: Set[Optional[str]] = {None}
        #: Each library that is waited for, and how to stop waiting.
        self._awaited: Dict[str, Callable[[], None]] = {}
        self._applying: Dict[Patch, object] = {}
        self._started = False
        #: Whether something has changed since the last synchronization began.
        self._is_behind = False
        self._synchronizing = allocate_lock()
        self._add(patches)

    @property
    def patches(self) -> "List[Patch]":
        self._load_all()
        return self._patches

    @property
    def libraries(self) -> "Dict[str, Library]":
        self._load_all()
        return self._libraries

    def _load_all(self) -> None:
        for folder in self._folders:
            self._load(folder, True)

    def distribution_named(self, name: str) -> "Optional[str]":
        """The name for pip of one of our libraries, given that name or the one under which it is imported."""
        likeliest_first = sorted(self._folders, key=lambda folder: one_spelling(folder) not in one_spelling(name))
        for folder in likeliest_first:  # Each one that is tried must be loaded.
            self._load(folder, bool(self._set_variables))
            names = self._libraries[folder].names(folder) if folder in self._libraries else []
            if one_spelling(name) in names:
                return names[0]
        return None

    def _load(self, folder: str, whole: bool) -> None:
        """Read a folder's records. Without `whole`, its subjects that have only opt-in patches are left for later."""
        is_loaded = folder in self._loaded and (self._loaded[folder] or not whole)
        if folder not in self._folders or is_loaded:
            return
        from .record import records_in

        libraries, patches = records_in(self._package.__name__, folder, whole)
        self._libraries.update(libraries)
        self._add(patches)
        self._loaded[folder] = whole

    def _load_those_that_cannot_wait(self) -> None:
        from .record import records_in

        for folder, subjects in getattr(self._package, "ACT_BEFORE_THEIR_IMPORT", {}).items():
            self._add(records_in(self._package.__name__, folder, whole=True, only=subjects)[1])

    def _add(self, patches: "Iterable[Patch]") -> None:
        added = [patch for patch in patches if patch not in self._patches]
        self._wanted.update(patch for patch in added if self.is_default(patch) or patch.follows in self._set_variables)
        self._patches = sorted({*self._patches, *added}, key=lambda patch: patch.rank)

    def is_default(self, patch: "Patch") -> bool:
        return patch.default or patch.group in self._default_groups

    def make_default(self, group: str, folders: "Iterable[str]") -> None:
        """For stand-ins, whose library may not exist. Each of their folders is loaded when its name is looked for."""

        def arrive(folder: str) -> None:
            self._load(_COMMON, False)
            self._load(folder, False)
            self._synchronize()

        self._default_groups.add(group)
        self._wanted.update(each for each in self._patches if each.group == group and each.name not in self.choices)
        self._awaited_stand_ins.update(folders)
        for folder in folders:
            when_sought(folder, lambda folder=folder: arrive(folder))
        self._synchronize()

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
        self._synchronize()

    def switch(self, patches: "Iterable[Patch]", on: bool, by_name: bool = False) -> None:
        """Switching on also puts back a patch that was displaced, and tries one again that failed."""
        for patch in patches:
            patch.named = on and (by_name or patch.named)
            self.choices[patch.name] = on, patch.named
            _set_membership(self._wanted, patch, on)
            # In the middle of a synchronization, a patch that is half applied would look displaced.
            is_displaced = on and not self._synchronizing.locked() and self._is_displaced(patch)
            if is_displaced or (on and patch.failure):
                self._discard_plan(patch)
        self._synchronize()

    def follow(self, variable: str, is_set: bool) -> None:
        """A setting has changed. It switches the opt-in patches that follow it, and all of them plan again."""
        _set_membership(self._set_variables, variable, is_set)
        for folder in list(self._loaded):
            self._load(folder, True)
        self._load_those_that_cannot_wait()
        followers = [patch for patch in self._patches if patch.follows == variable]
        for patch in reversed(followers):
            self._discard_plan(patch)
            if not patch.default:
                self.choices.pop(patch.name, None)
                _set_membership(self._wanted, patch, is_set)
        self._synchronize()

    def wants(self, patch: "Patch") -> bool:
        return patch in self._wanted

    def report(self) -> "Report":
        from .status import Report, Status

        patches = self.patches
        self._synchronize()
        return Report(Status(p.name, p.group, self._state(p), p.fired, p.failure or p.detail) for p in patches)

    def _synchronize(self) -> None:
        """One thread at a time does the work. Another leaves its wish to that one, which then goes round again."""
        self._is_behind = True
        while self._started and self._is_behind and self._synchronizing.acquire(False):
            try:
                self._is_behind = False
                self._apply_and_undo()
            finally:
                self._synchronizing.release()

    def _apply_and_undo(self) -> None:
        for patch in reversed(self._patches):
            if patch not in self._wanted:
                self._undo(patch)
        self._apply_for(self._imported)
        for folder in self._awaited_stand_ins.intersection(self._loaded):
            self._awaited_stand_ins.discard(folder)
            when_sought(folder, None)
        self._wait_for_the_other_libraries()

    def _wait_for_the_other_libraries(self) -> None:
        """Those that are not imported yet, and have a wanted patch or a folder that we have not read."""
        unread = set(self._folders) - set(self._loaded)
        with_a_wanted_patch = {patch.library for patch in list(self._wanted) if patch.library}
        needed = {library for library in unread | with_a_wanted_patch if library not in self._imported}
        for library in set(self._awaited) - needed:
            self._awaited.pop(library)()
        for library in sorted(needed - set(self._awaited)):
            self._wait_for(library)

    def _wait_for(self, library: str) -> None:
        def arrive() -> None:
            self._on_import(library)

        if library in self._triggers:
            self._awaited[library] = Triggers(self._triggers[library], arrive).remove
        else:
            self._awaited[library] = lambda: stop_waiting(library, arrive)
            when_imported(library, arrive)

    def _on_import(self, library: str) -> None:
        from .collector import PausedCollector

        with PausedCollector():
            self._imported.add(library)
            self._load(_COMMON, False)
            self._load(library, bool(self._set_variables))
            self._apply_for({None, library})

    def _apply_for(self, libraries: "Set[Optional[str]]") -> None:
        """A plan may import another library, whose patches then come in between. No patch is begun twice."""
        for patch in self._patches:
            is_due = patch in self._wanted and patch.library in libraries and not patch.active
            has_failed = patch.failure and patch in self.plans
            if not is_due or has_failed or not self._claim(patch):
                continue
            try:
                self._apply(patch)
            except Exception as error:
                self.plans.setdefault(patch, [])
                patch.skip(error)
            finally:
                del self._applying[patch]

    def _claim(self, patch: "Patch") -> bool:
        """True for the first to ask. `setdefault` is atomic, so that this needs no lock."""
        token = object()
        return self._applying.setdefault(patch, token) is token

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

    def _discard_plan(self, patch: "Patch") -> None:
        self._undo(patch)
        self._former_plans.append(self.plans.pop(patch, []))

    def _is_displaced(self, patch: "Patch") -> bool:
        return patch.active and any(change.is_displaced() for change in self.plans[patch])

    def _state(self, patch: "Patch") -> str:
        if patch not in self._wanted:
            return "disabled"
        if patch.failure:
            return "failed"
        if patch.active:
            return "displaced" if self._is_displaced(patch) else "active"
        return "unneeded" if self._started and patch.library in self._imported else "waiting"


def _set_membership(members: "Set[Any]", member: "Any", present: bool) -> None:
    if present:
        members.add(member)
    else:
        members.discard(member)


def _is_folder(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_")


def _names_of(patch: "Patch") -> "List[str]":
    """The narrowest first."""
    of_library = [patch.folder, patch.group] if patch.library != "torch" else [patch.group, patch.folder]
    return [patch.name, *filter(None, of_library), EVERYTHING]
