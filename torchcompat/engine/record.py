"""The record that holds everything about one patch."""

import logging
from typing import TYPE_CHECKING, Any, Callable, Iterable, Sequence

from .versions import Releases

if TYPE_CHECKING:
    from .changes import Change

log = logging.getLogger("torchcompat")

Plan = Callable[[], Iterable["Change"]]


class Patch:
    """One fault, the releases that have it, and its fix.

    `errors` are the texts that users see, word for word.
    `plan` yields the changes that the running torch needs, and nothing where it
    needs none. It looks at attributes and signatures, and never runs an op.
    `releases` is where the fault is known. It gates the plan unless `probed` says
    that the plan can see the fault for itself, which is safer on vendor builds.
    A patch that could change a working call is not a `default`: the user must ask for it.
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
    ):
        self.name = name
        self.plan = plan
        self.group = group
        self.errors = errors
        self.fix = fix
        self.releases = releases
        self.probed = probed
        self.default = default
        self.active = False
        self.fired = 0

    def fire(self) -> None:
        """Count a call that the patch rescued."""
        if self.active:
            self.fired += 1
            if self.fired == 1:
                log.info("patch %s fired: %s", self.name, self.fix)


def patch(name: str, **fields: Any) -> Callable[[Plan], Patch]:
    """Turn the decorated plan into a `Patch`."""
    return lambda plan: Patch(name, plan, **fields)
