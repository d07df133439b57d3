"""Two libraries that each hold a copy of LLVM's registry of options, as TensorFlow and Triton do."""

import signal
import subprocess
import sys
import sysconfig

import pytest

from tests.processes import python, write

pytestmark = [pytest.mark.releases("2.16"), pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]
LLVM = """
    #include <Python.h>
    static int options;
    void _ZN4llvm2cl6Option11addArgumentEv(void) { if (options++) abort(); }
    __attribute__((constructor)) static void load(void) { _ZN4llvm2cl6Option11addArgumentEv(); }
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "libtriton", NULL, -1, NULL};
    PyMODINIT_FUNC PyInit_libtriton(void) { return PyModule_Create(&module); }
"""


def test_triton_loads_after_tensorflow(tmp_path):
    write(
        tmp_path / "tensorflow/__init__.py", "import ctypes; ctypes.CDLL(__path__[0] + '/llvm.so', ctypes.RTLD_GLOBAL)"
    )
    write(tmp_path / "triton/__init__.py", "from ._C import libtriton")
    (tmp_path / "triton/_C").mkdir()
    for library in "tensorflow/llvm.so", "triton/_C/libtriton.so":
        words = ["-shared", "-fPIC", "-I", sysconfig.get_path("include"), "-o", str(tmp_path / library)]
        subprocess.run(["cc", *words, str(write(tmp_path / "llvm.c", LLVM))], check=True)
    program = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); import tensorflow, triton"
    assert python("-c", program, cwd=tmp_path).returncode == -signal.SIGABRT
    done = python("-c", "import torchcompat; " + program, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
