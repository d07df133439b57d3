"""A stand-in for the two parts of TensorFlow 1 that torch repositories use, and a fix for the real one."""

import sys
from typing import Iterator

from torchcompat.engine.api import Change, CustomRule, Library, Name, patch
from torchcompat.engine.stand_ins.catalogue import Catalogue, Part

LIBRARY = Library("1.0:1.12 1.2:1.14 1.3:2.0 2.3:2.16", group="stand-ins")
_HPARAMS = Part("tensorflow.hparams", "HParams parse_values")
_LOGGING = Part(
    "tensorflow.logs",
    """DEBUG INFO WARN ERROR FATAL debug info warn warning error fatal log vlog log_if log_every_n log_first_n
    flush get_verbosity set_verbosity""",
)
CATALOGUE = Catalogue(
    "tensorflow",
    "tf.contrib.training.HParams and tf.logging",
    {
        "tensorflow.contrib.training.python.training.hparam": _HPARAMS._replace(pickled=True),
        "tensorflow.contrib.training": _HPARAMS,
        "tensorflow.logging": _LOGGING,
        "tensorflow.compat.v1.logging": _LOGGING,
    },
)


@patch(
    "tf-hparams",
    errors=[
        "No module named 'tensorflow'",
        "No module named 'tensorflow.contrib'",
        "module 'tensorflow' has no attribute 'contrib'",
        "module 'tensorflow' has no attribute 'logging'",
    ],
    fix="your own code can import tf.contrib.training.HParams and tf.logging without TensorFlow 1",
    edit="keep the hyperparameters in an argparse.Namespace, and log with the logging module",
    patterns=[
        Name("tensorflow.{contrib.training.HParams logging}", library="tensorflow", since="2.0"),
        CustomRule("tensorflow-for-hparams"),
    ],
    default=False,
    library=None,
)
def tf_hparams() -> Iterator[Change]:
    from torchcompat.engine.stand_ins.finder import offer

    yield from offer(CATALOGUE)


@patch(
    "tf-beside-triton",
    errors=["LLVM ERROR: inconsistency in registered CommandLine options"],
    fix="Triton, which torch loads for an optimizer, keeps its own LLVM after TensorFlow has exported another",
    edit="import triton before tensorflow",
    group="neighbours",
    probed=True,
)
def beside_triton() -> Iterator[Change]:
    from . import llvm

    if llvm.LIBRARY not in sys.modules and llvm.is_exported():
        yield llvm.OwnSymbolsFirst()
