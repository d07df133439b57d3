"""Generated and damaged files, with nothing trusted: a load calls only our constructors, and returns only data."""

import collections
import gc
import io
import pickle
import random
import sys

import numpy as np
import pytest
import torch

from tests.tensors import signal
from torchcompat.patches.torch.serialization import restricted
from torchcompat.patches.torch.serialization.calls import _without_discarding
from torchcompat.patches.torch.serialization.restricted import arrays, data, instructions, tensors, values

from .files import around, saved
from .test_restricted import HOSTILE, MISUSE, name, plain_data, text

pytestmark = [pytest.mark.releases(ci="1.0 1.6 1.13 2.16"), pytest.mark.filterwarnings("ignore")]
CALLS = []
CONSTRUCTORS = sorted({*values.CONSTRUCTORS, *tensors.CONSTRUCTORS, *arrays.CONSTRUCTORS})
OTHERS = ["builtins.getattr", "copyreg._reconstructor", "numpy.ndarray", "importlib.import_module", "torch.float32"]
OTHERS += ["torch.relu", "torch.nn.modules.activation.Tanh"] + ["tests.bait"] * 3
WORDS = ["latin1", "f4", "O", "V8", "cpu", "items", "detach", "to", "values", "data", "grad", "_backward_hooks"]
WORDS += ["__class__", "__call__", "__setstate__"]
MAY_BE_RETURNED = [type(None), *tensors.CLASSES.values()]
MAY_BE_RETURNED += [data.harmless_value(instructions.Name(*path.split("."))) for path in data.HARMLESS]


def bait(*args, **kwargs):
    """A file may hold this, as it may hold `list`. Even so, the load must never call it."""
    CALLS.append(args)


@pytest.fixture(autouse=True)
def with_bait(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tests.bait", bait, raising=False)
    monkeypatch.setattr(data, "HARMLESS", {*data.HARMLESS, "tests.bait"})


def named(path):
    return name(*path.rsplit(".", 1))


def expression(draw, depth):
    """The instructions for one value. What is remembered is shared, and may be changed after it has been used."""

    def several(most):
        return b"".join(expression(draw, depth - 1) for _ in range(draw.randint(0, most)))

    def attributes():
        return b"}" + text(draw.choice(WORDS)) + expression(draw, depth - 1) + b"s"

    leaves = [
        lambda: draw.choice([b"N", b"\x88", b"\x89", b"K\x00", b"K\x01", b")", b"]", b"}", b"C\x04abcd"]),
        lambda: text(draw.choice(WORDS)),
        lambda: named(draw.choice(OTHERS + sorted(data.HARMLESS)[::4])),
        lambda: b"h" + bytes([draw.randrange(4)]),
        lambda: draw.choice([b"ctorch\nFloatTensor\n)R", b"cargparse\nNamespace\n)\x81", b"ccollections\nCounter\n)R"]),
    ]
    branches = [
        lambda: named(draw.choice(CONSTRUCTORS + OTHERS[:4])) + b"(" + several(3) + draw.choice([b"tR", b"t\x81"]),
        lambda: b"(" + several(3) + draw.choice([b"t", b"l"]),
        lambda: expression(draw, depth - 1) + attributes() + b"b",
        lambda: expression(draw, depth - 1) + b"(" + several(2) + draw.choice([b"e", b"u", b"tb", b"tR"]),
        lambda: named("torch._tensor._rebuild_from_type_v2") + b"(" + named("torch.FloatTensor") + named("torch.Tensor")
        + b")" + attributes() + b"tR",
        lambda: named("torch._utils._rebuild_parameter") + expression(draw, depth - 1) + b"\x89N\x87R",
        attributes,
    ]  # fmt: skip
    return draw.choice(branches if depth > 0 and draw.random() < 0.7 else leaves)() + b"q" + bytes([draw.randrange(4)])


def generated(draw):
    return around(b"\x80\x02Nq\x030" + expression(draw, draw.randint(1, 4)) + b".", zipped=False)


def damaged(draw, seeds, pieces):
    content = bytearray(draw.choice(seeds))
    for _ in range(draw.randint(1, 2)):
        at = draw.randrange(len(around(b"", zipped=False)) - 7, len(content))
        content[at : at + draw.choice([0, 1, 1, 8])] = draw.choice(pieces + [bytes([draw.randrange(152)])] * 80)
    return bytes(content)


def reachable(content):
    seen, pending = {}, [content]
    for each in pending:
        if id(each) not in seen:
            seen[id(each)] = each
            yield each
            if isinstance(each, (np.ndarray, np.void)) and each.dtype.hasobject:
                pending.append(each.tolist())
            elif isinstance(each, torch.Tensor):
                pending += [vars(each), each._backward_hooks]
            elif not callable(each) and type(each).__module__.partition(".")[0] not in ("pathlib", "torch"):
                pending += [inner for inner in gc.get_referents(each) if inner is not type(each)]


def outcomes_of(files, tmp_path):
    reader = _without_discarding if hasattr(torch.serialization, "_legacy_load") else torch.load
    outcomes, modules = collections.Counter(), set(sys.modules)
    for file in files:
        try:
            content = restricted.load(reader, (io.BytesIO(file), "cpu"), {}, weights_only=False)
        except (pickle.UnpicklingError, EOFError, UnicodeDecodeError, RuntimeError, AssertionError) as error:
            outcomes["refused" if "not trusted" in str(error) else "corrupt"] += 1
        else:
            outcomes["loaded"] += 1
            for each in reachable(content):
                assert not callable(each) or any(each is harmless for harmless in [bait, *MAY_BE_RETURNED]), file
                assert type(each) not in instructions.UNRESOLVED, file
        assert not CALLS, file
    imported = set(sys.modules) - modules - {"encodings.raw_unicode_escape", "encodings.ascii", "encodings.latin_1"}
    assert {each.partition(".")[0] for each in imported} <= {"torch", "torchcompat", "numpy"}, imported
    assert not list(tmp_path.iterdir())
    return outcomes


@pytest.fixture
def count(request):
    return 300000 if request.config.getoption("--exhaustive") else 3000


def test_generated_files(count, tmp_path):
    draw = random.Random(0)
    outcomes = outcomes_of((generated(draw) for _ in range(count)), tmp_path)
    assert min(outcomes[kind] for kind in ("loaded", "refused", "corrupt")) > count // 100


def test_damaged_files(count, tmp_path):
    draw, tagged = random.Random(0), torch.nn.Parameter(signal(2))
    tagged.group = list
    contents = [*plain_data(), tagged, signal(2, 2).t(), torch.nn.Tanh()]
    seeds = [saved(each, zipped=False, protocol=protocol) for each in contents for protocol in (2, 4)]
    pieces = [each[:-1] for each in [*HOSTILE.values(), *MISUSE.values()]] + [named("tests.bait")] * 10
    pieces += [b"R", b"b", b"\x81", b"h\x01", b"h\x05", b"0", b"2"] * 3
    outcomes = outcomes_of((damaged(draw, seeds, pieces) for _ in range(count)), tmp_path)
    assert min(outcomes[kind] for kind in ("loaded", "refused", "corrupt")) > count // 100


def test_the_check_sees_a_call_of_the_bait(monkeypatch, tmp_path):
    monkeypatch.setitem(values.CONSTRUCTORS, "collections.defaultdict", lambda this_load, factory: factory())
    with pytest.raises(AssertionError):
        outcomes_of([around(named("collections.defaultdict") + named("tests.bait") + b"\x85R.", False)], tmp_path)
    assert CALLS.pop() == ()
