"""Letting a user's scripted pointwise function take half and mixed inputs."""

import contextlib
import inspect
from typing import Any, Dict, List, Optional, Tuple

from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, find
from torchcompat.engine.tensors.dtypes import FLOATS, INTEGERS, at_least_float, promoted
from torchcompat.patches.torch.dtype_support import succeeds
from torchcompat.patches.torch.operands import result_dtype
from torchcompat.patches.torch.outputs import cast_floats, like

from .graph import EXPLICIT_CAST, Flow, Sources, pointwise_flow
from .script import Answer, in_order

# Compiled code never consults `__torch_function__`, so nor may our look at its arguments.
_unseen_by_subclasses = find("torch._C.DisableTorchFunction") or contextlib.suppress


def promoter_for(graph: Any, signature: inspect.Signature) -> Optional[Answer]:
    """What answers the calls that torch refuses for their dtypes, if this graph is safe to promote."""
    flow = pointwise_flow(graph)
    return None if flow is None else _Promoter(flow, signature).answer


class _Promoter:
    def __init__(self, flow: Flow, signature: inspect.Signature):
        self._flow = flow
        self._signature = signature
        self._verdicts: Dict[Tuple[Any, ...], bool] = {}

    def answer(self, scripted: Any, call: Function, args: Args, kwargs: Kwargs) -> Any:
        with _unseen_by_subclasses():
            if not self._is_needed(scripted, args, kwargs):
                return DECLINED
        return self._call(call, in_order(self._signature, args, kwargs))

    def _is_needed(self, scripted: Any, args: Args, kwargs: Kwargs) -> bool:
        """Whether the call fails as it is, for its dtypes. The first with new dtypes is tried first."""
        values = args + tuple(kwargs.values()) if kwargs else args
        key = (*[(v.dtype, v.is_cuda, not v.dim()) if isinstance(v, Tensor) else None for v in values], *kwargs)
        if key not in self._verdicts:
            try:
                bound = in_order(self._signature, args, kwargs)
            except TypeError:
                return False
            if self._is_ordinary(bound):
                self._verdicts[key] = False
                return False
            bare, wide = self._try(scripted, bound)
            if not (bare or wide):
                return True  # A real mistake. The promoted call names it, where the bare one might blame a dtype.
            self._verdicts[key] = not bare
        return self._verdicts[key]

    def _call(self, function: Function, values: List[Any]) -> Any:
        casts = self._casts(values)
        compute = at_least_float(promoted(values[index].dtype for index in casts))
        result = function(*[value.to(compute) if index in casts else value for index, value in enumerate(values)])
        outputs = self._flow.outputs
        if isinstance(result, (tuple, list)) and len(result) == len(outputs):
            return like(result, [_narrowed(item, sources, values) for item, sources in zip(result, outputs)])
        return _narrowed(result, frozenset().union(*outputs), values)

    def _casts(self, values: List[Any]) -> Sources:
        """Every floating input, and each integer one that does nothing but meet a float."""
        dtypes = {index: value.dtype for index, value in enumerate(values) if isinstance(value, Tensor)}
        floats = frozenset(index for index, dtype in dtypes.items() if dtype in FLOATS)
        meetings = self._flow.meetings
        kept = self._flow.read.union(*(met for met in meetings if not met & floats))
        met_float = frozenset().union(*meetings) - kept
        return floats.union(index for index in met_float if dtypes.get(index) in INTEGERS)

    def _is_ordinary(self, values: List[Any]) -> bool:
        kinds = {(values[index].dtype, values[index].is_cuda) for index in self._casts(values)}
        return len(kinds) <= 1 and all(is_cuda or dtype == at_least_float(dtype) for dtype, is_cuda in kinds)

    def _try(self, scripted: Any, values: List[Any]) -> Tuple[bool, bool]:
        """The graph writes nothing, so it may see the real arguments."""
        # A copy has its own executor: the user's must profile and fuse on the same calls as without us.
        from_graph = find("torch._C._create_function_from_graph")
        function = from_graph("trial", scripted.graph.copy()) if from_graph else scripted.forward

        def detached() -> List[Any]:
            return [value.detach() if isinstance(value, Tensor) else value for value in values]

        bare = succeeds(lambda: function(*detached()))
        return bare, bare or succeeds(lambda: self._call(function, detached()))


def _narrowed(result: Any, sources: Sources, values: List[Any]) -> Any:
    """`result` in the dtype that today's torch gives it. There a 0-d tensor widens nothing."""
    tensors = [values[index] for index in sources - {EXPLICIT_CAST} if isinstance(values[index], Tensor)]
    floats = [tensor for tensor in tensors if tensor.dtype in FLOATS]
    if EXPLICIT_CAST in sources or not floats:
        return result
    return cast_floats(result, result_dtype(*floats))
