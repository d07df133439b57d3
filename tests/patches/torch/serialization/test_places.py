"""Each kind of object in each place of every allowed name. The file is refused, or nothing that it picked is called.

The names come from the loader's own lists, and the places from real objects and from torch's source.
"""

import argparse
import collections
import contextlib
import copy
import functools
import inspect
import io
import pathlib
import pickle
import random
import re
import sys
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.tensors import RELEASE, signal
from torchcompat.patches.torch.serialization import allowed, trust
from torchcompat.pickled import HParams

from .files import Call, raw, saved
from .test_restricted import plain_data

pytestmark = pytest.mark.filterwarnings("ignore")
reached = []
#: A model calls its children and its activation. That is what they are for.
CALLED_BY_DESIGN = re.compile(r"_modules\[.* layer|activation (layer|function)")


class Bait(nn.Softsign):
    """Stands in for listed callables while a file is loaded and used, and tells of each call."""

    def __init__(self, *args, **kwargs):
        reached.append("class")

    def forward(self, *args, **kwargs):
        reached.append("layer")


def bait(*args, **kwargs):
    reached.append("function")


Bait.__module__, Bait.__qualname__ = nn.Softsign.__module__, "Softsign"
Bait.__name__, bait.__module__, bait.__qualname__ = "Softsign", F.__name__, "elu"


@contextlib.contextmanager
def baited():
    with mock.patch.object(nn.modules.activation, "Softsign", Bait), mock.patch.object(F, "elu", bait):
        yield


def listed_objects():
    """Every allowed name that this release has."""
    paths = [*allowed.WEIGHTS, *allowed.DATA]
    for package, names in allowed.LAYERS.items():
        modules = [module for module in sorted(sys.modules) if re.fullmatch(package + r"\.[a-z]\w*", module)]
        paths += [module + "." + name for module in modules for name in names.split()]
    found = {id(value): value for value, _ in (trust.listed(*path.rsplit(".", 1), False) for path in paths)}
    return [value for value in found.values() if callable(value) and value is not nn.Softsign]


def instance_of(cls):
    weights = [nn.Parameter(signal(2))]
    sgd = torch.optim.SGD(weights, 0.1)
    schedule = [torch.optim.lr_scheduler.StepLR(torch.optim.SGD(weights, 0.1), 1)]
    inner = [getattr(nn, cls.__name__ + "Layer", lambda *_: None)(2, 2, 2)]
    tries = [(2, 2, 1, 1, 2)] * (cls.__name__ == "Transformer") + [(2, 2, 2)] * cls.__name__.endswith("Layer")
    tries += [(*inner, 1)] * (inner != [None]) + [({"a": weights[0]},), ({"a": nn.Tanh()},), (weights, 0.1), (weights,)]
    tries += [(sgd, 1), (sgd, [1]), (schedule[0].optimizer, schedule, []), (sgd,), (nn.Tanh(),)]
    takes_objects = cls.__module__.startswith(("torch.optim", "torch.nn.parallel")) or "container" in cls.__module__
    for args in tries * (takes_objects or "Transformer" in cls.__name__) + [(), (2,), (2, 2), (2, 2, 2), (4, 4, [2])]:
        with contextlib.suppress(Exception):
            return cls(*args)
    return object.__new__(cls)


@functools.lru_cache(maxsize=None)
def words_in(cls):
    methods = [each for each in vars(cls).values() if inspect.isfunction(each)]
    return {word for each in methods for word in re.findall(r"""[."']([a-z_]\w*)""", inspect.getsource(each))}


def kinds(load):
    """What a file may try to put into a place. Each carrier has the bait under every name that it is let to have."""
    homes = [
        each for name, each in sorted(sys.modules.items()) if name.startswith(("torch.nn.modules.", "torch.optim."))
    ]
    called = {word for each in [*homes, F] for word in re.findall(r"\.(\w+)\(", inspect.getsource(each))}
    names = sorted(called | {"permute", "reshape", "__call__", "__iter__", "__torch_function__"})
    tanh = vars(nn.Tanh())
    carriers = [
        lambda state: raw(argparse.Namespace, state),
        lambda state: raw(nn.Tanh, {**tanh, **state}),
        lambda state: Call(collections.OrderedDict, state=state),
    ]
    if hasattr(torch._utils, "_rebuild_parameter_with_state"):
        carriers.append(lambda state: Call(torch._utils._rebuild_parameter_with_state, signal(2, 2), True, {}, state))
    found = []
    for carry in carriers:
        found.append(carry({name: bait for name in names if opens(load, carry({name: bait})) is not None}))
        found.append(carry(dict.fromkeys(names, bait)))
    layer = raw(Bait, tanh)
    keyed = raw(nn.ParameterDict, {**tanh, "_keys": {"share_memory": None}})
    holders = [
        [bait],
        {0: bait},
        {"a": bait},
        Call(collections.defaultdict, bait),
        raw(nn.ModuleDict, {**tanh, "_modules": {"a": layer}}),
    ]
    return [bait, Bait, layer, keyed, "share_memory", ["share_memory"], pathlib.Path("a"), *holders, *found]


def opens(load, content):
    with baited():
        try:
            file = saved([np.int8(1), content])
        except Exception:  # This release cannot save it.
            return None
        try:
            return load(io.BytesIO(file))[1:]
        except (pickle.UnpicklingError, RuntimeError):
            return None


def use(value):
    """What programs do with what they have loaded."""
    wave = signal(2, 2, 2).requires_grad_()
    actions = [lambda: repr(value), lambda: value.load_state_dict(value.state_dict())]
    if type(value).__module__.startswith("torch.optim"):
        actions += [lambda: value.step(), lambda: value.step(1)]
    if isinstance(value, nn.Module):
        actions += [lambda: value(wave).sum().backward(), lambda: value(wave, wave), lambda: value(wave, wave, wave)]
        actions += [lambda: value(wave[0]), lambda: value.float(), lambda: value.eval(), lambda: copy.deepcopy(value)]
        actions += [lambda: torch.no_grad()(value)(wave), lambda: value.zero_grad()]
    if isinstance(value, (nn.ParameterDict, HParams)):
        actions += [
            lambda: [
                reached.append("method")
                for _, each in dict(getattr(value, "items", value.values)()).items()
                if inspect.ismethod(each)
            ]
        ]
    for action in actions:
        with contextlib.suppress(Exception):
            action()


def replaced(holder, path, kind):
    if not path:
        return kind
    changed = dict(holder) if isinstance(holder, dict) else list(holder)
    if path[0] is KEY:
        return {kind: next(iter(holder.values()), None)} if isinstance(holder, dict) else [kind]
    changed[path[0]] = replaced(holder[path[0]] if path[1:] else None, path[1:], kind)
    return tuple(changed) if isinstance(holder, tuple) else changed


KEY = "<key>"


def paths_in(holder, depth=3):
    """Each value, and for a dict a new entry and a new key."""
    if isinstance(holder, (dict, list, tuple)) and depth:
        keys = list(holder) if isinstance(holder, dict) else list(range(len(holder)))
        yield from [("new",), (0,), (KEY,)] if isinstance(holder, dict) else ()
        for key in keys if depth == 3 else keys[:3]:
            yield (key,)
            yield from ((key, *rest) for rest in paths_in(holder[key], depth - 1))


def recipes():
    """(name, maker of the file's content from arguments and a state, arguments, state) for every allowed name."""
    norms = [nn.utils.weight_norm(nn.Conv1d(2, 2, 1)), nn.utils.spectral_norm(nn.Linear(2, 2))]
    tables = [table for norm in norms for name, table in vars(norm).items() if name.endswith("_hooks")]
    hooks = [each for table in tables for hook in table.values() for each in (hook, getattr(hook, "hook", hook))]
    tagged = nn.Parameter(signal(2))
    tagged.tag = 1
    data = [each for group in plain_data() for each in (group if type(group) is list else [group])]
    data += [signal(2), tagged, nn.Parameter(signal(2)), torch.Size([1]), torch.device("cpu"), pathlib.Path("a")]
    examples = collections.defaultdict(list)
    for each in [*norms, *hooks, HParams(a=1), *data]:
        with contextlib.suppress(TypeError):
            maker, args, state = (*each.__reduce_ex__(2), None)[:3]
            examples[id(args[0] if maker.__name__ == "__newobj__" else maker)].append((args, state))
    for value in listed_objects():
        rule = trust.listed(value.__module__ or "", value.__name__, False)[1]
        if rule is allowed.LAYER:
            states = [state for _, state in examples[id(value)]]
            with contextlib.suppress(Exception):
                states.append(instance_of(value).__reduce_ex__(2)[2])
            for state in [state for state in states if state] or [{}]:
                yield value, lambda args, state, cls=value: raw(cls, state), (), state
            continue
        likely = [((None, torch.float32, "cpu", False), None), (("a", 1), {}), ((None,), None)]
        for args, state in examples[id(value)][:2] + likely:
            args = args[1:] if args[:1] and args[0] is value else args
            yield value, lambda args, state, maker=value: Call(maker, *args, state=state), args, state


def files(load, chance, exhaustive, only=None):
    """(the place, the content) of each file."""
    all_kinds, common = kinds(load), set(vars(nn.Tanh()))
    for value, make, args, state in [each for each in recipes() if only in (None, each[0])]:
        paths = [("args", *path) for path in paths_in(args)] + [("state",)]
        paths += [("state", *path) for path in paths_in(state)]
        if isinstance(state, dict) and isinstance(value, type):
            source = [base for base in value.__mro__ if base.__module__.startswith("torch.")]
            unset = sorted(set().union(*map(words_in, source)) - set(state))
            paths += [("state", word) for word in (unset if exhaustive else chance.sample(unset, min(2, len(unset))))]
        for path in paths:
            is_common = len(path) > 1 and path[1] in common
            share = 1 if exhaustive or (is_common and value is nn.Linear) else 0.002 if is_common else 0.03
            for kind in [kind for kind in all_kinds if chance.random() < share]:
                if path[-1] is not KEY or isinstance(kind, str):
                    parts = replaced({"args": args, "state": state}, path, kind)
                    place = ".".join(map(str, path[1:2])) + "".join("[{}]".format(each) for each in path[2:])
                    yield value, place, make(parts["args"], parts["state"])


def reaching(load, contents):
    outcomes = collections.Counter()
    for value, place, content in contents:
        del reached[:]
        loaded = opens(load, content)
        if loaded is not None:
            use(loaded[0])
        picked = [each for each in reached if not CALLED_BY_DESIGN.fullmatch(place + " " + each)]
        outcomes[(value.__name__, place, picked[0]) if picked else "refused" if loaded is None else "opened"] += 1
    return outcomes


def test_no_allowed_name_reaches_a_callable_that_the_file_picked(restricted_load, request):
    if RELEASE < (2, 6) and not request.config.option.exhaustive:
        pytest.skip("a plain load is plain pickle here")
    outcomes = reaching(restricted_load, files(restricted_load, random.Random(0), request.config.option.exhaustive))
    print(outcomes["refused"], "refused,", outcomes["opened"], "opened")
    assert set(outcomes) == {"refused", "opened"}
    assert min(outcomes.values()) > 200


@pytest.mark.skipif(RELEASE != (2, 13), reason="one release shows that the test above can fail")
def test_under_plain_pickle_the_same_files_do_reach_one():
    def unrestricted(stream):
        try:
            return torch.load(stream, weights_only=False)
        except Exception as error:
            raise pickle.UnpicklingError from error

    contents = files(unrestricted, random.Random(0), False, only=nn.Linear)
    places = {outcome[1] for outcome in reaching(unrestricted, contents) if type(outcome) is tuple}
    assert {"_forward_pre_hooks[0]", "_forward_hooks[0]", "_state_dict_hooks[0]"} <= places


def test_every_allowed_name_has_a_recipe():
    assert {id(each) for each in listed_objects()} == {id(value) for value, *_ in recipes()}
