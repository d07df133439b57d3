"""Faults that no single name or call shows. Records ask for these by name, with `CustomRule`."""

import ast
import os
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Set

from . import kinds
from .blocks import last_name
from .code import Code
from .inference import Instance, LibraryName, Loaded, constant, is_static
from .nodes import CLASS, FUNCTIONS, NAME, Node, literal, subscript_of
from .paths import expand

HALF_MAX = 65504
_MASKED = expand("{torch. .}masked_{fill fill_ select scatter scatter_}")
_CLIPS = expand("torch.nn.utils.{,clip_grad.}clip_grad_norm{,_}")
_OF_MODULES = "state_dict eval train parameters named_parameters modules children forward remove_weight_norm"
_ALSO_OF_DATA = {"get", "items", "keys", "values", "pop", "update", "copy", "to", "size", "step", "load", "save"}


class Hit(NamedTuple):
    node: Node
    subject: str
    #: What else must hold for a run to fail.
    when: str = ""
    #: The options of `run` that the patch needs here.
    options: str = ""


def instance_function(code: Code) -> Iterator[Hit]:
    for call in code.index.calls:
        cls = code.value(call.func)
        if type(cls) is CLASS and _derives(code, cls, "torch.autograd.{,function.}Function"):
            forward = code.infer.member(cls, "forward")
            if isinstance(forward, FUNCTIONS) and not is_static(forward):
                yield Hit(call, "an instance of the autograd function " + cls.name)


def scripted_module(code: Code) -> Iterator[Hit]:
    for call in code.calls(["torch.jit.script"]):
        if type(code.value(call.argument(0, "obj"))) is Instance:
            yield Hit(call.node, "torch.jit.script of a module")


def dataclass_default(code: Code) -> Iterator[Hit]:
    """A default that is an instance of a dataclass, which has no hash unless it is frozen."""

    def options(cls: Any) -> Optional[Set[str]]:
        marks = [each for each in cls.decorator_list if last_name(getattr(each, "func", each)) == "dataclass"]
        return {word.arg for word in getattr(marks[0], "keywords", ())} if marks else None

    classes = [node for node in code.index.classes if options(node) is not None]
    for field in (node for cls in classes for node in cls.body if isinstance(node, ast.AnnAssign)):
        default: Any = field.value
        if last_name(getattr(default, "func", None)) == "field":
            default = next((word.value for word in default.keywords if word.arg == "default"), None)
        made: Any = code.value(default.func) if isinstance(default, ast.Call) else None
        given = options(made) if type(made) is CLASS else None
        if given is not None and given.isdisjoint(("frozen", "eq", "unsafe_hash")):
            yield Hit(default, "the dataclass {} as a default".format(made.name))


def mixed_join(code: Code) -> Iterator[Hit]:
    for call in code.calls(["torch.cat", "torch.stack"]):
        dtypes = {code.value(each) for each in getattr(call.argument(0, "tensors"), "elts", ())}
        dtypes &= {"byte", "bool", "long", "half", "float"}
        if len(dtypes) > 1:
            yield Hit(call.node, "{} of {}".format(call.path, " and ".join(sorted(dtypes))))


def half_overflow(code: Code) -> Iterator[Hit]:
    uses_half = any(name in code.index.uses for name in ("half", "float16", "autocast", "scale_loss"))
    uses_half = uses_half or bool(code.imports("torch.cuda.amp") or code.imports("torch.amp"))
    for call in code.calls(path for path in _MASKED if "fill" in path):
        value, kind = constant(call.argument(2, "value")), code.value(call.argument(0, "input"))
        if type(value) in (int, float) and HALF_MAX < abs(value) < 1e39 and kind != "float":
            subject = "masked_fill with {:g}".format(value)
            if kind == "half" or uses_half:
                yield Hit(call.node, subject, "" if kind == "half" else "the tensor is half, as under mixed precision")


def inverted_byte_mask(code: Code) -> Iterator[Hit]:
    for call in code.calls(_MASKED):
        if code.value(call.argument(1, "mask")) == "inverted":
            yield Hit(call.node, call.path.rpartition(".")[2] + " with an inverted uint8 mask")


def device_lengths(code: Code) -> Iterator[Hit]:
    for call in code.calls(["torch.nn.utils.rnn.pack_padded_sequence"]):
        lengths = call.argument(1, "lengths")
        if lengths is not None and not any(_ends_on_host(node) for node in _steps(lengths)):
            yield Hit(call.node, "pack_padded_sequence with a tensor of lengths")


def pickled_model(code: Code) -> Iterator[Hit]:
    """A checkpoint, or an entry of it, that is used as a module."""
    layers = [cls for cls in code.index.classes if _derives(code, cls, "torch.nn.{,modules.,modules.module.}Module")]
    methods = set(_OF_MODULES.split()).union(*(cls.scope.names for cls in layers)) - _ALSO_OF_DATA
    # Without a value where the source does not show whose classes the checkpoint holds.
    options = "--trust {}".format(",".join(sorted(_saved_modules(code)))).strip()
    for name in sorted(methods):
        for node in code.index.uses.get(name, ()):
            loaded = code.value(node.value) if type(node) is ast.Attribute else None
            if type(loaded) is Loaded and all(each.arg in ("f", "map_location") for each in loaded.call.keywords):
                yield Hit(loaded.call, "torch.load of a whole pickled module", options=options)


def negative_floor_division(code: Code) -> Iterator[Hit]:
    for node, operands in code.operations("//", 2):
        if any(code.value(each) in kinds.TENSORS for each in operands):
            patterns = [type(getattr(list(_steps(each))[-1], "op", None)) for each in operands]
            if patterns.count(ast.USub) == 1:
                yield Hit(node, "`//` on a negated tensor")
            elif patterns[0] is ast.Sub:
                yield Hit(node, "`//` on a difference of tensors", "the difference is negative")


def norm_as_number(code: Code) -> Iterator[Hit]:
    for call in code.calls(expand("numpy.{isnan isinf isfinite} json.dumps builtins.round")):
        if _is_norm(code, call.argument(0, "x")):
            when = "the parameters are on a GPU" if call.path.startswith("numpy") else ""
            yield Hit(call.node, "the result of clip_grad_norm_ used as a number", when)


def norm_as_tensor(code: Code) -> Iterator[Hit]:
    for call in code.calls(expand(".{item detach cpu isnan isfinite} torch.{isnan isinf isfinite}")):
        if _is_norm(code, call.argument(0, "input")):
            yield Hit(call.node, "the result of clip_grad_norm_ used as a tensor")


def indexed_loss(code: Code) -> Iterator[Hit]:
    for node in code.index.subscripts:
        if getattr(node.value, "attr", "") == "data" and literal(subscript_of(node)) == 0:
            name = getattr(node.value.value, "id", "")
            if "loss" in name.lower() and not name.lower().endswith("losses"):
                yield Hit(node, name + ".data[0]")


def gpu_assertion(code: Code) -> Iterator[Hit]:
    for node in code.index.assertions:
        if code.value(getattr(node.test, "func", None)) == LibraryName("torch.cuda.is_available"):
            yield Hit(node, "an assertion that CUDA is available")


def division_by_gpus(code: Code) -> Iterator[Hit]:
    for symbol in ("%", "/", "//"):
        for node, (_, divisor) in code.operations(symbol, 2):
            if code.value(getattr(divisor, "func", None)) == LibraryName("torch.cuda.device_count"):
                yield Hit(node, "a division by the number of GPUs")


def tensorflow_for_hparams(code: Code) -> Iterator[Hit]:
    users = {node.place.module for node in code.uses("tensorflow.contrib.training.HParams")}
    for node, path in code.imports("tensorflow"):
        if node.place.module in users and path == "tensorflow":
            yield Hit(node, "import of tensorflow, for HParams", "TensorFlow is not installed")


def default_padding(code: Code) -> Iterator[Hit]:
    for call in code.calls(expand("librosa.{,core.}{stft griffinlim} librosa.feature.{melspectrogram mfcc rms}")):
        unsaid = not call.is_open() and all(call.argument(*each) is None for each in ((7, "pad_mode"), (None, "S")))
        if unsaid and constant(call.argument(5, "center")) is not False:
            yield Hit(call.node, call.path + "() without pad_mode")


def default_resampler(code: Code) -> Iterator[Hit]:
    for call in code.calls(expand("librosa.{,core.}{load resample}")):
        if not call.is_open() and call.argument(None, "res_type") is None:
            if call.path.endswith("resample"):
                yield Hit(call.node, call.path + "() without res_type")
            elif constant(call.argument(1, "sr")) is not None:
                yield Hit(call.node, call.path + "() without res_type", "the file has another sample rate")


def _derives(code: Code, cls: Node, paths: str) -> bool:
    return any(type(base) is LibraryName and base.text in expand(paths) for base in code.infer.lineage(cls))


def _steps(node: Node) -> Iterator[Node]:
    """The node, and what plain assignments made it from."""
    yield node
    while type(node) is NAME and isinstance(getattr(node, "binding", None), ast.AST):
        node = node.binding
        yield node


def _ends_on_host(node: Node) -> bool:
    words = {getattr(each, "attr", None) or literal(each) for each in ast.walk(node)}
    return isinstance(node, (ast.List, ast.ListComp)) or not words.isdisjoint(("cpu", "numpy", "tolist"))


def _is_norm(code: Code, node: Node) -> bool:
    return code.value(getattr(list(_steps(node))[-1], "func", None)) in map(LibraryName, _CLIPS)


def _saved_modules(code: Code) -> Set[str]:
    """The modules that define the classes whose instances go to torch.save, as Python would name them."""
    names = set()
    for call in code.calls(["torch.save"]):
        content = list(_steps(call.argument(0, "obj")))[-1]
        for value in map(code.value, content.values if type(content) is ast.Dict else [content]):
            if type(value) is Instance and type(value.of) is CLASS:
                folder, name = os.path.split(os.path.splitext(os.path.abspath(value.of.place.module.path))[0])
                parts: List[str] = [] if name == "__init__" else [name]
                while os.path.exists(os.path.join(folder, "__init__.py")) and os.path.basename(folder).isidentifier():
                    folder, name = os.path.split(folder)
                    parts.insert(0, name)
                names.add(".".join(parts))
    return {name for name in names if all(part.isidentifier() for part in name.split("."))}


CUSTOM_RULES: Dict[str, Callable[[Code], Iterator[Hit]]] = {
    shape.__name__.replace("_", "-"): shape
    for shape in (
        instance_function, scripted_module, mixed_join, half_overflow, inverted_byte_mask, device_lengths,
        pickled_model, negative_floor_division, norm_as_number, norm_as_tensor, indexed_loss, gpu_assertion,
        default_padding, default_resampler, division_by_gpus, tensorflow_for_hparams, dataclass_default,
    )
}  # fmt: skip
