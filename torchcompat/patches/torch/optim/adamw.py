"""Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

import math
from typing import Any, Callable, Dict, Optional, Tuple

import torch


class AdamW(torch.optim.Optimizer):
    """The state has the keys of torch's own AdamW. `foreach` and `fused` are speed hints, and ignored."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: Tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: Optional[bool] = None,
        fused: Optional[bool] = None,
    ):
        sizes = {"lr": lr, "eps": eps, "weight_decay": weight_decay}
        for name, value in sizes.items():
            if not value >= 0:
                raise ValueError("{} must not be negative, but is {}".format(name, value))
        if not (0 <= betas[0] < 1 and 0 <= betas[1] < 1):
            raise ValueError("betas must be at least 0 and below 1, but are {}".format(betas))
        super().__init__(params, {**sizes, "betas": betas, "amsgrad": amsgrad, "maximize": maximize})

    def step(self, closure: Optional[Callable[[], Any]] = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    _update(parameter.data, parameter.grad.data, self.state[parameter], group)
        return loss


def _update(weight: torch.Tensor, gradient: torch.Tensor, state: Dict[str, Any], group: Dict[str, Any]) -> None:
    if gradient.is_sparse:
        raise RuntimeError("AdamW cannot use sparse gradients")
    if not state:
        averages = ["exp_avg", "exp_avg_sq"] + ["max_exp_avg_sq"] * bool(group["amsgrad"])
        state.update({name: torch.zeros_like(weight) for name in averages}, step=0)
    if group.get("maximize"):
        gradient = -gradient
    first, second = group["betas"]
    state["step"] = step = int(state["step"]) + 1  # Later releases save the count as a tensor.
    mean = state["exp_avg"].mul_(first).add_(gradient * (1 - first))
    square = state["exp_avg_sq"].mul_(second).add_(gradient * gradient * (1 - second))
    if group["amsgrad"]:
        square = state["max_exp_avg_sq"] = torch.max(state["max_exp_avg_sq"], square)
    spread = square.sqrt().div_(math.sqrt(1 - second**step)).add_(group["eps"])
    weight.mul_(1 - group["lr"] * group["weight_decay"])
    weight.sub_((mean / spread).mul_(group["lr"] / (1 - first**step)))
