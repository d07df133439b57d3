"""A stand-in for `apex.amp`, which NVIDIA has removed (https://github.com/NVIDIA/apex)."""

import sys
from typing import Iterator

from torchcompat.engine.api import Change, Library, Name, OnceImported, patch
from torchcompat.engine.stand_ins.catalogue import Catalogue, Part

LIBRARY = Library(group="stand-ins")
_AMP = """initialize scale_loss master_params state_dict load_state_dict disable_casts half_function float_function
    promote_function register_half_function register_float_function register_promote_function _amp_state"""
# torch's own class, the usual fallback, overlaps its communication and takes other arguments.
_PARALLEL = Part("apex.parallel", "DistributedDataParallel", preferred=False)
_LISTS = {
    "apex.amp.lists." + name: Part("apex.lists." + name, "MODULE FP16_FUNCS FP32_FUNCS " + others, preferred=False)
    for name, others in [
        ("functional_overrides", "BANNED_FUNCS"),
        ("torch_overrides", "CASTS SEQUENCE_CASTS"),
        ("tensor_overrides", "CASTS SEQUENCE_CASTS"),
    ]
}

CATALOGUE = Catalogue(
    "apex",
    "apex.amp and apex.parallel.DistributedDataParallel",
    {"apex.amp": Part("apex.amp", _AMP), "apex.parallel": _PARALLEL, **_LISTS},
    namesake=("views.py", "forms.py"),  # What `pip install apex` brings is a toolkit for web sites.
    changes_results=True,
)


@patch(
    "apex-amp",
    errors=["No module named 'apex'", "cannot import name 'amp' from 'apex'", "No module named 'apex.amp'"],
    fix="your own code can import apex.amp, which runs on native mixed precision, and apex's DistributedDataParallel",
    edit="use torch.autocast and torch.amp.GradScaler in place of amp.initialize and amp.scale_loss",
    patterns=[Name("apex.{amp parallel.DistributedDataParallel}")],
    default=False,
    library=None,
)
def apex_amp() -> Iterator[Change]:
    from torchcompat.engine.stand_ins.finder import offer

    yield from offer(CATALOGUE)
    yield OnceImported(__name__ + ".casts", lambda: sys.modules[__name__ + ".casts"].beyond_autocast())
