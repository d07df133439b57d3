"""What a call returns. `inference` describes the values, and handles the other expressions."""

import ast
from typing import Any, List, Optional

from . import kinds
from .inference import Checkpoint, Inference, Instance, LibraryName, Method, argument, common_value, constant
from .nodes import CLASS, FUNCTIONS, Node, attribute_name, function_called, last_name, literal

_BUILTINS = {"builtins.int": "int", "builtins.len": "int", "builtins.float": "fraction", "builtins.str": "str"}
#: The methods of nn.Module that return the module itself.
_RETURN_SELF = {"cuda", "cpu", "to", "half", "float", "double", "eval", "train"}


class CallInference(Inference):
    def target(self, call: Node) -> Any:
        """What the call runs. For a layer of the repository that is its `forward`, and for a class its `__init__`."""
        callee = self.value(call.func)
        if type(callee) is Instance:
            return self.member(callee, "__call__") or self.member(callee, "forward")
        if type(callee) is CLASS:
            return self.member(Instance(callee), "__init__")
        return callee

    def _value_of_Call(self, call: Node) -> Any:
        callee = self.value(call.func)
        if type(callee) is LibraryName:
            return self._result_of_library_call(callee.text, call)
        if type(callee) is CLASS:
            return Instance(callee)
        target = self.target(call)
        function = target.function if type(target) is Method else target
        if isinstance(function, FUNCTIONS):
            return common_value(map(self.value, function.scope.returns))
        if type(call.func) is ast.Attribute:
            return self._result_of_method(call.func.attr, call)
        return None

    def _result_of_method(self, name: str, call: Node) -> Any:
        """For a method that the repository does not define."""
        receiver = self.value(call.func.value)
        if type(receiver) in (Instance, Checkpoint) and name in _RETURN_SELF:
            return receiver
        # pandas has `eq` and `lt` too, so they mark an unknown object as a tensor only in a file that imports torch.
        if receiver is None and call.place.module.imports_torch and kinds.RESULTS.get(name) == "bool":
            receiver = "tensor"
        is_tensor = receiver in kinds.TENSORS

        if name in ("size", "numel", "dim") and (is_tensor or receiver is None):
            returns_a_shape = name == "size" and not call.args
            return None if returns_a_shape else "int"
        if name in ("to", "type"):
            return self._result_of_conversion(name, call, is_tensor)
        dtype = self._dtype_asked_for(call, [])
        if dtype and (is_tensor or name in kinds.METHOD_RESULTS):
            return dtype
        if name == "type_as" and call.args:
            return self._tensor_like(call.args[0])
        if name in ("sum", "cumsum") and receiver in ("bool", "byte", "long"):
            return "long"

        kind = kinds.METHOD_RESULTS.get(name)
        if kind is None and is_tensor:
            kind = kinds.RESULTS.get(name)
        return self._tensor_like(call.func.value) if kind == kinds.SAME else kind

    def _result_of_conversion(self, name: str, call: Node, is_tensor: bool) -> Any:
        """For the methods `to` and `type`."""
        dtype = self._dtype_asked_for(call, call.args[:2])
        if dtype:
            return dtype
        if not is_tensor:
            return None
        only_moves_it = name == "to" and all(self._is_device(each) for each in call.args)
        return self._tensor_like(call.func.value) if only_moves_it else "tensor"

    def _result_of_library_call(self, path: str, call: Node) -> Any:
        module, _, name = path.rpartition(".")
        first = call.args[0] if call.args else None
        if path == "builtins.getattr" and len(call.args) == 2 and isinstance(literal(call.args[1]), str):
            return self.member(self.value(first), literal(call.args[1]))
        if path == "importlib.import_module" and isinstance(constant(first), str):
            return LibraryName(constant(first))
        if path in ("torch.load", "torch.serialization.load"):
            return Checkpoint(call)
        if module in ("torch", "torch.cuda") and name.endswith("Tensor"):
            return kinds.DTYPES.get(name)
        if module in ("torch", "torch.autograd") and name in kinds.RESULTS:
            return self._dtype_asked_for(call, []) or self._result_of_torch_function(name, first, call)
        if module == "torch.nn.functional":
            return self._tensor_like(first) if name == "pad" else "tensor"
        if name[:1].isupper():  # By convention, a name with a capital is a class.
            return Instance(LibraryName(path))
        return _BUILTINS.get(path)

    def _result_of_torch_function(self, name: str, first: Node, call: Node) -> Any:
        out = argument(call, None, "out")
        if out is not None:
            return self._tensor_like(out)
        elements = getattr(first, "elts", [])  # Those of a list or tuple that is written out.
        if name == "arange":
            return self._tensor_of_numbers(call.args)
        if name == "tensor":
            return self._tensor_of_numbers(elements or [first])
        if name == "stft":
            return "pairs" if _stft_returns_pairs(call) else "tensor"
        if name == "stack" and len(elements) == 2 and constant(argument(call, 1, "dim")) == -1:
            # This is how old code joins real and imaginary parts.
            may_be_float = common_value(map(self.value, elements)) in (None, "float", "tensor")
            return "pairs" if may_be_float else "tensor"
        kind = kinds.RESULTS[name]
        return self._tensor_like(first) if kind == kinds.SAME else kind

    def _tensor_of_numbers(self, nodes: List[Node]) -> str:
        numbers = {self.value(node) for node in nodes}
        if numbers == {"int"}:
            return "long"
        return "float" if "fraction" in numbers else "tensor"

    def _tensor_like(self, node: Node) -> Any:
        """A tensor with the dtype of this expression, if that is known."""
        value = self.value(node)
        return value if value in kinds.TENSORS else "tensor"

    def _dtype_asked_for(self, call: Node, positional: List[Node]) -> Optional[str]:
        """The kind that `dtype=` or one of these arguments names. It is "tensor" for a `dtype=` that is unknown."""
        keyword = argument(call, None, "dtype")
        for node in positional + [keyword]:
            value = self.value(node)
            if type(value) is LibraryName and value.text.startswith("torch."):
                name = value.text.rpartition(".")[2]
                if name in kinds.DTYPES:
                    return kinds.DTYPES[name]
        return None if keyword is None else "tensor"

    def _is_device(self, node: Node) -> bool:
        """Whether an argument of `to` looks like `device`, `x.device`, `torch.device(...)`, "cuda" or 0."""
        name = last_name(node) or attribute_name(function_called(node))
        return "device" in name.lower() or self.value(node) in ("str", "int")


def _stft_returns_pairs(call: Node) -> bool:
    return_complex = argument(call, 9, "return_complex")
    if return_complex is not None:
        return constant(return_complex) is False
    has_double_star = any(keyword.arg is None for keyword in call.keywords)
    return not has_double_star
