"""What `report()` returns."""

from typing import List, NamedTuple


class Status(NamedTuple):
    """One patch in this process.

    `state` is "active", "unneeded" (this torch lacks the fault), "disabled", "failed", "waiting" (its library is not
    imported yet, or nothing that left Python has been missed) or "displaced" (something has taken its place, and
    `enable()` puts it back). `detail` is the fix, or why it failed.
    """

    name: str
    group: str
    state: str
    fired: int
    detail: str


class Report(List[Status]):
    """A list of `Status` that prints as a table."""

    def __repr__(self) -> str:
        rows = [("patch", "group", "state", "fired", "detail")] + [tuple(map(str, status)) for status in self]
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
