"""What a mask holds, and whether it can be asked."""

from typing import Any

import torch
from torch import Tensor

from torchcompat.engine.api import Releases, running
from torchcompat.engine.tensors.modes import is_tracing

BYTE = torch.uint8
#: None on 1.0, where the name is one that we supply.
BOOL = None if running(Releases(before="1.1")) else torch.bool
# Under make_fx and its kin, even a plain tensor gives no value to branch on.
_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 0)


def is_bool(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype is BOOL


def truth(self: Tensor) -> Tensor:
    """Where the tensor is not zero, as the kind of mask that this torch's comparisons give."""
    return (self.float() if self.dtype == torch.float16 else self) != 0


def as_bool(mask: Tensor) -> Tensor:
    """Since 1.2, `~` turns a uint8 mask's 0 into 255 and its 1 into 254, which then stands for false."""
    return (mask != 0) & (mask != 254)


def is_readable(value: Tensor) -> bool:
    """A traced, batched or fake tensor has no one number to give."""
    functorch = getattr(torch._C, "_functorch", None)
    wrapped = hasattr(functorch, "is_functorch_wrapped_tensor") and functorch.is_functorch_wrapped_tensor(value)  # type: ignore
    plain = type(value) in (Tensor, torch.nn.Parameter) and value.device.type != "meta"
    return plain and not wrapped and not is_tracing()


def can_read(value: Tensor) -> bool:
    """Whether what is computed from this tensor can be branched on."""
    return is_readable(value) and not _dispatch_modes()
