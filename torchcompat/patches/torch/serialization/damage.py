"""Saying what a file is, when it is not the checkpoint that the user expected."""

import io
import os
import re
from typing import IO, Any, Callable, Optional

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument

from . import files

_TRUNCATED = "is truncated: the download, the copy or the save did not finish. Fetch or save it again."
_COUNT_BYTES = 8  # Each storage of a pre-zip file starts with its length.
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|meta|\?xml)", re.IGNORECASE)


def load_or_explain(original: Function, args: Args, kwargs: Kwargs, fire: Callable[[], None]) -> Any:
    source = argument(args, kwargs, 0, "f")
    start = files.position(source)
    if start is None:
        return DECLINED
    try:
        return original(*args, **kwargs)
    except Exception as error:
        finding = diagnose(source, start, error)
        if finding:
            fire()
            _reword(error, "{} {}\ntorch said: ".format(files.describe(source), finding))
        raise


def check_bytes_left(original: Function, args: Args, kwargs: Kwargs, fire: Callable[[], None]) -> Any:
    """For `Storage._set_from_file`: raise its error before it starts on a file that is too short."""
    storage, stream, offset, is_real_file = args
    if is_real_file and os.path.isfile(stream.fileno()):
        start = os.lseek(stream.fileno(), 0, os.SEEK_CUR) if offset is None else offset
        end = os.fstat(stream.fileno()).st_size
    elif isinstance(stream, io.BytesIO):
        start, end = stream.tell(), stream.seek(0, io.SEEK_END)
        stream.seek(start)
    else:
        return DECLINED
    missing = start + _COUNT_BYTES + storage.size() * storage.element_size() - end
    if missing > 0:
        raise RuntimeError("unexpected EOF, expected {} more bytes".format(missing))
    return DECLINED


def diagnose(source: Any, start: int, error: Exception) -> Optional[str]:
    if files.position(source) is None:
        return None
    with files.opened(source) as stream:
        stream.seek(start)
        head = files.first_bytes(stream)
        if head is None:
            return None
        if not head:
            return "is empty." if start == 0 else "has nothing left to read. Did you mean to seek(0) first?"
        if head.startswith(b"version https://git-lfs"):
            return "is a Git LFS pointer, not the checkpoint. Run `git lfs pull` in its repository."
        if _MARKUP.match(head):
            return "is an HTML page, not the checkpoint. The download probably met a login or a warning page."
        if files.is_zip(head):
            return None if _has_zip_directory(stream) else _TRUNCATED
        if files.is_pre_zip(head):
            # The storages follow the pickles, and only torch's reader knows how long they should be.
            ran_out = isinstance(error, EOFError) or re.search(r"unexpected EOF|read\(\): fd", str(error))
            is_refused = files.REFUSED in str(error) and "it is corrupt" not in str(error)  # Perhaps for its length.
            return _TRUNCATED if ran_out or not is_refused and _ends_inside_pickles(stream) else None
        return _TRUNCATED if files.ZIP_START.startswith(head) or (len(head) < 32 and head[0] == 0x80) else None


def _has_zip_directory(stream: IO[bytes]) -> bool:
    import zipfile

    return zipfile.is_zipfile(stream)


def _ends_inside_pickles(stream: IO[bytes]) -> bool:
    import pickletools

    try:
        for _ in ("magic number", "version", "system", "content", "storage keys"):
            for _opcode in pickletools.genops(stream):
                pass
    except (ValueError, MemoryError, OverflowError):
        return not stream.read(1)
    return False


def _reword(error: Exception, preface: str) -> None:
    """The exception stays torch's own, so that the caller's `except` still catches it."""
    if isinstance(error, OSError) and error.strerror:
        error.strerror = preface + error.strerror
    elif isinstance(error, UnicodeDecodeError):
        error.reason = preface + error.reason
    else:
        error.args = (preface + str(error),)
