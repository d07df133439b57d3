"""Pickle's instructions. A global is never looked up here. It stays a `Name`, which cannot be called."""

import pickle
import struct
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from typing import IO, Any, Dict, List, Tuple

from .limits import LONGEST_LINE, MOST_NAMES, Load, Refusal, expect

_Unpickler: Any = pickle._Unpickler
_FOUR_BYTES = struct.Struct("<I").unpack
_CORRUPT = (
    TypeError,
    ValueError,
    LookupError,
    AttributeError,
    ArithmeticError,
    MemoryError,
    RecursionError,
    SystemError,
    struct.error,
)


class Name:
    #: Our constructor for it, once the file has called that.
    construct: Any = None

    def __init__(self, module: str, name: str):
        self.module, self.name, self.path = module, name, module + "." + name


class Arguments(tuple):  # type: ignore[type-arg]
    """A tuple with a `Name` somewhere in it."""

    real: Any = None


UNRESOLVED = frozenset({Name, Arguments})


class Reader(_Unpickler):  # type: ignore[misc]
    """pickle's own reader pushes the numbers and texts. All else goes to these methods of a subclass:

    `call(name, args)`, `create(name, args, keywords)`, `create_on(name, built_in_base, content)`, `value_of(name)`,
    `storage(kind, fields)`, `add(target, items)`, `set_items(target, keys_and_values)` and `set_state(target, state)`.
    """

    #: While it is set, an error comes from torch or from trusted code, and is no sign of a corrupt file.
    is_in_other_code = False

    def __init__(self, file: IO[bytes], this_load: Load, **options: Any):
        super().__init__(file, **options)
        self.file, self.read, self.this_load = file, file.read, this_load
        self.names: Dict[Tuple[str, str], Name] = {}
        self.stack: List[Any] = []
        self.marks: List[int] = []
        self.memo: List[Any] = []
        self.append = self.stack.append

    def load(self) -> Any:
        try:
            return self._run()
        except _CORRUPT as error:
            if self.is_in_other_code or isinstance(error, UnicodeDecodeError):  # Callers answer that with `encoding`.
                raise
            raise Refusal("it is corrupt ({}: {!a:.200})".format(type(error).__name__, _text_of(error))) from None
        finally:
            del self.stack[:], self.memo[:]

    def _run(self) -> Any:
        """The commonest instructions are spelt out, since a call for each is too slow."""
        read, stack, memo, this_load = self.read, self.stack, self.memo, self.this_load
        for _ in range(this_load.instructions):
            code = read(1)
            if code == b"r":  # LONG_BINPUT
                (index,) = _FOUR_BYTES(read(4))
                if index == len(memo):
                    memo.append(stack[-1])
                else:
                    self.remember(index)
            elif code == b"h":  # BINGET
                stack.append(memo[read(1)[0]])
            elif code == b"j":  # LONG_BINGET
                stack.append(memo[_FOUR_BYTES(read(4))[0]])
            elif code == b"\x86" and type(stack[-1]) not in UNRESOLVED and type(stack[-2]) not in UNRESOLVED:  # TUPLE2
                second = stack.pop()
                stack[-1] = stack[-1], second
            elif (
                code == b"R" and type(stack[-2]) is Name and stack[-2].construct and type(stack[-1]) is tuple
            ):  # REDUCE
                args = stack.pop()
                name: Any = stack[-1]
                stack[-1] = name.construct(this_load, *args)
            elif code == b"X":  # BINUNICODE
                stack.append(read(_FOUR_BYTES(read(4))[0]).decode("utf-8", "surrogatepass"))
            elif code == b"K":  # BININT1
                stack.append(read(1)[0])
            elif code == b"(":  # MARK
                self.marks.append(len(stack))
            elif code == b"\x94":  # MEMOIZE
                memo.append(stack[-1])
            elif code == pickle.STOP:
                return self.real(stack.pop())
            elif not code:
                raise EOFError("Ran out of input")
            else:
                _INSTRUCTIONS[code](self)
        raise Refusal("it has more than {:,} instructions".format(this_load.instructions))

    def readline(self) -> bytes:
        line = self.file.readline(LONGEST_LINE)
        if not line.endswith(b"\n"):
            raise EOFError("Ran out of input") if len(line) < LONGEST_LINE else ValueError("a line is too long")
        return line

    def remember(self, index: int) -> None:
        self.this_load.spend(max(0, index - len(self.memo)))
        self.memo += [None] * (index + 1 - len(self.memo))
        self.memo[index] = self.stack[-1]

    def take(self, count: int) -> List[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def pop_mark(self) -> List[Any]:
        start = self.marks.pop()
        items, self.stack[start:] = self.stack[start:], []
        return items

    def pop(self) -> None:
        (self.marks if self.marks and self.marks[-1] == len(self.stack) else self.stack).pop()

    def skip_frame(self) -> None:
        self.read(8)

    def push_long(self) -> None:
        (length,) = _FOUR_BYTES(self.read(4))
        if length > LONGEST_LINE:
            raise Refusal("it has an integer of more than {:,} bytes".format(LONGEST_LINE))
        self.append(int.from_bytes(self.read(length), "little", signed=True))

    def push_tuple(self, items: List[Any]) -> None:
        self.append(tuple(items) if UNRESOLVED.isdisjoint(map(type, items)) else Arguments(items))

    def push_filled(self, container: Any) -> None:
        self.fill(self.set_items if type(container) is dict else self.add, self.pop_mark(), container)
        self.append(container)

    def push_frozenset(self) -> None:
        items = self.reals(self.pop_mark())
        self.append(self.call(self.find_class("builtins", "frozenset"), (items,)))

    def fill(self, method: Any, items: List[Any], target: Any = None) -> None:
        method(self.stack[-1] if target is None else target, self.reals(items))

    def real(self, value: Any) -> Any:
        """What a value is once it leaves the stack: for a container, a state, a call or the program."""
        if type(value) is Arguments:
            value.real = value.real or tuple(map(self.real, value))
            return value.real
        return self.value_of(value) if type(value) is Name else value

    def reals(self, items: List[Any]) -> List[Any]:
        return items if UNRESOLVED.isdisjoint(map(type, items)) else list(map(self.real, items))

    def find_class(self, module: str, name: str) -> Name:
        if len(expect(module, str)) + len(expect(name, str)) > 1_000 or len(self.names) > MOST_NAMES:
            raise Refusal("it has more than {:,} names, or one of more than 1,000 characters".format(MOST_NAMES))
        if self.proto < 3:
            module, name = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))
        return self.names.setdefault((module, name), Name(module, name))

    def reduce(self, maker: Any, args: Any) -> None:
        """Some calls only spell a longer name, or tell how to make an object of the class that they are given."""
        path, kinds = expect(maker, Name).path, [type(each) for each in expect(args, tuple, Arguments)[:5]]
        if path == "importlib.import_module" and kinds == [str]:
            made = self.find_class(args[0], "")
        elif path == "builtins.getattr" and kinds == [Name, str]:
            made = self.find_class(args[0].module, (args[0].name + "." + args[1][:1_000]).lstrip("."))
        elif path == "copyreg._reconstructor" and kinds[:2] == [Name, Name]:  # Protocols 0 and 1.
            is_plain = args[1].path == "builtins.object"
            made = self.create(args[0], (), {}) if is_plain else self.create_on(args[0], args[1], self.real(args[2]))
        elif path.endswith(".multiarray._reconstruct") and kinds[:1] == [Name] and args[0].path == "numpy.ndarray":
            made = self.call(maker, ())
        elif path.startswith("torch.") and maker.name.startswith("_rebuild_from_type") and len(kinds) == 4:
            tensor = self.call(expect(args[0], Name), self.real(expect(args[2], tuple, Arguments)))
            made = self.call(maker, (tensor, self.real(args[1]), self.real(args[3])))
        else:
            made = self.call(maker, self.real(args))
        self.append(made)

    def new(self, cls: Any, args: Any, keywords: Any) -> None:
        self.append(self.create(expect(cls, Name), self.real(expect(args, tuple, Arguments)), expect(keywords, dict)))

    def _instantiate(self, cls: Any, args: List[Any]) -> None:
        """Python 2's old-style classes."""
        self.reduce(cls, Arguments(args)) if args else self.new(cls, (), {})

    def persistent_load(self, saved_id: Any) -> Any:
        tag, name, *fields = expect(saved_id, Arguments)[:7]
        if expect(tag, str, bytes) in ("module", b"module"):
            return name  # torch would compare the class with its saved source, and may write a file about it.
        return self.storage(expect(name, Name), self.reals(fields))


def _text_of(error: Exception) -> str:
    """A KeyError would print its key, which may be any of the file's values."""
    return " ".join(each for each in error.args if isinstance(each, str))


_INSTRUCTIONS: Dict[bytes, Any] = {
    pickle.FRAME: lambda self: self.skip_frame(),
    pickle.POP: Reader.pop,
    pickle.GET: lambda self: self.append(self.memo[int(self.readline())]),
    pickle.PUT: lambda self: self.remember(int(self.readline())),
    pickle.BINPUT: lambda self: self.remember(self.read(1)[0]),
    pickle.LONG4: Reader.push_long,
    pickle.TUPLE1: lambda self: self.push_tuple(self.take(1)),
    pickle.TUPLE2: lambda self: self.push_tuple(self.take(2)),
    pickle.TUPLE3: lambda self: self.push_tuple(self.take(3)),
    pickle.TUPLE: lambda self: self.push_tuple(self.pop_mark()),
    pickle.LIST: lambda self: self.push_filled([]),
    pickle.DICT: lambda self: self.push_filled({}),
    pickle.FROZENSET: Reader.push_frozenset,
    pickle.APPEND: lambda self: self.fill(self.add, self.take(1)),
    pickle.APPENDS: lambda self: self.fill(self.add, self.pop_mark()),
    pickle.ADDITEMS: lambda self: self.fill(self.add, self.pop_mark()),
    pickle.SETITEM: lambda self: self.fill(self.set_items, self.take(2)),
    pickle.SETITEMS: lambda self: self.fill(self.set_items, self.pop_mark()),
    pickle.BUILD: lambda self: self.set_state(self.stack[-2], self.real(self.stack.pop())),
    pickle.REDUCE: lambda self: self.reduce(*self.take(2)),
    pickle.NEWOBJ: lambda self: self.new(*self.take(2), {}),
    pickle.NEWOBJ_EX: lambda self: self.new(*self.take(3)),
    # BYTEARRAY8. pickle would fill whatever length the file claims.
    b"\x96": lambda self: self.append(bytearray(self.read(int.from_bytes(self.read(8), "little")))),
}
# These only push a plain value, move one, or go through the methods above. Any other instruction is corrupt.
_KEPT = """PROTO POP_MARK DUP NONE NEWTRUE NEWFALSE INT BININT BININT2 LONG LONG1 FLOAT BINFLOAT STRING
    BINSTRING SHORT_BINSTRING UNICODE SHORT_BINUNICODE BINUNICODE8 BINBYTES SHORT_BINBYTES BINBYTES8 EMPTY_TUPLE
    EMPTY_LIST EMPTY_DICT EMPTY_SET GLOBAL STACK_GLOBAL INST OBJ BINPERSID"""
_INSTRUCTIONS.update({getattr(pickle, name): _Unpickler.dispatch[getattr(pickle, name)[0]] for name in _KEPT.split()})
