"""The `*_multigpu` collectives. torch now drives one device a process, so each list must hold one entry."""

from typing import Any, Sequence

import torch.distributed as dist

_SUM = dist.ReduceOp.SUM


def _only(entries: Sequence[Any], index: int = 0) -> Any:
    if len(entries) != 1:
        raise NotImplementedError(
            "this torch has collectives for one device a process, but the list is for {}. "
            "Start a process for each device.".format(len(entries))
        )
    return entries[index]


def broadcast_multigpu(
    tensor_list: Any, src: int, group: Any = None, async_op: bool = False, src_tensor: int = 0
) -> Any:
    """`broadcast` of the list's tensor."""
    return dist.broadcast(_only(tensor_list, src_tensor), src, group, async_op)


def all_reduce_multigpu(tensor_list: Any, op: Any = _SUM, group: Any = None, async_op: bool = False) -> Any:
    """`all_reduce` of the list's tensor."""
    return dist.all_reduce(_only(tensor_list), op, group, async_op)


def reduce_multigpu(
    tensor_list: Any, dst: int, op: Any = _SUM, group: Any = None, async_op: bool = False, dst_tensor: int = 0
) -> Any:
    """`reduce` of the list's tensor."""
    return dist.reduce(_only(tensor_list, dst_tensor), dst, op, group, async_op)


def all_gather_multigpu(
    output_tensor_lists: Any, input_tensor_list: Any, group: Any = None, async_op: bool = False
) -> Any:
    """`all_gather` of the list's tensor."""
    return dist.all_gather(_only(output_tensor_lists), _only(input_tensor_list), group, async_op)


def reduce_scatter_multigpu(
    output_tensor_list: Any, input_tensor_lists: Any, op: Any = _SUM, group: Any = None, async_op: bool = False
) -> Any:
    """`reduce_scatter` into the list's tensor."""
    return dist.reduce_scatter(_only(output_tensor_list), _only(input_tensor_lists), op, group, async_op)
