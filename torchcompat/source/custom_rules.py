"""Faults that no single name or call shows. A patch record asks for one of these by name, with `CustomRule`."""

import ast
import os
from typing import Callable, Dict, Iterator, List, NamedTuple, Optional, Set

from . import kinds
from .code import Code
from .inference import Checkpoint, Instance, LibraryName, constant, is_static
from .nodes import (
    CLASS,
    FUNCTIONS,
    NAME,
    Node,
    attribute_name,
    binding_of,
    function_called,
    last_name,
    literal,
    subscript_of,
    variable_name,
)
from .paths import expand

_HALF_MAX = 65504
#: A literal beyond this is infinite in float32 too, so it is meant as infinity.
_BEYOND_FLOAT32 = 1e39
_MASKED_FILLS = expand("{torch. .}masked_{fill fill_}")
_MASKED_FUNCTIONS = expand("{torch. .}masked_{fill fill_ select scatter scatter_}")
_CLIP_GRAD_NORM = "torch.nn.utils.{,clip_grad.}clip_grad_norm{,_}"
_MODULE_METHODS = "state_dict eval train parameters named_parameters modules children forward remove_weight_norm"
#: A dict, a tensor or an optimizer has these too, so they do not show that their object is a module.
_COMMON_METHODS = {"get", "items", "keys", "values", "pop", "update", "copy", "to", "size", "step", "load", "save"}


class Hit(NamedTuple):
    """A node that matches a pattern."""

    node: Node
    #: What the report calls it.
    subject: str
    #: What else must hold for a run to fail.
    when: str = ""
    #: The options of `run` that the patch needs here.
    options: str = ""
    #: The library's dotted name that it is about, where there is one.
    path: str = ""


def instance_function(code: Code) -> Iterator[Hit]:
    """`MyFunction()(x)`, for an autograd function of the old style, whose `forward` is not static."""
    for call in code.index.calls:
        cls = code.value(call.func)
        if type(cls) is CLASS and _is_subclass(code, cls, "torch.autograd.{,function.}Function"):
            forward = code.infer.member(cls, "forward")
            if isinstance(forward, FUNCTIONS) and not is_static(forward):
                yield Hit(call, "an instance of the autograd function " + cls.name)


def scripted_module(code: Code) -> Iterator[Hit]:
    for call in code.calls(["torch.jit.script"]):
        if type(code.value(call.argument(0, "obj"))) is Instance:
            yield Hit(call.node, "torch.jit.script of a module")


def dataclass_default(code: Code) -> Iterator[Hit]:
    """A field's default that is an instance of a dataclass without a hash, which Python 3.11 refuses as mutable."""
    for cls in code.index.classes:
        if _dataclass_keywords(cls) is None:
            continue
        for statement in cls.body:
            default = _default_of_field(statement)
            default_class = code.value(function_called(default))
            if type(default_class) is CLASS and _is_dataclass_without_hash(default_class):
                yield Hit(default, "the dataclass {} as a default".format(default_class.name))


def _dataclass_keywords(cls: Node) -> Optional[Set[str]]:
    """The names of the keywords in its `@dataclass(...)`. None if it is no dataclass."""
    for decorator in cls.decorator_list:
        if last_name(function_called(decorator) or decorator) == "dataclass":
            return {keyword.arg for keyword in getattr(decorator, "keywords", ())}
    return None


def _is_dataclass_without_hash(cls: Node) -> bool:
    keywords = _dataclass_keywords(cls)
    return keywords is not None and keywords.isdisjoint(("frozen", "eq", "unsafe_hash"))


def _default_of_field(statement: Node) -> Node:
    """The `x` of `name: T = x` or of `name: T = field(default=x)`. Else None."""
    if not isinstance(statement, ast.AnnAssign):
        return None
    value: Node = statement.value
    if last_name(function_called(value)) == "field":
        return {keyword.arg: keyword.value for keyword in value.keywords}.get("default")
    return value


def mixed_join(code: Code) -> Iterator[Hit]:
    """`cat` or `stack` of tensors whose dtypes differ."""
    for call in code.calls(["torch.cat", "torch.stack"]):
        tensors = getattr(call.argument(0, "tensors"), "elts", ())
        dtypes = {code.value(tensor) for tensor in tensors} & {"byte", "bool", "long", "half", "float"}
        if len(dtypes) > 1:
            yield Hit(call.node, "{} of {}".format(call.path, " and ".join(sorted(dtypes))))


def half_overflow(code: Code) -> Iterator[Hit]:
    """`masked_fill` with a number such as -1e9, which a half tensor cannot hold."""
    for call in code.calls(_MASKED_FILLS):
        value = constant(call.argument(2, "value"))
        if type(value) not in (int, float) or not _HALF_MAX < abs(value) < _BEYOND_FLOAT32:
            continue
        subject = "masked_fill with {:g}".format(value)
        kind = code.value(call.argument(0, "input"))
        if kind == "half":
            yield Hit(call.node, subject)
        elif kind != "float" and _uses_half_precision(code):
            yield Hit(call.node, subject, when="the tensor is half, as under mixed precision")


def _uses_half_precision(code: Code) -> bool:
    if any(name in code.index.uses for name in ("half", "float16", "autocast", "scale_loss")):
        return True
    return bool(code.imports("torch.cuda.amp") or code.imports("torch.amp"))


def inverted_byte_mask(code: Code) -> Iterator[Hit]:
    for call in code.calls(_MASKED_FUNCTIONS):
        if code.value(call.argument(1, "mask")) == "inverted":
            yield Hit(call.node, call.path.rpartition(".")[2] + " with an inverted uint8 mask")


def device_lengths(code: Code) -> Iterator[Hit]:
    """Lengths for `pack_padded_sequence` that may be on a GPU."""
    for call in code.calls(["torch.nn.utils.rnn.pack_padded_sequence"]):
        lengths = call.argument(1, "lengths")
        if lengths is not None and not any(_is_on_the_cpu(node) for node in _assignment_chain(lengths)):
            yield Hit(call.node, "pack_padded_sequence with a tensor of lengths")


def _is_on_the_cpu(expression: Node) -> bool:
    if isinstance(expression, (ast.List, ast.ListComp)):
        return True
    names_and_literals = {attribute_name(node) or literal(node) for node in ast.walk(expression)}
    return not names_and_literals.isdisjoint(("cpu", "numpy", "tolist"))


def pickled_model(code: Code) -> Iterator[Hit]:
    """A checkpoint, or an entry of one, on which a method of a module is called."""
    saved_modules = _modules_of_saved_classes(code)
    # The option has no value where the source does not show whose classes the checkpoint holds.
    options = "--trust " + ",".join(sorted(saved_modules)) if saved_modules else "--trust"
    for name in sorted(_methods_of_modules(code)):
        for node in code.index.uses.get(name, ()):
            checkpoint = code.value(node.value) if type(node) is ast.Attribute else None
            if type(checkpoint) is not Checkpoint:
                continue
            # With another keyword, such as `weights_only`, the author has chosen how the file is unpickled.
            if all(keyword.arg in ("f", "map_location") for keyword in checkpoint.call.keywords):
                yield Hit(checkpoint.call, "torch.load of a whole pickled module", options=options)


def _methods_of_modules(code: Code) -> Set[str]:
    """The usual methods of nn.Module, and those that the repository's own subclasses define."""
    names = set(_MODULE_METHODS.split())
    for cls in code.index.classes:
        if _is_subclass(code, cls, "torch.nn.{,modules.,modules.module.}Module"):
            names.update(cls.scope.names)
    return names - _COMMON_METHODS


def _modules_of_saved_classes(code: Code) -> Set[str]:
    """The Python modules that define the classes whose instances go to torch.save."""
    names = set()
    for call in code.calls(["torch.save"]):
        content = _assigned_expression(call.argument(0, "obj"))
        entries = content.values if type(content) is ast.Dict else [content]
        for entry in entries:
            value = code.value(entry)
            if type(value) is Instance and type(value.of) is CLASS:
                names.add(_module_name(value.of.place.module.path))
    return {name for name in names if all(part.isidentifier() for part in name.split("."))}


def _module_name(file: str) -> str:
    """The dotted name under which Python imports the file, from the first folder above it that is no package."""
    folder, name = os.path.split(os.path.splitext(os.path.abspath(file))[0])
    parts = [] if name == "__init__" else [name]
    while os.path.exists(os.path.join(folder, "__init__.py")) and os.path.basename(folder).isidentifier():
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    return ".".join(parts)


def negative_floor_division(code: Code) -> Iterator[Hit]:
    """`//` with a negative quotient, which some releases round towards zero and others down."""
    for node, (dividend, divisor) in code.operations("//", 2):
        if code.value(dividend) not in kinds.TENSORS and code.value(divisor) not in kinds.TENSORS:
            continue
        if _is_result_of(ast.USub, dividend) != _is_result_of(ast.USub, divisor):
            yield Hit(node, "`//` on a negated tensor")
        elif _is_result_of(ast.Sub, dividend):
            yield Hit(node, "`//` on a difference of tensors", when="the difference is negative")


def _is_result_of(operator: type, node: Node) -> bool:
    return type(getattr(_assigned_expression(node), "op", None)) is operator


def norm_as_number(code: Code) -> Iterator[Hit]:
    for call in code.calls(expand("numpy.{isnan isinf isfinite} json.dumps builtins.round")):
        if _is_call_of(code, _assigned_expression(call.argument(0, "x")), _CLIP_GRAD_NORM):
            when = "the parameters are on a GPU" if call.path.startswith("numpy") else ""
            yield Hit(call.node, "the result of clip_grad_norm_ used as a number", when)


def norm_as_tensor(code: Code) -> Iterator[Hit]:
    for call in code.calls(expand(".{item detach cpu isnan isfinite} torch.{isnan isinf isfinite}")):
        if _is_call_of(code, _assigned_expression(call.argument(0, "input")), _CLIP_GRAD_NORM):
            yield Hit(call.node, "the result of clip_grad_norm_ used as a tensor")


def indexed_loss(code: Code) -> Iterator[Hit]:
    """`loss.data[0]`, which is how code read a scalar before torch 0.4."""
    for node in code.index.subscripts:
        if attribute_name(node.value) == "data" and literal(subscript_of(node)) == 0:
            name = variable_name(node.value.value)
            if "loss" in name.lower() and not name.lower().endswith("losses"):
                yield Hit(node, name + ".data[0]")


def gpu_assertion(code: Code) -> Iterator[Hit]:
    for node in code.index.assertions:
        if _is_call_of(code, node.test, "torch.cuda.is_available"):
            yield Hit(node, "an assertion that CUDA is available")


def division_by_gpus(code: Code) -> Iterator[Hit]:
    for symbol in ("%", "/", "//"):
        for node, (_, divisor) in code.operations(symbol, 2):
            if _is_call_of(code, divisor, "torch.cuda.device_count"):
                yield Hit(node, "a division by the number of GPUs")


def tensorflow_for_hparams(code: Code) -> Iterator[Hit]:
    """`import tensorflow` in a file that uses its class HParams."""
    modules = {node.place.module for node in code.uses("tensorflow.contrib.training.HParams")}
    for node, path in code.imports("tensorflow"):
        if node.place.module in modules and path == "tensorflow":
            yield Hit(node, "import of tensorflow, for HParams", when="TensorFlow is not installed")


def default_padding(code: Code) -> Iterator[Hit]:
    """A call of librosa that pads its signal, and leaves the mode to the default."""
    for call in code.calls(expand("librosa.{,core.}{stft griffinlim} librosa.feature.{melspectrogram mfcc rms}")):
        may_give_the_mode = call.has_starred_arguments() or call.argument(7, "pad_mode") is not None
        gives_a_spectrogram = call.argument(None, "S") is not None
        is_centered = constant(call.argument(5, "center")) is not False
        if is_centered and not may_give_the_mode and not gives_a_spectrogram:
            yield Hit(call.node, call.path + "() without pad_mode")


def default_resampler(code: Code) -> Iterator[Hit]:
    """A call of librosa that resamples, and leaves the method to the default."""
    for call in code.calls(expand("librosa.{,core.}{load resample}")):
        if call.has_starred_arguments() or call.argument(None, "res_type") is not None:
            continue
        subject = call.path + "() without res_type"
        if call.path.endswith("resample"):
            yield Hit(call.node, subject)
        elif constant(call.argument(1, "sr")) is not None:  # With `sr=None`, the file keeps its own rate.
            yield Hit(call.node, subject, when="the file has another sample rate")


def _is_subclass(code: Code, cls: Node, paths: str) -> bool:
    return any(type(base) is LibraryName and base.text in expand(paths) for base in code.infer.class_and_bases(cls))


def _is_call_of(code: Code, node: Node, paths: str) -> bool:
    function = code.value(function_called(node))
    return type(function) is LibraryName and function.text in expand(paths)


def _assignment_chain(node: Node) -> List[Node]:
    """After `a = f(x)` and `b = a`, the chain of `b` is `b`, `a` and `f(x)`."""
    chain = [node]
    while type(node) is NAME and isinstance(binding_of(node), ast.AST):
        node = node.binding
        chain.append(node)
    return chain


def _assigned_expression(node: Node) -> Node:
    """The expression that a variable got its value from. Any other node comes back as it is."""
    return _assignment_chain(node)[-1]


CUSTOM_RULES: Dict[str, Callable[[Code], Iterator[Hit]]] = {
    "dataclass-default": dataclass_default,
    "default-padding": default_padding,
    "default-resampler": default_resampler,
    "device-lengths": device_lengths,
    "division-by-gpus": division_by_gpus,
    "gpu-assertion": gpu_assertion,
    "half-overflow": half_overflow,
    "indexed-loss": indexed_loss,
    "instance-function": instance_function,
    "inverted-byte-mask": inverted_byte_mask,
    "mixed-join": mixed_join,
    "negative-floor-division": negative_floor_division,
    "norm-as-number": norm_as_number,
    "norm-as-tensor": norm_as_tensor,
    "pickled-model": pickled_model,
    "scripted-module": scripted_module,
    "tensorflow-for-hparams": tensorflow_for_hparams,
}
