"""Moved names and renamed keywords. One row gives the change, the pattern for `check` and the test of its value."""

import sys
from functools import partial
from typing import Any, Dict, Iterator, List, NamedTuple, Optional

from torchcompat.source.paths import expand
from torchcompat.source.patterns import Call, Name, Pattern

from .callers import caller, is_ours, outward
from .calls import DECLINED, Args, Function, Kwargs, given
from .changes import Change, OnceImported, Rebinding, Supply, Wrap
from .importlib_bootstrap import skip_in_warnings
from .lookup import MISSING, find
from .probes import caller_has_fallback
from .supplies import module_of, resolve, supply_missing, without_classes
from .triggers import submodule_in_import
from .versions import Releases, running


class Moved:
    """The names that left the modules or classes `owners` with a release.

    Each word of `renames` is "old=new", or an unchanged name. `to` is where they are now: see `resolve`.
    """

    keywords = ()

    def __init__(self, owners: str, since: str, to: str, renames: str, before: Optional[str] = None):
        self.owners, self.releases = expand(owners), Releases(since, before)
        #: The path that each old name leads to.
        self.names: Dict[str, str] = {}
        for rename in renames.split():
            old, _, renamed = rename.partition("=")
            new = renamed or old
            self.names[old] = "{}.{}".format(to, new) if to else new

    def patterns(self) -> Iterator[Pattern]:
        for old, new in self.names.items():
            paths = " ".join(owner + "." + old for owner in self.owners)
            edit = "" if new.startswith(".") else "write " + new  # A fallback of ours is nothing to write.
            yield Name(paths, since=self.releases.since, before=self.releases.before, edit=edit)

    def changes(self, library: str) -> Iterator[Change]:
        if running(self.releases, library):
            for owner in self.owners:
                yield OnceImported(without_classes(owner), partial(self._plan, owner))

    def _plan(self, owner: str) -> Iterator[Change]:
        present = vars(find(owner))
        exported = set(present.get("__all__", ()))  # A lazy module has these without holding them.
        names = {old: new for old, new in self.names.items() if old not in present and old not in exported}
        if isinstance(find(owner), type):
            yield from (_Member(owner, old, new) for old, new in names.items())
        # Python 3.6 has no module `__getattr__`, and torch's compilers read a module's own namespace.
        elif sys.version_info < (3, 7) or owner.partition(".")[0] == "torch":
            for old, new in names.items():
                yield Supply(owner + "." + old, value=resolve(new), native=not new.startswith("."))
        elif names:
            yield _OnLookUp(owner, names)


class _OnLookUp(Rebinding):
    """Answer in the module's `__getattr__`, which imports nothing yet, and leaves `dir()` and `import *` alone."""

    def __init__(self, home: str, names: Dict[str, str], place: str = "__getattr__"):
        super().__init__(home + "." + place)
        self.home, self.names = home, names

    def _build(self, below: Any) -> Any:
        def __getattr__(name: str) -> Any:
            if name == "__path__" and submodule_in_import(_importer()) in self.names:
                return []  # `import typing.io` asks a module that is no package.
            return self._answer(name, below)

        skip_in_warnings(__name__)
        return __getattr__

    def _answer(self, name: str, below: Any = MISSING) -> Any:
        if name in self.names and self.patch.active and not caller_has_fallback(self.patch, name, caller()):
            self.patch.fire()
            return resolve(self.names[name])
        if below is MISSING:
            raise AttributeError("module {!r} has no attribute {!r}".format(self.home, name))
        return below(name)


def _importer() -> Any:
    return next(frame for frame in outward() if not is_ours(frame.f_code.co_filename))


class _Member(_OnLookUp):
    """The same for one method of a class, as a descriptor."""

    def __init__(self, owner: str, old: str, new: str):
        super().__init__(owner, {old: new}, place=old)
        self._old_name = old

    def _build(self, below: Any) -> Any:
        return self

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self._answer(self._old_name).__get__(instance, owner)


class Keyword(NamedTuple):
    """A keyword that these functions lack in the releases of the record. Without a `new` one, it is dropped.

    `example` is the arguments of a call that has it, as source. The new keyword's value is `times` the old one's.
    """

    paths: str
    old: str
    new: str
    example: str
    times: int = 1

    @property
    def keywords(self) -> List[str]:
        return [self.old]

    def patterns(self) -> Iterator[Pattern]:
        yield Call(self.paths, keywords=self.old)

    def changes(self, library: str) -> Iterator[Change]:
        for path in expand(self.paths):
            yield OnceImported(module_of(path), partial(self._plan, path))

    def _plan(self, path: str) -> Iterator[Change]:
        if find(path) is not None:
            yield Wrap(path, handler=self._rename, fast_path=given(self.old))

    def _rename(self, original: Function, args: Args, kwargs: Kwargs) -> Any:
        call = dict(kwargs)
        value = call.pop(self.old, None)
        if self.old not in kwargs or (value is not None and call.get(self.new) is not None):
            return DECLINED
        if self.new and value is not None:
            call[self.new] = value if self.times == 1 else value * self.times
        return original(*args, **call)


def supply_from(source: Any, home: str, names: str) -> Iterator[Change]:
    """Each of these names that `home` lacks, from our module `source`. Braces give alternatives, as in a pattern."""
    return supply_missing(home, **{name: getattr(source, name) for name in expand(names)})
