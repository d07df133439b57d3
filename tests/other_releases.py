"""What the other installed releases make, for this one to read."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .matrix import ENVIRONMENTS
from .processes import ROOT, environment

INSTALLED = [
    path.parent for path in sorted(ENVIRONMENTS.glob("torch-*/installed.txt")) if (path.parent / "bin/python").exists()
]


def made_by(release, module, *arguments):
    """The folder that `python -m module FOLDER` fills: once for all readers, and again when either changes."""
    sources = [Path(module.__file__), ROOT / "tests/tensors.py", release / "installed.txt"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources) + repr(arguments).encode()).hexdigest()[:16]
    cache = ENVIRONMENTS / "made"
    folder = cache / "{}-{}".format(release.name, digest)
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        draft = tempfile.mkdtemp(dir=str(cache))
        command = [str(release / "bin/python"), "-m", module.__name__, draft, *arguments]
        subprocess.run(command, cwd=str(ROOT), env=environment(), check=True, timeout=600)
        try:
            os.rename(draft, str(folder))
        except OSError:  # Another reader was quicker.
            shutil.rmtree(draft)
    return folder
