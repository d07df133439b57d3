"""The probe rule: a line that is ready to hear no gets bare torch's answer, whoever wrote it.

`hasattr(np, "float_")` chooses between NumPy 1 and 2, and `try: from torch import rfft` guards a fallback that may
differ from our function. Both work without us, and must go on as they were. `source.probes` says which lines are ready.
"""

from types import FrameType
from typing import Any, Dict, Optional, Tuple

from .callers import instruction_of, is_ours, is_users

#: The patch `library-probes`, while it is on.
rule: Any = None
#: Each line that was told no, by its file and the name that it asked for: its `Probe`, and the patch with that name.
answered: Dict[Tuple[str, str], Any] = {}
_KINDS = {"LOAD_ATTR": "attribute", "LOAD_METHOD": "attribute", "IMPORT_NAME": "import", "IMPORT_FROM": "import"}
_known: Dict[Tuple[Any, ...], Any] = {}


def hears_no(patch: Any, name: str, frame: Optional[FrameType], kind: str = "") -> bool:
    """For a name, a dotted module or, by `kind`, a keyword that `patch` supplies."""
    if rule is None or frame is None:
        return False
    filename = frame.f_code.co_filename
    key = filename, frame.f_lineno, frame.f_lasti, name
    if key not in _known:
        from torchcompat.source.probes import probe_at

        kind = kind or _KINDS.get(instruction_of(frame), "call")
        _known[key] = None if is_ours(filename) else probe_at(filename, frame.f_globals, frame.f_lineno, kind, name)
    if _known[key] is None or (patch.named and is_users(filename)):  # The user has asked for it in so many words.
        return False
    answered[filename, name] = _known[key], patch
    rule.fire()
    return True
