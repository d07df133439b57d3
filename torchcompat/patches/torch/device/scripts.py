"""TorchScript bypasses Python's patches, so CUDA is taken out of each graph before its first run."""

from typing import Any, Iterator

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument

from .names import CPU, is_cuda


def _nodes(block: Any) -> Iterator[Any]:
    for node in list(block.nodes()):
        for inner in node.blocks():
            yield from _nodes(inner)
        yield node  # Last, since the caller may destroy it.


def _may_be_cuda(value: Any) -> bool:
    """A device that is known only at run time may be, unless a tensor supplies it."""
    if str(value.type()) not in ("Device", "Optional[Device]"):
        return False
    source = value.node()
    if source.kind() == "aten::device":  # From a string.
        value = next(source.inputs())
        source = value.node()
    return is_cuda(value.toIValue()) if source.kind() == "prim::Constant" else source.kind() != "prim::device"


def _redirect(graph: Any) -> bool:
    changed = False
    for node in _nodes(graph):
        if not (node.kind().startswith(("aten::", "prim::cuda")) and node.outputsSize() == 1):
            continue
        if node.kind() in ("aten::cuda", "prim::cuda", "aten::pin_memory"):
            node.output().replaceAllUsesWith(next(node.inputs()))
            node.destroy()
            changed = True
        elif isinstance(node.output().type(), torch._C.TensorType):
            for position, value in enumerate(list(node.inputs())):
                if _may_be_cuda(value):
                    cpu = graph.create("prim::Constant").s_("value", "cpu").insertBefore(node).output()
                    node.replaceInput(position, cpu.setType(torch._C.DeviceObjType.get()))
                    changed = True
    return changed


def _graphs(script: Any) -> Iterator[Any]:
    if not isinstance(script, torch.nn.Module):
        yield script.graph
        return
    for module in script.modules():
        compiled: Any = getattr(module, "_c", None)
        for name in compiled._method_names() if compiled is not None else ():
            yield compiled._get_method(name).graph


def compile_script(fire: Function, original: Function, args: Args, kwargs: Kwargs) -> Any:
    script = original(*args, **kwargs)
    if [graph for graph in _graphs(script) if _redirect(graph)]:
        fire()
    return script


def load_script(rewrites: bool, original: Function, args: Args, kwargs: Kwargs) -> Any:
    """Tracing on a GPU writes the device into an archive's code, where `map_location` does not reach."""
    location = argument(args, kwargs, 1, "map_location")
    if location is None or (isinstance(location, (str, torch.device)) and is_cuda(location)):
        args, kwargs = with_argument(args, kwargs, 1, "map_location", CPU)
    elif str(location) != "cpu":
        return DECLINED
    script = original(*args, **kwargs)
    for graph in _graphs(script) if rewrites else ():
        _redirect(graph)
    return script
