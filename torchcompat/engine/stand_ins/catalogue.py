"""What each stand-in has. It is data, so that an import can be judged without loading torch."""

from typing import Dict, List, NamedTuple, Optional, Tuple


class Part(NamedTuple):
    """A module of ours, and the names that it gives.

    A program that has a fallback of its own keeps that, unless the user asks and it uses a part that is `preferred`.
    Old files name the module as the home of a class if it is `pickled`.
    """

    source: str
    names: str
    preferred: bool = True
    pickled: bool = False


class Catalogue(NamedTuple):
    """`namesake` are files that mark an unrelated package of the same name."""

    package: str
    summary: str
    parts: Dict[str, Part]
    namesake: Tuple[str, ...] = ()
    #: Whether a program computes other numbers with it than through a fallback of its own.
    changes_results: bool = False

    def submodules(self, module: str) -> List[str]:
        prefix = module + "."
        return sorted({path[len(prefix) :].partition(".")[0] for path in self.parts if path.startswith(prefix)})

    def names(self, module: str) -> List[str]:
        return self.parts[module].names.split() if module in self.parts else []

    def has_module(self, path: str) -> bool:
        return path in self.parts or bool(self.submodules(path))

    def has(self, path: str) -> bool:
        """Whether a dotted name is a module of ours, or starts with something in one."""
        inside = (module + "." + name + "." for module in self.parts for name in self.names(module))
        return self.has_module(path) or (path + ".").startswith(tuple(inside))

    def part_of(self, path: str) -> Optional[Part]:
        return next((part for module, part in self.parts.items() if (path + ".").startswith(module + ".")), None)

    def lacks(self, path: str) -> str:
        return (
            "{0} is missing: this is torchcompat's stand-in for {1}, which has only {2}. "
            "For anything else, install a real {1} that has it.".format(path, self.package, self.summary)
        )

    def withheld(self, module: str) -> str:
        return (
            "No module named {!r}. This import is optional, so it does not get torchcompat's stand-in, which has "
            "only {}.".format(module, self.summary)
        )
