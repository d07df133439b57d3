"""The part of `torchcompat run` that works inside the program: its notices, its report and its last line.

The hooks in cli/startup/sitecustomize.py load these modules, each when it is first needed.
"""

#: The group of patches that `run` turns on by itself, and the plain import does not.
STAND_IN_GROUP = "stand-ins"
#: The group that `--guard` enables.
GUARD_GROUP = "guards"
