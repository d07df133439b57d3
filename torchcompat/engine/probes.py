"""The probe rule: a line that has a fallback of its own gets bare torch's answer, whoever wrote it.

`hasattr(np, "float_")` chooses between NumPy 1 and 2, and `try: from torch import rfft` has a fallback that may
differ from our function. Both work without us, and must go on as they were. `source.probes` says which lines those are.
"""

from types import FrameType
from typing import Any, Dict, Optional, Tuple

from .callers import instruction_of, is_ours, is_users

#: The patch `library-probes`, while it is on.
rule: Any = None
#: Each line that got bare torch's answer, by its file and the name that it asked for.
#: The value is its `Probe`, and the patch that supplies that name.
answered: Dict[Tuple[str, str], Any] = {}
_KINDS = {"LOAD_ATTR": "attribute", "LOAD_METHOD": "attribute", "IMPORT_NAME": "import", "IMPORT_FROM": "import"}
#: The `Probe` of each instruction that has asked, or None.
_known: Dict[Tuple[Any, ...], Any] = {}


def caller_has_fallback(patch: Any, name: str, frame: Optional[FrameType], kind: str = "") -> bool:
    """Whether the line at `frame` must not see `name`, which `patch` supplies.

    That is an attribute, a dotted module or, with the `kind` "keyword", a keyword.
    """
    if rule is None or frame is None:
        return False
    filename = frame.f_code.co_filename
    key = filename, frame.f_lineno, frame.f_lasti, name
    if key not in _known:
        from torchcompat.source.probes import probe_at

        kind = kind or _KINDS.get(instruction_of(frame), "call")
        _known[key] = None if is_ours(filename) else probe_at(filename, frame.f_globals, frame.f_lineno, kind, name)
    if _known[key] is None:
        return False
    if patch.named and is_users(filename):  # The user has enabled this patch by its name.
        return False
    answered[filename, name] = _known[key], patch
    rule.fire()
    return True
