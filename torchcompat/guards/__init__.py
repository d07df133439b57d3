"""Opt-in checks and switches for failures that happen on the device.

As under `patches`, these files hold the records, and import without torch. The checks are in a subpackage.
"""

from ..engine.discovery import patches_in

PATCHES = patches_in(__name__, __path__[0])
