"""`apex.parallel.DistributedDataParallel`, which programs import beside amp."""

from typing import Any, Dict, List

import torch
from torch import distributed, nn


class DistributedDataParallel(nn.Module):
    """Starts from rank 0's parameters, and averages the gradients when each backward pass ends.

    That is apex's `delay_allreduce=True`. Its options for buckets and streams change only speed, and are ignored.
    """

    def __init__(
        self,
        module: nn.Module,
        message_size: int = 10000000,
        delay_allreduce: bool = False,
        shared_param: Any = None,
        allreduce_trigger_params: Any = None,
        retain_allreduce_buffers: bool = False,
        allreduce_always_fp32: bool = False,
        num_allreduce_streams: int = 1,
        allreduce_communicators: Any = None,
        gradient_average: bool = True,
        gradient_predivide_factor: float = 1.0,
        gradient_average_split_factor: Any = None,
        prof: bool = False,
    ):
        super().__init__()
        self.module = module
        self.allreduce_always_fp32 = allreduce_always_fp32
        self.gradient_average = gradient_average
        self.gradient_predivide_factor = gradient_predivide_factor
        self._enabled = True
        self._due = False
        for weight in module.parameters():
            distributed.broadcast(weight.data, 0)
            if weight.requires_grad:
                weight.register_hook(self._schedule)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def enable_allreduce(self) -> None:
        self._enabled = True

    def disable_allreduce(self) -> None:
        self._enabled = False

    def _schedule(self, gradient: torch.Tensor) -> None:
        # Queued every time: a pass that raises drops its callbacks, so a flag could not say that one is waiting.
        self._due = self._enabled
        torch.autograd.Variable._execution_engine.queue_callback(self._reduce)

    def _reduce(self) -> None:
        if not self._due:
            return
        self._due = False
        kinds: Dict[Any, List[torch.Tensor]] = {}
        for weight in self.module.parameters():
            if weight.grad is not None:
                kinds.setdefault(weight.dtype, []).append(weight.grad.data)
        for gradients in kinds.values():
            flat = torch.cat([gradient.reshape(-1) for gradient in gradients])
            flat = (flat.float() if self.allreduce_always_fp32 else flat).div_(self.gradient_predivide_factor)
            distributed.all_reduce(flat)
            if self.gradient_average:
                flat.mul_(self.gradient_predivide_factor / distributed.get_world_size())
            for gradient, reduced in zip(gradients, flat.split([gradient.numel() for gradient in gradients])):
                gradient.copy_(reduced.view(gradient.shape))
