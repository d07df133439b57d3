"""SiLU, GELU and Mish from older operators, written so that TorchScript can compile them."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, find

# torch's own: this module is imported before the name is supplied.
NATIVE_GELU = find("torch.nn.GELU")


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    if inplace:
        kept = input.clone()  # Backward needs the values that are overwritten.
        return input.copy_(kept * torch.sigmoid(kept))
    return input * torch.sigmoid(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    if inplace:
        kept = input.clone()
        return input.copy_(kept * torch.tanh(F.softplus(kept)))
    return input * torch.tanh(F.softplus(input))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`input` times the normal distribution function of it, or the approximation of that by tanh."""
    if approximate == "tanh":
        return _tanh_gelu(input)
    if approximate != "none":
        raise RuntimeError("approximate must be 'none' or 'tanh'")
    return input * 0.5 * (torch.erf(input * 0.7071067811865476) + 1.0)


def _tanh_gelu(input: Tensor) -> Tensor:
    # tanh is flat beyond the bounds, and the cube would overflow half.
    near = torch.clamp(input, -10.0, 10.0)
    return input * 0.5 * (torch.tanh((near + near * near * near * 0.044715) * 0.7978845608028654) + 1.0)


class _MaybeInPlace(torch.nn.Module):
    __constants__ = ["inplace"]

    def __init__(self, inplace: bool = False):
        super().__init__()
        self.inplace = inplace

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class SiLU(_MaybeInPlace):
    """`input * sigmoid(input)`."""

    def forward(self, input: Tensor) -> Tensor:
        return silu(input, self.inplace)


class Mish(_MaybeInPlace):
    """`input * tanh(softplus(input))`."""

    def forward(self, input: Tensor) -> Tensor:
        return mish(input, self.inplace)


class GELU(torch.nn.Module):
    """The Gaussian error linear unit."""

    __constants__ = ["approximate"]
    approximate = "none"  # For modules pickled by releases that had no such option.

    def __init__(self, approximate: str = "none"):
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, self.approximate)


class TanhGELU(NATIVE_GELU or GELU):  # type: ignore[misc]
    """What `nn.GELU("tanh")` becomes where torch's own class has no such option."""

    __module__ = "torchcompat.pickled"

    def forward(self, input: Tensor) -> Tensor:
        return _tanh_gelu(input)


def honour_approximate(original: Function, args: Args, kwargs: Kwargs) -> Any:
    if kwargs.get("approximate") not in ("none", "tanh"):
        return DECLINED
    others = {name: value for name, value in kwargs.items() if name != "approximate"}
    is_tanh = kwargs["approximate"] == "tanh" and argument(args, kwargs, 0, "input").is_floating_point()
    return (_tanh_gelu if is_tanh else original)(*args, **others)


def construct_approximate(original: Function, args: Args, kwargs: Kwargs) -> Any:
    module, approximate = args[0], argument(args, kwargs, 1, "approximate")
    if len(args) + len(kwargs) != 2 or approximate not in ("none", "tanh"):
        return DECLINED
    if approximate == "tanh":
        if type(module) is not NATIVE_GELU:
            return DECLINED  # A subclass would go on to torch's exact forward, so torch refuses the option.
        module.__class__ = TanhGELU
    original(module)
    module.approximate = approximate
    return None
