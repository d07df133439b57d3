"""The classes of ours that users' files hold. Those files name this module, so it keeps its place and its names."""

from .neighbours.substitutes.tensorflow.hparams import HParams

__all__ = ["HParams"]
