"""The restricted unpickler.

A list of names is not enough: a pickle can also call any object that it has made, and set
attributes on any class that it has named. So this builds on pickle's Python implementation,
where each of those instructions can be checked.
"""

import inspect
import pickle
import sys
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections import deque
from pickle import UnpicklingError
from typing import IO, Any, Callable, Dict, List, Optional, Tuple

import torch

from ...engine import Args, Function, Kwargs, find
from . import checkpoint_names as names
from .checkpoint_rights import CALL, CREATE, HOLD, TRUSTED, is_storage_type, look_up
from .checkpoint_sparse import check_indices
from .checkpoint_trust import refusal

_Base: Any = pickle._Unpickler


class _Refused:
    """Stands for a refused global, and for whatever would have been built after it."""

    def __init__(self, name: Optional[Tuple[str, str]] = None):
        self.name = name


def _latin1(text: Any, encoding: Any) -> bytes:
    """How protocol 2 spells bytes. Any other encoding would be imported by its name."""
    if type(text) is not str or encoding not in ("latin1", "latin-1"):
        raise UnpicklingError("the checkpoint names an encoding other than latin1")
    return text.encode("latin1")


def _check_attributes(kind: type, state: Any) -> None:
    """Attributes are data. They may not take the place of a method, or of Python's machinery."""
    for part in state if type(state) is tuple else [state]:
        if not (part is None or isinstance(part, dict)):
            raise UnpicklingError("the checkpoint gives a {} something other than attributes".format(kind.__name__))
        for name, value in dict.items(part or {}):
            replaces = type(name) is str and callable(value) and callable(getattr(kind, name, None))
            if replaces or type(name) is not str or (name.startswith("__") and name.endswith("__")):
                raise UnpicklingError("the checkpoint sets {!r} on a {}".format(name, kind.__name__))


class Unpickler(_Base):  # type: ignore[misc]
    """After the first refused name nothing more is built. The rest is read only to name the others."""

    dispatch = dict(_Base.dispatch)
    loader: "RestrictedPickle"

    def __init__(self, file: IO[bytes], **options: Any):
        super().__init__(file, **options)
        # Both are keyed by id(), and hold the object so that the id stays its own.
        self._rights: Dict[int, Tuple[Any, int]] = {}
        self._unfinished: Dict[int, Tuple[Any, int]] = {}
        self._refused: Dict[Tuple[str, str], bool] = {}

    def load(self) -> Any:
        try:
            content = super().load()
        except KeyError as error:
            raise UnpicklingError("the checkpoint is corrupt: no instruction or entry {}".format(error)) from error
        if self._refused:
            raise refusal(self.loader.source, self._refused, self.loader.weights_only)
        return content

    def find_class(self, module: str, name: str) -> Any:
        if self.proto < 3:
            module, name = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))
        found, right = self._look_up(module, name)
        if found is None:
            self._refused.setdefault((module, name), False)
            return _Refused((module, name))
        self._rights[id(found)] = found, max(right, self._right(found))
        return found

    def _look_up(self, module: str, name: str) -> Tuple[Any, int]:
        checked = {
            "_codecs.encode": _latin1,
            "copyreg._reconstructor": self._reconstruct,
            "torch._utils._rebuild_parameter_with_state": self._parameter_with_state,
            "torch.tensor._rebuild_from_type": self._tensor_of_type,
            "torch._tensor._rebuild_from_type": self._tensor_of_type,
            "torch._tensor._rebuild_from_type_v2": self._tensor_of_type,
        }
        ours = None if "." in name else checked.get(module + "." + name)
        return (ours, CALL) if ours else look_up(module, name, self.loader.weights_only)

    def _right(self, value: Any) -> int:
        return self._rights.get(id(value), (None, HOLD))[1]

    def _require(self, right: int, value: Any, args: Any, kwargs: Any = None) -> None:
        if self._right(value) < right:
            what = value.__name__ if inspect.isroutine(value) or isinstance(value, type) else type(value).__name__
            raise UnpicklingError("the checkpoint calls {}, which it may only hold".format(what))
        if type(args) is not tuple or not (kwargs is None or type(kwargs) is dict):
            raise UnpicklingError("the checkpoint is corrupt: a call's arguments are not a tuple")
        if self._right(value) == TRUSTED:
            return
        # dict(layer) would read attributes of the layer under names that the file chose.
        if kwargs or any(isinstance(each, torch.nn.Module) for each in args):
            raise UnpicklingError("the checkpoint passes a layer or keywords to a constructor")
        if isinstance(value, type) and issubclass(value, (str, bytes, bytearray)) and len(args) > 1:
            _latin1(*args)

    def _made(self, value: Any) -> Any:
        if not (isinstance(value, type) or inspect.ismodule(value) or id(value) in self._rights):
            self._unfinished[id(value)] = value, len(self.memo)
        return value

    def _call(self, function: Any, args: Args) -> Any:
        if self._refused:
            return _Refused()
        if function is type and type(args) is tuple and len(args) == 1 and args[0] is None:
            return type(None)  # How pickle spells this class, which HParams keeps for a default of None.
        self._require(CALL, function, args)
        result = function(*args)
        if isinstance(result, torch.Tensor) and "sparse" in str(result.layout):
            self.loader.sparse.append(result)
        return self._made(result)

    def _create(self, kind: Any, args: Args, kwargs: Kwargs) -> Any:
        if self._refused:
            if isinstance(kind, _Refused) and kind.name:
                self._refused[kind.name] = True
            return _Refused()
        self._require(CREATE, kind, args, kwargs)
        if not isinstance(kind, type):
            raise UnpicklingError("the checkpoint is corrupt: it makes an instance of something that is no class")
        return self._made(kind.__new__(kind, *args, **kwargs))  # type: ignore[call-overload]

    def _reconstruct(self, kind: Any, base: Any, state: Any) -> Any:
        """How protocols 0 and 1 make an object."""
        self._require(CREATE, kind, (state,))
        if base is object:
            return object.__new__(kind)
        if not any(base is plain for plain in (dict, list, set, tuple, str, int, float)):
            raise UnpicklingError("the checkpoint builds an object on a base that is not plain data")
        made = base.__new__(kind, state)
        if base in (dict, list, set):
            base.__init__(made, state)
        return made

    def _parameter_with_state(self, data: Any, requires_grad: Any, hooks: Any, state: Any) -> Any:
        _check_attributes(torch.nn.Parameter, state)
        return names.parameter_with_state(data, requires_grad, hooks, state)

    def _tensor_of_type(self, rebuild: Function, kind: Any, args: Args, state: Any) -> Any:
        tensor = self._call(rebuild, args)
        if not (isinstance(tensor, torch.Tensor) and isinstance(kind, type) and issubclass(kind, torch.Tensor)):
            raise UnpicklingError("the checkpoint rebuilds a tensor from something else")
        if self._right(kind) < TRUSTED:
            _check_attributes(kind, state)
        finish = find("torch._tensor._rebuild_from_type_v2") or names.tensor_of_type
        return finish(lambda: tensor, kind, (), state)

    def _instantiate(self, kind: Any, args: List[Any]) -> None:
        """Python 2's old-style classes."""
        self.append(self._call(kind, tuple(args)) if args else self._create(kind, (), {}))

    def get_extension(self, code: int) -> None:
        # pickle caches these for the whole process, past any find_class.
        raise UnpicklingError("the checkpoint names a global by an extension code")

    def load_reduce(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = self._call(self.stack[-1], args)

    def load_newobj(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = self._create(self.stack[-1], args, {})

    def load_newobj_ex(self) -> None:
        kwargs, args = self.stack.pop(), self.stack.pop()
        self.stack[-1] = self._create(self.stack[-1], args, kwargs)

    def load_build(self) -> None:
        target, state = self.stack[-2:]
        if self._refused:
            self.stack.pop()
            return
        if id(target) not in self._unfinished:
            raise UnpicklingError("the checkpoint changes an object that it did not just create")
        _, memo_key = self._unfinished.pop(id(target))
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(target, numpy.dtype):
            self._replace_dtype(memo_key)
            return
        if self._right(type(target)) < TRUSTED:
            if numpy and isinstance(target, numpy.ndarray):
                from .checkpoint_numpy import check_array_state

                check_array_state(target, state)
            elif not isinstance(target, torch.Tensor):
                _check_attributes(type(target), state)
        super().load_build()

    def _replace_dtype(self, memo_key: int) -> None:
        """An array may already use the draft, so it is never changed in place."""
        from .checkpoint_numpy import finished_dtype

        state, draft = self.stack.pop(), self.stack.pop()
        self.append(finished_dtype(draft, state))
        for key in (memo_key, memo_key + 1):  # Python 2 counted from 1.
            if self.memo.get(key) is draft:
                self.memo[key] = self.stack[-1]

    def load_binpersid(self) -> None:
        saved_id = self.stack.pop()
        if type(saved_id) is not tuple or len(saved_id) < 2:
            raise UnpicklingError("the checkpoint is corrupt: a storage has no valid id")
        if saved_id[0] in ("module", b"module"):
            # torch would compare the class with its saved source, and may write the difference to a file.
            self.append(saved_id[1])
        elif self._refused:
            self.append(_Refused())
        elif is_storage_type(saved_id[1]):
            self.append(self.persistent_load(saved_id))
        else:
            raise UnpicklingError("the checkpoint is corrupt: a storage has no valid type")

    def load_persid(self) -> None:
        raise UnpicklingError("the checkpoint has an id in text form, which torch.save cannot have written")


def _filling(opcode: bytes, containers: Any, count: Optional[int]) -> Callable[[Any], None]:
    """An instruction that adds `count` items, or all since the mark, to a container."""
    fill = _Base.dispatch[opcode[0]]

    def checked(self: Any) -> None:
        target = self.metastack[-1][-1] if count is None else self.stack[-1 - count]
        if self._refused and count is None:
            self.pop_mark()
        elif self._refused and count:
            del self.stack[-count:]
        elif isinstance(target, containers) or self._right(type(target)) == TRUSTED:
            fill(self)
        else:
            raise UnpicklingError("the checkpoint adds items to a {}".format(type(target).__name__))

    return checked


Unpickler.dispatch.update(
    (opcode[0], instruction)
    for opcode, instruction in {
        pickle.REDUCE: Unpickler.load_reduce,
        pickle.NEWOBJ: Unpickler.load_newobj,
        pickle.NEWOBJ_EX: Unpickler.load_newobj_ex,
        pickle.BUILD: Unpickler.load_build,
        pickle.BINPERSID: Unpickler.load_binpersid,
        pickle.PERSID: Unpickler.load_persid,
        pickle.APPEND: _filling(pickle.APPEND, (list, deque), 1),
        pickle.APPENDS: _filling(pickle.APPENDS, (list, deque), None),
        pickle.SETITEM: _filling(pickle.SETITEM, dict, 2),
        pickle.SETITEMS: _filling(pickle.SETITEMS, dict, None),
        pickle.ADDITEMS: _filling(pickle.ADDITEMS, set, None),
    }.items()
)


class RestrictedPickle:
    """The `pickle_module` for one load. `source` names the file in errors."""

    def __init__(self, source: str, weights_only: bool = False):
        self.__name__ = "restricted pickle"
        self.source = source
        self.weights_only = weights_only
        self.sparse: List[Any] = []
        self.Unpickler = type("Unpickler", (Unpickler,), {"loader": self})

    def load(self, file: IO[bytes], **options: Any) -> Any:
        return self.Unpickler(file, **options).load()

    def check_sparse_tensors(self) -> None:
        """Only after the load: a pre-zip file fills in the indices last of all."""
        while self.sparse:
            check_indices(self.sparse.pop())
