"""TensorFlow and Triton each hold a copy of LLVM, and TensorFlow exports its copy to the whole process.

Triton's copy then registers its options with TensorFlow's, which aborts. torch imports Triton for an optimizer.
"""

import ctypes
import os
import sys

from torchcompat.engine.api import Change
from torchcompat.engine.waiter import real_spec, when_sought

LIBRARY = "triton._C.libtriton"
#: llvm::cl::Option::addArgument(), which finds the option there already.
_REGISTERS_AN_OPTION = "_ZN4llvm2cl6Option11addArgumentEv"


def is_exported() -> bool:
    return hasattr(os, "RTLD_DEEPBIND") and hasattr(ctypes.CDLL(None), _REGISTERS_AN_OPTION)


class OwnSymbolsFirst(Change):
    """Load Triton's library just before Python does, so that it binds to its own LLVM. Python then finds it loaded."""

    def start(self) -> None:
        when_sought(LIBRARY, self._load)

    def stop(self) -> None:
        when_sought(LIBRARY, None)

    def _load(self) -> None:
        spec = real_spec(LIBRARY, getattr(sys.modules.get("triton._C"), "__path__", []))
        if spec is not None:
            ctypes.CDLL(spec.origin, os.RTLD_DEEPBIND)
            self.patch.fire()
        self.stop()
