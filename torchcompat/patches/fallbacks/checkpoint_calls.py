"""Deciding who reads a file, from the arguments of `torch.load` and the file's first bytes."""

import inspect
import io
import os
import pickle
import warnings
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, Callable, Tuple

import torch

from ...engine import DECLINED, Args, Function, Kwargs, Releases, argument, find, running, with_argument
from . import checkpoint_files as files
from .checkpoint_names import forgiving_pickle
from .checkpoint_trust import torch_list

Fire = Callable[[], None]

_FORCE = "TORCH_FORCE_WEIGHTS_ONLY_LOAD"
_FORCE_NOT = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"
_PICKLE_OPTIONS = ("encoding", "errors", "fix_imports")


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "y", "yes", "true")


@lru_cache(maxsize=None)
def _native(keyword: str) -> bool:
    return keyword in inspect.signature(torch.serialization.load).parameters


def _pickle_module(args: Args, kwargs: Kwargs) -> Any:
    return argument(args, kwargs, 2, "pickle_module")


def _refuses_by_default(args: Args, kwargs: Kwargs) -> bool:
    """Whether torch would restrict this call though nobody asked it to."""
    default = find("torch.serialization._default_to_weights_only")
    asked = kwargs.get("weights_only") is not None or _is_set(_FORCE) or _is_set(_FORCE_NOT)
    return default is not None and not asked and default(_pickle_module(args, kwargs))


def _unrestricted(args: Args, kwargs: Kwargs) -> bool:
    """Whether this call would get plain pickle from bare torch."""
    module = _pickle_module(args, kwargs)
    if not (module is None or module is pickle or getattr(module, "unrestricted", False)):
        return False
    forced = _native("weights_only") and _is_set(_FORCE)
    return not (kwargs.get("weights_only") or forced or _refuses_by_default(args, kwargs))


def load_moved_names(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    if not _unrestricted(args, kwargs):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 2, "pickle_module", forgiving_pickle(fire))
    return original(*args, **kwargs)


def load_torchscript(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    source = argument(args, kwargs, 0, "f")
    if not (_unrestricted(args, kwargs) and files.is_zip(files.first_bytes(source))):
        return DECLINED
    try:
        if not files.is_torchscript(source):
            return DECLINED
    except (RuntimeError, OSError):
        return DECLINED
    fire()
    warnings.warn("torch.load was given a TorchScript archive, and passes it to torch.jit.load", stacklevel=4)
    return find("torch.jit._serialization.load")(source, map_location=argument(args, kwargs, 1, "map_location"))


def load_restricted(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    if not _refuses_by_default(args, kwargs):
        return DECLINED
    source = argument(args, kwargs, 0, "f")
    head = files.first_bytes(source)
    if files.is_zip(head):
        if _left_to_torch(source):
            return DECLINED
    elif head is None or not files.is_pre_zip(head) or files.is_tar(head):
        return DECLINED
    content = _restricted(original, args, {**kwargs, "weights_only": False}, weights_only=False)
    fire()
    return content


def _left_to_torch(source: Any) -> bool:
    """Whether torch's own restricted loader opens this zip file, or has the right error for it."""
    try:
        with files.native_archive(source) as archive:
            if torch.serialization._is_torchscript_zip(archive):
                return True
            index = archive.get_record("data.pkl")
    except (RuntimeError, OSError):
        return True
    try:
        named = find("torch._weights_only_unpickler.get_globals_in_pkl")(io.BytesIO(index))
    except Exception:  # It knows only the instructions that torch's loader does.
        return False
    added = torch_list("_get_user_allowed_globals")
    return all(
        # torch cannot fill a container of the user's, even one that it was told to allow.
        name in added and not (isinstance(added[name], type) and issubclass(added[name], (dict, list)))
        for name in named.difference(torch_list("_get_allowed_globals"))
    )


def _restricted(load: Function, args: Args, kwargs: Kwargs, weights_only: bool) -> Any:
    from .checkpoint_unpickler import RestrictedPickle

    module = RestrictedPickle(files.describe(argument(args, kwargs, 0, "f")), weights_only)
    args, kwargs = with_argument(args, kwargs, 2, "pickle_module", module)
    content = load(*args, **kwargs)
    module.check_sparse_tensors()
    return content


def _without_new_keywords(args: Args, kwargs: Kwargs) -> Tuple[Kwargs, bool]:
    """The keywords that this release takes, and whether `weights_only` is ours to honour."""
    weights_only = bool(kwargs.get("weights_only")) and not _native("weights_only")
    if weights_only and _pickle_module(args, kwargs) is not None:
        raise RuntimeError("weights_only=True cannot be combined with a pickle_module")
    return {k: v for k, v in kwargs.items() if k not in ("weights_only", "mmap") or _native(k)}, weights_only


def _needs_our_zip_reader(source: Any) -> bool:
    if not (running(Releases(before="1.5")) and files.is_zip(files.first_bytes(source))):
        return False
    from .checkpoint_zip import is_recent

    return is_recent(source)


def _read_zip(f: Any, map_location: Any = None, pickle_module: Any = None, **options: Any) -> Any:
    from .checkpoint_zip import load

    return load(f, map_location, forgiving_pickle() if pickle_module in (None, pickle) else pickle_module, **options)


def load_zip(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    source = argument(args, kwargs, 0, "f")
    if not _needs_our_zip_reader(source):
        if not (isinstance(source, os.PathLike) and files.is_zip(files.first_bytes(source))):
            return DECLINED
        fire()
        args, kwargs = with_argument(args, kwargs, 0, "f", os.fspath(source))  # torch's reader takes it for a stream.
        return original(*args, **kwargs)
    fire()
    kwargs, weights_only = _without_new_keywords(args, kwargs)
    return _restricted(_read_zip, args, kwargs, weights_only) if weights_only else _read_zip(*args, **kwargs)


def load_keywords(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    known, weights_only = _without_new_keywords(args, kwargs)
    binds_options = not _native("pickle_load_args") and any(name in known for name in _PICKLE_OPTIONS)
    if len(known) == len(kwargs) and not binds_options:
        return DECLINED
    fire()
    load = partial(_with_bound_options, original) if binds_options else original
    if not weights_only:
        return load(*args, **known)
    _refuse_other_formats(argument(args, kwargs, 0, "f"))
    return _restricted(load, args, known, weights_only)


def _refuse_other_formats(source: Any) -> None:
    """torch reads these two without asking the `pickle_module`."""
    head = files.first_bytes(source)
    if head is None:
        return
    if files.is_tar(head) or (
        files.is_zip(head) and not _needs_our_zip_reader(source) and files.is_torchscript(source)
    ):
        kind = "tar" if files.is_tar(head) else "TorchScript"
        raise RuntimeError("weights_only=True cannot open a {} archive".format(kind))


def _with_bound_options(load: Function, *args: Any, **kwargs: Any) -> Any:
    """1.0 passes nothing on to pickle."""
    options = {name: kwargs.pop(name) for name in _PICKLE_OPTIONS if name in kwargs}
    module = _pickle_module(args, kwargs) or forgiving_pickle()
    bound = SimpleNamespace(Unpickler=partial(module.Unpickler, **options), load=partial(module.load, **options))
    args, kwargs = with_argument(args, kwargs, 2, "pickle_module", bound)
    return load(*args, **kwargs)


def save_keywords(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    if len(args) != 5 and "_use_new_zipfile_serialization" not in kwargs:
        return DECLINED
    fire()
    return _save(original, *args, **kwargs)


def _save(
    original: Function,
    obj: Any,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = torch.serialization.DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = False,
) -> None:
    from .checkpoint_zip import save

    (save if _use_new_zipfile_serialization else original)(obj, f, pickle_module, pickle_protocol)
