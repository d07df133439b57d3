"""Where we keep files from one run to the next."""

import contextlib
import os
from pathlib import Path
from typing import Optional


def cache_folder() -> Optional[Path]:
    """None unless the folder is the user's alone: whoever can write there chooses code for this process."""
    with contextlib.suppress(OSError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "torchcompat")
        if os.name == "posix" and folder.is_absolute():  # Elsewhere we cannot tell whose it is.
            folder.mkdir(0o700, parents=True, exist_ok=True)
            status = folder.stat()
            if status.st_uid == os.geteuid() and not status.st_mode & 0o022:
                return folder
    return None
