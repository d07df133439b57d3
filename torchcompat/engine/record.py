"""The record that holds everything about one patch."""

import logging
import warnings
from typing import TYPE_CHECKING, Any, Callable, Iterable, List, Optional, Sequence

from .settings import DISABLE_VARIABLE
from .versions import Releases, running

if TYPE_CHECKING:
    from torchcompat.source.patterns import Pattern

    from .changes import Change

log = logging.getLogger("torchcompat")

Plan = Callable[[], Iterable["Change"]]
#: Each is called with the patch whenever one fires.
observers: List[Callable[["Patch"], None]] = []


def warn(message: str) -> None:
    """A warning that cannot break an import: under `-W error` it goes to the log."""
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    except RuntimeWarning:
        log.warning(message)


class Patch:
    """One fault, the releases that have it, and its fix.

    `errors` are the texts that users see, word for word. `edit` is the change to their code that makes us needless.
    `patterns` are how the fault looks in source, where it can be seen there.
    `library` is the package whose import sets the plan off, and which `releases` speaks of. None waits for nothing.
    `plan` yields the changes that the running torch needs, and nothing where it
    needs none. It looks at attributes and signatures, and never runs an op.
    `releases` is where the fault is known. It gates the plan unless `probed` says
    that the plan can see the fault for itself, which is safer on vendor builds.
    A patch that could change a working call is not a `default`: the user must ask for it.
    A plan that reads a setting `follows` that setting's variable, and is made again when it changes.
    """

    def __init__(
        self,
        name: str,
        plan: Plan,
        *,
        group: str,
        errors: Sequence[str],
        fix: str,
        releases: Releases,
        probed: bool = False,
        default: bool = True,
        edit: str = "",
        patterns: Sequence["Pattern"] = (),
        library: Optional[str] = "torch",
        follows: Optional[str] = None,
    ):
        self.name = name
        self.plan = plan
        self.group = group
        self.errors = errors
        self.fix = fix
        self.releases = releases
        self.probed = probed
        self.default = default
        self.edit = edit
        self.patterns = patterns
        self.library = library
        self.follows = follows
        self.failure: Optional[str] = None
        self.active = False
        self.fired = 0

    def may_be_needed(self) -> bool:
        """Whether to ask the plan at all. The library must have been imported."""
        return self.probed or self.library is None or running(self.releases, self.library)

    def fire(self) -> None:
        """Count a call that the patch rescued."""
        if self.active:
            self.fired += 1
            if self.fired == 1:
                log.info("patch %s fired: %s", self.name, self.fix)
            for observer in observers:
                observer(self)

    def skip(self, error: Exception) -> None:
        """Note that the patch could not be installed, and warn once."""
        if self.failure is not None:
            return
        self.failure = "{}: {}".format(type(error).__name__, error)
        warn(
            "torchcompat skipped its patch {0} ({1}). {2}={0} silences this.".format(
                self.name, self.failure, DISABLE_VARIABLE
            )
        )


def patch(name: str, **fields: Any) -> Callable[[Plan], Patch]:
    """Turn the decorated plan into a `Patch`."""
    return lambda plan: Patch(name, plan, **fields)
