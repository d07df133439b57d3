"""The restricted loader. Without trust a load gives data: nothing that can be called, but for `data.HARMLESS`.

torch opens the file and fetches the storages, and is given our unpickler. docs/dev/loader.md has the argument.
"""

import io
import pickle
from contextlib import suppress
from types import SimpleNamespace
from typing import IO, Any, Optional, Set

from torchcompat.engine.api import Args, Function, Kwargs, argument, find, with_argument
from torchcompat.engine.collector import PausedCollector

from .. import files
from .limits import Excessive, Load, Refusal
from .survey import Survey


def load(torch_load: Function, args: Args, kwargs: Kwargs, weights_only: bool, torch_said: str = "") -> Any:
    """`torch_said` is torch's refusal of a call that asked for its restriction. Only the user's trust overrules it."""
    from .tensors import validate_sparse

    source = argument(args, kwargs, 0, "f")
    refusals: Any = (Refusal, EOFError, UnicodeDecodeError) if torch_said else Refusal
    try:
        this_load = Load(source, weights_only, needs_trust=bool(torch_said))
        args, kwargs = with_argument(args, kwargs, 2, "pickle_module", _pickle_module(this_load))
        content = torch_load(*args, **kwargs)
        validate_sparse(this_load)
    except BaseException as error:
        with suppress(Exception):  # It empties torch's list of them, which would otherwise spoil the next load.
            find("torch._utils._validate_loaded_sparse_tensors")()
        if isinstance(error, refusals):
            preface = torch_said or ("Weights only load failed. " if weights_only else "")
            raise _error(source, error, preface) from None
        raise
    return content


def _error(source: Any, reason: BaseException, preface: str = "") -> Exception:
    text = "{}{} {} {}.\nIf the file is your own, load it with weights_only=False."
    return pickle.UnpicklingError(text.format(preface, files.describe(source), files.REFUSED, reason))


def _pickle_module(this_load: Load) -> Any:
    from .builder import Builder
    from .tensors import check_that_all_are_filled

    beside_the_content = [int, int, dict, list]

    class Unpickler:
        #: torch sets this, for the pickle that holds the content.
        persistent_load: Any = None

        def __init__(self, file: IO[bytes], **options: Any):
            self.file, self.options = file, options

        def load(self) -> Any:
            with PausedCollector():
                return Builder(self.file, this_load, self.persistent_load, **self.options).load()

    def load_beside_the_content(file: IO[bytes], **options: Any) -> Any:
        """A pre-zip file has three pickles before its content. The one after it lists the storages that follow."""
        value = Unpickler(file, **options).load()
        if type(value) is not beside_the_content.pop(0):  # torch would print it, however long that takes.
            raise Refusal("it is corrupt outside its content")
        if not beside_the_content:
            check_that_all_are_filled(this_load, value)
        return value

    return SimpleNamespace(__name__="restricted", Unpickler=Unpickler, load=load_beside_the_content)


def names_if_torch_may_open(source: Any) -> Optional[Set[str]]:
    """None if torch's own loader is sure to refuse the file. It would first fetch every tensor before the bad name.

    Raises for an archive that unpacks to too much, before anyone has unpacked it.
    """
    torchs_names = {*files.torch_list("_get_allowed_globals"), *files.torch_list("_get_user_allowed_globals")}
    names: Set[str] = set()

    class TorchRefuses(Exception):
        pass

    class UntilTorchRefuses(Survey):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            names.add(found.path)
            if found.path not in torchs_names:
                raise TorchRefuses
            return found

        def reduce(self, maker: Any, args: Any) -> None:
            self.append(None)  # Only the names count here.

        def persistent_load(self, saved_id: Any) -> None:
            pass

        def skip_frame(self) -> None:
            raise TorchRefuses  # Protocol 4, of which it would also warn.

    is_compressed = False
    try:
        this_load = Load(source, weights_only=True)
        is_compressed = this_load.is_compressed
        if this_load.is_zip:
            with files.native_archive(source) as archive:
                UntilTorchRefuses(io.BytesIO(archive.get_record("data.pkl")), this_load).load()
        else:
            with files.opened(source) as stream:
                for _ in ("magic number", "version", "system", "content"):
                    UntilTorchRefuses(stream, this_load).load()
    except TorchRefuses:
        return None
    except Refusal as error:  # torch has no limits, and its own words for a damaged file.
        if is_compressed or isinstance(error, Excessive):
            raise _error(source, error) from None
    except (EOFError, RuntimeError, OSError):
        pass
    return names
