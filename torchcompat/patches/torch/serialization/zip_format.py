"""The zip checkpoint format, for releases that lack it.

One folder holds `data.pkl`, the raw bytes of each storage as `data/<key>`, and `version`.
"""

import ctypes
import io
import struct
import sys
import zipfile
from typing import IO, Any, Dict, Optional, Tuple

import torch

from . import files

_FORMAT_VERSION = 3
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and of the padding.
_ALIGNMENT = 64  # So that later releases can map the storages.
_CHUNK = 1 << 24


def is_recent(source: Any) -> bool:
    """Whether this zip file is a whole checkpoint of 1.6 or later. 1.4 reads its own, earlier form."""
    try:
        with files.opened(source) as stream:
            archive = _Archive(stream)
            version = archive.read("version") or archive.read(".data/version") or b"0"
            is_checkpoint = "data.pkl" in archive.records and "constants.pkl" not in archive.records
            return is_checkpoint and int(version) >= _FORMAT_VERSION
    except (zipfile.BadZipFile, ValueError):
        return False


class _Archive:
    def __init__(self, stream: Any):
        self.stream = stream
        self.directory = zipfile.ZipFile(stream)
        self.records = {entry.filename.partition("/")[2]: entry for entry in self.directory.infolist()}

    def read(self, name: str) -> bytes:
        if name not in self.records:
            return b""
        return self._open(self.records[name]).read(self.records[name].file_size)

    def storage(self, kind: Any, key: str, count: int) -> Any:
        entry = self.records.get("data/{}".format(key))
        if entry is None or entry.file_size != count * kind().element_size():
            raise RuntimeError("the checkpoint is corrupt: storage {!r} is missing or has the wrong size".format(key))
        storage = kind(count)
        reader, space = self._open(entry), _memory(storage)
        while len(space):
            filled = reader.readinto(space[:_CHUNK])
            if not filled:
                raise RuntimeError("the checkpoint is truncated: storage {!r} ends early".format(key))
            space = space[filled:]
        return storage

    def _open(self, entry: zipfile.ZipInfo) -> Any:
        if entry.compress_type != zipfile.ZIP_STORED or not hasattr(self.stream, "readinto"):
            return self.directory.open(entry)
        # zipfile would copy each byte twice, and insist on a checksum that torch may leave out.
        self.stream.seek(entry.header_offset)
        self.stream.seek(sum(_LOCAL_HEADER.unpack(self.stream.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
        return self.stream


def _memory(storage: Any) -> memoryview:
    size = storage.size() * storage.element_size()
    return memoryview((ctypes.c_char * size).from_address(storage.data_ptr()) if size else b"").cast("B")


def _placed(storage: Any, saved_on: str, map_location: Any) -> Any:
    if callable(map_location):
        placed = map_location(storage, saved_on)
        if placed is not None:
            return placed
    elif isinstance(map_location, dict):
        saved_on = map_location.get(saved_on, saved_on)
    elif map_location is not None:
        saved_on = str(map_location)
    return torch.serialization.default_restore_location(storage, saved_on)


def load(source: Any, map_location: Any, pickle_module: Any, **options: Any) -> Any:
    with files.opened(source) as stream:
        archive = _Archive(stream)
        if (archive.read("byteorder").decode() or "little") != sys.byteorder:
            raise RuntimeError("this torch cannot read a checkpoint from a machine with another byte order")
        storages: Dict[Tuple[Any, str], Any] = {}

        def storage_for(saved_id: Tuple[Any, ...]) -> Any:
            _, kind, key, location, count = saved_id
            if (kind, key) not in storages:
                storages[kind, key] = _placed(archive.storage(kind, key, count), location, map_location)
            return storages[kind, key]

        unpickler = pickle_module.Unpickler(io.BytesIO(archive.read("data.pkl")), **{"encoding": "utf-8", **options})
        unpickler.persistent_load = storage_for
        return unpickler.load()


def save(content: Any, target: Any, pickle_module: Any, protocol: int) -> None:
    storages: Dict[int, Tuple[str, Any]] = {}

    def saved_id(item: Any) -> Optional[Tuple[Any, ...]]:
        if not torch.is_storage(item):
            return None
        key, _ = storages.setdefault(item._cdata, (str(len(storages)), item))
        kind = torch.serialization.normalize_storage_type(type(item))
        return "storage", kind, key, torch.serialization.location_tag(item), item.size()

    index = io.BytesIO()
    pickler = pickle_module.Pickler(index, protocol=protocol)
    pickler.persistent_id = saved_id
    pickler.dump(content)
    if files.is_path(target):
        with open(target, "wb") as stream:
            _write(stream, index, storages)
    else:
        _write(target, index, storages)


def _write(stream: IO[bytes], index: io.BytesIO, storages: Dict[int, Tuple[str, Any]]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        _add(archive, "data.pkl", index.getbuffer())
        for key, storage in storages.values():
            on_host = storage.cpu()
            _add(archive, "data/" + key, _memory(on_host))
        _add(archive, "byteorder", sys.byteorder.encode())
        _add(archive, "version", b"%d\n" % _FORMAT_VERSION)


def _add(archive: Any, name: str, data: Any) -> None:
    entry = zipfile.ZipInfo("archive/" + name)
    large = len(data) >= zipfile.ZIP64_LIMIT
    # The padding is an extra field with a 4-byte header. A large record has another, of 20 bytes.
    padding = -(archive.fp.tell() + _LOCAL_HEADER.size + len(entry.filename) + 4 + 20 * large) % _ALIGNMENT
    entry.extra = b"FB" + struct.pack("<H", padding) + bytes(padding)
    with archive.open(entry, "w", force_zip64=large) as record:
        record.write(data)
