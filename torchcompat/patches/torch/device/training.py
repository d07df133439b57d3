"""Mixed precision and optimizers that were set up for CUDA."""

from typing import Any, List, Sized

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, parameters_of, with_argument
from torchcompat.engine.versions import Releases, running

from .names import is_cuda

#: The options of an optimizer that the CPU refuses.
GPU_OPTIONS = ("capturable",) if running(Releases(since="2.4")) else ("capturable", "fused")
_WARNS_WHEN_OFF = running(Releases(since="1.10", before="1.13"))
#: The modules that define Lightning's two entries, in each of its packages.
LIGHTNING = {
    "pytorch_lightning.trainer.trainer": "Trainer",
    "lightning.pytorch.trainer.trainer": "Trainer",
    "lightning_fabric.fabric": "Fabric",
    "lightning.fabric.fabric": "Fabric",
}


def autocast(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """The CPU's autocast would be slower than float on most machines, and casts other ops than CUDA's does."""
    device_type = argument(args, kwargs, 1, "device_type")
    if not (isinstance(device_type, str) and is_cuda(device_type)):
        return DECLINED
    return (_quiet_autocast if _WARNS_WHEN_OFF and device_type == "cuda" else cuda_autocast)(original, args, kwargs)


def _quiet_autocast(original: Function, args: Args, kwargs: Kwargs) -> None:
    """Built as the CPU's, which does not warn of the missing GPU. Filtering would make other warnings repeat."""
    names = parameters_of(original)
    position = names.index("dtype") if "dtype" in names else len(args)  # In 1.10 it is among the **kwargs.
    dtype = argument(args, kwargs, position, "dtype")
    args, kwargs = with_argument(args, kwargs, position, "dtype", torch.bfloat16)
    cuda_autocast(original, *with_argument(args, kwargs, 1, "device_type", "cpu"))
    args[0].device, args[0].fast_dtype = "cuda", torch.get_autocast_gpu_dtype() if dtype is None else dtype


def cuda_autocast(original: Function, args: Args, kwargs: Kwargs) -> Any:
    args, kwargs = with_argument(args, kwargs, parameters_of(original).index("enabled"), "enabled", False)
    return original(*args, **kwargs)


def scaler(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """It stays on, so that steps with infinite gradients are skipped, and its saved state suits a GPU."""
    device = argument(args, kwargs, 1, "device")
    if device is not None and not is_cuda(device):
        return DECLINED
    args, kwargs = with_argument(args, kwargs, 1, "device", "cpu")
    return original(*args, **kwargs)


def optimizers() -> List[str]:
    """The names in torch.optim that take one of the options."""
    kinds = {name: kind for name, kind in vars(torch.optim).items() if isinstance(kind, type)}
    constructors = {name: vars(kind)["__init__"] for name, kind in kinds.items() if "__init__" in vars(kind)}
    return [name for name, function in constructors.items() if set(GPU_OPTIONS) & set(parameters_of(function))]


def _turned_off(options: Kwargs) -> Kwargs:
    return {name: False for name in GPU_OPTIONS if options.get(name)}


def optimizer(original: Function, args: Args, kwargs: Kwargs) -> Any:
    changed = _turned_off(kwargs)
    return original(*args, **{**kwargs, **changed}) if changed else DECLINED


def optimizer_groups(original: Function, args: Args, kwargs: Kwargs) -> None:
    """A group has options of its own, and those of a loaded checkpoint beat the constructor's."""
    original(*args, **kwargs)
    for group in getattr(args[0], "param_groups", ()):
        group.update(_turned_off(group))


def lightning(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """Lightning is a library, so it is told of no GPU. What its caller asks of GPUs goes to one process on the CPU."""
    accelerator, devices = kwargs.get("accelerator"), kwargs.get("devices")
    names_a_gpu = accelerator in ("gpu", "cuda") or type(accelerator).__name__ in ("CUDAAccelerator", "GPUAccelerator")
    lists_gpus = "," in devices or devices == "-1" if isinstance(devices, str) else isinstance(devices, Sized)
    lists_gpus = lists_gpus or devices == -1
    counts_gpus = kwargs.get("gpus") not in (None, 0, "0", "", [])  # Before Lightning 2.
    if not (names_a_gpu or counts_gpus or (lists_gpus and accelerator in (None, "auto"))):
        return DECLINED
    changed: Kwargs = {"accelerator": "cpu"} if names_a_gpu else {}
    if counts_gpus:
        changed["gpus"] = None
    if devices is not None:
        changed["devices"] = 1
    if kwargs.get("auto_select_gpus"):
        changed["auto_select_gpus"] = False
    if str(kwargs.get("precision")) in ("16", "bf16", "16-mixed", "bf16-mixed"):  # As in `autocast`.
        changed["precision"] = 32
    return original(*args, **{**kwargs, **changed})
