"""What a call did, in a form that two processes can compare, and which wrappers it went through."""

import collections
import functools
import hashlib
import re
import sys
import warnings

import torch


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
    return [tensor for item in items for tensor in tensors_in(item)]


def map_tensors(function, value):
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    return type(value)(map_tensors(function, item) for item in value) if type(value) in (list, tuple) else value


def _bits(tensor):
    if str(tensor.device) == "meta":
        return "meta"
    values = tensor.detach() if tensor.layout == torch.strided else tensor.detach().to_dense()
    if "complex" in str(values.dtype):
        values = torch.view_as_real(values.to(torch.complex128).conj().conj().clone())
    if "16" in str(values.dtype):  # NumPy has no bfloat16, and widening loses nothing.
        values = values.float()
    return hashlib.sha1(values.clone().numpy().tobytes()).hexdigest()[:12]


def fingerprint(value):
    """Equal for two results only if their types, layouts and bits are."""
    if isinstance(value, torch.Tensor):
        strides = value.stride() if value.layout == torch.strided else value.layout
        facts = type(value).__name__, value.dtype, tuple(value.shape), strides, value.requires_grad, _bits(value)
        return " ".join(map(str, facts))
    if isinstance(value, dict):
        return fingerprint(sorted(value.items()))
    if isinstance(value, (list, tuple)):
        return "{}({})".format(type(value).__name__, ", ".join(map(fingerprint, value)))
    return repr(value)


def error_text(error):
    return re.sub(r"0x[0-9a-f]+", "0x", "{}: {}".format(type(error).__name__, error))


def attempt(job):
    """{"value": job()} or {"error": ...}, and the warnings on the way."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome = {"value": job()}
        except Exception as error:
            outcome = {"error": error_text(error)}
    outcome["warnings"] = sorted({error_text(each.message) for each in caught})
    return outcome


def default_wraps():
    """Every `Wrap` of the default patches of torch itself, as this release has them."""
    import torch.utils.data  # noqa: F401  Old releases leave it out, and some patches wait for it.

    import torchcompat
    from torchcompat.engine.api import Wrap

    plans = [
        plan for patch, plan in torchcompat.patches.registry.plans.items() if patch.default and patch.library == "torch"
    ]
    changes = [change for plan in plans for change in plan]
    changes += [inner for change in changes for inner in getattr(change, "_made", ())]
    return [change for change in changes if isinstance(change, Wrap)]


def count_visits():
    """From now on, count the calls that reach each wrapped path's fast path, or else its handler."""
    import torchcompat

    visits, changes = collections.Counter(), default_wraps()

    def counting(change, function):
        def count(*args, **kwargs):
            visits.update(change.paths)
            return function(*args, **kwargs)

        return count

    def counting_fast_path(change, fast_path, original, handle):
        fast_call = fast_path(original, handle)  # A test may take the fast path away later.
        return counting(change, lambda *args, **kwargs: (fast_call if change.fast_path else handle)(*args, **kwargs))

    torchcompat.disable(*{change.patch.name for change in changes if change.fast_path})
    for change in changes:
        if change.fast_path:  # Its wrappers are built anew. The old ones stay alive, since TorchScript knows their ids.
            change.earlier, change._built = change._built, {}
            change.fast_path = functools.partial(counting_fast_path, change, change.fast_path)
        else:
            change.handler = counting(change, change.handler)
    torchcompat.enable()
    return visits


def assert_bare():
    assert "torchcompat" not in sys.modules
