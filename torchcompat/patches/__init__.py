"""Every patch, one file per subject.

These files only say where a fix goes and when, and import without torch. The fixes
are plain functions under `fallbacks`, which a plan imports once torch is there.
"""

import importlib
import os

from ..engine import Patch

_FILES = sorted(name[:-3] for name in os.listdir(os.path.dirname(__file__)) if name.endswith(".py") and name[0] != "_")
_SUBJECTS = [importlib.import_module("." + name, __name__) for name in _FILES]

# Opt-in patches come last, so that they wrap the default ones and see each call first.
PATCHES = sorted(
    (value for subject in _SUBJECTS for value in vars(subject).values() if isinstance(value, Patch)),
    key=lambda patch: not patch.default,
)
