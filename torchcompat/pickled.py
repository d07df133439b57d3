"""The classes of ours that users' files hold. Those files name this module, so it keeps its place and its names."""

from .patches.tensorflow.hparams import HParams
from .patches.torch.layers.activations import TanhGELU

__all__ = ["HParams", "TanhGELU"]
