"""huggingface_hub. See https://huggingface.co/docs/huggingface_hub/concepts/migration"""

from typing import Iterator

from torchcompat.engine.api import Call, Change, Library, Moved, Name, OnceImported, Supply, Wrap, find, patch
from torchcompat.engine.supplies import SuppliedModule

LIBRARY = Library("1.0:0.0.8 1.12:0.8 2.0:0.14 2.3:0.23 2.4:0.25 2.5:0.26 2.9:1.0")
_VALIDATORS, _MIXIN = "huggingface_hub.utils._validators", "huggingface_hub.hub_mixin"


@patch(
    "hub-keywords",
    since="1.0",
    errors=["unexpected keyword argument 'use_auth_token'", "arguments: 'proxies' and 'resume_download'"],
    fix="the hub's functions take `use_auth_token` and `legacy_cache_layout=False`, and a mixin's `_from_pretrained` "
    "gets the `proxies` and `resume_download` that it demands",
    edit="write token= for use_auth_token=, and drop the other three",
    patterns=[Call("huggingface_hub.{hf_hub_download snapshot_download model_info}", keywords="use_auth_token")],
)
def keywords() -> Iterator[Change]:
    from functools import partial

    from .calls import pass_demanded, rename_retired

    # Every function of the hub that took these hands its keywords to this one, which drops the other retired ones.
    retire = Wrap(_VALIDATORS + ".smoothly_deprecate_legacy_arguments", handler=partial(rename_retired, keywords))
    yield OnceImported(_VALIDATORS, lambda: [retire])
    yield OnceImported(_MIXIN, lambda: [Wrap(_MIXIN + ".ModelHubMixin.from_pretrained", handler=pass_demanded)])


@patch(
    "hub-names",
    since="0.25",
    errors=["cannot import name 'cached_download'", "cannot import name 'HfFolder'", "'huggingface_hub.utils._errors'"],
    fix="HfFolder, utils._errors, and cached_download for the hub's own URLs are restored",
    edit="use get_token, huggingface_hub.errors and hf_hub_download",
    rows=[
        Moved("huggingface_hub{,.file_download}", "0.26", ".huggingface_hub.removed", "cached_download"),
        Moved("huggingface_hub{,.utils,.hf_api}", "1.0", ".huggingface_hub.removed", "HfFolder"),
    ],
    patterns=[Name("huggingface_hub.utils._errors")],
)
def names() -> Iterator[Change]:
    errors = SuppliedModule("huggingface_hub.utils._errors", names, ".huggingface_hub.errors")
    yield OnceImported(
        "huggingface_hub.utils", lambda: [] if find(errors.__name__) else [Supply(errors.__name__, value=errors)]
    )
