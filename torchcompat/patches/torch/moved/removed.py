"""Removed functions, each on top of its successor."""

from typing import Any

import torch

from torchcompat.engine.api import Function, find


class Trace:
    """What `get_trace_graph` returned in place of the graph."""

    def __init__(self, graph: Any):
        self._graph = graph

    def graph(self) -> Any:
        return self._graph

    def set_graph(self, graph: Any) -> None:
        self._graph = graph

    def __str__(self) -> str:
        return str(self._graph)


def get_trace_graph(
    f: Any, args: Any = (), kwargs: Any = None, _force_outplace: bool = False, return_inputs: bool = False
) -> Any:
    """Trace one call. Gives the trace and the result, and with `return_inputs` the inputs too."""
    tracer = find("torch.jit._trace._get_trace_graph") or find("torch.jit._get_trace_graph")
    graph, *rest = tracer(f, args, kwargs, _force_outplace=_force_outplace, return_inputs=return_inputs)
    return (Trace(graph), *rest)


def optimize_frozen_module(mod: Any, optimize_numerics: bool = True) -> None:
    """Fold and remove operators of a frozen module, in place."""
    find("torch.jit._freeze.run_frozen_optimizations")(mod, optimize_numerics)


def is_deterministic() -> bool:
    """Whether operators must be deterministic."""
    return torch.are_deterministic_algorithms_enabled()


def set_deterministic(d: bool) -> None:
    """Demand deterministic operators, or stop doing so."""
    torch.use_deterministic_algorithms(d)


def _calling(name: str) -> Function:
    """Not an alias, because torch.compile refuses one object under two of torch's names."""

    def call(*args: Any, **kwargs: Any) -> torch.Tensor:
        return getattr(torch, name)(*args, **kwargs)

    call.__name__, call.__qualname__, call.__doc__ = name, name, "`torch.{}`.".format(name)
    return call


rand, randn, rand_like, randn_like = map(_calling, ("rand", "randn", "rand_like", "randn_like"))
