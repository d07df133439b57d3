"""Building a library with the system's C compiler, and keeping it for later processes."""

import contextlib
import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Optional, Sequence

from torchcompat.engine.cache import cache_folder

# -fopenmp-simd only reads pragmas, and links no runtime. -ffast-math would flush denormals for the whole process.
_FLAGS = "-O3 -funroll-loops -march=native -fopenmp-simd -ffp-contract=fast -fno-math-errno -fno-trapping-math -fPIC"
_MOST_SECONDS = 60


def load(source: Path, options: Sequence[str]) -> ctypes.CDLL:
    """`source` may include the headers that lie beside it."""
    texts = [path.read_bytes() for path in [source, *sorted(source.parent.glob("*.h"))]]
    key = _digest(b"".join(texts) + _compiler_and_cpu() + " ".join([_FLAGS, *options]).encode())
    cache = cache_folder()
    for entry in cache.glob(key + "-*.so") if cache else ():
        with contextlib.suppress(OSError):
            if entry.name == _name(key, entry):  # Loading a damaged library can kill the process.
                return ctypes.CDLL(str(entry))
    with contextlib.suppress(OSError):  # The disk may be read-only or full.
        if cache:
            return _build(source, options, key, cache)
    return _build(source, options, key, None)


def _build(source: Path, options: Sequence[str], key: str, cache: Optional[Path]) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        built = Path(folder, "built.so")
        _compile(*options, "-shared", str(source), "-o", str(built), "-lm")
        entry = Path(cache or folder, _name(key, built))
        built.replace(entry)  # In one step, since other ranks may be looking.
        return ctypes.CDLL(str(entry))


def _compile(*arguments: str) -> bytes:
    command = [*shlex.split(os.environ.get("CC") or "cc"), *_FLAGS.split(), *arguments]
    return subprocess.check_output(command, input=b"", stderr=subprocess.STDOUT, timeout=_MOST_SECONDS)


@lru_cache(maxsize=None)
def _compiler_and_cpu() -> bytes:
    """The predefined macros name the compiler's release, and every extension of this CPU that it may use."""
    return b"\n".join(sorted(_compile("-dM", "-E", "-x", "c", "-").splitlines()))


def _name(key: str, library: Path) -> str:
    return "{}-{}.so".format(key, _digest(library.read_bytes()))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
