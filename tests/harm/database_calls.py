"""The calls that torch's own `op_db` and `module_db` hold for the functions that we wrap.

The database binds functions as it is imported, so this module comes after torchcompat, if that comes at all.
"""

import contextlib
import copy
import operator
import os
import pickle
import random
import re
import sys
import zlib
from functools import partial

import numpy
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db

from .outcomes import map_tensors, tensors_in

INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
REALS = INTEGERS + [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = REALS + [torch.complex32, torch.complex64, torch.complex128]
# These have no entry, and take the samples of another.
BORROWED = {
    "__iand__": "bitwise_and",
    "__invert__": "bitwise_not",
    "__ior__": "bitwise_or",
    "__ixor__": "bitwise_xor",
    "__setitem__": "__getitem__",
    "slogdet": "linalg.slogdet",
}
#: How many samples of each entry and dtype are also tried in each mix of dtypes, which the database has few of.
MIXED = 4


def _entry_name(path):
    name = re.sub(r"^torch\.(Tensor\.|functional\.)?", "", path)
    return BORROWED.get(name) or (name if name.endswith("__") else name.rstrip("_"))


def _forms(info, paths):
    """Each way to call this entry, and whether that way writes to its first argument."""
    forms = {"function": (info.op, False), "method": (info.method_variant, False)}
    forms["in place"] = info.inplace_variant, True
    forms["operator"] = info.operator_variant, False
    forms["operator in place"] = info.inplace_operator_variant, True
    for alias in info.aliases:
        forms[alias.name] = alias.op, False
        forms[alias.name + " method"] = alias.method_variant, False
        forms[alias.name + " in place"] = alias.inplace_variant, True
    if info.supports_out:
        forms["out"] = partial(_into_out, info.op), False
    for path in (path for path in paths if _entry_name(path) == info.name):
        name = path.rpartition(".")[2]
        if name.startswith("__i"):
            forms[path] = getattr(operator, name), True
        elif name == "__setitem__":
            forms[path] = _assign_one, True
        elif name in BORROWED or (name.endswith("_") and "Tensor" not in path):
            forms[path] = operator.attrgetter(path[len("torch.") :])(torch), name.endswith("_")
    return {name: form for name, form in forms.items() if form[0] is not None}


def _assign_one(tensor, index):
    tensor[index] = 1


def _rescues_by_mixed_dtypes():
    patches = sys.modules.get("torchcompat.patches")
    return sum(patch.fired for patch in patches.registry.plans if patch.group == "mixed-dtypes") if patches else 0


def _into_out(function, *args, **kwargs):
    if "out" in kwargs:
        return function(*args, **kwargs)
    args, kwargs = map_tensors(torch.Tensor.detach, (args, kwargs))
    rescues = _rescues_by_mixed_dtypes()
    try:
        like = function(*args, **kwargs)
        is_refused = _rescues_by_mixed_dtypes() > rescues  # That group leaves a call with `out` to torch.
    except Exception:
        is_refused = True
    if is_refused:
        # The side that refuses the call must offer the same `out` as the side that takes it.
        values, indices = args[0], torch.zeros(0, dtype=torch.int64)
        kinds = {"topk": (values, indices), "linalg_slogdet": (values, values), "argmax": indices, "argmin": indices}
        like = kinds.get(function.__name__, values)
    outs = [torch.zeros(0, dtype=each.dtype) for each in tensors_in(like)]
    out = outs[0] if len(outs) == 1 else tuple(outs)
    return function(*args, out=out, **kwargs), out


def _is_differentiable(dtype):
    return dtype.is_floating_point or dtype.is_complex


def _made(make, *key):
    """The samples, the same in every process. There are none in a dtype that the maker cannot build."""
    for seed in (torch.default_generator.manual_seed, random.seed, numpy.random.seed):
        seed(zlib.crc32(repr(key).encode()))
    samples = []
    with contextlib.suppress(Exception), _without_opt_in_patches():
        samples.extend(make() or ())
    return samples


@contextlib.contextmanager
def _without_opt_in_patches():
    """With them a maker could build a sample that the bare side lacks."""
    names = os.environ.get("TORCHCOMPAT_ENABLE", "").split()
    for name in names:
        sys.modules["torchcompat"].disable(name)
    try:
        yield
    finally:
        for name in names:
            sys.modules["torchcompat"].enable(name)


def _samples(info, dtype):
    def make(dtype):
        # `sample_inputs` gives the same, but takes 0.1 s to search the stack for a running test.
        return _made(lambda: info.sample_inputs_func(info, "cpu", dtype, _is_differentiable(dtype)), info.name, dtype)

    calls = [((sample.input, *sample.args), sample.kwargs) for sample in make(dtype)]
    if calls:
        return calls
    # Makers of well-conditioned matrices call kernels that lack this dtype.
    calls = [((sample.input, *sample.args), sample.kwargs) for sample in make(torch.float32)]
    return map_tensors(lambda each: _cast(each, dtype) if each.dtype == torch.float32 else each, calls)


def _cast(tensor, dtype):
    return tensor.detach().to(dtype).requires_grad_(_is_differentiable(dtype))


def _mixes(args, kwargs):
    """The call with one tensor after the first in another dtype."""
    for position, target in enumerate(tensors_in((args, kwargs))[1:3], 1):
        for dtype in REALS:
            if dtype != target.dtype:
                mixed = map_tensors(lambda t, old=target, new=dtype: _cast(t, new) if t is old else t, (args, kwargs))
                yield " with tensor {} as {}".format(position, dtype), mixed


def operator_calls(paths, chosen):
    """Yields a label, a function, its arguments and keywords, and whether it writes to the first."""
    names = {_entry_name(path) for path in paths}
    for info in op_db:
        if names.isdisjoint([info.name] + [alias.name for alias in info.aliases]):
            continue
        title, forms = "{} {}".format(info.name, info.variant_test_name).strip(), _forms(info, paths)
        for dtype in DTYPES:
            for index, call in enumerate(_samples(info, dtype)):
                for mix, (args, kwargs) in [("", call)] + list(_mixes(*call) if index < MIXED else ()):
                    label = "{} | sample {} in {}{}".format(title, index, dtype, mix)
                    if chosen(label) or (index, dtype, mix) in ((0, torch.float32, ""), (0, torch.int64, "")):
                        for form, (function, writes) in forms.items():
                            yield "{} | {}".format(label, form), function, args, kwargs, writes
        errors = _made(partial(info.error_inputs_func, info, "cpu"), title) if info.error_inputs_func else ()
        for index, sample in enumerate(error.sample_input for error in errors):
            for form, (function, writes) in forms.items():
                label = "{} | error sample {} | {}".format(title, index, form)
                yield label, function, (sample.input, *sample.args), sample.kwargs, writes


def _run_module(kind, constructor, dtype, training, *args, **kwargs):
    """Built, pickled, loaded and called. Returns its parameters too, whose gradients count."""
    module = kind(*copy.deepcopy(constructor.args), **copy.deepcopy(constructor.kwargs))
    module = module.to(dtype) if _is_differentiable(dtype) else module
    module = pickle.loads(pickle.dumps(module.train(training)))
    if not kind.__name__.startswith("Lazy"):
        module.load_state_dict(module.state_dict())
    return module(*args, **kwargs), list(module.parameters())


def module_calls(chosen):
    """Every module in float32, since all are pickled and loaded through us. Losses and attention in every dtype."""
    for info in module_db:
        calls_wrapped = re.search("Loss|Attention|Transformer", info.name)
        for dtype in DTYPES if calls_wrapped else [torch.float32]:
            for training in (True, False) if info.train_and_eval_differ else (True,):
                title = "{} | {} in {}".format(info.name, "training" if training else "evaluating", dtype)
                if not (chosen(title) or (dtype == torch.float32 and "Attention" in title)):
                    continue
                options = {"device": "cpu", "dtype": dtype, "requires_grad": _is_differentiable(dtype)}
                samples = _made(partial(info.module_inputs_func, info, training=training, **options), title)
                labelled = [("sample", sample) for sample in samples]
                if getattr(info, "module_error_inputs_func", None):
                    errors = _made(partial(info.module_error_inputs_func, info, training=training, **options), title)
                    labelled += [("error sample", error.module_error_input) for error in errors]
                for index, (kind, sample) in enumerate(labelled):
                    run = partial(_run_module, info.module_cls, sample.constructor_input, dtype, training)
                    given = sample.forward_input
                    args, kwargs = (given.args, given.kwargs) if given else ((), {})
                    yield "{} | {} {}".format(title, kind, index), run, args, kwargs, False
