"""Calls in the form that the hub took before 1.0."""

import inspect
from typing import Any

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Patch, argument
from torchcompat.engine.callers import caller
from torchcompat.engine.probes import caller_has_fallback


def _modern(call: Kwargs) -> Kwargs:
    call = {name: value for name, value in call.items() if name != "legacy_cache_layout" or value}
    token = call.pop("use_auth_token", None)
    if token is not None and call.get("token") is None:
        call["token"] = token
    return call


def rename_retired(patch: Patch, original: Function, args: Args, kwargs: Kwargs) -> Any:
    given = argument(args, kwargs, 1, "kwargs")
    call = _modern(given)
    retired = given.keys() - call.keys()
    if not retired or any(caller_has_fallback(patch, name, caller("huggingface_hub"), "keyword") for name in retired):
        return DECLINED
    return original(argument(args, kwargs, 0, "fn_name"), call)


def pass_demanded(from_pretrained: Function, args: Args, kwargs: Kwargs) -> Any:
    """Keywords that `from_pretrained` does not know go on to `_from_pretrained`, but its decorator drops these two."""
    parameters = inspect.signature(args[0]._from_pretrained).parameters
    named = [parameters[name] for name in ("proxies", "resume_download") if name in parameters]
    demanded = dict.fromkeys(each.name for each in named if each.default is each.empty)
    return inspect.unwrap(from_pretrained)(*args, **{**demanded, **_modern(kwargs)}) if demanded else DECLINED
