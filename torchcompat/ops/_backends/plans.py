"""Describing tensors to the kernels of both back ends, once for each layout."""

import struct
from functools import reduce
from operator import mul
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Tuple

import torch
from torch import Tensor

from torchcompat.engine.tensors.dtypes import at_least_float, promoted

from . import Layout, layout_of

SOURCES = Path(__file__).with_name("kernels")
THREADS = 128  # A block.
_ITEMS = 8  # Elements a pack: 16 bytes of half.
_PACKS = 2  # Packs a thread, in both Snakes.
_MOST_ROWS = 65535  # CUDA's limit on a grid's second dimension. The kernels loop over the rest.
_OPERANDS = 10
_pointers = struct.Struct("{}Q".format(_OPERANDS)).pack
_UNUSED = (0,) * _OPERANDS

Sizes = Tuple[int, ...]
#: Compiled code, with `kernel(name)` and `launch(kernel, columns, rows, argument)`.
Module = Any


def _result_dtype(op: str, first: torch.dtype, second: torch.dtype) -> torch.dtype:
    """The anti-aliased Snake ends in a convolution, so under autocast it is narrower than its parameters."""
    return first if op == "anti_aliased_snake" else promoted([first, second])


def options(op: str, first: torch.dtype, second: torch.dtype, names: Dict[torch.dtype, str]) -> List[str]:
    """What the compiler must be told. `names` has the source's word for each dtype."""
    out = _result_dtype(op, first, second)
    types = {"FIRST": first, "SECOND": second, "OUT": out, "REAL": at_least_float(out)}
    macros = {"OPERANDS": _OPERANDS, "THREADS": THREADS, "ITEMS": _ITEMS, "PACKS": _PACKS}
    return ["-D{}={}".format(*each) for each in [*macros.items(), *((key, names[types[key]]) for key in types)]]


def plan(op: str, module: Module, layouts: Sequence[Layout], shape: Sizes) -> Optional["_Plan"]:
    try:
        return (GatePlan if op == "gate" else SnakePlan)(op, module, layouts, shape)
    except Unsupported:
        return None


class Unsupported(Exception):
    """The dimensions after the channels cannot be read as one, or are too large."""


def _as_rows(shape: Sizes, own_shape: Sizes, strides: Sizes) -> Sizes:
    """The (batch, channel, time) strides of a tensor broadcast to `shape`, with time for all later dimensions."""
    steps = [0] * (len(shape) - len(own_shape)) + [0 if n == 1 else step for n, step in zip(own_shape, strides)]
    later = [(size, step) for size, step in zip(shape[2:], steps[2:]) if size != 1]
    if any(step != size * inner for (_, step), (size, inner) in zip(later, later[1:])):
        raise Unsupported
    return steps[0], steps[1], later[-1][1] if later else 0


def _dense(shape: Sizes, channels_last: bool) -> Sizes:
    order = [0, *range(2, len(shape)), 1] if channels_last else list(range(len(shape)))
    return tuple(reduce(mul, (shape[dim] for dim in order[order.index(own) + 1 :]), 1) for own in range(len(shape)))


def _pack(sizes: Sizes, operands: Sequence[Sizes]) -> bytes:
    """All of a `Call` after its pointers."""
    fields = [*(*sizes, 0, 0, 0)[:6], *(field for operand in operands for field in (*operand, 0, 0)[:5])]
    return struct.pack("{}q".format(6 + 5 * _OPERANDS), *fields, *[0] * 5 * (_OPERANDS - len(operands)))


class _Plan:
    def __init__(self, op: str, module: Module, layouts: Sequence[Layout], shape: Sizes):
        self._launch, self._forward, self._backward = module.launch, module.kernel("forward"), module.kernel("backward")
        self._shape = shape
        self._dtype = _result_dtype(op, layouts[0].dtype, layouts[1].dtype)
        self._device = layouts[0].device
        self._length = reduce(mul, shape[2:], 1)
        self._backward_calls: Dict[Any, bytes] = {}
        self._backward_inputs: Sequence[Tuple[Sizes, torch.dtype]] = ()

    def _backward_call(self, *tensors: Tensor) -> Tuple[Sequence[Tensor], bytes]:
        """Autograd and saved-tensor hooks choose these tensors' strides, so they are described as they come."""
        key = tuple([layout_of(tensor) for tensor in tensors])
        if key not in self._backward_calls:
            # A hook, or an assignment to `.data`, can change anything. A kernel would then read beyond the tensor.
            pairs = list(zip(tensors, self._backward_inputs))
            if any(tensor.shape != shape for tensor, (shape, _) in pairs):
                raise RuntimeError("a tensor that was saved for backward has changed its shape since")
            if any((tensor.dtype, tensor.device) != (dtype, self._device) for tensor, (_, dtype) in pairs):
                return self._backward_call(*[tensor.to(self._device, dtype) for tensor, (_, dtype) in pairs])
            try:
                self._backward_calls[key] = self._describe_backward(*tensors)
            except Unsupported:
                return self._backward_call(*[tensor.contiguous() for tensor in tensors])
        return tensors, self._backward_calls[key]

    def _describe_backward(self, *tensors: Tensor) -> bytes:
        raise NotImplementedError


class GatePlan(_Plan):
    def __init__(self, op: str, module: Module, layouts: Sequence[Layout], shape: Sizes):
        super().__init__(op, module, layouts, shape)
        a, b = layouts
        batch, n = shape[0], shape[1] // 2
        _, channel_step, time_step = _as_rows(shape, a.shape, a.strides)
        # Threads run along whichever dimension `a` is stored by, and the result is stored that way too.
        self._channels_last = channel_step == 1 and (time_step > 1 or self._length == 1)
        self._sizes = (batch, self._length, n) if self._channels_last else (batch, n, self._length)
        self._columns = -(-n * self._length // (_ITEMS * THREADS))
        self._rows = min(batch, _MOST_ROWS)
        self._result_shape = (batch, n) + shape[2:]
        self._result_strides = _dense(self._result_shape, self._channels_last and self._length > 1)
        self._strides = _dense(shape, self._channels_last)
        result, activations = (self._result_shape, self._result_strides), (shape, self._strides)
        self._backward_inputs = (self._result_shape, self._dtype), (shape, self._dtype)
        self._forward_call = self._describe([a[:2], b[:2], result, activations])

    def forward(self, a: Tensor, b: Tensor, keep: bool) -> Tuple[Tensor, Optional[Tensor]]:
        result = torch.empty_strided(self._result_shape, self._result_strides, dtype=self._dtype, device=self._device)
        activations = self._both_halves() if keep else None
        kept = 0 if activations is None else activations.data_ptr()
        call = _pointers(a.data_ptr(), b.data_ptr(), result.data_ptr(), kept, *_UNUSED[4:]) + self._forward_call
        self._launch(self._forward, self._columns, self._rows, call)
        return result, activations

    def backward(self, grad: Tensor, activations: Tensor) -> Tensor:
        (grad, activations), description = self._backward_call(grad, activations)
        total = self._both_halves()
        call = _pointers(grad.data_ptr(), activations.data_ptr(), total.data_ptr(), *_UNUSED[3:]) + description
        self._launch(self._backward, self._columns, self._rows, call)
        return total

    def _both_halves(self) -> Tensor:
        return torch.empty_strided(self._shape, self._strides, dtype=self._dtype, device=self._device)

    def _describe_backward(self, *tensors: Tensor) -> bytes:
        return self._describe([(t.shape, t.stride()) for t in tensors] + [(self._shape, self._strides)])

    def _describe(self, operands: Sequence[Any]) -> bytes:
        _, middle, inner = self._sizes
        described: List[Sizes] = []
        for shape, strides in operands:
            batch_step, channel_step, time_step = _as_rows(self._shape, shape, strides)
            second_half = channel_step * self._result_shape[1]
            middle_step, step = (time_step, channel_step) if self._channels_last else (channel_step, time_step)
            if inner == 1:
                in_one_run, in_aligned_rows = middle_step == 1, False
            else:
                in_one_run = step == 1 and (middle == 1 or middle_step == inner)
                in_aligned_rows = step == 1 and inner % _ITEMS == middle_step % _ITEMS == 0
            aligned = all(size % _ITEMS == 0 for size in (middle * inner, batch_step, second_half))
            described.append((batch_step, middle_step, step, second_half, aligned and (in_one_run or in_aligned_rows)))
        return _pack(self._sizes, described)


class SnakePlan(_Plan):
    """For both Snakes. The inputs are x, alpha and beta, and for the anti-aliased one its two filters.

    In a call, a `beta` of None stands for alpha itself.
    """

    def __init__(self, op: str, module: Module, layouts: Sequence[Layout], shape: Sizes):
        super().__init__(op, module, layouts, shape)
        batch, channels = shape[:2]
        width, lanes_a_thread = (_ITEMS, _PACKS) if op == "snake" else (_ITEMS * _PACKS, 1)
        # Where rows do not start on a pack's boundary, one may reach into a further lane.
        lanes = -(-(self._length + (_ITEMS - 1 if self._length % _ITEMS else 0)) // width)
        blocks = -(-batch * lanes // (lanes_a_thread * THREADS))
        self._columns = channels * blocks
        if max(batch * lanes, self._columns) >= 2**31:  # The kernels count these in 32 bits.
            raise Unsupported
        self._alphas = reduce(mul, layouts[1].shape, 1)
        self._sizes = batch, channels, self._length, lanes, blocks, self._columns // self._alphas
        self._dense = _dense(self._sizes[:3], False)
        self._strides = _dense(shape, False)
        self._wide = at_least_float(self._dtype)
        self._add_shares = module.kernel("add_shares") if self._columns > self._alphas else None
        self._backward_inputs = [(shape, self._dtype), *[(each.shape, each.dtype) for each in layouts]]
        self._forward_call = _pack(self._sizes, [*self._describe_inputs(layouts), self._dense])

    def forward(self, x: Tensor, alpha: Tensor, beta: Optional[Tensor], *filters: Tensor) -> Tensor:
        result = torch.empty_strided(self._shape, self._strides, dtype=self._dtype, device=self._device)
        inputs = self._addresses(x, alpha, alpha if beta is None else beta, *filters)
        call = _pointers(*inputs, result.data_ptr(), *_UNUSED[6:]) + self._forward_call
        self._launch(self._forward, self._columns, 1, call)
        return result

    def backward(
        self, grad: Tensor, x: Tensor, alpha: Tensor, beta: Optional[Tensor], *filters: Tensor
    ) -> Tuple[Tensor, Tensor, Optional[Tensor]]:
        (grad, *inputs), description = self._backward_call(grad, x, alpha, alpha if beta is None else beta, *filters)
        x, alpha = inputs[:2]
        grad_x, grad_alpha = x.new_empty(self._shape), alpha.new_empty(alpha.shape)
        grad_beta = None if beta is None else alpha.new_empty(beta.shape)
        shares = x.new_empty(2 * self._columns, dtype=self._wide) if self._add_shares else None
        others = [0 if each is None else each.data_ptr() for each in (grad, grad_x, shares, grad_alpha, grad_beta)]
        call = _pointers(*self._addresses(*inputs), *others) + description
        self._launch(self._backward, self._columns, 1, call)
        if self._add_shares:
            self._launch(self._add_shares, self._alphas, 1, call)
        return grad_x, grad_alpha, grad_beta

    @staticmethod
    def _addresses(*inputs: Tensor) -> List[int]:
        return [*map(Tensor.data_ptr, inputs), *_UNUSED[len(inputs) : 5]]

    def _describe_backward(self, *tensors: Tensor) -> bytes:
        grad, *inputs = [Layout(*layout_of(tensor)) for tensor in tensors]
        return _pack(self._sizes, [*self._describe_inputs(inputs), _as_rows(self._shape, *grad[:2]), self._dense])

    def _describe_inputs(self, layouts: Sequence[Layout]) -> List[Sizes]:
        x, alpha, beta, *filters = layouts
        described = [_as_rows(self._shape, x.shape, x.strides)]
        described += [(0, _channel_step(each.shape, each.strides), 0) for each in (alpha, beta)]
        described += [(0, _channel_step(each.shape[:-1], each.strides), each.strides[-1]) for each in filters]
        return described + [(0, 0, 0)] * (2 - len(filters))


def _channel_step(shape: Sizes, strides: Sizes) -> int:
    """For a shape with at most one size above 1."""
    return sum(step for size, step in zip(shape, strides) if size != 1)
