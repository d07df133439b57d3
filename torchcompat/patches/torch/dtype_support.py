"""Asking this torch whether it takes a call, without touching the caller's state.

Which dtypes an op takes differs by release, device, reduction and direction, and no table
can know a future release. So the first call with unusual dtypes is rehearsed, and the
callers remember the verdict. Nothing is rehearsed at import.
"""

import contextlib
import threading
from typing import Any, Callable, List, TypeVar

import torch

from torchcompat.engine.dtypes import FLOATS

T = TypeVar("T")
_THREAD_NAME = "torchcompat-trial"


def in_isolation(job: Callable[[], T]) -> T:
    """Run `job` on a short-lived thread.

    Tracers, dispatch modes, saved-tensor hooks, vmap and inference mode are all
    thread-local, so none of them sees the job or changes its outcome.
    """
    results: List[T] = []
    errors: List[BaseException] = []

    def work() -> None:
        try:
            results.append(job())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=work, name=_THREAD_NAME)
    try:
        thread.start()
    except RuntimeError:  # Python starts no thread once it is shutting down.
        return job()
    thread.join()
    if errors:
        raise errors[0]
    return results[0]


def is_rehearsal() -> bool:
    return threading.current_thread().name == _THREAD_NAME


def succeeds(job: Callable[[], Any]) -> bool:
    try:
        job()
    except Exception:
        return False
    return True


def run_backward_kernels(output: torch.Tensor) -> None:
    """Call each backward node below `output`, without the autograd engine.

    The engine starts threads that break forked children, and it would deadlock
    if our caller is itself running inside a backward pass.
    """
    pending = [(output.grad_fn, [torch.ones(output.shape).to(output)])]
    with torch.no_grad():
        while pending:
            node, candidates = pending.pop()
            if node is None or not node.next_functions:
                continue
            grads = _call_with_any(node, candidates)
            for (child, _), grad in zip(node.next_functions, grads if isinstance(grads, tuple) else [grads]):
                if grad is not None:
                    # The engine casts a gradient to the dtype that the next node expects, which Python cannot ask.
                    pending.append((child, [grad] + [grad.to(dtype) for dtype in FLOATS]))


def _call_with_any(node: Any, grads: List[torch.Tensor]) -> Any:
    for grad in grads[:-1]:
        with contextlib.suppress(RuntimeError):
            return node(grad)
    return node(grads[-1])
