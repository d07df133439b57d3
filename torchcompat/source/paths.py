"""The braces in a pattern's paths."""

import itertools
import re
from functools import lru_cache
from typing import Tuple


@lru_cache(maxsize=None)
def expand(text: str) -> Tuple[str, ...]:
    """ "torch.{,Tensor.}qr .bool" gives torch.qr, torch.Tensor.qr and .bool."""
    paths = []
    for word in re.findall(r"(?:[^\s{]|\{[^}]*\})+", text):
        pieces = re.split(r"\{([^}]*)\}", word)
        choices = [re.split(r"[, ]", piece) if index % 2 else [piece] for index, piece in enumerate(pieces)]
        paths += ["".join(each) for each in itertools.product(*choices)]
    return tuple(paths)
