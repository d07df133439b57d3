"""Process groups and parallel modules, on gloo and the CPU."""

from functools import partial
from typing import Any, Dict

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Handler, Kwargs, argument, find, with_argument

from .names import check, is_cuda


def _is_nccl(backend: Any) -> bool:
    """Also in a list by device, such as "cpu:gloo,cuda:nccl"."""
    return isinstance(backend, str) and any(part.rpartition(":")[2] == "nccl" for part in backend.lower().split(","))


def _on_gloo(position: int, inherits: bool, original: Function, args: Args, kwargs: Kwargs) -> Any:
    """A new group `inherits` the default one's backend. For that one, torch would pick by the hardware."""
    backend = argument(args, kwargs, position, "backend")
    if _is_nccl(backend) or (backend is None and not inherits):
        args, kwargs = with_argument(args, kwargs, position, "backend", "gloo")
        kwargs.pop("pg_options", None)
    elif not is_cuda(kwargs.get("device_id")):
        return DECLINED
    return original(*args, **{name: value for name, value in kwargs.items() if name != "device_id"})


def barrier(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if argument(args, kwargs, 2, "device_ids") is None:
        return DECLINED
    return original(*args[:2], **{name: value for name, value in kwargs.items() if name != "device_ids"})


def all_reduce(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """Only NCCL is sure to have the average."""
    dist = torch.distributed
    op, average = argument(args, kwargs, 1, "op"), getattr(dist.ReduceOp, "AVG", None)
    if op is None or average is None or op != average:
        return DECLINED
    size = dist.get_world_size(argument(args, kwargs, 2, "group"))
    if size > 0:  # A process outside the group takes no part.
        argument(args, kwargs, 0, "tensor").detach().div_(size)
    args, kwargs = with_argument(args, kwargs, 1, "op", dist.ReduceOp.SUM)
    return original(*args, **kwargs)


HANDLERS: Dict[str, Handler] = {
    "init_process_group": partial(_on_gloo, 0, False),
    "new_group": partial(_on_gloo, 2, True),
    "barrier": barrier,
    "all_reduce": all_reduce,
}


def without_devices(original: Function, args: Args, kwargs: Kwargs) -> Any:
    devices = [*(argument(args, kwargs, 2, "device_ids") or ()), argument(args, kwargs, 3, "output_device")]
    if devices == [None]:
        return DECLINED
    for device in devices:
        check(device)
    args, kwargs = with_argument(args, kwargs, 2, "device_ids", None)
    args, kwargs = with_argument(args, kwargs, 3, "output_device", None)
    return original(*args, **kwargs)


def first_cpu_parallel(
    module: Any,
    device_ids: Any = None,
    output_device: Any = None,
    dim: int = 0,
    broadcast_buffers: bool = True,
    process_group: Any = None,
    bucket_cap_mb: int = 25,
    check_reduction: bool = False,
) -> Any:
    """DistributedDataParallel on 1.0, which has a separate class for the CPU."""
    dist = torch.distributed
    if process_group not in (None, dist.group.WORLD, find("torch.distributed.distributed_c10d._default_pg")):
        raise NotImplementedError("on the CPU, torch 1.0 trains in parallel only in the default process group")

    def share_buffers(*call: Any) -> None:
        for buffer in module.buffers():
            dist.broadcast(buffer.data, 0)

    parallel = find("torch.nn.parallel.DistributedDataParallelCPU")(module)
    share_buffers()
    if broadcast_buffers:
        parallel.register_forward_pre_hook(share_buffers)
    return parallel
