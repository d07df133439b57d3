"""Looking into the path or stream that `torch.load` was given, without disturbing it."""

import io
import os
from contextlib import contextmanager
from typing import IO, Any, Dict, Iterator, Optional

import torch

from torchcompat.engine.api import find

ZIP_START = b"PK\x03\x04"
#: In each refusal of the restricted loader, after the name of the file.
REFUSED = "was not loaded, because"
_MAGIC = torch.serialization.MAGIC_NUMBER


def is_path(source: Any) -> bool:
    return isinstance(source, (str, os.PathLike))


def describe(source: Any) -> str:
    name: Any = source if is_path(source) else getattr(source, "name", None)
    return repr(os.fspath(name)) if is_path(name) else "The stream"


def position(source: Any) -> Optional[int]:
    """Where the checkpoint starts, or None for a source that cannot be read twice."""
    if is_path(source):
        return 0 if os.path.isfile(source) else None
    try:
        start = source.tell()
        source.seek(start)
    except (AttributeError, OSError, ValueError):
        return None
    return start


@contextmanager
def opened(source: Any) -> Iterator[IO[bytes]]:
    """A stream goes back to where it was."""
    if is_path(source):
        with open(source, "rb") as stream:
            yield stream
    else:
        start = source.tell()
        try:
            yield source
        finally:
            source.seek(start)


def size(source: Any) -> int:
    with opened(source) as stream:
        stream.seek(0, io.SEEK_END)
        return stream.tell()


def first_bytes(source: Any) -> Optional[bytes]:
    """One tar block's worth. None where torch has a better error for the source than we would."""
    if position(source) is None:
        return None
    try:
        with opened(source) as stream:
            head = stream.read(512)
    except (AttributeError, OSError, ValueError):
        return None
    return head if isinstance(head, bytes) else None


def is_zip(head: Optional[bytes]) -> bool:
    return head is not None and head.startswith(ZIP_START)


def is_pre_zip(head: Optional[bytes]) -> bool:
    """These start with a pickled number: in binary from protocol 2 on, and as text before."""
    return head is not None and (_MAGIC.to_bytes(10, "little") in head[:32] or head.startswith(b"L%d" % _MAGIC))


def is_tar(head: Any) -> bool:
    """torch tries this format, from before 0.2, first. It unpacks the file, links included, to disk."""
    import tarfile

    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


@contextmanager
def native_archive(source: Any) -> Iterator[Any]:
    """torch's own zip reader, for the questions on which we must not disagree with it."""
    with opened(source) as stream, torch.serialization._open_zipfile_reader(stream) as archive:
        yield archive


def is_torchscript(source: Any) -> bool:
    """Whether torch would take this zip file for TorchScript."""
    recognizes = getattr(torch.serialization, "_is_torchscript_zip", None)
    if recognizes is None:
        return False
    with native_archive(source) as archive:
        return recognizes(archive)


def torch_list(name: str) -> Dict[str, Any]:
    """One of the lists of torch's `weights_only`, if this release has it."""
    return (find("torch._weights_only_unpickler." + name) or dict)()
