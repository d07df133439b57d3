"""SyncBatchNorm on the CPU: batch normalization by the statistics of every process's batch."""

from typing import Any

import torch
import torch.distributed as dist

from torchcompat.engine.api import Args, Function, Kwargs, argument


class _Total(torch.autograd.Function):
    """The sum over a process group. Each process's loss depends on it, so its gradient is summed too."""

    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, group: Any) -> torch.Tensor:
        ctx.group = group
        total = values.contiguous().clone()
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return _total(gradients[0], ctx.group), None


_total: Function = _Total.apply


def forward(original: Function, args: Args, kwargs: Kwargs) -> Any:
    layer, batch = args[0], argument(args, kwargs, 1, "input")
    together = layer.training and dist.is_available() and dist.is_initialized()
    group = (layer.process_group or dist.group.WORLD) if together else None
    if not together or dist.get_world_size(group) < 2:
        return torch.nn.modules.batchnorm._BatchNorm.forward(layer, batch)
    layer._check_input_dim(batch)

    # In double, since the variance is a difference of large sums.
    channels = batch.transpose(0, 1).flatten(1).double()
    counts = channels.new_full(channels.shape[:1], channels.shape[1])
    count, total, squares = _total(torch.stack([counts, channels.sum(1), (channels * channels).sum(1)]), group)
    mean = total / count
    variance = (squares / count - mean * mean).clamp(min=0)
    if layer.track_running_stats:
        _track(layer, mean.detach(), (variance * count / (count - 1)).detach())

    shape = [-1] + [1] * (batch.dim() - 2)
    result = (batch - mean.to(batch.dtype).view(shape)) * (variance + layer.eps).rsqrt().to(batch.dtype).view(shape)
    if layer.weight is not None:
        result = result * layer.weight.to(batch.dtype).view(shape)
    return result if layer.bias is None else result + layer.bias.to(batch.dtype).view(shape)


def _track(layer: Any, mean: torch.Tensor, variance: torch.Tensor) -> None:
    layer.num_batches_tracked += 1
    share = 1 / layer.num_batches_tracked.item() if layer.momentum is None else layer.momentum
    for running, new in (layer.running_mean, mean), (layer.running_var, variance):
        running.data.mul_(1 - share).add_(new.to(running.dtype) * share)
