"""What the user has declared, by variable, flag or call. Patches read it here."""

import re
from typing import Iterable, List, Optional, Set

TRUST_VARIABLE = "TORCHCOMPAT_TRUST"
WRITTEN_FOR_VARIABLE = "TORCHCOMPAT_WRITTEN_FOR"
#: The group of patches that a declared release turns on.
WRITTEN_FOR_GROUP = "written-for"

#: Modules, and single globals, that checkpoints may name.
trusted: Set[str] = set()
#: The release whose meaning the user's code gets, as "1.2".
written_for: Optional[str] = None


def checked_names(names: Iterable[str], source: str) -> List[str]:
    names = list(names)
    for name in names:
        if not (isinstance(name, str) and all(part.isidentifier() for part in name.split("."))):
            raise ValueError("{}: {!r} is not a module or a class, such as glow or pkg.Class".format(source, name))
    return names


def checked_release(release: str, source: str) -> str:
    # Never a float: 1.10 would read as 1.1.
    match = re.fullmatch(r"([1-9]\d*\.\d+)([.+a-z][\w.+]*)?", release.strip()) if isinstance(release, str) else None
    if match is None:
        raise ValueError("{}: {!r} is not a torch release from 1.0 on, such as '1.2'".format(source, release))
    return match.group(1)
