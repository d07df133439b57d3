"""Dotted names, and the braces that abbreviate a list of them as in a shell."""

import itertools
import re
from functools import lru_cache
from typing import List, Tuple

#: A space inside braces does not end a word.
_WORD = re.compile(r"(?:[^\s{]|\{[^}]*\})+")
_BRACES = re.compile(r"\{([^}]*)\}")


@lru_cache(maxsize=None)
def expand(text: str) -> Tuple[str, ...]:
    """For example, "torch.{,Tensor.}qr .bool" gives torch.qr, torch.Tensor.qr and .bool."""
    paths = []
    for word in _WORD.findall(text):
        choices = []
        for index, piece in enumerate(_BRACES.split(word)):
            was_in_braces = index % 2 == 1
            choices.append(re.split(r"[, ]", piece) if was_in_braces else [piece])
        paths += ["".join(pieces) for pieces in itertools.product(*choices)]
    return tuple(paths)


def with_parents(path: str) -> List[str]:
    """For "a.b.c", these are "a.b.c", "a.b" and "a"."""
    return [path.rsplit(".", count)[0] for count in range(path.count(".") + 1)]
