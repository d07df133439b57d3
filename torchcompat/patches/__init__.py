"""Every patch, one file per subject.

These files only say where a fix goes and when, and import without torch. The fixes
are plain functions under `fallbacks`, which a plan imports once torch is there.
"""

from ..engine.discovery import patches_in

PATCHES = patches_in(__name__, __path__[0])
