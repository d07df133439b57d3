"""`device = auto`: whether there is a GPU."""

import multiprocessing
import os
import subprocess
import sys
from functools import lru_cache

import torch

#: Another process asks the driver. In this one it would fix CUDA_VISIBLE_DEVICES, and spoil CUDA for every fork.
_COUNT_GPUS = """
import ctypes, os
try:
    cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
except OSError:
    print(0)
else:
    count, NO_DEVICE, STUB_LIBRARY = ctypes.c_int(), 100, 34
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    print(count.value if status in (0, NO_DEVICE, STUB_LIBRARY) else "unknown")
"""


@lru_cache(maxsize=None)
def lacks_a_gpu() -> bool:
    """A broken driver is no reason to train on the CPU: the program then meets torch's own error."""
    if getattr(torch.version, "hip", None):
        reason = "" if os.name == "nt" or os.path.exists("/dev/kfd") else "there is no GPU"
    elif torch.version.cuda:
        asked = subprocess.run([sys.executable, "-I", "-S", "-c", _COUNT_GPUS], stdout=subprocess.PIPE)
        reason = "there is no GPU" if asked.stdout.strip() == b"0" else ""
    else:
        reason = "this build of torch can use no GPU"
    if reason and multiprocessing.current_process().name == "MainProcess":
        print("torchcompat: device = auto, and {}, so this runs on the CPU".format(reason), file=sys.stderr)
    return bool(reason)
