"""What a refusal names, that its advice works, and the limits."""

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

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torchcompat
from tests.processes import passes
from tests.tensors import RELEASE, identical, signal
from torchcompat.pickled import HParams

from .files import Call, around, raw, saved

pytestmark = pytest.mark.filterwarnings("ignore")
restricts_by_default = pytest.mark.skipif(RELEASE < (2, 6), reason="a plain load is plain pickle here")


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


def empty(cls):
    return cls.__new__(cls)


def refusal(load, content):
    with pytest.raises(pickle.UnpicklingError) as caught:
        load(saved(content, zipped=False))
    return str(caught.value)


def linear(**attributes):
    return raw(nn.Linear, {**vars(nn.Linear(1, 1)), **attributes})


MISPLACED = {
    "model._forward_hooks[0]": linear(_forward_hooks={0: nn.Tanh()}),
    "model._modules['a']._modules": raw(nn.Sequential, {"_modules": {"a": linear(_modules=nn.ModuleDict())}}),
    "model._modules['a']": raw(nn.Sequential, {"_modules": {"a": dict}}),
    "model._parameters['bias']": linear(_parameters={"bias": argparse.Namespace()}),
    "model._modules<key>": linear(_modules={"_forward_hooks": nn.ModuleDict()}),
    "model.activation": linear(activation=dict),
    "model._keys<key>": raw(nn.ParameterDict, {"_keys": {"train": None}}),
    "model._flat_weights_names[0]": raw(nn.LSTM, {"_flat_weights_names": ["__class__"]}),
    "model.param_groups[0]['params'][0]": raw(torch.optim.SGD, {"param_groups": [{"params": [1]}]}),
    "model[1]<argument 0>": [1, Call(collections.defaultdict, pathlib.Path)],
    "model<argument 1>": Call(torch._utils._rebuild_parameter, signal(1), 1, {}),
    "model<argument 2>[0]": Call(torch._utils._rebuild_parameter, signal(1), True, {0: F.relu}),
}


@pytest.mark.parametrize("place", sorted(MISPLACED))
def test_a_refusal_names_the_place(place, restricted_load):
    assert "because {} is ".format(place) in refusal(restricted_load, {"model": MISPLACED[place], "best": np.int8(1)})


def test_trust_widens_the_places_and_leaves_the_check_on(restricted_load):
    torchcompat.trust(__name__, __name__ + ".hook", __name__ + ".empty")
    model = Vocoder()
    model.register_forward_pre_hook(hook)
    loaded = restricted_load(saved(model))
    assert identical(loaded(signal(1, 1, 2)), model(signal(1, 1, 2))) and list(loaded._forward_pre_hooks.values()) == [
        hook
    ]
    assert loaded.conv.owner[0] is loaded and loaded.plain_list[0] is loaded.conv and loaded.config == model.config
    for state in ({"_forward_hooks": {0: dict}}, {"forward": dict}, [("_modules", {"a": dict})]):
        for content in (raw(Vocoder, state), Call(empty, nn.Linear, state=state), [Vocoder(), raw(nn.Linear, state)]):
            assert "does not belong there" in refusal(restricted_load, content)


def test_layers_may_carry_what_torch_never_reads(restricted_load):
    model = nn.Sequential(nn.Linear(1, 1))
    model.hparams, model.folder, model.extra, model.act = HParams(a=1), pathlib.Path("a"), [model[0]], F.relu
    loaded = restricted_load(saved(model))
    assert (loaded.hparams.a, loaded.folder, loaded.extra, loaded.act) == (1, model.folder, [loaded[0]], F.relu)


def test_optimizers_and_schedulers_go_on_where_they_were(restricted_load):
    from .test_places import instance_of, listed_objects

    kinds = [each for each in listed_objects() if each.__module__.startswith("torch.optim")]
    opened = 0
    for made in map(instance_of, kinds):
        optimizer = getattr(made, "optimizer", made)
        if not vars(made) or "is_better" in vars(made):  # A bound method, in the first releases.
            continue
        weight = optimizer.param_groups[0]["params"][0]
        if "Sparse" not in type(made).__name__:
            weight.grad = signal(2)
            optimizer.step(lambda: 1.0)
        file = saved(made, zipped=False)
        ours, plain = restricted_load(file), torch.load(io.BytesIO(file), weights_only=False)
        first, second = [getattr(each, "optimizer", each) for each in (ours, plain)]
        assert repr([*first.state.values(), first.param_groups]) == repr([*second.state.values(), second.param_groups])
        opened += set(vars(ours)) == set(vars(plain))
    assert opened >= len(kinds) - 2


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
    "loss": lambda: {"loss": F.l1_loss},
    "builtin": lambda: [torch.tanh, torch.sub],
    "matrix": lambda: np.matrix([[1, 2]]),
}


@pytest.mark.parametrize("weights_only", [None, True])
@pytest.mark.parametrize("name", sorted(ADVISED))
def test_the_trust_that_a_refusal_advises_opens_the_file(name, weights_only, restricted_load):
    file = saved([np.int8(1), ADVISED[name]()])
    load = (lambda data: torch.load(io.BytesIO(data), weights_only=True)) if weights_only else restricted_load
    with pytest.raises(pickle.UnpicklingError) as caught:
        load(file)
    torchcompat.trust(*re.search(r"TORCHCOMPAT_TRUST=(\S+)", str(caught.value)).group(1).split(","))
    assert repr(load(file)) == repr(torch.load(io.BytesIO(file), weights_only=False))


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
    ],
    ids=["getattr", "partial", "os", "subprocess", "eval", "torch.load", "numpy.load"],
)
def test_a_name_that_can_call_anything_is_never_advised(content, restricted_load):
    message = refusal(restricted_load, [Mode, content])
    assert "TORCHCOMPAT_TRUST" not in message and "load it with weights_only=False" in message
    assert len(torch.load(io.BytesIO(saved([Mode, content])), weights_only=False)) == 2


@pytest.mark.parametrize("name", [b"dill._dill\n_create_function", b"pytest\nmain", __name__.encode() + b"\nos.system"])
def test_nor_is_a_function_of_another_library(name, restricted_load):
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


@pytest.mark.skipif(RELEASE < (1, 7), reason="a wrapped function is enough on the releases that have several")
def test_a_wrapped_function_is_saved_as_on_bare_torch(tmp_path):
    source = "import pickle, torch; print(pickle.dumps([torch.nn.functional.l1_loss, torch.stft, torch.load], 2))"
    assert passes(tmp_path, source).stdout == passes(tmp_path, "import torchcompat; " + source).stdout


EXCESSIVE = """
    import argparse, collections, io, pickle, resource, signal, fractions, numpy as np, torch
    from torch import nn
    from tests.patches.torch.serialization.files import Call, around, raw, saved
    import torchcompat

    class View:
        def __init__(self, size, stride):
            self.layout = size, stride

        def __reduce__(self):
            storage = torch.ones(1).storage()
            return torch._utils._rebuild_tensor_v2, (storage, 0, *self.layout, False, collections.OrderedDict())

    START = b"\\x80\\x04cargparse\\nNamespace\\n0"
    long, group = list(range(50000)), {"params": [torch.ones(1)] * 50000}
    device_tensor = torch._utils._rebuild_device_tensor_from_cpu_tensor
    contents = [
        Call(bytearray, 2**40), Call(bytes, 2**40), Call(list, range(2**40)), Call(torch.Tensor, 2**40),
        Call(fractions.Fraction, "1e999999999"), [Call(set, long) for _ in long], View((2**38,), (1,)),
        Call(device_tensor, View((2**38,), (0,)), torch.float64, "cpu", False),
        raw(torch.optim.Adam, {"param_groups": [group] * 50000, "state": {}, "defaults": {}}),
        Call(np.ones(1).__reduce__()[0], np.ndarray, (0,), b"b", state=(1, (2**40,), np.dtype("O"), False, [])),
    ]
    files = [saved([np.int8(1), content]) for content in contents]
    pickles = {
        b"]" * 100000 + b"a" * 99999: "nests deeper",
        b")" + b"\\x85" * 100000: "nests deeper",
        b"]0" * 2100000 + b"N": "objects",
        b"N0" * 5100000 + b"N": "instructions",
        b"})" + b"2\\x86" * 100 + b"Ns": "memory or time",
        b"\\x96" + (2**40).to_bytes(8, "little"): "",
        b"(Vstorage\\nctorch\\nFloatStorage\\nV0\\nVcpu\\nL1000000000000L\\nNtQ": "larger than the file",
    }
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
    causes = {around(START + code + b".", zipped=False): cause for code, cause in pickles.items()}
    for file, cause in {**dict.fromkeys(files, ""), **causes}.items():
        signal.alarm(60)
        try:
            torch.load(io.BytesIO(file))
        except (pickle.UnpicklingError, EOFError) as error:
            assert cause in str(error), error
        else:
            raise SystemExit("opened: " + cause)
"""


@pytest.mark.skipif(RELEASE != (2, 13) or sys.platform != "linux", reason="one release is enough, and it needs rlimit")
def test_excessive_files_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    passes(tmp_path, EXCESSIVE)
