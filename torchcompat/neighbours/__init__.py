"""Patches for the libraries around torch, and stand-ins for two that can no longer be installed.

As under `patches`, these files hold the records, and import no library. The fixes are in subpackages.
"""

from ..engine.discovery import patches_in

PATCHES = patches_in(__name__, __path__[0])
