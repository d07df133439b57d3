"""Making the objects, in one pass: data through our constructors, and what is trusted as pickle would."""

import copyreg
import operator
import pickle
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from types import SimpleNamespace
from typing import IO, Any, Dict, List, Optional

from torchcompat.engine.api import Args, Function

from . import data, tensors, trust, values
from .instructions import Name, Reader
from .limits import Load, Refusal, expect
from .survey import Survey


class Builder(Reader):
    def __init__(self, file: IO[bytes], this_load: Load, fetch_storage: Optional[Function], **options: Any):
        super().__init__(file, this_load, **options)
        self._fetch_storage, self._start = fetch_storage, file.tell()
        self._storages: Dict[Any, Any] = {}
        self._admitted: Optional[Dict[str, Any]] = None
        if this_load.needs_trust and fetch_storage:
            self._admit()

    def _admit(self) -> Dict[str, Any]:
        """Each name that is no data, or a refusal of them all. So a refused file has run no trusted code."""
        if self._fetch_storage is None:  # A refusal of the content could not have told of the names here.
            raise Refusal("it names code outside its content")
        if self._admitted is None:
            here = self.file.tell()
            self.file.seek(self._start)
            survey = Survey(self.file, self.this_load)
            survey.load()
            self.file.seek(here)
            self.is_in_other_code = True  # It imports what the user trusts.
            self._admitted = trust.admit(survey.uses, self.this_load)
            self.is_in_other_code = False
        return self._admitted

    def _run_other_code(self, function: Function, *args: Any) -> Any:
        self.is_in_other_code = True
        result = function(*args)
        self.is_in_other_code = False
        return result

    def _constructor_for(self, name: Name) -> Optional[Function]:
        """A name of data keeps our constructor, even if it is trusted."""
        if name.construct is None and data.constructor_for(name):
            if not data.is_allowed(name, self.this_load.weights_only):
                self._admit()[name.path]
            name.construct = data.constructor_for(name)
        return name.construct

    def value_of(self, name: Name) -> Any:
        value = data.harmless_value(name) if data.is_allowed(name, self.this_load.weights_only) else None
        return self._admit()[name.path] if value is None else value

    def call(self, name: Name, args: Args) -> Any:
        construct = self._constructor_for(name)
        if construct:
            return construct(self.this_load, *args)
        self.this_load.spend(len(args))
        made = self._run_other_code(self._admit()[name.path], *args)
        return self.this_load.awaiting_state(made, set_state_as_pickle_does)

    def create(self, name: Name, args: Args, keywords: Dict[str, Any]) -> Any:
        if self._constructor_for(name):
            if keywords:
                raise TypeError("keywords for " + name.path)
            return self.call(name, args)
        cls = self._admit()[name.path]
        self.this_load.spend(len(args) + len(keywords))
        made = self._run_other_code(lambda: cls.__new__(cls, *args, **keywords))
        return self.this_load.awaiting_state(made, set_state_as_pickle_does)

    def create_on(self, name: Name, base: Name, content: Any) -> Any:
        if self._constructor_for(name):
            return self.call(name, (content,))
        cls = self._admit()[name.path]
        bases = {"builtins." + each.__name__: each for each in cls.__mro__ if each.__module__ == "builtins"}
        if base.path not in bases:
            raise TypeError("{} is no built-in base of {}".format(base.path, name.path))
        made = self._run_other_code(copyreg._reconstructor, cls, bases[base.path], content)  # type: ignore[attr-defined]
        return self.this_load.awaiting_state(made, set_state_as_pickle_does)

    def storage(self, kind: Name, fields: List[Any]) -> Any:
        """Each is fetched once. torch would unpack some again at every mention, such as one for the meta device."""
        plain = [each for field in fields for each in (field[:4] if type(field) is tuple else [field])]
        if any(sys.getsizeof(expect(each, str, bytes, int, values.NONE)) > 200 for each in plain):
            raise ValueError("the id of a storage")
        mention = (kind.path, *map(str, plain))
        if mention not in self._storages:
            saved_id = tensors.checked_storage_id(self.this_load, kind, *fields)
            if self._fetch_storage is None:
                raise ValueError("a storage outside the content")
            self._storages[mention] = self._run_other_code(self._fetch_storage, saved_id)
        return self._storages[mention]

    def _is_trusted(self, target: Any) -> bool:
        return self.this_load.unfinished.get(id(target), [None, None])[1] is set_state_as_pickle_does

    def add(self, target: Any, items: List[Any]) -> None:
        if not self._is_trusted(target):
            values.add(self.this_load, expect(target, list, set, deque), items)
        elif hasattr(target, "extend"):  # As pickle does. A subclass's own `append` may change or count its item.
            self._run_other_code(target.extend, items)
        else:
            for item in items:
                self._run_other_code(target.add if isinstance(target, set) else target.append, item)

    def set_items(self, target: Any, items: List[Any]) -> None:
        if len(items) % 2:
            raise ValueError("a key without a value")
        keys, entries = items[::2], items[1::2]
        if self._is_trusted(target):
            self.this_load.pay_for_keys(target, keys)
            for key, entry in zip(keys, entries):
                self._run_other_code(operator.setitem, target, key, entry)
        else:
            values.set_items(self.this_load, expect(target, dict, OrderedDict, Counter, defaultdict), keys, entries)

    def set_state(self, target: Any, state: Any) -> None:
        if id(target) not in self.this_load.unfinished:
            raise TypeError("a state for a {} that takes none, or has one".format(type(target).__name__))
        _, set_state = self.this_load.unfinished.pop(id(target))
        self.is_in_other_code = set_state is set_state_as_pickle_does
        set_state(self.this_load, target, state)
        self.is_in_other_code = False


def set_state_as_pickle_does(this_load: Load, target: Any, state: Any) -> None:
    pickle._Unpickler.load_build(SimpleNamespace(stack=[target, state]))  # type: ignore[attr-defined]
