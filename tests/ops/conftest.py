"""Every test of a fused op runs on each back end that this machine can offer."""

import contextlib
import ctypes
import functools
import glob
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
import torch

from torchcompat.ops import _anti_aliased_snake, _backends, _gate, _snake

DRIVER = Path(__file__).with_name("host_driver.cpp")
HEADERS = glob.glob(os.path.join(os.path.dirname(torch.__file__), "..", "nvidia", "*", "include", "cuda.h"))
STREAM = 0x8765432100


@functools.lru_cache(maxsize=None)
def build_for_host(folder, *options):
    """A misaligned vector access, which a GPU would fault on, aborts here too."""
    library = folder / "{}.so".format(abs(hash(options)))
    flags = "-std=c++17 -O1 -shared -fPIC -fno-strict-aliasing -fsanitize=alignment -fsanitize-undefined-trap-on-error"
    subprocess.run(["g++", *flags.split(), *options, str(DRIVER), "-o", str(library), "-ldl"], check=True)
    return str(library)


@contextlib.contextmanager
def fresh_plans(by_device):
    gates, snakes, others = (mock.patch.object(op._plans, "_plans", {}) for op in (_gate, _snake, _anti_aliased_snake))
    with mock.patch.dict(_backends.BY_DEVICE, by_device, clear=True), gates, snakes, others:
        yield


@contextlib.contextmanager
def cuda_on_the_host(folder):
    """The CUDA back end, whole, on CPU tensors. Only the compiler and the driver library are exchanged."""
    if not (HEADERS and shutil.which("g++")):
        pytest.skip("needs g++, and the cuda.h of a recent CUDA build of torch")
    from torchcompat.ops._backends import cuda, driver, nvrtc

    library = ctypes.CDLL(build_for_host(folder, "-I" + os.path.dirname(HEADERS[0])))

    def compile_for(architecture, source, options):
        return build_for_host(folder, '-DKERNELS="{}"'.format(source), *options).encode()

    with contextlib.ExitStack() as stack:
        for owner, name, value in [
            (driver, "_library", lambda: library),
            (driver, "_raw_stream", lambda index: STREAM),
            (nvrtc, "compile_for", compile_for),
            (cuda, "_architecture", lambda device: 90),
            (cuda, "is_capturing", lambda: False),
            (cuda, "_checked", {}),
            (cuda, "_loaded", {}),
            (cuda, "failures", {}),
        ]:
            stack.enter_context(mock.patch.object(owner, name, value))
        stack.enter_context(fresh_plans({"cpu": ".cuda"}))
        yield ctypes.c_long.in_dll(library, "launches")


@pytest.fixture(scope="session")
def build_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


BACK_ENDS = [
    pytest.param("cpu", marks=pytest.mark.releases(ci="1.8 2.16")),
    pytest.param("torchscript", marks=pytest.mark.releases(ci="1.0 1.2 1.6 1.8")),
    pytest.param("cuda-on-host", marks=pytest.mark.releases(ci="2.16")),
    pytest.param("cuda", marks=pytest.mark.cuda),
]


@pytest.fixture(scope="module", params=BACK_ENDS)
def device(request, build_folder):
    """The device to put tensors on, while one back end is in charge of it."""
    if request.param == "cuda-on-host":
        with cuda_on_the_host(build_folder) as launches:
            before = launches.value
            yield "cpu"
            assert not _backends.cuda.failures and launches.value > before
    elif request.param == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")
        yield "cuda"
        assert not _backends.BY_DEVICE or not _backends.cuda.failures
    elif request.param == "torchscript":
        with fresh_plans({}):
            yield "cpu"
    elif not _backends.BY_DEVICE:
        pytest.skip("this release has only the TorchScript back end")
    else:
        yield "cpu"
        assert not (shutil.which("cc") and _backends.cpu.failures)
