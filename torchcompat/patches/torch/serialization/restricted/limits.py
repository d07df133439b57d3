"""What one load may spend. Through sharing, a few bytes can ask for the same large thing again and again."""

import sys
import zipfile
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Sequence, Set, Tuple

from .. import files

MOST_INSTRUCTIONS, MOST_LEVELS, MOST_NAMES, LONGEST_LINE = 10_000_000, 1_000, 10_000, 4_096
_IS_A_FOLDER = 0x10
#: Beside the storages, torch reads the records of an archive whose names start so.
_READ_WHOLE = "data.pkl", "version", "byteorder", "."
#: A key of up to this weight is cheap to compare, whatever it meets.
_MODEST_WEIGHT = 64
_TOO_MUCH = "it asks for far more memory or time than a file of its size can need"


class Refusal(Exception):
    """Its text completes "The file was not loaded, because"."""


class Excessive(Refusal):
    """An archive that may unpack to too much. It is refused even if torch's own loader would open it."""


class _KeysOfOneHash(NamedTuple):
    number: int = 0
    weight: int = 0
    #: A NumPy scalar that meets a tuple makes an array of it, with each text as long as the longest.
    bytes_as_arrays: int = 0


_NO_KEYS, _ONE_LIGHT_KEY = _KeysOfOneHash(), _KeysOfOneHash(number=1)


def expect(value: Any, *classes: Any) -> Any:
    """The exact class counts, so that no method of the file's choice stands in for one that we call."""
    if type(value) not in classes:
        raise TypeError("{} in the place of {}".format(type(value).__name__, classes[0].__name__))
    return value


class Load:
    """Making one refuses an archive that would unpack to too much, before anything is unpacked."""

    def __init__(self, source: Any, weights_only: bool, needs_trust: bool = False):
        self.weights_only, self.needs_trust = weights_only, needs_trust
        size = files.size(source)
        self.instructions = min(MOST_INSTRUCTIONS, 500_000 + 20 * size)
        #: How many more items may be hashed or copied, and how many more bytes copied or fetched.
        self.items, self.bytes = min(2 * MOST_INSTRUCTIONS, 200_000 + 8 * size), 2**26 + 10 * size
        #: By its id, each object that may still be given a state, and the function that does it.
        self.unfinished: Dict[int, Tuple[Any, Callable[..., None]]] = {}
        #: The bytes of each storage that has been fetched, and the sparse tensors that await their check.
        self.storages: Dict[str, int] = {}
        self.sparse: List[Any] = []
        #: By the id of each container that has a costly key: those keys, by their hash.
        self._costly_keys: Dict[int, Dict[int, _KeysOfOneHash]] = {}
        self._kept_alive: List[Any] = []  # Or another container could get the same id.
        self._outer: Set[int] = set()
        self._inner: Set[int] = set()
        self._middles = 0

        self.is_zip = files.is_zip(files.first_bytes(source))
        #: The lengths that the archive gives for each name. torch's reader takes no heed of capitals.
        self.records = _lengths_of_records(source, size) if self.is_zip else None
        unpacked = sum(max(lengths) for name, lengths in (self.records or {}).items() if name.startswith(_READ_WHOLE))
        self.is_compressed = unpacked > size
        if unpacked > self.bytes:
            raise Excessive("its pickle unpacks to more than 64 MB beyond ten times the size of the file")

    def spend(self, items: int = 0, size: int = 0) -> None:
        self.items -= items
        self.bytes -= size
        if self.items < 0 or self.bytes < 0:
            raise Refusal(_TOO_MUCH)

    def pay_for_copies(self, values: Sequence[Any]) -> None:
        self.spend(len(values) + sum(_weight_of(each) for each in values if type(each) is int))
        self.spend(size=sum(4 * len(each) for each in values if type(each) in (str, bytes)))

    def awaiting_state(self, made: Any, set_state: Callable[..., None]) -> Any:
        self.unfinished[id(made)] = made, set_state
        return made

    def weigh(self, value: Any) -> int:
        """Pay for each part that hashing it visits, as often as it does. The result is what comparing it costs."""
        level, items_before, for_ranges = [value], self.items, 0
        for _ in range(MOST_LEVELS):
            below: List[Any] = []
            for each in level:
                is_nested = isinstance(each, (tuple, frozenset))
                self.spend(len(each) if is_nested else _weight_of(each))
                below += each if is_nested else ()
                for_ranges += _weight_as_an_array(each) if type(each) is range else 0
            if not below:
                return items_before - self.items + for_ranges
            level = below
        raise Refusal("it has a key that nests deeper than {:,} levels".format(MOST_LEVELS))

    def pay_for_keys(self, container: Any, keys: Iterable[Any]) -> None:
        """A key is compared with each earlier one that has its hash. Short texts and small ints share none."""
        costly = self._costly_keys.get(id(container))
        for key in keys:
            if type(key) is str and len(key) < 256 or type(key) is int and -(2**60) < key < 2**60:
                if costly:
                    self.pay_for_look_ups(container, [key])
                continue
            if costly is None:
                costly = self._costly_keys[id(container)] = {}
                self._kept_alive.append(container)
            self._pay_for_a_costly_key(costly, key)

    def _pay_for_a_costly_key(self, costly: Dict[int, _KeysOfOneHash], key: Any) -> None:
        weight = self.weigh(key)
        as_an_array = 128 * weight**2 if weight > _MODEST_WEIGHT else 0
        earlier = costly.get(hash(key), _NO_KEYS)
        if earlier is _NO_KEYS and not weight:  # Nearly every key. They share one record, to save memory.
            costly[hash(key)] = _ONE_LIGHT_KEY
            return
        self.spend(earlier.number * (1 + weight) + earlier.weight)
        self.spend(size=earlier.number * as_an_array + earlier.bytes_as_arrays)
        costly[hash(key)] = _KeysOfOneHash(
            earlier.number + 1, earlier.weight + weight, earlier.bytes_as_arrays + as_an_array
        )

    def pay_if_repeated(self, container: Any, length_before: int) -> None:
        """No real file has a key twice. Python may have had to pass every other key to find it."""
        if len(container) == length_before:
            self.spend(length_before)

    def pay_for_look_ups(self, container: Any, cheap_keys: Iterable[Any]) -> None:
        costly = self._costly_keys.get(id(container), {})
        for key in cheap_keys:
            same_hash = costly.get(hash(key), _NO_KEYS)
            self.spend(same_hash.number + same_hash.weight)

    def nest(self, outer: Any, inner: Any) -> None:
        """Python frees a chain of deques, defaultdicts or arrays by recursion, and a long one crashes it."""
        for each, own, other in ((id(outer), self._outer, self._inner), (id(inner), self._inner, self._outer)):
            self._middles += each in other and each not in own
            own.add(each)
        if self._middles > 5 * MOST_LEVELS:
            raise Refusal("it nests too many deques, defaultdicts and arrays in each other")


def _weight_of(value: Any) -> int:
    if type(value) is int:  # Turning it into digits, as comparing it with a Decimal does, takes quadratic time.
        return (value.bit_length() // 256) ** 2
    if type(value).__name__ == "Fraction":
        return 20 + _weight_of(value.numerator) + _weight_of(value.denominator)
    if type(value).__name__ == "TorchVersion":  # Comparing one parses both sides.
        return 100 + 10 * len(value)
    if type(value) is range:
        return sum(map(_weight_of, (value.start, value.stop, value.step)))
    if isinstance(value, getattr(sys.modules.get("numpy"), "dtype", ())) and value.kind == "V":
        raise Refusal("it has a dtype of records as a key")
    return sys.getsizeof(value) // 128


def _weight_as_an_array(numbers: range) -> int:
    """A NumPy scalar that is compared with a range makes an array of it."""
    words = 1 + max(abs(numbers.start), abs(numbers.stop)).bit_length() // 64
    return abs((numbers.stop - numbers.start) // numbers.step) * words


def _lengths_of_records(source: Any, size: int) -> Dict[str, Set[int]]:
    lengths: Dict[str, Set[int]] = {}
    with files.opened(source) as stream:
        try:
            start, archive = stream.tell(), zipfile.ZipFile(stream)
            # torch reads the directory that the last record points to, and Python the one just before that record.
            if archive.start_dir != start + getattr(zipfile, "_EndRecData")(stream)[getattr(zipfile, "_ECD_OFFSET")]:
                raise zipfile.BadZipFile
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
            # torch has its own words for a truncated one, and some releases wrote odd ones of more than 2 GB.
            is_for_torch = size >= 2**31 or not zipfile.is_zipfile(stream)
            raise (Refusal if is_for_torch else Excessive)("it is an archive whose directory is damaged") from None
    for entry in archive.infolist():
        known = lengths.setdefault(entry.orig_filename.partition("/")[2].lower(), set())
        known.add(entry.file_size)
        if entry.external_attr & _IS_A_FOLDER or not entry.compress_size:  # torch's reader then fills nothing.
            known.add(0)
    return lengths
