"""OpenCV, whose package held its extension as `cv2.cv2` before 4.6."""

from typing import Iterator

from torchcompat.engine.api import Change, Library, Name, OnceImported, Supply, find, patch
from torchcompat.engine.supplies import SuppliedModule

LIBRARY = Library("1.0:4.0 1.6:4.3 1.9:4.5 1.12:4.6", distribution="opencv-python")


@patch(
    "cv2-module",
    since="4.6",
    errors=[
        "Submodule name should always start with a parent module name",
        "module 'cv2' has no attribute 'cv2'",
        "cannot import name 'cv2' from 'cv2'",
        "No module named 'cv2.cv2'",
    ],
    fix="cv2.cv2 is restored, with all the names of cv2",
    edit="write cv2 for cv2.cv2",
    patterns=[Name("cv2.cv2")],
)
def inner_module() -> Iterator[Change]:
    # While the package loads, its extension takes its name. It imports `data` once it has that back.
    module = SuppliedModule("cv2.cv2", inner_module, "cv2")
    yield OnceImported("cv2.data", lambda: [] if find("cv2.cv2") else [Supply("cv2.cv2", value=module)])
