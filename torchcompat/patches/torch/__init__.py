"""torch: a folder per subject, with the records in its `__init__.py` and their code beside them."""

from torchcompat.engine.api import Library

LIBRARY = Library(group="", opt_in=["backports", "cudnn", "device", "fuse", "guards", "mixed_dtypes", "written_for"])
