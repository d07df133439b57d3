"""Asking NVIDIA's driver what GPUs there are. torch cannot say when it is broken, or built without CUDA."""

import ctypes
import os
import re
import subprocess
from ctypes import byref, c_int
from typing import Any, Dict, Iterator

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


def gpu(name: str, major: Any = None, minor: Any = None, size: int = 0) -> Dict[str, Any]:
    capability = None if major is None else "{}.{}".format(major, minor)
    return {"name": name, "capability": capability, "memory_gib": round(size / 2**30, 1) or None}


def facts() -> Iterator[Dict[str, Any]]:
    yield from _from_nvidia_smi()
    yield from _from_libcuda()  # A Jetson has no nvidia-smi.


def _nvidia_smi(*arguments: str) -> str:
    try:
        output = subprocess.check_output(["nvidia-smi", *arguments], stderr=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return ""
    return output.decode(errors="replace")


def _from_nvidia_smi() -> Iterator[Dict[str, Any]]:
    rows = re.findall(
        r"(?m)^(.+), ([\d.]+)\s*$", _nvidia_smi("--query-gpu=name,driver_version", "--format=csv,noheader")
    )
    if rows:
        cuda = re.search(r"CUDA Version *: *(\d+\.\d+)", _nvidia_smi())
        yield {"version": rows[0][1], "cuda": cuda and cuda.group(1), "gpus": [gpu(name) for name, _ in rows]}


def _from_libcuda() -> Iterator[Dict[str, Any]]:
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return
    number, count = c_int(), c_int()
    if cuda.cuDriverGetVersion(byref(number)) == 0 and number.value:
        yield {"cuda": "{}.{}".format(number.value // 1000, number.value % 1000 // 10)}
    if cuda.cuInit(0) == 0 and cuda.cuDeviceGetCount(byref(count)) == 0:
        yield {"gpus": [_describe(cuda, index) for index in range(count.value)]}


def _describe(cuda: Any, index: int) -> Dict[str, Any]:
    device, major, minor = c_int(), c_int(), c_int()
    size = ctypes.c_size_t()
    name = ctypes.create_string_buffer(256)
    cuda.cuDeviceGet(byref(device), index)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceGetAttribute(byref(major), _MAJOR, device)
    cuda.cuDeviceGetAttribute(byref(minor), _MINOR, device)
    cuda.cuDeviceTotalMem_v2(byref(size), device)
    return gpu(name.value.decode(errors="replace"), major.value or None, minor.value, size.value)
