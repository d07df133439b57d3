"""Weight norm in its two forms: a forward hook, and a parametrization."""

from typing import Iterator

from torchcompat.engine.api import Change, Name, Wrap, find, patch, supply_from

_PARAMETRIZE = """ParametrizationList cached is_parametrized register_parametrization remove_parametrizations
    type_before_parametrizations"""


@patch(
    "parametrizations",
    group="layers",
    errors=["No module named 'torch.nn.utils.parametrizations'", "cannot import name 'weight_norm'"],
    fix="nn.utils.parametrize and the parametrized weight_norm and spectral_norm are supplied",
    edit="use torch.nn.utils.weight_norm, remove_weight_norm and spectral_norm",
    before="2.1",
    probed=True,
    patterns=[
        Name("torch.nn.utils.{parametrize parametrizations}", before="1.9"),
        Name("torch.nn.utils.parametrizations.weight_norm"),
    ],
)
def patch_parametrizations() -> Iterator[Change]:
    if find("torch.nn.utils.parametrizations.weight_norm") is not None:
        return
    from . import parametrizations, parametrize

    if parametrizations.NATIVE is not None and not parametrizations.NATIVE_SUFFICES:
        yield Wrap("torch.nn.utils.parametrize.remove_parametrizations", handler=parametrize.remove_if_ours)
    update = "torch.nn.utils.parametrizations._SpectralNorm._update_vectors"  # Only 1.9 has it.
    if find(update) is not None:
        yield Wrap(update, handler=parametrizations.spare_saved_vectors, counted=False)
    yield from supply_from(parametrize, "torch.nn.utils.parametrize", _PARAMETRIZE)
    yield from supply_from(parametrizations, "torch.nn.utils.parametrizations", "weight_norm spectral_norm")


@patch(
    "weight-norm-keys",
    group="layers",
    errors=['Missing key(s) in state_dict: "weight_g"', "parametrizations.weight.original0"],
    fix="a module with the hook form of weight norm loads a state dict of the parametrized form",
    edit="rename the keys: parametrizations.weight.original0 is weight_g, and original1 is weight_v",
)
def weight_norm_keys() -> Iterator[Change]:
    from .keys import load_under_hook_names

    yield Wrap("torch.nn.Module.load_state_dict", handler=load_under_hook_names, plain=True)
