"""What a call returns."""

import ast
from typing import Any, List

from . import kinds
from .blocks import last_name
from .inference import Inference, Instance, LibraryName, Loaded, Method, agreed, argument, constant
from .nodes import CLASS, FUNCTIONS, Node, literal

_BUILTINS = {"builtins.int": "int", "builtins.len": "int", "builtins.float": "fraction", "builtins.str": "str"}
_MODULE_KEEPS = {"cuda", "cpu", "to", "half", "float", "double", "eval", "train"}


class CallInference(Inference):
    def target(self, call: Node) -> Any:
        """What the call runs, where the repository defines it: a layer's `forward`, a class's `__init__`."""
        callee = self.value(call.func)
        if type(callee) is Instance:
            return self.member(callee, "__call__") or self.member(callee, "forward")
        return self.member(Instance(callee), "__init__") if type(callee) is CLASS else callee

    def _of_Call(self, call: Node) -> Any:
        callee = self.value(call.func)
        if type(callee) is LibraryName:
            return self._of_library_call(callee.text, call)
        if type(callee) is CLASS:
            return Instance(callee)
        target = self.target(call)
        function = target.function if type(target) is Method else target
        if isinstance(function, FUNCTIONS):
            return agreed(map(self.value, function.scope.returns))
        return self._of_method_call(call.func.attr, call) if type(call.func) is ast.Attribute else None

    def _of_method_call(self, name: str, call: Node) -> Any:
        owner = self.value(call.func.value)
        if type(owner) in (Instance, Loaded) and name in _MODULE_KEEPS:
            return owner
        if owner is None and call.place.module.imports_torch and kinds.RESULTS.get(name) == "bool":
            owner = "tensor"  # Elsewhere it may be pandas'.
        if (owner in kinds.TENSORS or owner is None) and name in ("size", "numel", "dim"):
            return "int" if call.args or name != "size" else None
        dtype = self._dtype(call, call.args[:2] if name in ("to", "type") else [])
        if dtype and (owner in kinds.TENSORS or name in ("to", "type") or name in kinds.TELLING):
            return dtype
        if name == "type_as" and call.args:
            return self._like(call.args[0])
        if name in ("to", "type") and not (name == "to" and all(map(self._is_device, call.args))):
            return "tensor" if owner in kinds.TENSORS else None
        kind = kinds.TELLING.get(name) or (kinds.RESULTS.get(name) if owner in kinds.TENSORS else None)
        if name in ("sum", "cumsum") and owner in ("bool", "byte", "long"):
            return "long"
        return self._like(call.func.value) if kind == kinds.SAME else kind

    def _of_library_call(self, path: str, call: Node) -> Any:
        home, _, name = path.rpartition(".")
        first = call.args[0] if call.args else None
        if path == "builtins.getattr" and len(call.args) > 1 and isinstance(literal(call.args[1]), str):
            return self.member(self.value(first), literal(call.args[1])) if len(call.args) == 2 else None
        if path == "importlib.import_module" and isinstance(constant(first), str):
            return LibraryName(constant(first))
        if path in ("torch.load", "torch.serialization.load"):
            return Loaded(call)
        if home in ("torch", "torch.cuda") and name.endswith("Tensor"):
            return kinds.DTYPES.get(name)
        if home in ("torch", "torch.autograd") and name in kinds.RESULTS:
            return self._dtype(call, []) or self._of_function(name, first, call)
        if home == "torch.nn.functional":
            return self._like(first) if name == "pad" else "tensor"
        return Instance(LibraryName(path)) if name[:1].isupper() else _BUILTINS.get(path)

    def _of_function(self, name: str, first: Node, call: Node) -> Any:
        if argument(call, None, "out") is not None:
            return self._like(argument(call, None, "out"))
        parts = getattr(first, "elts", [])
        if name in ("arange", "tensor"):
            numbers = {self.value(each) for each in (call.args if name == "arange" else parts or [first])}
            return "long" if numbers == {"int"} else "float" if "fraction" in numbers else "tensor"
        if name == "stft":
            choice = argument(call, 9, "return_complex")
            unsaid = choice is None and all(keyword.arg for keyword in call.keywords)
            return "pairs" if unsaid or constant(choice) is False else "tensor"
        if name == "stack" and len(parts) == 2 and constant(argument(call, 1, "dim")) == -1:
            return "pairs" if agreed(map(self.value, parts)) in (None, "float", "tensor") else "tensor"
        return self._like(first) if kinds.RESULTS[name] == kinds.SAME else kinds.RESULTS[name]

    def _like(self, node: Node) -> Any:
        value = self.value(node)
        return value if value in kinds.TENSORS else "tensor"

    def _dtype(self, call: Node, positional: List[Node]) -> Any:
        """The kind that a `dtype` asks for. "tensor" if there is one, but it is not known."""
        given = argument(call, None, "dtype")
        for value in map(self.value, positional + [given]):
            if (
                type(value) is LibraryName
                and value.text.startswith("torch.")
                and value.text.split(".")[-1] in kinds.DTYPES
            ):
                return kinds.DTYPES[value.text.split(".")[-1]]
        return None if given is None else "tensor"

    def _is_device(self, node: Node) -> bool:
        name = last_name(node) or getattr(getattr(node, "func", 0), "attr", "")
        return "device" in str(name).lower() or self.value(node) in ("str", "int")
