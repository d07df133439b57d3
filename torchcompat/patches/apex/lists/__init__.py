"""`apex.amp.lists`, which say in what dtype O1 runs each op. Here autocast decides, but for what a program changes."""

from . import edits  # noqa: F401  It notes the lists before a program can change one.
