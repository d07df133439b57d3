"""Loading and launching kernels through the CUDA driver, on torch's current stream.

At batch 1 the host's launch cost is all that counts, and this path has two C calls.
"""

import contextlib
import ctypes
import os
from ctypes import byref, c_char_p, c_int, c_void_p
from functools import lru_cache
from typing import Any, Dict, Iterator

import torch

from torchcompat.engine.api import find

from .plans import THREADS

_raw_stream = find("torch._C._cuda_getCurrentRawStream") or (lambda index: torch.cuda.current_stream(index).cuda_stream)


@lru_cache(maxsize=None)
def _library() -> Any:
    library = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    _check(library, library.cuInit(0))
    return library


def _check(library: Any, status: int) -> None:
    if status:
        text = c_char_p()
        library.cuGetErrorString(status, byref(text))
        raise RuntimeError("CUDA error: {}".format(text.value.decode() if text.value else status))


class Module:
    """Compiled code in the primary context of one device, which is the context that torch uses."""

    def __init__(self, index: int, image: bytes):
        self._cuda = cuda = _library()
        self._index = index
        self._kernels: Dict[str, c_void_p] = {}
        device, self._context, self._module = c_int(), c_void_p(), c_void_p()
        _check(cuda, cuda.cuDeviceGet(byref(device), index))
        _check(cuda, cuda.cuDevicePrimaryCtxRetain(byref(self._context), device))
        with self._entered():
            _check(cuda, cuda.cuModuleLoadData(byref(self._module), image))

    def kernel(self, name: str) -> c_void_p:
        if name not in self._kernels:
            function = c_void_p()
            with self._entered():
                _check(self._cuda, self._cuda.cuModuleGetFunction(byref(function), self._module, name.encode()))
            self._kernels[name] = function
        return self._kernels[name]

    def launch(self, kernel: c_void_p, columns: int, rows: int, argument: bytes) -> None:
        """Run a kernel that takes one struct, on a grid of `columns` by `rows` blocks."""
        cuda, current = self._cuda, c_void_p()
        stream, arguments = c_void_p(_raw_stream(self._index)), byref(c_char_p(argument))
        cuda.cuCtxGetCurrent(byref(current))
        if current.value == self._context.value:
            status = cuda.cuLaunchKernel(kernel, columns, rows, 1, THREADS, 1, 1, 0, stream, arguments, None)
        else:  # The tensors are on another GPU than the current one, or this thread has not used CUDA yet.
            with self._entered():
                status = cuda.cuLaunchKernel(kernel, columns, rows, 1, THREADS, 1, 1, 0, stream, arguments, None)
        if status:
            _check(cuda, status)

    @contextlib.contextmanager
    def _entered(self) -> Iterator[None]:
        _check(self._cuda, self._cuda.cuCtxPushCurrent_v2(self._context))
        try:
            yield
        finally:
            self._cuda.cuCtxPopCurrent_v2(byref(c_void_p()))
