import argparse
import collections
import copyreg
import fractions
import io
import os
import pathlib
import pickle
import sys
import zipfile

import numpy as np
import torch
from torch import nn

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_fixed_weights, with_gradients


def reloaded(content, **options):
    torch.save(content, "checkpoint.pt")
    return torch.load("checkpoint.pt", **options)


def pre_zip(content):
    """A file in the format before 1.6, around a pickle that has no storages."""
    header = [torch.serialization.MAGIC_NUMBER, torch.serialization.PROTOCOL_VERSION, {}]
    return io.BytesIO(b"".join(pickle.dumps(part, 2) for part in header) + content + pickle.dumps([], 2))


@case("load-restricted", native=(1, 13))
def training_state():
    counts = collections.defaultdict(list, a=[1])
    saved = {"best": np.float32(0.25), "mean": np.arange(3.0), "args": argparse.Namespace(rate=8), "counts": counts}
    loaded = reloaded(dict(saved, weight=signal(2), out=pathlib.Path("runs/a")))
    plain = [float(loaded["best"]), loaded["mean"].tolist(), vars(loaded["args"]), loaded["out"].as_posix()]
    return plain, loaded["counts"]["a"], loaded["counts"]["new"], loaded["weight"]


@case("load-restricted", native=(1, 13))
def whole_module_with_its_optimizer():
    model = with_fixed_weights(nn.Sequential(nn.utils.weight_norm(nn.Conv1d(1, 2, 3)), nn.Tanh()))
    if "torchcompat" in sys.modules:
        sys.modules["torchcompat"].trust("torch")
    model, optimizer = reloaded([model, torch.optim.SGD(model.parameters(), lr=0.1)])
    wave = leaf(1, 1, 5)
    first = with_gradients(model(wave), wave)
    optimizer.step()
    return first, model(wave)


@case("load-restricted", native=(1, 13))
def pre_zip_stream():
    return torch.load(pre_zip(pickle.dumps({"step": 7, "seen": frozenset()}, 4)))["step"]


class Vocabulary:
    def __init__(self):
        self.symbols = ["_", "a"]


@case("safe-globals", native=(2, 13))
def class_allowed_for_the_length_of_a_block():
    with torch.serialization.safe_globals([Vocabulary]):
        listed = Vocabulary in torch.serialization.get_safe_globals()
        loaded = reloaded([Vocabulary(), signal(2)], weights_only=True)
    try:
        reloaded(Vocabulary(), weights_only=True)
    except pickle.UnpicklingError:
        return listed, loaded[0].symbols, loaded[1]


@case("load-trusted", native=(2, 13), reference=lambda: 8, since=(1, 13))
def library_asks_for_weights_only_and_the_user_trusts_a_class():
    if "torchcompat" in sys.modules:
        sys.modules["torchcompat"].trust("fractions.Fraction")
    return int(reloaded(fractions.Fraction(8), weights_only=True))


@case("load-keywords", native=(2, 13))
def weights_only_and_mmap():
    def unmapped(flag):  # Windows refuses to write over a file that is still mapped.
        return {"weight": reloaded({"weight": signal(3)}, weights_only=flag, mmap=True)["weight"].clone()}

    return [unmapped(flag) for flag in (True, False, None)]


@case("load-keywords", native=(2, 13))
def weights_only_refuses_a_namespace():
    try:
        return reloaded(argparse.Namespace(), weights_only=True)
    except pickle.UnpicklingError as error:
        return "argparse.Namespace" in str(error)


@case("load-keywords", native=(2, 13))
def text_from_python_2():
    return torch.load(pre_zip(b"\x80\x02U\x04caf\xe9."), weights_only=False, encoding="latin1")


@case("save-keywords", native=(1, 6))
def either_format_on_request():
    results = []
    for zipped in (False, True):
        torch.save({"weight": signal(2, 3).t()}, "checkpoint.pt", _use_new_zipfile_serialization=zipped)
        results.append([zipfile.is_zipfile("checkpoint.pt"), torch.load("checkpoint.pt")])
    return results


@case("load-zip", native=(1, 6))
def views_of_one_storage_in_a_deflated_archive():
    storage = object()

    class View:
        def __init__(self, *layout):
            self.layout = layout

        def __reduce__(self):
            return torch._utils._rebuild_tensor_v2, (storage, *self.layout, False, collections.OrderedDict())

    class Writer(pickle.Pickler):
        def persistent_id(self, item):
            return ("storage", torch.FloatStorage, "0", "cuda:1", 6) if item is storage else None

    index = io.BytesIO()
    Writer(index, protocol=2).dump([View(0, (2, 3), (1, 2)), View(4, (2,), (1,))])
    with zipfile.ZipFile("checkpoint.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model/data.pkl", index.getvalue())
        archive.writestr("model/data/0", signal(6).numpy().tobytes())
        archive.writestr("model/version", "3\n")
    results = []
    for place in ("cpu", torch.device("cpu"), {"cuda:1": "cpu"}, lambda storage, location: storage):
        whole, tail = torch.load(pathlib.Path("checkpoint.pt"), place)
        tail.zero_()
        results.append(whole)
    return results


@case("load-torchscript", native=(2, 13), since=(1, 6))
def archive_given_to_load():
    torch.jit.trace(with_fixed_weights(nn.Linear(3, 2)), signal(1, 3)).save("archive.pt")
    wave = leaf(2, 3)
    return with_gradients(torch.load("archive.pt", "cpu", weights_only=False)(wave), wave)


@case("load-torchscript", native=(2, 13))
def checkpoint_is_no_archive():
    return reloaded({"constants.pkl": signal(2)}, weights_only=False)


@case("load-moved-names", native=(2, 13), reference=lambda: list(pathlib.PureWindowsPath("runs\\a").parts))
def path_from_another_system():
    kind = b"PosixPath" if os.name == "nt" else b"WindowsPath"
    return list(torch.load(pre_zip(b"\x80\x02cpathlib\n" + kind + b"\n(Vruns\nVa\ntR."), weights_only=False).parts)


@case("load-moved-names", native=(1, 0))
def backend_of_a_module_from_1_0():
    content = b"\x80\x02(ctorch.nn.backends.thnn\n_get_thnn_function_backend\n)RK\x07l."
    return torch.load(pre_zip(content), pickle_module=pickle)[1]


@case("load-moved-names", native=(2, 13))
def dtype_and_scalar_from_numpy_2():
    content = pickle.dumps(np.float64(0.25), 2).replace(b"numpy.core", b"numpy._core")
    return float(torch.load(pre_zip(content), weights_only=False))


@case("load-damaged", native=(2, 13), reference=lambda: "named")
def pointer_in_place_of_the_weights():
    try:
        torch.load(io.BytesIO(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"))
    except pickle.UnpicklingError as error:
        if "Git LFS pointer" in str(error):
            return "named"
        raise


def pickled_without(module, *names):
    """`module` from a release that lacks these attributes."""
    state = {name: value for name, value in vars(module).items() if name not in names}

    class Saved:
        def __reduce__(self):
            return copyreg._reconstructor, (type(module), object, None), state

    return pickle.loads(pickle.dumps(Saved()))


@case("pickled-modules", native=(1, 0))
def convolution_from_1_0_loses_weight_norm():
    conv = nn.utils.weight_norm(with_fixed_weights(nn.Conv1d(1, 2, 3, padding=1)))
    conv = pickled_without(conv, "padding_mode", "_reversed_padding_repeated_twice", "_non_persistent_buffers_set")
    conv = nn.utils.remove_weight_norm(conv)
    return with_gradients(conv(signal(1, 1, 5)), conv.weight), sorted(conv.state_dict())


@case("pickled-modules", native=(1, 0))
def lstm_from_1_0():
    lstm = with_fixed_weights(nn.LSTM(2, 2, num_layers=2, bidirectional=True))
    lstm = pickled_without(lstm, "_flat_weights", "_flat_weights_names", "_flat_weight_refs", "proj_size")
    return with_gradients(lstm(signal(3, 1, 2))[0], lstm.weight_hh_l1_reverse)


@case("pickled-modules", native=(2, 13))
def relu_from_a_later_release():
    return pickled_without(nn.ReLU(), "threshold", "value")(signal(4))


@case("pickled-modules", native=(1, 0))
def pooling_from_1_0():
    return pickled_without(nn.AvgPool2d(2), "divisor_override")(signal(1, 1, 2, 4))
