"""What a file may and may not do. Each hostile one would create a file in the test's own folder."""

import argparse
import collections
import datetime
import decimal
import fractions
import gc
import io
import os
import pickle
import re
import sys
import tarfile
import types
import zipfile

import numpy as np
import pytest
import torch
from torch import nn

import torchcompat
from tests.processes import passes, write
from tests.tensors import RELEASE, identical, signal

from . import specimens
from .files import Call, around, saved

pytestmark = pytest.mark.filterwarnings("ignore")
both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "pre-zip"])
restricts_by_default = pytest.mark.releases(since="2.6", reason="a plain load is plain pickle here")


def touch(path):
    open(path, "w").close()


class Finalized:
    def __del__(self):
        if "path" in vars(self):
            touch(self.path)


class Restored:
    def __setstate__(self, state):
        touch(state["path"])


class Options(dict):
    class Inner:
        pass


def name(module, qualified):
    return "c{}\n{}\n".format(module, qualified).encode()


def text(value):
    return b"X" + len(value.encode()).to_bytes(4, "little") + value.encode()


OPEN = text("marker") + text("w")
STATE = b")\x81}" + text("path") + text("marker") + b"sb."
HOSTILE = {
    "function": name("io", "open") + OPEN + b"\x86R.",
    "python-2-name": name("__builtin__", "eval") + text("open('marker', 'w')") + b"\x85R.",
    "inst": b"(" + OPEN + b"iio\nopen\n.",
    "obj": b"(" + name("io", "FileIO") + OPEN + b"o.",
    "dotted-from-torch": b"\x80\x04" + text("torch.serialization") + text("io.open") + b"\x93" + OPEN + b"\x86R.",
    "dotted-from-a-listed-class": b"\x80\x04"
    + name("pathlib", "Path.touch")
    + name("pathlib", "Path")
    + text("marker")
    + b"\x85R\x85R.",
    "getattr": name("builtins", "getattr") + name("pathlib", "Path") + text("marker") + b"\x85RVtouch\n\x86R)R.",
    "finalizer": name(__name__, "Finalized") + STATE,
    "setstate": name(__name__, "Restored") + STATE,
    "nested-pickle": pickle.dumps(Call(pickle.loads, pickle.dumps(Call(touch, "marker"))), 2),
    "nested-load": pickle.dumps(
        Call(torch.storage._load_from_bytes, around(pickle.dumps(Call(touch, "marker"), 2), False)), 2
    ),
    "factory": name("collections", "defaultdict") + name("io", "open") + b"\x85R.",
    "memmap": name("numpy", "memmap") + b"(" + text("marker") + b"Vu1\nVw+\nK\x00K\x01tR.",
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@both_formats
@pytest.mark.parametrize("attack", sorted(HOSTILE))
def test_a_file_cannot_run_code(attack, zipped, restricted_load):
    content = around(HOSTILE[attack], zipped)
    with pytest.raises(pickle.UnpicklingError, match="not trusted"):
        restricted_load(content)
    with pytest.raises((pickle.UnpicklingError, RuntimeError)):
        torch.load(io.BytesIO(content), weights_only=True)
    gc.collect(0)
    assert os.listdir(".") == []


@pytest.mark.parametrize("attack", sorted(set(HOSTILE) - {"factory", "nested-load"}))
def test_the_same_file_does_run_under_plain_pickle(attack):
    pickle.loads(HOSTILE[attack])
    assert os.listdir(".") == ["marker"]


def test_the_header_of_a_pre_zip_file_is_restricted_too(restricted_load):
    with pytest.raises(pickle.UnpicklingError, match="names code outside its content"):
        restricted_load(pickle.dumps(torch.serialization.MAGIC_NUMBER, 2) + HOSTILE["function"])
    assert os.listdir(".") == []


#: torch itself reads a file that has only its own names, and knows no POP.
NOT_FOR_TORCH = b"N0"
NAMESPACE = name("argparse", "Namespace")
LIST = name("builtins", "list")
OBJECT_DTYPE = name("numpy", "dtype") + text("O") + b"\x85R"
MISUSE = {
    "changes a class": name("collections", "Counter") + b"N}" + text("marker") + b"K\x01s\x86b.",
    "changes a function": name("torch._utils", "_rebuild_tensor") + b"}" + text("marker") + b"K\x01sb.",
    "calls an object": NAMESPACE + b")\x81)R.",
    "calls what a call gave": name("builtins", "type") + b"N\x85R)R.",
    "gives two states": NAMESPACE + b")\x81}b}b.",
    "replaces a method": name("collections", "OrderedDict") + b")R}" + text("items") + LIST + b"sb.",
    "sets a slot": NAMESPACE + b")\x81N}" + text("__class__") + LIST + b"s\x86b.",
    "speaks NumPy's protocol": NAMESPACE + b")\x81}" + text("__array_interface__") + b"}sb.",
    "fills an object": NAMESPACE + b")\x81K\x01K\x01s.",
    "fills a bytearray": name("builtins", "bytearray") + b")RK\x01a.",
    "imports a codec": name("_codecs", "encode") + text("a") + text("punycode") + b"\x86R.",
    "imports a codec through bytes": name("builtins", "bytes") + text("a") + text("punycode") + b"\x86R.",
    "uses an extension code": b"\x82\x01.",
    "divides a date by zero": pickle.dumps(np.dtype("M8[ms]"), 3).replace(b"\x02ms", b"\x03s/0"),
    "forges a storage type": b"(Vstorage\n" + LIST + b"V0\nVcpu\nK\x01tQ.",
    "forges pointers": pickle.dumps(np.array([None]), 2).replace(b"]q", b"C\x08AAAAAAAAq").replace(b"Nat", b"t"),
    "names a folder as a storage": b"(Vstorage\nctorch\nFloatStorage\nV0/\nVcpu\nK\x00NtQ.",
    "leaves a storage unfilled": b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x01NtQ.",
    "forges an object scalar": name("numpy.core.multiarray", "scalar") + OBJECT_DTYPE + b"C\x08AAAAAAAA\x86R.",
    "shortens an object array": pickle.dumps(np.array([None, None]), 2).replace(b"(NNe", b"(Ne"),
}


@pytest.mark.parametrize("misuse", sorted(MISUSE))
def test_listed_names_cannot_be_misused(misuse, restricted_load):
    with pytest.raises(pickle.UnpicklingError, match="was not loaded, because (?!it names code)"):
        restricted_load(around(NOT_FOR_TORCH + MISUSE[misuse], zipped=False))
    assert not hasattr(collections.Counter, "marker") and not hasattr(torch._utils._rebuild_tensor, "marker")


def test_a_dtype_cannot_hide_its_objects(restricted_load):
    honest = pickle.dumps(np.dtype([("a", "O")]), 2)
    lying, count = re.subn(b"K[\x1b\x3f]t", b"K\x00t", honest)
    assert count == 2
    assert restricted_load(around(lying, zipped=False)).hasobject


def test_a_refused_name_is_not_imported(tmp_path, monkeypatch, restricted_load):
    write(tmp_path / "lying_around.py", "open('marker', 'w')")
    monkeypatch.syspath_prepend(str(tmp_path))
    with pytest.raises(pickle.UnpicklingError, match="TORCHCOMPAT_TRUST=lying_around\n"):
        restricted_load(around(name("lying_around", "Model") + b")\x81.", zipped=True))
    assert "lying_around" not in sys.modules and not os.path.exists("marker")


def test_a_tar_archive_is_not_unpacked():
    entry = tarfile.TarInfo(pickle.dumps(torch.serialization.MAGIC_NUMBER, 2).decode("utf-8", "surrogateescape"))
    with tarfile.open("checkpoint.pt", "w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
        archive.addfile(entry)
    if RELEASE < (1, 13) or RELEASE >= (2, 6):
        with pytest.raises((RuntimeError, pickle.UnpicklingError), match="weights_only=True"):
            torch.load("checkpoint.pt", weights_only=True if RELEASE < (1, 13) else None)
    else:
        pytest.skip("weights_only is torch's own here, and off by default")


@pytest.mark.releases(since="1.6", reason="torch.load does not read TorchScript here")
def test_torchscript_is_code():
    torch.jit.trace(nn.Linear(1, 1), signal(1)).save("archive.pt")
    if RELEASE < (1, 13) or RELEASE >= (2, 6):
        with pytest.raises(RuntimeError, match="TorchScript"):
            torch.load("archive.pt", weights_only=True if RELEASE < (1, 13) else None)
    else:
        pytest.skip("weights_only is torch's own here, and off by default")


@both_formats
@pytest.mark.parametrize("protocol", [2, 4])
def test_one_message_names_everything_and_its_option_works(zipped, protocol, restricted_load):
    content = saved([specimens.Flow(), signal(2), Options(a=Options), Options.Inner()], zipped, protocol)
    with pytest.raises(pickle.UnpicklingError) as refused:
        restricted_load(content)
    message = str(refused.value)
    assert all(each in message for each in ("specimens.Flow", "test_restricted.Options", "conv.Conv1d"))
    option = re.search(r"TORCHCOMPAT_TRUST=(\S+)", message).group(1).split(",")
    assert option == [specimens.__name__, __name__]
    torchcompat.trust(*option)
    flow, *rest = restricted_load(content)
    assert isinstance(flow, specimens.Flow) and rest[1] == {"a": Options} and type(rest[2]) is Options.Inner


One = collections.namedtuple("One", "a")
Two = collections.namedtuple("Two", "a b")


class Grid(dict):
    """As SciPy's DOK matrix: it is made from its items, and has no length until it has its state."""

    def __len__(self):
        return self.size

    def __reduce__(self):
        return dict.__reduce__(self)


class Steps(list):
    pass


@pytest.mark.parametrize("protocol", [1, 2, 4])
def test_a_trusted_subclass_of_a_container_keeps_its_items(protocol, restricted_load):
    torchcompat.trust(__name__)
    grid = Grid(a=1)
    grid.size = 3
    content = [One(5), Two(1, (2,)), Steps([1, 2]), grid]
    loaded = restricted_load(saved(content, zipped=False, protocol=protocol))
    assert loaded == content and list(map(type, loaded)) == [One, Two, Steps, Grid] and len(loaded[3]) == 3


def test_trusting_a_module_covers_only_the_classes_that_it_defines(restricted_load):
    torchcompat.trust(__name__)
    assert restricted_load(saved(Options.Inner, protocol=4)) is Options.Inner
    for other in ("touch", "io.FileIO", "Options.fromkeys", "Options.__class__", "nn", "missing"):
        with pytest.raises(pickle.UnpicklingError, match=re.escape(__name__ + "." + other)):
            restricted_load(around(b"\x80\x04" + name(__name__, other) + b".", zipped=True))


@restricts_by_default
def test_the_variable_lets_a_script_open_a_class_that_it_never_imports(tmp_path):
    write(tmp_path / "glow.py", "class WaveGlow:\n    flows = 12")
    (tmp_path / "waveglow.pt").write_bytes(around(name("glow", "WaveGlow") + b")\x81.", zipped=False))
    passes(
        tmp_path, "import torchcompat, torch; assert torch.load('waveglow.pt').flows == 12", TORCHCOMPAT_TRUST="glow"
    )


@restricts_by_default
def test_what_the_user_told_torch_stands(monkeypatch):
    data, code = saved(argparse.Namespace(a=1)), saved(Options(a=1))
    with pytest.raises(pickle.UnpicklingError, match="Weights only load failed"):
        torch.load(io.BytesIO(data), weights_only=True)
    assert torch.load(io.BytesIO(code), weights_only=False) == {"a": 1}
    before = set(torch.serialization.get_safe_globals())
    with torch.serialization.safe_globals([Options]):
        assert torch.load(io.BytesIO(code)) == {"a": 1}
        assert set(torch.serialization.get_safe_globals()) == before | {Options}
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "1")
    for options in ({}, {"weights_only": False}):
        with pytest.raises(pickle.UnpicklingError, match="Weights only load failed"):
            torch.load(io.BytesIO(data), **options)
    monkeypatch.delenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD")
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert torch.load(io.BytesIO(code)) == {"a": 1}


@restricts_by_default
def test_torch_keeps_the_files_that_it_opens_and_its_options_work_on_ours():
    def fired():
        return next(status.fired for status in torchcompat.report() if status.name == "load-restricted")

    before = fired()
    assert identical(torch.load(io.BytesIO(saved({"a": signal(2)})))["a"], signal(2))
    assert fired() == before
    content = [np.int64(1), signal(2), signal(2).to(torch.float8_e5m2), signal(2, 2).to_sparse_csr()]
    torch.save(content, "checkpoint.pt")
    assert identical(torch.load("checkpoint.pt", mmap=True)[1], signal(2))
    if RELEASE < (2, 8):  # Bare torch refuses to load a sparse CSR tensor onto the meta device.
        torch.save(content[:-1], "checkpoint.pt")
    assert torch.load(f="checkpoint.pt", map_location="meta")[1].is_meta
    assert fired() == before + 2


@both_formats
@pytest.mark.releases(since="1.7", reason="torch itself cannot load sparse tensors in both formats")
def test_sparse_indices_are_checked(zipped, restricted_load):
    sparse = signal(3).to_sparse()
    assert identical(restricted_load(saved([np.int8(1), sparse], zipped))[1].to_dense(), signal(3))
    sparse._indices()[0, 2] = 99
    with pytest.raises((pickle.UnpicklingError, RuntimeError), match="ind(ex|ices)"):
        restricted_load(saved([np.int8(1), sparse], zipped))


@pytest.mark.releases(since="1.8", reason="needs quantization by channel")
def test_a_tensor_is_not_copied_before_it_is_filled(restricted_load):
    rebuild, args = torch.quantize_per_channel(
        signal(2), torch.ones(2), torch.ones(2).long(), 0, torch.qint8
    ).__reduce_ex__(2)
    scheme = (args[4][0], torch.ones(2), *args[4][2:])  # torch keeps scales in float64.
    with pytest.raises(pickle.UnpicklingError, match="copy before the file fills it"):
        restricted_load(saved([np.int8(1), Call(rebuild, *args[:4], scheme, *args[5:])], zipped=False))


def test_a_record_must_have_the_length_of_its_storage(restricted_load):
    file = io.BytesIO(saved([np.int8(1), signal(100)]))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(next(name for name in archive.namelist() if "/data/" in name), bytes(4))
    with pytest.raises(pickle.UnpicklingError, match="another length"):
        restricted_load(file.getvalue())


def plain_data():
    record = np.dtype([("a", ">i2", (2,)), ("b", "O"), ("c", "U2")], align=True)
    return [
        np.zeros(2, record)["a"].dtype,
        np.array([((1, 2), None, "x")], record),
        np.arange(4, dtype=">f4").reshape(2, 2).T,
        np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
        np.array(["2019-01-02"], "M8[D]"),
        np.array(3.5),
        np.zeros((0, 2)),
        [np.bool_(True), np.str_("é"), np.str_(""), np.bytes_(b"a"), np.complex64(1j), np.timedelta64(2, "10ms")],
        [np.float32, np.dtype("f2"), np.random.RandomState(0).get_state()[1][:3]],
        [1j, range(3), slice(1, None), bytearray(b"\xfe"), b"", decimal.Decimal("0.1"), fractions.Fraction(1, 3)],
        [types.SimpleNamespace(a=1), argparse.Namespace(type=int), datetime.timezone.utc, datetime.timedelta(1)],
        [np.array([((1, 2), None, "x")], record)[0]] * (np.lib.NumpyVersion(np.__version__) >= "1.20.0"),
        [np.zeros(1, "i2,f4")[0], np.array([np.arange(2), None], "O")],
        [
            {(1, "a"): 2**70, 0.5: type(None), range(2): ...},
            datetime.datetime(2019, 1, 2, tzinfo=datetime.timezone.utc),
        ],
        [np.void(b""), np.object_, argparse.Namespace(__version__=(1, 2)), np.datetime64("NaT")],
        [collections.OrderedDict(a={1}), collections.defaultdict(dict), collections.deque("ab")],
    ]


@pytest.mark.parametrize("protocol", range(1, pickle.HIGHEST_PROTOCOL + 1))
def test_data_is_what_pickle_gives(protocol, restricted_load):
    loaded = restricted_load(saved(plain_data(), zipped=False, protocol=protocol))
    assert repr(loaded) == repr(pickle.loads(pickle.dumps(plain_data(), protocol)))


def test_tensors_are_what_pickle_gives(restricted_load):
    tagged, marked = nn.Parameter(signal(2)), signal(2)
    tagged.group = marked.group = "decay"
    content = [
        tagged,
        marked,
        signal(3, 4).t()[1:],
        signal(1).expand(5),
        torch.zeros(0, 2),
        nn.BatchNorm1d(1).state_dict(),
    ]
    if RELEASE >= (1, 8):
        content += [torch.quantize_per_channel(signal(2, 2), signal(2).abs() + 1, torch.ones(2).long(), 0, torch.qint8)]
        content += [torch.quantize_per_tensor(signal(2), 0.1, 0, torch.quint8), signal(2, 2).to_sparse()]
    if RELEASE >= (1, 13):
        content += [
            signal(2, 2).to_sparse_csr(),
            torch.ones(2, device="meta"),
            torch.ones(1, dtype=torch.cfloat).conj(),
        ]
    file = saved([np.int8(1), *content])
    ours, plain = restricted_load(file)[1:], torch.load(io.BytesIO(file), weights_only=False)[1:]
    assert repr(ours) == repr(plain) and [*map(vars, ours)] == [*map(vars, plain)]


@pytest.mark.releases(since="1.13", reason="needs tensors of four bits")
def test_a_packed_tensor_fits_its_storage(restricted_load):
    packed = torch.quantize_per_tensor(signal(8), 0.1, 8, torch.quint4x2)
    assert identical(restricted_load(saved([np.int8(1), packed]))[1].dequantize(), packed.dequantize())


def test_with_trust_in_torch_every_layer_of_this_release_opens(restricted_load):
    layers = [nn.utils.spectral_norm(nn.Linear(2, 2)), nn.ParameterList([nn.Parameter(signal(2))])]
    for kind in [each for each in vars(nn.modules).values() if isinstance(each, type)]:
        if not kind.__module__.startswith("torch.nn.modules") or re.match("Transformer$|Lazy|Container", kind.__name__):
            continue
        for args in ((), (2,), (2, 2), (2, 2, 2)):
            try:
                layers.append(kind(*args))
                break
            except (TypeError, ValueError, AttributeError, AssertionError):
                continue
    with pytest.raises(pickle.UnpicklingError, match="TORCHCOMPAT_TRUST=torch\n"):
        restricted_load(saved(layers))
    torchcompat.trust("torch")
    assert len(layers) > 90 and repr(restricted_load(saved(layers))) == repr(layers)
