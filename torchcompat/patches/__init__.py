"""Every patch, one file per subject.

These files only say where a fix goes and when, and import without torch. The fixes
are plain functions under `fallbacks`, which a plan imports once torch is there.
"""

from ..engine import Patch
from . import dtypes, fuse, jit, linalg, losses, masks, spectral

PATCHES = [
    value
    for subject in (jit, dtypes, losses, linalg, masks, spectral, fuse)
    for value in vars(subject).values()
    if isinstance(value, Patch)
]
