"""The two switches for cuDNN's RNNs. They stand round the kernels that LSTM, GRU and RNN call."""

import functools
import threading
from typing import Any, Iterator

import torch

from torchcompat.engine.api import Args, Change, Function, Handler, Kwargs, Supply, find
from torchcompat.engine.tensors.modes import is_compiling
from torchcompat.patches.torch.guards.ranges import is_capturing, readable
from torchcompat.patches.torch.kernels import around_rnns

_MODULES = "torch.nn.modules.rnn"


def around_kernels(handler: Handler) -> Iterator[Change]:
    return around_rnns(dict.fromkeys(("lstm", "gru", "rnn_tanh", "rnn_relu"), handler))


class _CudnnOff:
    """torch has one flag for the process, and DataParallel a thread per GPU: the last to leave puts it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._was_on = False

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._was_on = torch._C._get_cudnn_enabled()
                torch._C._set_cudnn_enabled(False)
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                torch._C._set_cudnn_enabled(self._was_on)


_CUDNN_OFF = _CudnnOff()


def run_without_cudnn(kernel: Function, args: Args, kwargs: Kwargs) -> Any:
    """The backward follows from the kernels that the forward chose."""
    with _CUDNN_OFF:
        return kernel(*args, **kwargs)


def unflattened() -> Change:
    """`flatten_parameters` asks cuDNN for its layout, and does nothing while cuDNN is off."""
    path = _MODULES + ".RNNBase.flatten_parameters"
    flatten = find(path)

    @functools.wraps(flatten)
    def flatten_parameters(self: Any) -> None:
        if is_compiling():
            return
        with _CUDNN_OFF:
            flatten(self)

    return Supply(path, value=flatten_parameters, counted=False)


def sync_backward(kernel: Function, args: Args, kwargs: Kwargs) -> Any:
    """With cuDNN every result comes from one node. A tensor's hook runs before that node, and the node's own after."""
    results = kernel(*args, **kwargs)
    outputs = results if isinstance(results, tuple) else ()  # fx returns one proxy.
    recorded = [each for each in outputs if readable(each) is not None and each.grad_fn is not None]
    if recorded:
        hook = functools.partial(_hook, recorded[0].device)
        setattr(hook, "__torch_unserializable__", True)  # Or saving a result would warn that the hook is lost.
        for result in recorded:
            result.register_hook(hook)
        for node in {result.grad_fn for result in recorded}:
            node.register_hook(hook)
    return results


def _hook(device: torch.device, *gradients: Any) -> None:
    wait_for(device)


def wait_for(device: torch.device) -> None:
    if device.type == "cuda" and not is_capturing(device):
        with torch.cuda.device(device):
            torch.cuda.synchronize()
