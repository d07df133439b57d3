"""DataParallel and its parts, with the CPU as every device."""

from typing import Any, Dict, List, Sequence

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, by_name


def unsplit_forward(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """A new DataParallel finds no GPU and splits nothing, but one from a checkpoint remembers its devices."""
    return args[0].module(*args[1:], **kwargs) if args[0].device_ids else DECLINED


def data_parallel(
    module: Any, inputs: Any, device_ids: Any = None, output_device: Any = None, dim: int = 0, module_kwargs: Any = None
) -> Any:
    if not isinstance(inputs, tuple):
        inputs = () if inputs is None else (inputs,)
    return module(*inputs, **(module_kwargs or {}))


def replicate(network: Any, devices: Sequence[Any], detach: bool = False) -> List[Any]:
    return [network for _ in devices]


def parallel_apply(modules: Sequence[Any], inputs: Sequence[Any], kwargs_tup: Any = None, devices: Any = None) -> Any:
    if len(modules) != len(inputs):
        raise ValueError("there are {} modules, but {} inputs".format(len(modules), len(inputs)))
    calls = zip(modules, inputs, kwargs_tup or [{}] * len(modules))
    return [module(*(args if isinstance(args, (list, tuple)) else [args]), **kwargs) for module, args, kwargs in calls]


def scatter(devices: Sequence[Any], sizes: Any, dim: int, tensor: torch.Tensor) -> Any:
    return tensor.chunk(len(devices), dim) if sizes is None else torch.split(tensor, sizes, dim)


def gather(device: Any, dim: int, *tensors: torch.Tensor) -> torch.Tensor:
    return torch.cat([tensor if tensor.dim() else tensor.view(1) for tensor in tensors], dim)


FUNCTIONS = by_name(data_parallel, replicate, parallel_apply)
#: torch's `scatter` and `gather` walk containers, and give each tensor to one of these autograd functions.
STEPS: Dict[str, Function] = {"Scatter": scatter, "Gather": gather}
