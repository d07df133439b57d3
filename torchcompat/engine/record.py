"""The records that hold everything about one patch, and about one library."""

import importlib
import itertools
import logging
import os
import warnings
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Sequence, Tuple

from . import settings
from .versions import Releases, running

log = logging.getLogger("torchcompat")

Plan = Callable[[], Iterable[Any]]
#: Each is called with the patch and its note whenever one fires.
observers: List[Callable[["Patch", str], None]] = []
_numbers = itertools.count()
#: Those whose folders have been loaded, under each of their names.
_libraries: Dict[str, Tuple[str, "Library"]] = {}


def warn(message: str) -> None:
    """A warning that cannot break an import: under `-W error` it goes to the log."""
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    except RuntimeWarning:
        log.warning(message)


class Library(NamedTuple):
    """The `LIBRARY` of a folder in `patches`."""

    #: From which torch on, which release of it was current, as "1.0:1.16 1.2:1.17". `check` assumes that one.
    timeline: str = ""
    #: Its name for pip, if that is not the folder's.
    distribution: str = ""
    #: That of its patches. Without one, each subfolder is a subject, and the group of those in it.
    group: str = "neighbours"
    #: The subjects that have no default patch, and so need not be loaded before someone asks.
    opt_in: Sequence[str] = ()

    def names(self, folder: str) -> List[str]:
        """Its name for pip, then the one under which it is imported."""
        return [settings.one_spelling(name) for name in (self.distribution or folder, folder)]

    def release_beside(self, torch: str) -> Optional[str]:
        """The one that was current when this torch was."""
        steps = [step.split(":") for step in self.timeline.split()]
        if not steps:
            return None
        reached = [release for since, release in steps if Releases(since).include(torch)]
        earliest = steps[0][1]
        return reached[-1] if reached else earliest


class Declaration(NamedTuple):
    release: str
    #: The file, variable, flag or call that it comes from.
    source: str


def declaration_of(library: str) -> Optional[Declaration]:
    """A library's own, or else that of torch, which stands for the libraries of its time."""
    distribution, record = _libraries.get(settings.one_spelling(library), (settings.one_spelling(library), Library()))
    if distribution in settings.releases:
        return Declaration(*settings.releases[distribution])
    torch, source = settings.releases.get("torch", ("", ""))
    release = torch and record.release_beside(torch)
    return Declaration(release, source) if release else None


def written_for(library: str = "torch") -> Optional[str]:
    """The release whose meanings the user's code gets, as "1.2" or "0.8.1"."""
    declaration = declaration_of(library)
    return declaration.release if declaration else None


class Rank(NamedTuple):
    """Patches on one function are stacked in this order, the lowest nearest to the original."""

    is_opt_in: bool
    is_outside_torch: bool
    module: str
    #: In the order of their definitions.
    number: int


class Patch:
    """One fault, the releases that have it, and its fix.

    `errors` are the texts that users see, word for word. `edit` is the change to their code that makes us needless.
    `plan` yields the changes that the running library needs, and nothing where it needs none. It looks at attributes
    and signatures, and never runs an op. Each of the `rows` adds a change and a pattern of its own.
    `patterns` are how the fault looks in source, where it can be seen there.
    `since` and `before` say where the fault is known. They gate the plan unless `probed` says that the plan can see the
    fault for itself, which is safer on vendor builds.
    `keywords` are those that it supplies: a call that is ready for their TypeError gets it.
    A patch that could change a working call is not a `default`: the user must ask for it.
    One that is `also_silent` corrects calls that raise nothing, so a program's own retry does not replace it.
    A plan that reads a setting `follows` that setting's variable, and is made again when it changes.
    The folder gives the `library` whose import sets the plan off. With None it waits for nothing.
    """

    def __init__(
        self, name: str, plan: Plan = tuple, *, errors: Sequence[str], fix: str, edit: str = "", group: str = "",
        since: Optional[str] = None, before: Optional[str] = None, probed: bool = False, default: bool = True,
        rows: Sequence[Any] = (), patterns: Iterable[Any] = (), keywords: str = "", library: Optional[str] = "",
        follows: Optional[str] = None, also_silent: bool = False, changed_in: Optional[str] = None,
    ):  # fmt: skip
        self.name, self.plan, self.group, self.errors, self.fix, self.edit = name, plan, group, errors, fix, edit
        self.releases, self.probed, self.default, self.follows = Releases(since, before), probed, default, follows
        self.rows, self._patterns, self.library, self.folder = rows, patterns, library, ""
        self.keywords = frozenset(keywords.split()).union(*(row.keywords for row in rows))
        #: A patch of higher rank sees a call first. Opt-in ones come last, so that they wrap the others.
        self.rank = Rank(is_opt_in=not default, is_outside_torch=False, module="", number=next(_numbers))
        #: The release that changed a meaning silently, where neither `since` nor a pattern tells it.
        self.changed_in = changed_in
        self.cures_only_errors = bool(default and errors and not follows and not also_silent)
        self.failure: Optional[str] = None
        self.active = self.named = False
        self.fired = 0
        #: For a patch that picks out parts of the program: the name of each that it has acted on, and as what.
        self.subjects: Dict[str, str] = {}

    @property
    def detail(self) -> str:
        named = ", ".join("{} ({})".format(*each) for each in sorted(self.subjects.items()))
        return "{}. So far: {}".format(self.fix, named) if named else self.fix

    @property
    def patterns(self) -> List[Any]:
        self._patterns = list(self._patterns)
        return [*self._patterns, *(pattern for row in self.rows for pattern in row.patterns())]

    def changes(self) -> List[Any]:
        """What this process needs. The library must have been imported."""
        if not (self.probed or self.library is None or running(self.releases, self.library)):
            return []
        return [*self.plan(), *(change for row in self.rows for change in row.changes(self.library))]

    def start(self, changes: Sequence[Any]) -> None:
        """Make all of the changes, or none of them."""
        for count, change in enumerate(changes, 1):
            try:
                change.patch = self
                change.start()
            except BaseException:
                self.stop(changes[:count])
                raise

    def stop(self, changes: Sequence[Any]) -> None:
        for change in reversed(changes):
            change.stop()

    def fire(self, note: str = "") -> None:
        """Count a call that the patch rescued. `run --report` shows the note beside the caller's line."""
        if self.active:
            self.fired += 1
            if self.fired == 1:
                log.info("patch %s fired: %s", self.name, self.fix)
            for observer in observers:
                observer(self, note)

    def skip(self, error: Exception) -> None:
        """Note that the patch could not be installed, and warn once."""
        is_new, self.failure = self.failure is None, "{}: {}".format(type(error).__name__, error)
        if is_new:
            text = "torchcompat skipped its patch {0} ({1}). {2}={0} silences this."
            warn(text.format(self.name, self.failure, settings.DISABLE_VARIABLE))


def patch(name: str, **fields: Any) -> Callable[[Plan], Patch]:
    """Turn the decorated plan into a `Patch`."""
    return lambda plan: Patch(name, plan, **fields)


def records_in(
    package: str, folder: str, whole: bool, only: Sequence[str] = ()
) -> Tuple[Dict[str, Library], List[Patch]]:
    """The records of a library's folder, so that a new one needs no entry in any list. `only` names some subjects."""
    home: Any = importlib.import_module(package + "." + folder)
    library = vars(home).get("LIBRARY")
    if library is None:
        return {}, []
    names = library.names(folder)
    _libraries.update(dict.fromkeys(names, (names[0], library)))
    subjects = [] if library.group else list(only) or _subjects_of(home)
    if not whole:
        subjects = [name for name in subjects if name not in library.opt_in]
    patches = []
    for module in [home] + [importlib.import_module("." + name, home.__name__) for name in subjects]:
        for each in [value for value in vars(module).values() if isinstance(value, Patch)]:
            each.folder = folder
            if each.library == "":
                each.library = folder
            each.group = each.group or library.group or module.__name__.rpartition(".")[2]
            each.rank = each.rank._replace(is_outside_torch=folder != "torch", module=module.__name__)
            patches.append(each)
    return {folder: library}, patches


def _subjects_of(package: Any) -> List[str]:
    """Its subfolders. A file's name has a dot, and so is no identifier."""
    return [name for name in os.listdir(package.__path__[0]) if name.isidentifier() and not name.startswith("_")]
