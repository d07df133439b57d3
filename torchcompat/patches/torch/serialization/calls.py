"""Deciding who reads a file, from the arguments of `torch.load` and the file's first bytes."""

import inspect
import os
import pickle
import warnings
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, Callable, Optional, Tuple

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, argument, find, running, with_argument
from torchcompat.engine.collector import PausedCollector

from . import files
from .moved import forgiving_pickle

Fire = Callable[[], None]
#: Who restricts a call: torch, when nobody said otherwise; the program; or a variable, which overrules us too.
BY_DEFAULT, ASKED, FORCED = "by default", "asked", "forced"
_NEW_KEYWORDS, _PICKLE_OPTIONS = ("weights_only", "mmap"), ("encoding", "errors", "fix_imports")


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "y", "yes", "true")


@lru_cache(maxsize=None)
def _native(keyword: str) -> bool:
    return keyword in inspect.signature(torch.serialization.load).parameters


def _pickle_module(args: Args, kwargs: Kwargs) -> Any:
    return argument(args, kwargs, 2, "pickle_module")


def _restriction(load: Function, args: Args, kwargs: Kwargs) -> Optional[str]:
    """A program may have given `load` a default of its own, which counts as asking."""
    if _native("weights_only") and _is_set("TORCH_FORCE_WEIGHTS_ONLY_LOAD"):
        return FORCED
    own_default = getattr(inspect.signature(load).parameters.get("weights_only"), "default", None)
    wanted = kwargs.get("weights_only", None if own_default is inspect.Parameter.empty else own_default)
    if wanted is not None:
        return ASKED if wanted else None
    default = find("torch.serialization._default_to_weights_only")
    restricts = default and default(_pickle_module(args, kwargs)) and not _is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    return BY_DEFAULT if restricts else None


def _unrestricted(load: Function, args: Args, kwargs: Kwargs) -> bool:
    """Whether this call would get plain pickle from bare torch."""
    module = _pickle_module(args, kwargs)
    is_plain = module is None or module is pickle or getattr(module, "unrestricted", False)
    return is_plain and not _restriction(load, args, kwargs)


def load_moved_names(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    if not _unrestricted(original, args, kwargs):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 2, "pickle_module", forgiving_pickle(fire))
    return original(*args, **kwargs)


def load_torchscript(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    source = argument(args, kwargs, 0, "f")
    if not (_unrestricted(original, args, kwargs) and files.is_zip(files.first_bytes(source))):
        return DECLINED
    try:
        if not files.is_torchscript(source):
            return DECLINED
    except (RuntimeError, OSError):
        return DECLINED
    fire()
    warnings.warn("torch.load was given a TorchScript archive, and passes it to torch.jit.load", stacklevel=4)
    return find("torch.jit._serialization.load")(source, map_location=argument(args, kwargs, 1, "map_location"))


def _load_or_take_over(restriction: str, original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    """torch's own restricted loader comes first, unless it is sure to refuse the file. Ours comes second."""
    source = argument(args, kwargs, 0, "f")
    if _restriction(original, args, kwargs) != restriction or _pickle_module(args, kwargs):
        return DECLINED
    head = files.first_bytes(source)
    if not (files.is_zip(head) or files.is_pre_zip(head)):
        return DECLINED
    with PausedCollector():  # Our imports and scan would set off a full collection, which takes a tenth of a second.
        return _load_restricted(restriction, original, args, kwargs, fire)


def _load_restricted(restriction: str, original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    from . import restricted

    source = argument(args, kwargs, 0, "f")
    start, said = files.position(source), ""
    names = set() if restriction == ASKED else restricted.names_if_torch_may_open(source)
    if not _is_pickled(source):
        return DECLINED
    if names is not None:
        try:
            return original(*args, **kwargs)
        except Exception as error:
            # With names that the program has added, torch's loader can fail in other ways on a file that we open.
            if not isinstance(error, pickle.UnpicklingError) and names <= set(files.torch_list("_get_allowed_globals")):
                raise
            said = str(error) + "\n\n" if restriction == ASKED else ""
        if not files.is_path(source):
            source.seek(start)
    load = _without_discarding if running(Releases(since="1.13", before="2.0")) else original
    content = restricted.load(load, args, {**kwargs, "weights_only": False}, restriction == ASKED, said)
    fire()
    return content


load_restricted, load_trusted = partial(_load_or_take_over, BY_DEFAULT), partial(_load_or_take_over, ASKED)


def _is_pickled(source: Any) -> bool:
    """torch reads TorchScript and tar archives without asking the `pickle_module`."""
    head = files.first_bytes(source)
    try:
        return (
            not files.is_torchscript(source)
            if files.is_zip(head)
            else files.is_pre_zip(head) and not files.is_tar(head)
        )
    except (RuntimeError, OSError):
        return False


def _without_discarding(f: Any, map_location: Any = None, pickle_module: Any = None, **options: Any) -> Any:
    """1.13's `load` puts plain pickle in the place of any `pickle_module`."""
    options = {"encoding": "utf-8", **{name: value for name, value in options.items() if name not in _NEW_KEYWORDS}}
    if files.is_zip(files.first_bytes(f)):
        with files.native_archive(f) as archive:
            return torch.serialization._load(archive, map_location, pickle_module, **options)
    with torch.serialization._open_file_like(f, "rb") as stream:
        return torch.serialization._legacy_load(stream, map_location, pickle_module, **options)


def _weights_only(load: Function, args: Args, kwargs: Kwargs) -> Any:
    """For a release that has no restricted loader of its own."""
    from . import restricted

    return restricted.load(load, args, kwargs, weights_only=True)


def _without_new_keywords(args: Args, kwargs: Kwargs) -> Tuple[Kwargs, bool]:
    """The keywords that this release takes, and whether `weights_only` is ours to honour."""
    weights_only = bool(kwargs.get("weights_only")) and not _native("weights_only")
    if weights_only and _pickle_module(args, kwargs) is not None:
        raise RuntimeError("weights_only=True cannot be combined with a pickle_module")
    return {k: v for k, v in kwargs.items() if k not in _NEW_KEYWORDS or _native(k)}, weights_only


def _needs_our_zip_reader(source: Any) -> bool:
    if not (running(Releases(before="1.5")) and files.is_zip(files.first_bytes(source))):
        return False
    from .zip_format import is_recent

    return is_recent(source)


def _read_zip(f: Any, map_location: Any = None, pickle_module: Any = None, **options: Any) -> Any:
    from .zip_format import load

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
    return _weights_only(_read_zip, args, kwargs) if weights_only else _read_zip(*args, **kwargs)


def load_keywords(original: Function, args: Args, kwargs: Kwargs, fire: Fire) -> Any:
    known, weights_only = _without_new_keywords(args, kwargs)
    binds_options = not _native("pickle_load_args") and any(name in known for name in _PICKLE_OPTIONS)
    if len(known) == len(kwargs) and not binds_options:
        return DECLINED
    fire()
    load = partial(_with_bound_options, original) if binds_options else original
    if not weights_only:
        return load(*args, **known)
    source = argument(args, kwargs, 0, "f")
    head = files.first_bytes(source)
    if head and (
        files.is_tar(head) or files.is_zip(head) and not _needs_our_zip_reader(source) and not _is_pickled(source)
    ):
        raise RuntimeError("weights_only=True cannot open a tar, TorchScript or damaged archive")
    return _weights_only(load, args, known)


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
    from .zip_format import save

    (save if _use_new_zipfile_serialization else original)(obj, f, pickle_module, pickle_protocol)
