"""`apex.amp`, with apex's signatures, on torch's own mixed precision."""

import contextlib
import warnings
from collections import OrderedDict
from typing import Any, Dict, Iterator, List, Optional

import torch
from torch import nn

from torchcompat.engine.api import Releases, running

from . import casts, models
from .casts import (  # noqa: F401
    disable_casts,
    float_function,
    half_function,
    promote_function,
    register_float_function,
    register_half_function,
    register_promote_function,
)
from .optimizers import Backward, Managed
from .options import Options, choose
from .scaler import LossScaler

#: The first release that computes in half, by device and by whether that is under autocast.
_HALF_SINCE = {("cuda", False): "1.0", ("cuda", True): "1.6", ("cpu", False): "2.2", ("cpu", True): "2.2"}


class _State:
    """Private in apex, yet programs read it. They test for `opt_properties` to learn whether amp is set up."""

    opt_properties: Options

    def __init__(self) -> None:
        self.verbosity = 1
        self.loss_scalers: List[LossScaler] = []


_amp_state = _State()


def _report(message: str) -> None:
    if _amp_state.verbosity > 0:
        print(message)


def initialize(
    models: Any,
    optimizers: Any = None,
    enabled: bool = True,
    opt_level: str = "O1",
    cast_model_type: Any = None,
    patch_torch_functions: Optional[bool] = None,
    keep_batchnorm_fp32: Any = None,
    master_weights: Optional[bool] = None,
    loss_scale: Any = None,
    cast_model_outputs: Any = None,
    num_losses: int = 1,
    verbosity: int = 1,
    min_loss_scale: Optional[float] = None,
    max_loss_scale: float = 2.0**24,
) -> Any:
    """Set up the models and optimizers, each one or a list, in place. They come back as they were given."""
    options = Options()
    if enabled:
        overrides = cast_model_type, patch_torch_functions, keep_batchnorm_fp32, master_weights, loss_scale
        options = choose(opt_level, overrides)
        _set_up(_checked_models(models), _checked_optimizers(optimizers), options, cast_model_outputs)
        scalers = [LossScaler(options.loss_scale, min_loss_scale, max_loss_scale) for _ in range(num_losses)]
        _amp_state.loss_scalers = scalers
    _amp_state.opt_properties, _amp_state.verbosity = options, verbosity
    return models if optimizers is None else (models, optimizers)


def _listed(value: Any) -> List[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _checked_models(given: Any) -> List[nn.Module]:
    for model in _listed(given):
        if not isinstance(model, nn.Module):
            raise TypeError("amp.initialize takes a model or a list of models, not {}".format(type(model).__name__))
        if isinstance(model, (nn.DataParallel, nn.parallel.DistributedDataParallel)):
            raise RuntimeError("Call amp.initialize first, and wrap its result in {}.".format(type(model).__name__))
        for name, weight in model.named_parameters():
            if weight.dtype == torch.float16:
                raise RuntimeError("{} is half already. amp.initialize casts the model: drop .half().".format(name))
    return _listed(given)


def _checked_optimizers(given: Any) -> List[Any]:
    optimizers = [] if given is None else _listed(given)
    for each in optimizers:
        if not hasattr(each, "param_groups"):
            raise TypeError("amp.initialize takes an optimizer or a list of them, not {}".format(type(each).__name__))
        if "_amp_stash" in vars(each):
            raise RuntimeError("This optimizer has been through amp.initialize before. Once is enough.")
    return optimizers


def _set_up(modules: List[nn.Module], optimizers: List[Any], options: Options, outputs: Any) -> None:
    devices = {weight.device.type for model in modules for weight in model.parameters()}
    device = min(devices - {"cpu"} or devices or {"cuda" if torch.cuda.is_available() else "cpu"})
    autocasts, dtype = options.patch_torch_functions, options.cast_model_type
    since = _HALF_SINCE.get((device, autocasts), "2.5")
    lacks_half = (autocasts or dtype == torch.float16) and not running(Releases(since))
    if lacks_half:
        message = (
            "torch {} cannot run {} in half on {}, so torchcompat's stand-in for apex.amp keeps the model in float32. "
            "The loss is still scaled. Half needs torch {} or later."
        ).format(torch.__version__, options.opt_level, device, since)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        autocasts, dtype = False, dtype and torch.float32
    casts.cast_on(device if autocasts else None)
    for model in modules:
        if lacks_half:
            models.accept_half(model)
        if autocasts:
            models.autocast_methods(model, device)
        if dtype:
            models.cast_weights(model, dtype, bool(options.keep_batchnorm_fp32))
        if dtype or outputs:
            models.cast_at_the_edges(model, dtype, outputs or torch.float32)
    for optimizer in optimizers:
        optimizer._amp_stash = Managed(optimizer, bool(options.master_weights), _report)
        optimizer._amp_stash.adopt()
        if dtype and getattr(optimizer, "state", None):  # Loading casts the state to its parameter's new type.
            optimizer.load_state_dict(optimizer.state_dict())


@contextlib.contextmanager
def scale_loss(
    loss: torch.Tensor,
    optimizers: Any,
    loss_id: int = 0,
    model: Any = None,
    delay_unscale: bool = False,
    delay_overflow_check: bool = False,
) -> Iterator[torch.Tensor]:
    """Gives the loss to call `backward` on. Afterwards the gradients are unscaled, and an overflow skips the step."""
    if not hasattr(_amp_state, "opt_properties"):
        raise RuntimeError("Call amp.initialize(model, optimizer, opt_level=...) before amp.scale_loss.")
    if not _amp_state.opt_properties.enabled:
        yield loss
        return
    if loss_id >= len(_amp_state.loss_scalers):
        raise IndexError("loss_id={} needs amp.initialize(..., num_losses={}).".format(loss_id, loss_id + 1))
    scaler = _amp_state.loss_scalers[loss_id]
    if not (scaler.dynamic or scaler.loss_scale() != 1 or _amp_state.opt_properties.master_weights):
        yield loss.float()
        return
    if not all(hasattr(each, "_amp_stash") for each in _listed(optimizers)):
        raise RuntimeError("amp.scale_loss got an optimizer that amp.initialize has not seen. Pass it there first.")
    backward = _joined([each._amp_stash for each in _listed(optimizers)], scaler, loss_id)
    try:
        yield loss.float() * backward.scale
    except BaseException:
        backward.abandon()
        raise
    if not delay_unscale:
        backward.finish(check=not delay_overflow_check)


def _joined(optimizers: List[Managed], scaler: LossScaler, loss_id: int) -> Backward:
    """The delayed passes that this one adds to, or else a new one."""
    for each in optimizers:
        if each.open is not None:
            if each.open.optimizers == optimizers and each.open.scaler is scaler:
                return each.open
            each.open.finish()
    return Backward(optimizers, scaler, loss_id)


def master_params(optimizer: Any) -> Iterator[torch.Tensor]:
    """The parameters that the optimizer updates. These are the ones to clip."""
    if hasattr(optimizer, "_amp_stash"):
        optimizer._amp_stash.pull()
    for group in optimizer.param_groups:
        yield from group["params"]


def state_dict(destination: Optional[Dict[str, Any]] = None) -> Dict[str, Any]:
    state = OrderedDict() if destination is None else destination
    for number, scaler in enumerate(_amp_state.loss_scalers):
        state["loss_scaler{}".format(number)] = {"loss_scale": scaler.loss_scale(), "unskipped": scaler._unskipped}
    return state


def load_state_dict(state_dict: Dict[str, Any]) -> None:
    unexpected = [key for key in state_dict if "loss_scaler" not in key]
    if unexpected:
        raise RuntimeError("Unexpected key(s) in state_dict: {}. Pass what amp.state_dict() gave.".format(unexpected))
    if not hasattr(_amp_state, "opt_properties"):
        raise RuntimeError("Call amp.initialize before amp.load_state_dict.")
    scalers = _amp_state.loss_scalers
    if _amp_state.opt_properties.enabled and len(state_dict) != len(scalers):
        message = "The state holds {} loss scalers, and amp has num_losses={}. Those in both are loaded."
        warnings.warn(message.format(len(state_dict), len(scalers)), RuntimeWarning, stacklevel=2)
    for scaler, saved in zip(scalers, state_dict.values()):
        scaler._loss_scale, scaler._unskipped = saved["loss_scale"], saved["unskipped"]
