"""Operations to call directly. They take any mix of dtypes on every release, patched or not."""

from ._anti_aliased_snake import anti_aliased_snake
from ._flatten import flatten_dense_tensors
from ._gate import fused_add_tanh_sigmoid_multiply
from ._losses import l1_loss
from ._snake import snake

__all__ = ["anti_aliased_snake", "flatten_dense_tensors", "fused_add_tanh_sigmoid_multiply", "l1_loss", "snake"]
