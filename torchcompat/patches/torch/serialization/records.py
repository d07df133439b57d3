"""Step 1: read a pickle into records. Nothing is imported, called or hashed."""

import pickle
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from typing import IO, Any, List, Sequence, Tuple

MOST_INSTRUCTIONS, MOST_OBJECTS, MOST_LEVELS = 10_000_000, 2_000_000, 5_000
_Base: Any = pickle._Unpickler


class Refusal(pickle.UnpicklingError):
    """Its text completes "The file was not loaded, because"."""


class Storage:
    """The class of a record that torch will fetch by its id."""


class Record:
    """A global, if it has a `name`. Else an object: a `cls` that pickle knows itself, or what `maker` makes of `args`.

    Only None, numbers, text and bytes stand for themselves.
    """

    name: Any = None
    maker: Any = None
    is_new = trusted = False
    #: `pairs` holds keys and values in turn. `state` and `keywords` hold one value or none.
    args: Sequence[Any] = ()
    items = pairs = state = keywords = args
    depth = 1
    #: The steps at which it is made and last changed, and what copying its bytes would cost.
    made = changed = size = 0
    #: What the later steps find out.
    cls: Any = None
    rule = is_inert = value = cls

    def is_a(self, classes: Any) -> bool:
        return self.cls is not None and issubclass(self.cls, classes)

    def entries(self) -> List[Tuple[Any, Any]]:
        return list(zip(self.pairs[::2], self.pairs[1::2]))

    def attributes(self) -> List[Tuple[str, Any]]:
        return [
            pair for state in self.state if type(state) is Record for pair in state.entries() if type(pair[0]) is str
        ]


class Reader(_Base):  # type: ignore[misc]
    """pickle's own Python reader, with every instruction that makes or changes an object replaced.

    `steps` lists those in order, as (record, field, values).
    """

    def __init__(self, file: IO[bytes], folds_getattr: bool, **options: Any):
        super().__init__(file, **options)
        self.steps: List[Tuple[Record, str, Sequence[Any]]] = []
        self._folds_getattr, self._objects, self._arguments = folds_getattr, 0, 0
        self.read, self.readline, self.proto = file.read, file.readline, 0
        self.stack: List[Any] = []
        self.metastack: List[Any] = []
        self.append = self.stack.append
        start = file.tell()
        try:
            self.root = self.load()
        except (Refusal, EOFError, OSError, UnicodeDecodeError):  # Callers answer the last with `encoding`.
            raise
        except Exception as error:
            raise Refusal("it is corrupt ({!r})".format(error)) from None
        self.size = file.tell() - start

    def names(self) -> List[Record]:
        """Each global that is put to use."""
        used = [self.root]
        for record, _, values in self.steps:
            used += (record.maker, *record.keywords, *values)
        return list({each: None for each in used if type(each) is Record and each.name})

    def load(self) -> Any:
        for _ in range(MOST_INSTRUCTIONS):
            opcode = self.read(1)
            if opcode == pickle.STOP:
                return self.stack.pop()
            if not opcode:
                raise EOFError("Ran out of input")
            _INSTRUCTIONS[opcode](self)
        raise Refusal("it has more than {:,} instructions".format(MOST_INSTRUCTIONS))

    def _record(self) -> Record:
        self._objects += 1
        if self._objects > MOST_OBJECTS:
            raise Refusal("it has more than {:,} objects".format(MOST_OBJECTS))
        return Record()

    def _link(self, record: Record, values: Sequence[Any]) -> None:
        for value in values:
            if type(value) is Record and value.depth >= record.depth:
                record.depth = value.depth + 1
        if record.depth > MOST_LEVELS:
            raise Refusal("it nests deeper than {:,} levels".format(MOST_LEVELS))

    def make(self, cls: Any, args: Sequence[Any] = (), maker: Any = None, is_new: bool = False) -> None:
        record = self._record()
        self._arguments += len(args)  # Many calls may share one long tuple.
        if self._arguments > MOST_INSTRUCTIONS:
            raise Refusal("it has more than {:,} arguments".format(MOST_INSTRUCTIONS))
        record.cls, record.args, record.maker, record.is_new = cls, args, maker, is_new
        record.made = len(self.steps)
        self._link(record, args)
        self.steps.append((record, "args", args))
        self.append(record)

    def fill(self, field: str, values: List[Any]) -> None:
        record = self.stack[-1]
        if record.name or (field == "state" and record.state) or (field == "pairs" and len(values) % 2):
            raise Refusal("it changes a class, a function or a finished object")
        self._link(record, values)
        record.changed = len(self.steps)
        vars(record).setdefault(field, []).extend(values)
        self.steps.append((record, field, values))

    def make_filled(self, cls: type, field: str, values: List[Any]) -> None:
        self.make(cls)
        self.fill(field, values)

    def take(self, count: int) -> List[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def find_class(self, module: str, name: str) -> Record:
        if len(module) + len(name) > 1000:
            raise Refusal("it has a name of more than 1,000 characters")
        if self.proto < 3:
            module, name = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))
        record = self._record()
        record.name = module, name
        return record

    def call(self, maker: Any, args: Any, is_new: bool, keywords: Sequence[Any] = ()) -> None:
        name, kinds = getattr(maker, "name", None), self._folds_getattr and [type(each) for each in args]
        # `getattr(import_module("m"), "f")` and `getattr(Class, "Inner")` only spell a longer name.
        if name == ("importlib", "import_module") and kinds == [str]:
            self.append(self.find_class(args[0], ""))
        elif name == ("builtins", "getattr") and kinds == [Record, str] and args[0].name:
            self.append(self.find_class(args[0].name[0], (args[0].name[1] + "." + args[1]).lstrip(".")))
            args[0] = None  # So that the tuple does not put the shorter name to use.
        elif name is None:
            raise Refusal("it calls something that is no class or function")
        else:
            maker.is_new = maker.is_new or is_new
            self.make(None, args, maker, is_new)
            self.stack[-1].keywords = keywords

    def call_from_stack(self, count: int, is_new: bool) -> None:
        maker, args, *keywords = self.take(count)
        self.call(maker, _members(args), is_new, keywords)

    def _instantiate(self, maker: Any, args: List[Any]) -> None:
        self.call(maker, args, not args)  # Python 2's old-style classes.

    def persistent_load(self, saved_id: Any) -> Any:
        fields = _members(saved_id)
        if fields[0] in ("module", b"module"):
            return fields[1]  # torch would compare the class with its saved source, and may write a file about it.
        self.make(Storage, fields)
        return self.stack.pop()


def _members(record: Any) -> Sequence[Any]:
    if record.cls is not tuple:
        raise TypeError("expected a tuple")
    return record.args


_REPLACED = {
    pickle.FRAME: lambda self: self.read(8),  # A hint for buffering.
    pickle.EMPTY_TUPLE: lambda self: self.make(tuple),
    pickle.TUPLE1: lambda self: self.make(tuple, self.take(1)),
    pickle.TUPLE2: lambda self: self.make(tuple, self.take(2)),
    pickle.TUPLE3: lambda self: self.make(tuple, self.take(3)),
    pickle.TUPLE: lambda self: self.make(tuple, self.pop_mark()),
    pickle.FROZENSET: lambda self: self.make(frozenset, self.pop_mark()),
    pickle.EMPTY_LIST: lambda self: self.make(list),
    pickle.EMPTY_DICT: lambda self: self.make(dict),
    pickle.EMPTY_SET: lambda self: self.make(set),
    pickle.LIST: lambda self: self.make_filled(list, "items", self.pop_mark()),
    pickle.DICT: lambda self: self.make_filled(dict, "pairs", self.pop_mark()),
    pickle.APPEND: lambda self: self.fill("items", self.take(1)),
    pickle.APPENDS: lambda self: self.fill("items", self.pop_mark()),
    pickle.ADDITEMS: lambda self: self.fill("items", self.pop_mark()),
    pickle.SETITEM: lambda self: self.fill("pairs", self.take(2)),
    pickle.SETITEMS: lambda self: self.fill("pairs", self.pop_mark()),
    pickle.BUILD: lambda self: self.fill("state", self.take(1)),
    pickle.REDUCE: lambda self: self.call_from_stack(2, False),
    pickle.NEWOBJ: lambda self: self.call_from_stack(2, True),
    pickle.NEWOBJ_EX: lambda self: self.call_from_stack(3, True),
    # BYTEARRAY8. pickle would allocate whatever length the file claims.
    b"\x96": lambda self: self.append(bytearray(self.read(int.from_bytes(self.read(8), "little")))),
}
# These only push a plain value, move one, or go through the methods above. Any other instruction is refused.
_KEPT = """PROTO MARK POP POP_MARK DUP GET BINGET LONG_BINGET PUT BINPUT LONG_BINPUT MEMOIZE NONE NEWTRUE
    NEWFALSE INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT STRING BINSTRING SHORT_BINSTRING UNICODE
    BINUNICODE SHORT_BINUNICODE BINUNICODE8 BINBYTES SHORT_BINBYTES BINBYTES8 GLOBAL STACK_GLOBAL INST OBJ BINPERSID"""
_INSTRUCTIONS = {getattr(pickle, name): _Base.dispatch[getattr(pickle, name)[0]] for name in _KEPT.split()}
_INSTRUCTIONS.update(_REPLACED)
