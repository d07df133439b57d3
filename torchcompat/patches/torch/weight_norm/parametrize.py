"""`torch.nn.utils.parametrize`: a module's tensor that is computed from others each time it is read."""

from contextlib import contextmanager
from typing import Any, Dict, Iterator, List, Optional

import torch
from torch import Tensor, nn

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument

# One shared dict for each open `cached()`.
_caches: List[Dict[Any, Tensor]] = []


class ParametrizationList(nn.ModuleList):
    """A chain of parametrizations, and its input: `original`, or `original0`, `original1` and so on."""

    def __init__(self, modules: Any, original: Tensor, unsafe: bool = False):
        super().__init__(modules)
        self.unsafe = unsafe
        inputs = self._invert(original)
        self.is_tensor = isinstance(inputs, Tensor)
        self.ntensors = 1 if self.is_tensor else len(inputs)
        if self.is_tensor:
            original.data = inputs.data  # An optimizer that holds the parameter goes on training it.
            _register(self, "original", original)
            return
        for name, part in zip(self._names(), inputs):
            trained = isinstance(original, nn.Parameter)
            _register(self, name, nn.Parameter(part.data, original.requires_grad) if trained else part)

    def forward(self) -> Tensor:
        first, *rest = self
        value = first(*self.originals())
        for step in rest:
            value = step(value)
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the inputs so that the chain gives `value`."""
        if not all(hasattr(step, "right_inverse") for step in self):
            raise RuntimeError("assigning to a parametrized tensor needs a right_inverse on each parametrization")
        inputs = self._invert(value)
        for original, part in zip(self.originals(), [inputs] if self.is_tensor else inputs):
            original.data = part.data

    def originals(self) -> List[Tensor]:
        return [getattr(self, name) for name in self._names()]

    def _names(self) -> List[str]:
        return ["original"] if self.is_tensor else ["original{}".format(index) for index in range(self.ntensors)]

    def _invert(self, value: Any) -> Any:
        steps: List[Any] = list(self)
        with torch.no_grad():
            for step in reversed(steps):
                if hasattr(step, "right_inverse"):
                    value = step.right_inverse(value)
        return value


def register_parametrization(module: Any, tensor_name: str, parametrization: Any, *, unsafe: bool = False) -> Any:
    """From now on `module.<tensor_name>` is `parametrization` of its former value."""
    parametrization.train(module.training)
    before = getattr(module, tensor_name, None)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            _check_alike(before, parametrization(before))
        module.parametrizations[tensor_name].append(parametrization)
        return module
    home = module._parameters if tensor_name in module._parameters else module._buffers
    if home.get(tensor_name) is None:
        raise ValueError("{} has no parameter or buffer named {!r}".format(type(module).__name__, tensor_name))
    original = home[tensor_name]
    form = original.data
    chain = ParametrizationList([parametrization], original, unsafe)
    if not unsafe:
        _check_alike(form, chain())
    plain = type_before_parametrizations(module)
    del home[tensor_name]
    if not is_parametrized(module):
        module.parametrizations = nn.ModuleDict()
    module.parametrizations[tensor_name] = chain
    _give_properties(module, plain)
    return module


def remove_parametrizations(module: Any, tensor_name: str, leave_parametrized: bool = True) -> Any:
    """Make the tensor a plain one again, with its computed value or with its original one."""
    if not is_parametrized(module, tensor_name):
        raise ValueError("{} has no parametrization on {!r}".format(type(module).__name__, tensor_name))
    chain = module.parametrizations[tensor_name]
    if chain.is_tensor:
        tensor = chain.original
        if leave_parametrized:
            tensor.data = chain().data
    elif leave_parametrized:
        value = chain()
        trained = isinstance(chain.original0, nn.Parameter) and chain.original0.requires_grad
        tensor = nn.Parameter(value.data) if trained else value.detach()
    else:
        raise ValueError("a tensor that is computed from several has no original to go back to")
    plain = type_before_parametrizations(module)
    del module.parametrizations[tensor_name]
    _give_properties(module, plain)
    _register(module, tensor_name, tensor)
    if "_flat_weights" in vars(module):
        vars(module)["_flat_weights"] = _rnn_weights(module)
    return module


def remove_if_ours(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """From 1.9 to 1.12, our weight norm lives beside torch's own parametrizations."""
    module, name = argument(args, kwargs, 0, "module"), argument(args, kwargs, 1, "tensor_name")
    ours = name and is_parametrized(module, name) and isinstance(module.parametrizations[name], ParametrizationList)
    return remove_parametrizations(*args, **kwargs) if ours else DECLINED


def is_parametrized(module: Any, tensor_name: Optional[str] = None) -> bool:
    """Whether this tensor of the module, or any, is parametrized."""
    chains = getattr(module, "parametrizations", None)
    return isinstance(chains, nn.ModuleDict) and (len(chains) > 0 if tensor_name is None else tensor_name in chains)


def type_before_parametrizations(module: Any) -> type:
    """The class that the module was built as."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


@contextmanager
def cached() -> Iterator[None]:
    """Inside, each parametrized tensor is computed once."""
    _caches.append(_caches[-1] if _caches else {})
    try:
        yield
    finally:
        _caches.pop()


def _give_properties(module: Any, plain: type) -> None:
    """Always a new class, because copies of the module share the present one."""
    members = {name: _computed(name) for name in module.parametrizations}
    if members and issubclass(plain, nn.RNNBase):  # It keeps a list of its weights, which would go stale.
        members["_flat_weights"] = property(_rnn_weights, lambda module, weights: None)
    if members:
        module.__class__ = type(plain)("Parametrized" + plain.__name__, (plain,), members)  # type: ignore[misc]
    else:
        del module.parametrizations
        module.__class__ = plain


def _rnn_weights(rnn: Any) -> List[Tensor]:
    return [getattr(rnn, name) for layer in rnn._all_weights for name in layer]


def _computed(name: str) -> property:
    def read(module: Any) -> Tensor:
        chain = module.parametrizations[name]
        if not _caches:
            return chain()
        if chain not in _caches[-1]:
            _caches[-1][chain] = chain()
        return _caches[-1][chain]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _register(module: nn.Module, name: str, tensor: Any) -> None:
    (module.register_parameter if isinstance(tensor, nn.Parameter) else module.register_buffer)(name, tensor)


def _check_alike(before: Any, after: Tensor) -> None:
    if (before.shape, before.dtype) != (after.shape, after.dtype):
        raise ValueError("a parametrization may change a tensor's shape or dtype only with unsafe=True")
