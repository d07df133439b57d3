"""Compiling CUDA source with the NVRTC library that comes with torch. It needs no toolkit and no GPU."""

import ctypes
import glob
import os
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any, List, Sequence

import torch

_OUT_OF_MEMORY, _COMPILATION = 1, 6  # NVRTC_ERROR_*


def candidates(cuda: str, package: str, prefix: str, is_windows: bool) -> List[str]:
    """Where the library may be, for a release of CUDA, torch's folder and the environment's. Likeliest first."""
    major, minor = map(int, cuda.split(".")[:2])
    # Up to 11.2 each release has its own name. Later ones keep that, and from 12 on the major release's.
    series = min((major, minor), (11, 2)) if major < 12 else (major, 0)
    if is_windows:
        name = "nvrtc64_{}{}_0.dll".format(*series)
        bundled = ["lib/nvrtc64_*_0.dll", "../nvidia/*/bin/**/" + name]
        folders = ["bin", "bin/x64", "Library/bin", "Library/bin/x64"]
    else:
        name = "libnvrtc.so." + ("{}.{}".format(*series) if major < 12 else str(major))
        bundled, folders = ["lib/libnvrtc*.so*", "../nvidia/*/lib/" + name], ["lib"]
    patterns = [os.path.join(glob.escape(package), pattern) for pattern in bundled]
    patterns += [os.path.join(glob.escape(prefix), folder, name) for folder in folders]  # conda's.
    found = [path for pattern in patterns for path in sorted(glob.glob(pattern, recursive=True))]
    # A system build finds it by name, or on Linux through torch's own stub, which links to it.
    others = [name] if is_windows else [name, os.path.join(package, "lib", "libcaffe2_nvrtc.so"), "libnvrtc.so"]
    return [path for path in found if "builtins" not in os.path.basename(path)] + others


@lru_cache(maxsize=None)
def _library() -> Any:
    if not torch.version.cuda:
        raise OSError("this build of torch has no CUDA runtime compiler")
    for candidate in candidates(torch.version.cuda, os.path.dirname(torch.__file__), sys.prefix, os.name == "nt"):
        try:
            return ctypes.CDLL(candidate)
        except OSError:
            continue
    raise OSError("found no NVRTC library for CUDA " + torch.version.cuda)


def _call(name: str, *arguments: Any) -> None:
    _check(name, getattr(_library(), name)(*arguments))


def _check(name: str, status: int) -> None:
    if status == _OUT_OF_MEMORY:
        raise MemoryError(name)
    if status:
        raise RuntimeError("{} failed with NVRTC error {}".format(name, status))


def _strings(values: Sequence[bytes]) -> Any:
    return (ctypes.c_char_p * len(values))(*values)


def _read(program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    _call("nvrtcGet{}Size".format(what), program, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    _call("nvrtcGet" + what, program, buffer)
    return buffer.raw


def architectures() -> List[int]:
    """Those that this NVRTC has machine code for. Before CUDA 11.2 it cannot say, and writes only PTX."""
    if not hasattr(_library(), "nvrtcGetSupportedArchs"):
        return []
    count = ctypes.c_int()
    _call("nvrtcGetNumSupportedArchs", ctypes.byref(count))
    listed = (ctypes.c_int * count.value)()
    _call("nvrtcGetSupportedArchs", listed)
    return list(listed)


def compile_for(architecture: int, source: Path, options: Sequence[str]) -> bytes:
    """Machine code for an architecture such as 90, or PTX for the driver to finish where NVRTC is older than it.

    `source` may include the headers that lie beside it.
    """
    known = architectures()
    if architecture in known:
        target, product = "sm_{}".format(architecture), "CUBIN"
    else:
        older = [each for each in known if each < architecture]
        target, product = "compute_{}".format(max(older, default=min(architecture, 70))), "PTX"
    words = [word.encode() for word in ["--std=c++11", "--gpu-architecture=" + target, *options]]
    program = ctypes.c_void_p()
    headers = list(source.parent.glob("*.cuh"))
    texts, names = _strings([each.read_bytes() for each in headers]), _strings([each.name.encode() for each in headers])
    _call(
        "nvrtcCreateProgram",
        ctypes.byref(program),
        source.read_bytes(),
        source.name.encode(),
        len(headers),
        texts,
        names,
    )
    try:
        status = _library().nvrtcCompileProgram(program, len(words), _strings(words))
        if status == _COMPILATION:
            raise RuntimeError("NVRTC: " + _read(program, "ProgramLog").decode(errors="replace").strip("\0\n"))
        _check("nvrtcCompileProgram", status)
        return _read(program, product)
    finally:
        _library().nvrtcDestroyProgram(ctypes.byref(program))
