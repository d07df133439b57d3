"""Small files that ask for much. They are loaded under a cap on memory and time, in a process of their own."""

import collections
import fractions
import io
import itertools
import pickle
import signal
import sys
import zipfile

import numpy as np
import pytest
import torch

from tests.processes import passes

from .files import Call, around, saved

TOO_MUCH = "memory or time"
#: torch's own loader refuses this name at once.
START = b"\x80\x02cargparse\nNamespace\n0"


class View:
    def __init__(self, size, stride, dtype=torch.float):
        self.args = torch.ones(1, dtype=dtype).storage(), 0, size, stride, False, collections.OrderedDict()

    def __reduce__(self):
        return torch._utils._rebuild_tensor_v2, self.args


def doubled(value, make, times=60):
    for _ in range(times):
        value = make(value)
    return value


def array(shape, dtype, content):
    return Call(np.ones(1).__reduce__()[0], np.ndarray, (0,), b"b", state=(1, shape, dtype, False, content))


def record(inner):
    return Call(
        np.dtype, "V0", False, True, state=(3, "|", None, ("a", "b"), {"a": (inner, 0), "b": (inner, 0)}, 0, 1, 0)
    )


def contents():
    long, shared, text = list(range(50000)), doubled((), lambda each: (each, each)), "a" * 10**6
    indices, values = View((1, 2**38), (0, 0), torch.int64), View((2**38,), (0,))
    yield from ((Call(cls, 2**40), "corrupt") for cls in (bytearray, bytes, torch.Tensor))
    yield Call(list, range(2**40)), "corrupt"
    yield Call(fractions.Fraction, "1e999999999"), "corrupt"
    huge = next(each for each in map(range, itertools.count(2**40)) if abs(hash(each)) < 2**60)
    yield from ((Call(set, keys), TOO_MUCH) for keys in itertools.permutations([huge, np.int64(hash(huge))]))
    yield Call(set, [shared]), TOO_MUCH
    yield Call(collections.Counter, [(shared, 0)]), TOO_MUCH
    yield Call(set, [each * (2**61 - 1) for each in long]), TOO_MUCH
    yield [Call(set, long) for _ in long], TOO_MUCH
    yield [Call(bytes, text, "latin1") for _ in long], TOO_MUCH
    yield [Call(type(torch.__version__), text) for _ in long], TOO_MUCH
    big = 10**4200
    yield array((50000,), np.dtype([("a", "O"), ("b", "S4")]), [(None, big)] * 10 + [(0, big)] * 49990), TOO_MUCH
    yield Call(set, [doubled(fractions.Fraction(big), lambda each: (each, each), 12)]), TOO_MUCH
    yield View((2**38,), (1,)), "beyond its storage"
    yield Call(torch._utils._rebuild_sparse_tensor, torch.sparse_coo, (indices, values, (1,))), TOO_MUCH
    yield array((2**40,), np.dtype("O"), []), TOO_MUCH
    yield array((1,), np.dtype([("a", "O", (2**27,))]), [(None,)]), TOO_MUCH
    yield array((1,), np.dtype([("a", "O"), ("b", "U1")]), [(None, shared)]), "corrupt"
    yield doubled(np.dtype("V0"), record), "corrupt|" + TOO_MUCH
    yield Call(np.dtype, "V8", False, True, state=(3, "|", None, range(10**10), {}, 8, 1, 0)), "corrupt"
    long_order = 3, b"<" * 10**6, None, None, None, -1, -1, 0
    yield [Call(np.dtype, "f4", state=long_order) for _ in long], "too long"
    long_name = 3, "|", None, (text,), {text[1:] + "a": (np.dtype("f4"), 0)}, 4, 1, 16
    yield [Call(np.dtype, "V4", state=long_name) for _ in long], "too long"
    leaves = np.dtype([(str(index), "u1") for index in range(10000)])
    yield array((6000,), np.dtype([("a", "O"), ("b", leaves, (1,))]), [(None, np.zeros(1, leaves))] * 6000), TOO_MUCH
    texts = ("a" * 20000, *["b"] * 20000)
    while abs(hash(texts)) >= 2**61 - 1:  # Until a number can have the same hash.
        texts += ("b",)
    yield Call(set, [texts, np.int64(hash(texts))]), TOO_MUCH
    yield Call(set, long + [0] * 50000), TOO_MUCH
    yield np.dtypes.StringDType(na_object=text), "too long"
    rows = [View(size, (0,) * len(size), torch.int64) for size in ((2000000, 1), (2000000, 1), (2000000,))]
    yield Call(torch._utils._rebuild_nested_tensor, torch.ones(1), *rows), TOO_MUCH
    yield 1 << 40000, "integer of more than"


def files():
    yield from ((saved([np.int8(1), content]), cause) for content, cause in contents())
    chain = b"ccollections\ndeque\nq\x000" + b"h\x00)R" * 200000 + b"a" * 199999
    with_the_hash_of_5 = b"".join(b"L%d\n" % (5 + each * (2**61 - 1)) for each in range(1, 1000))
    version = b"V" + b"1." * 100 + b"1\n"
    pickles = {
        b"\x8f(" + with_the_hash_of_5 + b"K\x05" + b"2" * 10**6 + b"\x90": TOO_MUCH,
        b"\x8f(ctorch.torch_version\nTorchVersion\n" + version + b"\x85R" + version + b"2" * 10**6 + b"\x90": TOO_MUCH,
        b"})" + b"\x85" * 200000 + b"Ns": "nests deeper",
        chain: "nests too many",
        b"N0" * 5100000 + b"N": "instructions",
        b"Nr\xff\xff\xff\xff": TOO_MUCH,
        b"L" + b"9" * 10**6 + b"\n": "too long",
        b"\x96" + (2**63).to_bytes(8, "little"): "corrupt",
        b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nL1000000000000L\nNtQ": TOO_MUCH,
    }
    yield from ((around(START + code + b".", zipped=False), cause) for code, cause in pickles.items())
    yield around(b"N" * 2**27, True, zipfile.ZIP_DEFLATED), "unpacks to more than"
    yield around(b"\x8f" * 2**24, True, zipfile.ZIP_DEFLATED), "instructions"
    yield around(b"Nr\xff\xff\xff\x7f" + b"\x8f" * 2**24, True, zipfile.ZIP_DEFLATED), TOO_MUCH
    yield around(b"N.", True).replace(b"PK\x01\x02\x14\x03\x14", b"PK\x01\x02\x14\x03\x63"), "directory is damaged"
    version = pickle.dumps(doubled([], lambda each: [each, each]), 2)
    yield pickle.dumps(torch.serialization.MAGIC_NUMBER, 2) + START + version, "outside its content"


def refuse_each():
    import resource

    made = list(files())
    with open("/proc/self/statm") as pages:
        used = int(pages.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
    for file, cause in made:
        signal.setitimer(signal.ITIMER_PROF, 20)  # Of this process's own time, so a busy machine does not count.
        with pytest.raises(pickle.UnpicklingError, match=cause):
            torch.load(io.BytesIO(file))


@pytest.mark.releases("2.13")
@pytest.mark.skipif(sys.platform != "linux", reason="one release is enough, and it needs rlimit")
def test_excessive_files_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    passes(tmp_path, "import torchcompat; from {} import refuse_each; refuse_each()".format(__name__), "-W", "ignore")


def test_ordinary_large_values_are_within_the_limits(restricted_load):
    key, nested = ("speaker", "chapter", 3), collections.defaultdict(collections.deque)
    nested.update((index, collections.deque([index])) for index in range(6000))
    content = [[np.float32(each) for each in range(6000)], [{key: 0.5, 0.5: 1} for _ in range(6000)], nested]
    content += [frozenset({key, (index,)}) for index in range(2000)]
    content.append(dict.fromkeys(itertools.product(range(-2, 3), repeat=5)))  # -1 and -2 have one hash.
    assert restricted_load(saved(content)) == content


def test_the_keys_of_one_dict_cost_nothing_in_another():
    """As in a history of losses by sample id."""
    from torchcompat.patches.torch.serialization.restricted.limits import Load

    this_load, ids = Load(io.BytesIO(saved(0, zipped=False)), weights_only=False), list(np.arange(2000))
    allowance = this_load.items
    for epoch in [{} for _ in range(50)]:
        this_load.pay_for_keys(epoch, ids)
    assert this_load.items == allowance
