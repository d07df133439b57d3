"""Every patch, in a folder per library."""

from torchcompat.engine.discovery import patches_in

PATCHES = patches_in(__name__ + ".torch", __path__[0] + "/torch") + patches_in(__name__, __path__[0])
