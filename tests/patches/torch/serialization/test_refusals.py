"""What a refusal names, what trust admits, and that the advice works."""

import argparse
import collections
import enum
import functools
import io
import os
import pathlib
import pickle
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch.utils.data
from torch import nn

import torchcompat
from tests.processes import passes
from tests.tensors import identical, signal

from .files import Call, around, saved

pytestmark = [pytest.mark.releases(ci="1.0 1.6 1.13 2.16"), pytest.mark.filterwarnings("ignore")]
restricts_by_default = pytest.mark.releases(since="2.6", reason="a plain load is plain pickle here")


class Vocoder(nn.Module):
    """Holds what repositories' own classes hold."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(1, 1, 1)
        self.plain_list, self.activation, self.norm, self.dtype = [self.conv], F.relu, nn.BatchNorm1d, np.float32
        self.config, self.name = argparse.Namespace(act=nn.ReLU, train=pathlib.Path("a")), pathlib.Path("b")
        self.conv.owner = [self]

    def forward(self, x):
        return self.activation(self.plain_list[0](x))


class Mode(enum.Enum):
    FAST = 1


def hook(module, inputs):
    return None


def refusal(load, content):
    with pytest.raises(pickle.UnpicklingError) as caught:
        load(saved(content, zipped=False))
    return str(caught.value)


@pytest.mark.parametrize("how", ["module", "class"])
def test_trust_in_a_model_admits_torchs_objects_too(how, restricted_load):
    model = Vocoder()
    optimizer = torch.optim.Adam(model.parameters())
    file = saved([model, optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5), torch.tanh])
    torchcompat.trust(__name__ if how == "module" else __name__ + ".Vocoder")
    loaded, optimizer, scheduler, tanh = restricted_load(file)
    assert identical(loaded(signal(1, 1, 2)), model(signal(1, 1, 2))) and tanh == torch.tanh
    assert loaded.conv.owner[0] is loaded and loaded.plain_list[0] is loaded.conv and loaded.config == model.config
    assert scheduler.optimizer is optimizer and optimizer.param_groups[0]["params"][0] is loaded.conv.weight
    assert "TORCHCOMPAT_TRUST" in refusal(restricted_load, nn.Tanh())  # A file without that model is another matter.


def test_other_trust_does_not_admit_them(restricted_load):
    torchcompat.trust(__name__ + ".Mode")
    back_end = [nn.Tanh()._backend.__reduce__()[0]] if hasattr(nn.Tanh(), "_backend") else []
    with torch.serialization.safe_globals([Vocoder, nn.Tanh, *back_end]):
        assert "torch.nn.modules.conv.Conv1d" in refusal(restricted_load, [Mode.FAST, nn.Conv1d(1, 1, 1)])
        assert "torch.nn.modules.conv.Conv1d" in refusal(restricted_load, Vocoder())
        assert isinstance(restricted_load(saved([np.int8(1), nn.Tanh()]))[1], nn.Tanh)


@pytest.mark.parametrize(
    "content", [torch.load, torch.nn.functional.l1_loss, torch.utils.data.DataLoader, torch.Generator]
)
def test_trust_in_torch_is_not_trust_in_all_of_it(content, restricted_load):
    torchcompat.trust("torch")
    assert "not trusted" in refusal(restricted_load, content)


@pytest.mark.parametrize("call", [b"cnumpy\nndarray\nK\x09\x85R", b"cbuiltins\nbytes\n)}Vsource\nK\x09s\x92"])
def test_a_name_of_data_keeps_our_constructor_under_trust(call, restricted_load):
    torchcompat.trust(__name__, "numpy.ndarray", "builtins.bytes")
    with pytest.raises(pickle.UnpicklingError, match="is corrupt"):
        restricted_load(around(b"(" + pickle.dumps(Mode.FAST, 2)[:-1] + call + b"t.", zipped=False))


def test_the_programs_getattr_gives_nothing_that_the_file_can_call(restricted_load):
    with torch.serialization.safe_globals([getattr]), pytest.raises(pickle.UnpicklingError, match="not trusted"):
        restricted_load(around(b"\x80\x04cbuiltins\ngetattr.__self__.abs\nK\x01\x85R.", zipped=False))


def test_a_function_that_is_trusted_by_name_is_called(restricted_load):
    torchcompat.trust(__name__ + ".hook")
    assert restricted_load(saved([hook, Call(hook, 1, 2)])) == [hook, None]


def test_a_refused_file_has_run_no_trusted_code(restricted_load, tmp_path):
    torchcompat.trust("os.mkdir", os.mkdir.__module__ + ".mkdir")
    assert "not trusted" in refusal(restricted_load, [Call(os.mkdir, str(tmp_path / "made")), Mode.FAST])
    assert not (tmp_path / "made").exists()


def test_shared_and_cyclic_references_are_kept(restricted_load):
    shared, options = [signal(2)], argparse.Namespace()
    ring = (shared, options, np.array([None]))
    shared.append(ring)
    options.ring = ring[2][0] = {"self": ring, shared[0]: 1}
    ring = restricted_load(saved(ring))
    assert (
        ring[0][1] is ring and ring[1].ring["self"] is ring and ring[2][0] is ring[1].ring and ring[1].ring[ring[0][0]]
    )


ADVISED = {
    "own class": Vocoder,
    "enum": lambda: Mode.FAST,
    "masked array": lambda: np.ma.masked_array([1.0, 2.0], [True, False]),
    "layer": nn.Tanh,
    "layer beside an enum": lambda: [Mode.FAST, nn.Tanh()],
    "optimizer": lambda: torch.optim.SGD([signal(1)], 0.1),
    "activation": lambda: [torch.tanh, F.relu],
    "matrix": lambda: np.matrix([[1, 2]]),
    "record array": lambda: np.rec.array([(1, 2.0)], "i4,f4"),
    "record": lambda: np.rec.array([(1, 2.0)], "i4,f4")[0],
    "class of data": lambda: [argparse.Namespace, pathlib.PurePosixPath, np.ndarray],
}


@pytest.mark.parametrize("weights_only", [None, True])
@pytest.mark.parametrize("name", sorted(ADVISED))
def test_the_trust_that_a_refusal_advises_opens_the_file(name, weights_only, restricted_load):
    file = saved([np.int8(1), ADVISED[name]()])
    load = (lambda data: torch.load(io.BytesIO(data), weights_only=True)) if weights_only else restricted_load
    with pytest.raises(pickle.UnpicklingError) as caught:
        load(file)
    torchcompat.trust(*re.search(r"TORCHCOMPAT_TRUST=(\S+)", str(caught.value)).group(1).split(","))
    ours, plain = load(file), torch.load(io.BytesIO(file), weights_only=False)
    assert re.sub("0x\\w+", "", repr(ours)) == re.sub("0x\\w+", "", repr(plain))


@pytest.mark.parametrize(
    "content",
    [
        Call(getattr, 1, "real"),
        functools.partial(int),
        os.getcwd,
        subprocess.Popen,
        Call(eval, "1"),
        torch.load,
        np.load,
        np.memmap,
        hook,
    ],
    ids=["getattr", "partial", "os", "subprocess", "eval", "torch.load", "numpy.load", "memmap", "own function"],
)
def test_a_name_that_can_call_anything_is_never_advised(content, restricted_load):
    message = refusal(restricted_load, [Mode, content])
    assert "TORCHCOMPAT_TRUST" not in message and "load it with weights_only=False" in message
    assert len(torch.load(io.BytesIO(saved([Mode, content])), weights_only=False)) == 2


NEVER_ADVISED = """dill._dill:_create_function pytest:main torch:from_file torch.optim.lr_scheduler:partial enum:Enum
    torch.nn.modules.module:OrderedDict.fromkeys _pytest.tmpdir:TempPathFactory {0}:os.system {0}:functools.partial
    {0}:pathlib.Path builtins:type torch:PyTorchFileWriter numpy.random._pickle:__bit_generator_ctor"""


@pytest.mark.parametrize("name", NEVER_ADVISED.format(__name__).split())
def test_nor_is_an_alias_or_what_another_library_may_call(name, restricted_load):
    name = name.replace(":", "\n").encode()
    with pytest.raises(pickle.UnpicklingError) as caught:
        restricted_load(around(b"\x80\x04c" + name + b"\n.", zipped=False))
    assert "TORCHCOMPAT_TRUST" not in str(caught.value)


def test_weights_only_gets_what_is_trusted_and_not_our_list():
    torchcompat.trust("pathlib.PurePosixPath")
    assert torch.load(io.BytesIO(saved(pathlib.PurePosixPath("a"))), weights_only=True).name == "a"
    with pytest.raises(pickle.UnpicklingError, match="not trusted: argparse.Namespace"):
        torch.load(io.BytesIO(saved([pathlib.PurePosixPath("a"), argparse.Namespace()])), weights_only=True)


@restricts_by_default
def test_allowing_more_never_refuses_more():
    file = saved([np.float64(1), np.arange(2), collections.defaultdict(list, a=[1])])
    names = [
        np.float64(1).__reduce__()[0],
        np.arange(2).__reduce__()[0],
        np.dtype,
        np.ndarray,
        collections.defaultdict,
        list,
    ]
    for count in range(len(names) + 1):
        with torch.serialization.safe_globals(names[:count]):
            assert torch.load(io.BytesIO(file))[2] == {"a": [1]}


@restricts_by_default
@pytest.mark.parametrize("default", [True, False])
def test_a_programs_own_default_counts_as_asking(default, monkeypatch):
    monkeypatch.setitem(torch.load.__kwdefaults__, "weights_only", default)
    if default:
        assert "not trusted: argparse.Namespace" in refusal(
            lambda file: torch.load(io.BytesIO(file)), argparse.Namespace()
        )
    else:
        assert torch.load(io.BytesIO(saved(Mode.FAST))) is Mode.FAST


@pytest.mark.releases(since="1.7", reason="a wrapped function is enough on the releases that have several")
def test_a_wrapped_function_is_saved_as_on_bare_torch(tmp_path):
    source = "import pickle, torch; print(pickle.dumps([torch.nn.functional.l1_loss, torch.stft, torch.load], 2))"
    assert passes(tmp_path, source).stdout == passes(tmp_path, "import torchcompat; " + source).stdout


@restricts_by_default
def test_what_bare_torch_opens_is_opened():
    assert torch.load(io.BytesIO(saved([Call(bytearray, 3), {1}]))) == [bytearray(3), {1}]


@pytest.fixture
def package_with_a_function_named_as_its_module(tmp_path, monkeypatch):
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe/__init__.py").write_text("from .train import train\nfrom .tools import save\n")
    (tmp_path / "recipe/train.py").write_text("class Config: pass\ndef train(): raise SystemExit('called')\n")
    (tmp_path / "recipe/tools.py").write_text("def save(): raise SystemExit('called')\n")
    monkeypatch.syspath_prepend(str(tmp_path))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "recipe"]:
        del sys.modules[name]


@pytest.mark.usefixtures("package_with_a_function_named_as_its_module")
def test_the_name_of_a_module_never_stands_for_a_function(restricted_load):
    def load(code):
        return restricted_load(around(b"\x80\x02" + code + b".", zipped=False))

    with pytest.raises(pickle.UnpicklingError) as caught:
        load(b"crecipe.save\nMadeUp\n)\x81")
    assert "TORCHCOMPAT_TRUST" not in str(caught.value)
    with pytest.raises(pickle.UnpicklingError, match="TORCHCOMPAT_TRUST=recipe.train\n"):
        load(b"crecipe.train\nConfig\n)\x81")
    assert "recipe" not in sys.modules

    torchcompat.trust("recipe.train")
    for _ in ("before its import", "and after"):
        with pytest.raises(pickle.UnpicklingError, match="not trusted: recipe.train"):
            load(b"crecipe\ntrain\n)R")
        assert type(load(b"crecipe.train\nConfig\n)\x81")).__name__ == "Config"


@pytest.mark.releases(before="1.3", ci="1.0", reason="later layers have no back end")
def test_a_layer_keeps_the_back_end_that_this_torch_needs():
    layer = nn.CrossMapLRN2d(3)
    torchcompat.trust("torch")
    loaded = torch.load(io.BytesIO(saved(layer, zipped=False)), weights_only=True)
    assert identical(loaded(signal(1, 4, 2, 2)), layer(signal(1, 4, 2, 2)))


class Noting:
    calls = []

    def __init__(self, *arguments):
        Noting.calls.append(arguments)


def test_only_the_content_may_use_a_trusted_name(restricted_load):
    """The refusal that advised the trust has seen no other part of the file."""
    torchcompat.trust(__name__)
    keys = pickle.dumps([], 2)
    file = around(pickle.dumps(np.int8(1), 2), zipped=False)[: -len(keys)] + pickle.dumps(Call(Noting, "w"), 2)
    with pytest.raises(pickle.UnpicklingError, match="outside its content"):
        restricted_load(file)
    assert Noting.calls == []


@pytest.mark.parametrize(
    "code, is_advised",
    [
        (b"cpackaging.tags\nTag\n)\x81", True),
        (b"cpackaging.tags\nTag\nVtext\n\x85\x81", False),
        (b"cpackaging.tags\nTag\n)}Vkey\nVtext\ns\x92", False),
        (b"cpackaging.tags\nTag\n2)\x81\x86", False),
        (b"ctorch.distributions.normal\nNormal\n)\x81", True),
        (b"ctorch.distributions.normal\nNormal\n)R", False),
    ],
    ids=["created", "with an argument", "with a keyword", "also held", "distribution", "called distribution"],
)
def test_a_librarys_class_is_advised_only_if_nothing_can_call_it(code, is_advised, restricted_load):
    with pytest.raises(pickle.UnpicklingError) as caught:
        restricted_load(around(b"\x80\x04" + code + b".", zipped=False))
    assert ("TORCHCOMPAT_TRUST" in str(caught.value)) == is_advised


LIBRARY = """
from subprocess import Popen
class Settings: pass
class Opener:
    def __init__(self, path): open(path, "w").close()
    def close(self): pass
class Heir(Opener): pass
def Make(): pass
"""


@pytest.mark.parametrize("is_imported", [False, True])
def test_advice_admits_only_the_passive_class_of_a_library(
    is_imported, restricted_load, tmp_path, monkeypatch, request
):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/storing.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(str(tmp_path / "site-packages"))
    request.addfinalizer(lambda: sys.modules.pop("storing", None))
    if is_imported:
        __import__("storing")

    def load(code):
        return restricted_load(around("\x80\x02cstoring\n{}.".format(code).encode("latin1"), zipped=False))

    for name in ["Popen", "Opener", "Make", "Absent"] + ["Heir"] * is_imported:
        with pytest.raises(pickle.UnpicklingError) as caught:
            load(name + "\n)\x81")
        assert "TORCHCOMPAT_TRUST" not in str(caught.value)
    with pytest.raises(pickle.UnpicklingError, match="TORCHCOMPAT_TRUST=storing.Settings\n"):
        load("Settings\n)\x81")
    assert ("storing" in sys.modules) == is_imported

    torchcompat.trust("storing.Settings")
    assert type(load("Settings\n)\x81")).__name__ == "Settings"
    with pytest.raises(pickle.UnpicklingError, match="not trusted: storing.Opener"):
        load("Opener\nV{}\n\x85R".format(tmp_path / "made"))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["distutils.text_file\nTextFile", "omegaconf.made_up\nConfig"])
def test_a_known_package_that_is_not_on_the_path_is_not_advised(name, restricted_load):
    with pytest.raises(pickle.UnpicklingError) as caught:
        restricted_load(around("\x80\x02c{}\n)\x81.".format(name).encode("latin1"), zipped=False))
    assert "TORCHCOMPAT_TRUST" not in str(caught.value)


def test_advice_for_a_module_of_the_users_that_is_not_imported_yet(restricted_load, tmp_path, monkeypatch):
    (tmp_path / "own_parts.py").write_text("if True:\n    def Make(): pass\nclass Holder: pass\n")
    monkeypatch.syspath_prepend(str(tmp_path))
    own_parts = __import__("own_parts")
    holder = own_parts.Holder()
    holder._modules = {"act": nn.ReLU()}  # It is no nn.Module, so trust in it does not admit the layer.
    function, holder = saved(own_parts.Make), saved(holder)
    del sys.modules["own_parts"]
    for file, advice in (function, []), (holder, ["own_parts,torch"]):
        with pytest.raises(pickle.UnpicklingError) as caught:
            restricted_load(file)
        assert re.findall(r"TORCHCOMPAT_TRUST=(\S+)", str(caught.value)) == advice


@pytest.mark.releases(since="2.13", reason="older schedulers may hold bound methods")
@pytest.mark.parametrize("mode", ["triangular", "triangular2"])
def test_trust_in_torch_admits_the_curves_of_its_schedulers(mode, restricted_load):
    optimizer = torch.optim.SGD([signal(1)], 0.1, momentum=0.9)
    schedulers = [
        torch.optim.swa_utils.SWALR(optimizer, 0.5),
        torch.optim.lr_scheduler.CyclicLR(optimizer, 0.1, 1, mode=mode),
    ]
    torchcompat.trust("torch")
    averaging, cyclic = restricted_load(saved(schedulers))
    assert cyclic.scale_fn(3) == schedulers[1].scale_fn(3) and averaging.anneal_func(0.5) == pytest.approx(0.5)


@pytest.mark.releases(since="1.13", reason="older releases cannot pickle these")
def test_and_the_activations_that_work_in_place(restricted_load):
    functions = [F.threshold, F.elu_, F.leaky_relu_, F.hardtanh_, F.relu_]
    torchcompat.trust("torch")
    assert restricted_load(saved(functions)) == functions


def test_long_ranges_may_be_keys(restricted_load):
    schedule = {range(100_000): 0.1, range(100_000, 10**12): 0.01}
    assert restricted_load(saved(schedule)) == schedule


@restricts_by_default
def test_a_record_that_torch_never_reads_may_unpack_to_any_size():
    file = io.BytesIO(saved(signal(2)))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(archive.namelist()[0].partition("/")[0] + "/log.txt", bytes(70 << 20))
    assert identical(torch.load(io.BytesIO(file.getvalue())), signal(2))


def test_a_record_may_have_a_field_of_no_elements(restricted_load):
    records = np.ones(2, [("none", "f4", (0,)), ("count", "i4")])
    loaded = restricted_load(saved(records))
    assert loaded.dtype == records.dtype and loaded["count"].tolist() == [1, 1]


def test_a_masked_array_is_rebuilt_from_no_other_class(restricted_load):
    torchcompat.trust(__name__, "numpy.ma.core._mareconstruct")
    with pytest.raises(pickle.UnpicklingError, match="no class of masked array"):
        restricted_load(saved(Call(np.ma.core._mareconstruct, Noting, np.ndarray, (0,), "b")))


def test_a_refusal_imports_no_layer_of_ours(tmp_path):
    (tmp_path / "file.pt").write_bytes(around(b"\x80\x02ctorchcompat.pickled\nTanhGELU\n)\x81.", zipped=False))
    source = """
        import pickle, sys, torch, torchcompat
        try:
            torch.load("file.pt", weights_only=True)
        except pickle.UnpicklingError as error:
            print("TORCHCOMPAT_TRUST=torch" in str(error), "torchcompat.pickled" in sys.modules)
    """
    assert passes(tmp_path, source).stdout.split() == ["True", "False"]


def test_a_class_that_its_old_module_now_imports_is_advised_by_its_old_name(restricted_load):
    file = around("\x80\x02c{}\nCall\n)\x81.".format(__name__).encode("latin1"), zipped=False)
    with pytest.raises(pickle.UnpicklingError, match="TORCHCOMPAT_TRUST={}.Call\n".format(__name__)):
        restricted_load(file)
    torchcompat.trust(__name__ + ".Call")
    assert type(restricted_load(file)) is Call


class Percentages(list):
    def append(self, share):
        super().append(100 * share)


def test_a_trusted_list_keeps_its_items_whatever_its_append_does(restricted_load):
    torchcompat.trust(__name__)
    assert restricted_load(saved([Percentages([50]), Percentages([10, 20])])) == [[50], [10, 20]]
