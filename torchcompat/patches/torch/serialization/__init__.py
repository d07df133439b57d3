"""Checkpoints that one release wrote and another must open.

Several patches share `torch.load`, and the user may switch them on in any order, so no
handler relies on its place among them. Their code is imported by the first load.
"""

import inspect
from importlib import import_module
from typing import Any, Iterator, Sequence

from torchcompat.engine.api import (
    Args,
    Call,
    Change,
    CustomRule,
    Function,
    Kwargs,
    Name,
    Patch,
    Releases,
    Wrap,
    find,
    parameters_of,
    patch,
    running,
    supply_missing,
)
from torchcompat.engine.importlib_bootstrap import skip_in_warnings

_LOAD = ("torch.load", "torch.serialization.load")
_SAVE = ("torch.save", "torch.serialization.save")


def _wrap(paths: Sequence[str], owner: Patch, module: str, name: str) -> Wrap:
    """Hand each call to `name(original, args, kwargs, fire)` in a fallback module."""

    def handler(original: Function, args: Args, kwargs: Kwargs) -> Any:
        home = import_module(__package__ + "." + module)
        skip_in_warnings(home.__name__)
        return getattr(home, name)(original, args, kwargs, owner.fire)

    return Wrap(*paths, handler=handler, counted=False, inlined=True)


def _takes(path: str, keyword: str) -> bool:
    return keyword in parameters_of(find(path))


@patch(
    "load-zip",
    errors=[
        "is a zip archive (did you mean to use torch.jit.load()?)",
        "Attempted to read a PyTorch file with version 3, but the maximum supported version for reading is",
        "'PosixPath' object has no attribute 'tell'",
        "'WindowsPath' object has no attribute 'tell'",
    ],
    fix="torch.load reads the zip checkpoints that torch has written since 1.6",
    edit="save the checkpoint again on a newer torch, with _use_new_zipfile_serialization=False",
    before="1.6",  # 1.5 reads them, but not from a pathlib.Path.
)
def load_zip() -> Iterator[Change]:
    yield _wrap(_LOAD, load_zip, "calls", "load_zip")


@patch(
    "load-torchscript",
    errors=["TorchScript archives are no longer supported by torch.load"],
    fix="torch.load(archive, weights_only=False) passes a TorchScript archive to jit.load again",
    edit="load the archive with torch.jit.load",
    since="2.16",
    probed=True,
)
def load_torchscript() -> Iterator[Change]:
    refuses = "jit" not in inspect.unwrap(find("torch.serialization.load")).__code__.co_names
    if refuses and find("torch.serialization._default_to_weights_only") and find("torch.jit._serialization.load"):
        yield _wrap(_LOAD, load_torchscript, "calls", "load_torchscript")


@patch(
    "load-moved-names",
    errors=[
        "No module named 'torch.nn.backends'",
        "No module named 'numpy._core'",
        "No module named 'pathlib._local'",
        "Can't get attribute '_rebuild_parameter_with_state'",
        "cannot instantiate 'WindowsPath' on your system",
        "cannot instantiate 'PosixPath' on your system",
    ],
    fix="names that another release of torch, NumPy or Python wrote into a checkpoint are found in this one",
    edit="save the checkpoint again as a state dict of tensors and plain values",
)
def load_moved_names() -> Iterator[Change]:
    # 1.13's load discards its pickle_module. 2.4 and 2.5, given one, keep quiet about the risks of pickle.
    # The two readers behind it take one in the same position.
    readers = [["torch.serialization._load"], ["torch.serialization._legacy_load"]]
    behind = running(Releases(since="1.13", before="2.0")) or running(Releases(since="2.4", before="2.6"))
    for paths in readers if behind else [list(_LOAD)]:
        yield _wrap(paths, load_moved_names, "calls", "load_moved_names")


@patch(
    "load-restricted",
    errors=[
        "Weights only load failed",
        "Cannot use ``weights_only=True`` with a checkpoint that is not in the zipfile format",
    ],
    fix="a plain torch.load also opens data and what you trust, and refuses every other name",
    edit="save only state dicts and plain values, or pass weights_only=False for a file that you trust",
    since="2.6",
    probed=True,
    patterns=[
        Call(
            "torch.{,serialization.}load",
            without=(None, "weights_only pickle_module"),
            when="the file holds more than tensors and plain values, or predates 1.6",
        ),
        CustomRule("pickled-model"),
    ],
)
def load_restricted() -> Iterator[Change]:
    if find("torch.serialization._default_to_weights_only"):
        yield _wrap(_LOAD, load_restricted, "calls", "load_restricted")


@patch(
    "load-trusted",
    errors=["Weights only load failed"],
    fix="torch.load(weights_only=True) also opens what you trust, and its refusal says what that would take",
    edit="give the classes to torch.serialization.add_safe_globals, or pass weights_only=False for a file of your own",
    since="1.13",
    probed=True,
)
def load_trusted() -> Iterator[Change]:
    if _takes("torch.serialization.load", "weights_only"):
        yield _wrap(_LOAD, load_trusted, "calls", "load_trusted")


@patch(
    "safe-globals",
    errors=["module 'torch.serialization' has no attribute 'safe_globals'", "cannot import name 'add_safe_globals'"],
    fix="add_safe_globals, safe_globals and their kin are supplied, and weights_only=True honours them",
    edit="drop the call: this torch restricts no load unless you ask",
    before="2.5",
    probed=True,
    patterns=[
        Name("torch.serialization.{add get clear}_safe_globals", before="2.4"),
        Name("torch.serialization.safe_globals"),
    ],
)
def patch_safe_globals() -> Iterator[Change]:
    if not find("torch.serialization.safe_globals"):
        from . import safe_globals as supplied

        names = [prefix + "safe_globals" for prefix in ("add_", "get_", "clear_", "")]
        yield from supply_missing("torch.serialization", **{name: getattr(supplied, name) for name in names})


@patch(
    "load-keywords",
    errors=[
        "load() got an unexpected keyword argument",
        "'weights_only' is an invalid keyword argument for",
        "'mmap' is an invalid keyword argument for",
        "__init__() got an unexpected keyword argument 'mmap'",
    ],
    fix="torch.load honours weights_only and encoding, and ignores mmap",
    edit="drop weights_only and mmap",
    before="2.1",
    probed=True,
    keywords="weights_only mmap",
    patterns=[
        Call("torch.{,serialization.}load", keywords="weights_only", before="1.13", edit="drop weights_only"),
        Call("torch.{,serialization.}load", keywords="mmap", edit="drop mmap"),
    ],
)
def load_keywords() -> Iterator[Change]:
    if not _takes("torch.serialization.load", "mmap"):
        yield _wrap(_LOAD, load_keywords, "calls", "load_keywords")


@patch(
    "save-keywords",
    errors=["save() got an unexpected keyword argument '_use_new_zipfile_serialization'"],
    fix="torch.save honours _use_new_zipfile_serialization",
    edit="drop _use_new_zipfile_serialization",
    before="1.4",
    probed=True,
    keywords="_use_new_zipfile_serialization",
    patterns=[Call("torch.{,serialization.}save", keywords="_use_new_zipfile_serialization")],
)
def save_keywords() -> Iterator[Change]:
    if not _takes("torch.serialization.save", "_use_new_zipfile_serialization"):
        yield _wrap(_SAVE, save_keywords, "calls", "save_keywords")


@patch(
    "load-damaged",
    errors=[
        "invalid load key, 'v'",
        "invalid load key, '<'",
        "failed finding central directory",
        "unexpected EOF",
        "Ran out of input",
        "Weights only load failed",
        "Cannot use ``weights_only=True`` with a checkpoint that is not in the zipfile format",
    ],
    fix="torch.load's error says so when the file is truncated, empty, a Git LFS pointer or an HTML page",
    edit="none: fetch the checkpoint again",
)
def load_damaged() -> Iterator[Change]:
    yield _wrap(_LOAD, load_damaged, "damage", "load_or_explain")
    # These releases free a storage that they fail to fill, and crash later when its tensor frees it again.
    if running(Releases(before="1.11")):
        for kind in find("torch._storage_classes"):
            path = "{}.{}._set_from_file".format(kind.__module__, kind.__name__)
            if find(path):
                yield _wrap([path], load_damaged, "damage", "check_bytes_left")


@patch(
    "pickled-modules",
    errors=[
        "object has no attribute 'padding_mode'",
        "object has no attribute '_non_persistent_buffers_set'",
        "object has no attribute '_flat_weights'",
        "object has no attribute 'proj_size'",
        "object has no attribute 'divisor_override'",
        "object has no attribute 'threshold'",
    ],
    fix="a whole module that another release pickled gets the attributes that this release's layers read",
    edit="save model.state_dict(), and load it into a model that your code builds",
)
def patch_pickled_modules() -> Iterator[Change]:
    yield _wrap(["torch.nn.Module.__setstate__"], patch_pickled_modules, "pickled_modules", "set_state")
