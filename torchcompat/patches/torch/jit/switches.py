"""The `torch._C` switches of the JIT's optimizers, for releases without those optimizers.

There is nothing to switch, so each one only keeps its setting, and answers as the real one does.
"""

import operator
from typing import Any, Callable, List, Optional, Tuple

from torchcompat.engine.api import Args, Function, Kwargs


def _flag(value: Any) -> bool:
    if value is not None and not hasattr(value, "__bool__"):
        raise TypeError("expected a bool, not {!r}".format(value))
    return bool(value)


def _strategy(value: Any) -> List[Tuple[str, int]]:
    strategy = [(kind, operator.index(depth)) for kind, depth in value]
    for kind, _ in strategy:
        if kind not in ("STATIC", "DYNAMIC"):
            raise ValueError("FusionBehavior only supported 'STATIC' or 'DYNAMIC', got: {}".format(kind))
    return strategy


class Switch:
    """`since` is the first release that has the setter, if `check` is to look for it."""

    def __init__(self, setter: str, getter: Optional[str], initial: Any, returns_previous: bool, since: str = ""):
        self.setter, self.getter, self.since = setter, getter, since
        self._value, self._returns_previous = initial, returns_previous
        converters = {bool: _flag, int: operator.index, list: _strategy}
        self._convert: Callable[[Any], Any] = converters[type(initial)]  # type: ignore[assignment]

    def set(self, value: Any) -> Any:
        previous, self._value = self._value, self._convert(value)
        return previous if self._returns_previous else None

    def get(self) -> Any:
        return self._value

    def follow(self, setter: Function, args: Args, kwargs: Kwargs) -> Any:
        """Keep `get` true on a release that has the setter alone."""
        result = setter(*args, **kwargs)
        self.set(args[0])
        return result


FUSION_STRATEGY = Switch("_jit_set_fusion_strategy", None, [("STATIC", 2), ("DYNAMIC", 10)], True, since="1.11")
ONEDNN = Switch("_jit_set_llga_enabled", "_jit_llga_enabled", False, True, since="1.12")

# The initial values are those of 1.13, the last series with every one of these. The CPU fuser's
# is that of the old releases: code that saves and restores it must not turn their fuser on.
SWITCHES = [
    Switch("_jit_set_autocast_mode", None, True, True, since="1.11"),
    Switch("_jit_set_profiling_executor", None, True, True, since="1.4"),
    Switch("_jit_set_profiling_mode", None, True, True, since="1.2"),
    Switch("_jit_set_num_profiled_runs", "_jit_get_num_profiled_runs", 1, True, since="1.5"),
    Switch("_jit_set_bailout_depth", None, 12, True, since="1.5"),
    FUSION_STRATEGY,
    Switch("_jit_override_can_fuse_on_cpu", "_jit_can_fuse_on_cpu", False, False),
    Switch("_jit_override_can_fuse_on_gpu", "_jit_can_fuse_on_gpu", True, False, since="1.5"),
    Switch("_jit_set_texpr_fuser_enabled", "_jit_texpr_fuser_enabled", True, False, since="1.5"),
    Switch("_jit_set_texpr_dynamic_shape_enabled", "_jit_texpr_dynamic_shape_enabled", False, False),
    Switch("_jit_set_texpr_reductions_enabled", "_jit_texpr_reductions_enabled", False, True),
    Switch("_jit_set_nvfuser_enabled", "_jit_nvfuser_enabled", False, True, since="1.6"),
    Switch("_jit_set_nvfuser_guard_mode", None, True, True),
    Switch("_jit_set_nvfuser_horizontal_mode", None, True, True, since="1.11"),
    Switch("_jit_set_nvfuser_single_node_mode", None, False, True, since="1.11"),
    ONEDNN,
    Switch("_set_graph_executor_optimize", "_get_graph_executor_optimize", True, False),
    Switch("_debug_set_autodiff_subgraph_inlining", None, True, False),
    Switch("_debug_set_fusion_group_inlining", "_debug_get_fusion_group_inlining", True, False),
]
