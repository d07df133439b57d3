"""What the records of all neighbours share."""

from typing import Any, Callable, List, Sequence

from torchcompat.engine import Patch, Releases, patch
from torchcompat.engine.record import Plan


def neighbour(name: str, library: str, since: str, **fields: Any) -> Callable[[Plan], Patch]:
    return patch(name, group="neighbours", library=library, releases=Releases(since), **fields)


class PatternsFromTables(Sequence[Any]):
    """Patterns that `fallbacks.patterns` makes from a library's tables, which are too large to load at import."""

    def __init__(self, maker: str, *arguments: str):
        self.maker = maker
        self.arguments = arguments
        self._patterns: List[Any] = []

    def _made(self) -> List[Any]:
        from . import table_patterns as patterns

        self._patterns = self._patterns or list(getattr(patterns, self.maker)(*self.arguments))
        return self._patterns

    def __len__(self) -> int:
        return len(self._made())

    def __getitem__(self, index: Any) -> Any:
        return self._made()[index]
