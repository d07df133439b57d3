"""Step 2: every record must have the shape that torch, NumPy or Python gives such an object."""

import inspect
from collections import defaultdict, deque
from functools import reduce
from operator import mul
from types import FunctionType, ModuleType
from typing import Any, Callable, Sequence, Set

from torch import Tensor

from torchcompat.engine.api import find

from . import allowed, places
from .records import Reader, Record, Storage
from .shapes import SEQUENCES, Either, Matcher, Misfit, anything, is_callable, is_torchs, misfit, refusal

#: The homes of the `__setstate__` methods that take whatever they are given for attributes.
_TAKE_ATTRIBUTES = "builtins", "torch.nn.modules", "torch.optim"
_ARGUMENT = "<argument {}>"
_NORM_SUFFIXES = "_g", "_v", "_u", "_orig"


def _extends_torch(record: Record) -> bool:
    return any(map(is_torchs, getattr(record.cls, "__mro__", ())))


class Checker(Matcher):
    """Making one checks the file. Each record is checked, also one that the content does not lead to."""

    def __init__(self, file: Reader, room: float):
        super().__init__(2**20 + 4 * file.size)
        self.root, self._room = file.root, room
        self._storages: Set[str] = set()
        #: The class whose attributes are under check, and those of them that torch will look up by a KEY.
        self._owner: type = object
        self._keys: Set[str] = set()
        records = [record for record, field, _ in file.steps if field == "args"]
        self._run(self._check_making, records)
        self._run(self._check_contents, records)

    def check_again(self, record: Record, cls: type) -> None:
        """Trusted code has returned an object of another class than we could know."""
        record.cls, record.trusted = cls, not is_torchs(cls)
        self._run(self._check_filling, [record])
        self._run(self._check_contents, [record])

    def _run(self, check: Callable[[Record], None], records: Sequence[Record]) -> None:
        for record in records:
            try:
                check(record)
            except Misfit as error:
                raise refusal(self.root, record, *error.args) from None

    def _check_making(self, record: Record) -> None:
        """Find a record's class and rule, and check its arguments, which are earlier records."""
        maker, args = record.maker, record.args
        if maker is None:
            self._check_filling(record)
            if record.cls is Storage:
                self._check_storage(record)
            elif args:
                record.items = args
            return
        if maker.name == ("copyreg", "_reconstructor") and len(args) == 3:
            self.match_each(args, allowed.RECONSTRUCTOR, _ARGUMENT)
            maker, args, record.is_new = args[0], () if args[1].value is object else args[2:], True
        rule = record.rule = maker.rule
        record.trusted = maker.trusted
        record.cls = (rule and rule.makes) or (maker.value if isinstance(maker.value, type) else None)
        if rule and (rule.args is None or record.keywords or (rule is allowed.LAYER and not record.is_new)):
            raise Misfit("calls {}, which a checkpoint may only hold".format(".".join(maker.name)))
        self._check_filling(record)
        if rule:
            before = self.budget
            self.match_each(args, rule.args, _ARGUMENT)
            record.size = before - self.budget if record.is_a((str, bytes, bytearray)) else 0
            if any(type(each) is Record and each.changed > record.made for each in args):
                raise Misfit("is made from something unfinished")
            if args and type(args[0]) is Record:
                self._take_from_arguments(record, maker.name[1], args)

    def _take_from_arguments(self, record: Record, maker: str, args: Sequence[Any]) -> None:
        """Some makers are given the items, the class or the attributes. From here on they count as the record's own."""
        if record.is_a(SEQUENCES):
            record.items = [*args[0].items, *record.items]
        elif record.is_a(dict) and not record.is_a(defaultdict):
            listed = [value for pair in args[0].items for value in (*pair.items, None, None)[:2]]
            record.pairs = [*args[0].pairs, *listed, *record.pairs]
        elif record.rule is allowed.TYPED and len(args) == 4:
            inner = Record()
            inner.maker, inner.args, inner.made = args[0], args[2].items, record.made
            self._check_making(inner)
            record.cls, record.trusted, record.state, record.size = args[1].value, args[1].trusted, args[3:], inner.size
        elif record.rule is allowed.ARRAY:
            record.cls, record.trusted = args[0].value, args[0].trusted
        elif maker == "_rebuild_parameter_with_state":
            record.state = args[3:]
        elif args[0].cls is Storage and record.is_a(Tensor):
            self._check_view(record, args, 4 if maker == "_rebuild_qtensor" else 1)

    def _check_filling(self, record: Record) -> None:
        if not (record.items or record.pairs or record.state):
            return
        fits = (not record.items or record.is_a((list, set, deque))) and (not record.pairs or record.is_a(dict))
        if record.trusted:
            fits = (fits or not _extends_torch(record)) and not record.is_a((type, ModuleType, FunctionType))
        takes_state = record.rule.state if record.rule else record.maker
        if not fits or (record.state and not takes_state):
            raise Misfit("is given items or a state that such an object does not have")

    def _check_storage(self, record: Record) -> None:
        """A pre-zip file has torch allocate each storage long before it reads any."""
        self.match_each(record.args, allowed.STORAGE_ID, "<id {}>")
        if len(record.args) < 5 or record.args[4] < 0:
            raise Misfit("is a storage without a length")
        key, count = ascii(record.args[2]), record.args[4]
        self._room -= 0 if key in self._storages else count
        self._storages.add(key)
        if self._room < 0:
            raise Misfit("is a storage that is larger than the file: unexpected EOF")

    def _check_view(self, record: Record, args: Sequence[Any], packed: int) -> None:
        """torch would grow a storage that is too short. A quantized one may have several elements `packed` in one."""
        if len(args) < 4 or any(each.bit_length() > 63 for each in (*args[2].items, *args[3].items)):
            raise Misfit("is no whole tensor")
        room, sizes, strides = args[0].args[4] * packed, args[2].items, args[3].items
        self.spend(len(sizes) ** 2 // 64)
        count = reduce(mul, sizes, 1)
        if count and args[1] + sum((size - 1) * stride for size, stride in zip(sizes, strides)) >= room:
            raise Misfit("is a tensor that reaches beyond its storage")
        record.size = count // 64 if count > room else 0  # An expanded tensor is small only until it is copied.
        self.spend(record.size if packed > 1 else 0)

    def _check_contents(self, record: Record) -> None:
        hashed = [*record.pairs[::2], *(record.items if record.is_a((set, frozenset)) else ())]
        for key in hashed:  # Hashing a tuple does not notice what is shared within it.
            if type(key) is Record and key.is_a((tuple, frozenset, slice)):
                self.spend(len(key.items or key.args))
                hashed += key.items or key.args
        if record.state and record.cls is not None:
            self._check_state(record, record.state[0])

    def _check_state(self, record: Record, state: Any) -> None:
        shape = None if record.trusted or not record.rule else record.rule.state
        setter = next((base for base in record.cls.__mro__ if "__setstate__" in vars(base)), object)
        is_record = type(state) is Record
        if shape not in (None, allowed.ATTRIBUTES) or setter is find("numpy.ndarray"):
            self.match(state, shape or allowed.ARRAY_STATE)
            if record.rule is allowed.EMPTY_TENSOR:
                self._check_view(record, state.items, 1)
        elif record.trusted and not _extends_torch(record):
            return  # What such a class does with its state is what the user has trusted.
        elif is_record and state.cls is tuple and (setter is Tensor or (setter is object and record.trusted)):
            for part in state.items:  # The attributes, and those in slots.
                self._check_attributes(record, part)
        elif (
            not record.trusted
            or setter is Tensor
            or setter.__module__.startswith(_TAKE_ATTRIBUTES)
            or (is_record and state.is_a(dict))
        ):
            self._check_attributes(record, state)

    def _check_attributes(self, record: Record, state: Any) -> None:
        self.match(state, Either({str: anything}, None))
        attributes, shapes = state.entries() if state else [], places.places_of(record.cls, record.trusted)
        self._owner, self._keys = record.cls, set()
        for name, value in attributes:
            if name in shapes:
                self.match(value, shapes[name], "." + name)
                for _, hook in value.entries() if name == "_forward_pre_hooks" else ():
                    stems = [stem for key, stem in hook.attributes() if key == "name" and type(stem) is str]
                    self._keys.update(stem + suffix for stem in stems for suffix in _NORM_SUFFIXES)
        for name, value in attributes:
            if name not in shapes and not self._may_set(record, name, value):
                raise misfit(value, "." + name[:100])

    def _may_set(self, record: Record, name: str, value: Any) -> bool:
        """For an attribute that has no shape of its own."""
        is_special = name[:2] == name[-2:] == "__"
        if record.is_a(Tensor) and inspect.isdatadescriptor(getattr(Tensor, name, None)):
            return False
        if not record.trusted and (
            is_special or is_callable(value) and (name in places.METHODS or hasattr(record.cls, name))
        ):
            return False
        if type(value) is not Record or not _extends_torch(record) or self.is_inert(value):
            return True
        return not (is_special or name in self._keys or name in places.read_by_torch(record.trusted and record.cls))

    def accept_name(self, name: str, is_key: bool) -> bool:
        if name[:2] == name[-2:] == "__" or (name[:1] == "_" and name in places.places_of(self._owner, False)):
            return False
        if is_key:
            self._keys.add(name)
        # A norm's key is looked up on the layer that has it as a hook.
        is_norm = self._owner.__name__.endswith("Norm")
        return not (is_key and (name in places.METHODS if is_norm else hasattr(self._owner, name)))
