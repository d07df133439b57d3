"""The Python in a Jupyter notebook."""

import json
import re
from typing import Any, Iterator, List, Optional, Tuple

#: In bytes. The limit is high because a notebook also holds its images and audio.
LARGEST = 256 << 20
#: Cell magics whose body is Python.
_RUN_THEIR_BODY = {"time", "timeit", "capture", "prun", "debug", "python", "python3"}


def code_cells(text: str) -> Optional[List[Tuple[int, str]]]:
    """The source of each code cell, with its number among all cells.

    The result is None if the notebook's language is not Python. Raises ValueError if the text is no notebook.
    """
    try:
        notebook = json.loads(text)
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language") or "python"
        sheets = [notebook] if "cells" in notebook else notebook["worksheets"]  # Format 3 has sheets.
        sources = [_source(cell) for sheet in sheets for cell in sheet["cells"]]
        if "python" not in language.lower():
            return None
    except ValueError as error:
        raise ValueError("not a notebook, as it is not JSON ({})".format(error)) from None
    except (AttributeError, KeyError, TypeError):
        raise ValueError("not a notebook, as it has no list of cells of known types") from None
    return [(number, source) for number, source in enumerate(sources, 1) if source.strip()]


def cells(text: str) -> Iterator[Tuple[int, str]]:
    """The code cells that hold Python, which leaves out those of magics such as `%%bash`."""
    for number, source in code_cells(text) or ():
        magic = re.match(r"\s*%%(\w*)", source)
        if magic is None or magic.group(1) in _RUN_THEIR_BODY:
            yield number, source


def _source(cell: Any) -> str:
    """Empty for a cell of text. Raises KeyError for an unknown type of cell."""
    if cell["cell_type"] in ("markdown", "raw", "heading"):
        return ""
    if cell["cell_type"] != "code":
        raise KeyError(cell["cell_type"])
    lines = cell.get("source", cell.get("input"))  # Format 3 calls it "input".
    return "".join(lines or "").replace("\r\n", "\n")
