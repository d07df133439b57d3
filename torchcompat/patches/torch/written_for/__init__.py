"""Calls whose meaning changed without an error. They follow the release that the user declares."""

from functools import partial
from typing import Any, Callable, Iterator

from torchcompat.engine import settings
from torchcompat.engine.api import Change, Patch, Releases, Wrap, find, patch, running, written_for
from torchcompat.patches.torch.spellings import is_native_arithmetic, spellings, writes
from torchcompat.source.patterns import Call, CustomRule, Operator, Pattern


def _silent_change(
    name: str, fix: str, edit: str, *patterns: Pattern, old_before: str, new_since: str = "", **fields: Any
) -> Callable[[Callable[[bool], Iterator[Change]]], Patch]:
    """The plan runs only where there is something to change, and is told if the declared release has the old meaning.

    Releases between the two bounds refuse the call, and so have no meaning to ask for.
    Without `since` the patch works in both directions, so that any release may need it.
    """
    new_since = new_since or old_before

    def if_needed(plan: Callable[[bool], Iterator[Change]]) -> Iterator[Change]:
        declared = written_for()
        if declared and Releases(before=old_before).include(declared) and running(Releases(since=old_before)):
            yield from plan(True)
        elif declared and Releases(since=new_since).include(declared) and running(Releases(before=new_since)):
            yield from plan(False)

    fields.update(group="written-for", errors=[], probed=True, default=False, follows=settings.WRITTEN_FOR_VARIABLE)
    fields.update(changed_in=old_before)
    return lambda plan: Patch(name, partial(if_needed, plan), fix=fix, edit=edit, patterns=patterns, **fields)


@_silent_change(
    "written-for-division",
    "`/` on integers truncates before 1.6, and gives floats from 1.7",
    "say which: torch.div(a, b, rounding_mode='trunc'), or a.float() / b",
    Operator("/ /=", "long", "long int", before="1.6", edit="write torch.div(a, b, rounding_mode='trunc')"),
    Operator("/", "long", "long int", since="1.7", edit="write a.float() / b"),
    old_before="1.6",
    new_since="1.7",
)
def division(old: bool) -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import for_arithmetic

    from .old_defaults import integer_division

    for path in spellings("div") + ["torch.Tensor.__rtruediv__"]:
        reflected = path.endswith("__rtruediv__")
        handler = partial(integer_division, old, writes(path), reflected)
        yield Wrap(
            path, handler=handler, fast_path=for_arithmetic(path), plain=is_native_arithmetic(path), inlined=reflected
        )


@_silent_change(
    "written-for-floor-division",
    "`//` rounds towards zero before 1.13, and down from then on",
    "write torch.div(a, b, rounding_mode='trunc'), or 'floor'",
    CustomRule("negative-floor-division", before="1.13"),
    CustomRule("negative-floor-division", since="1.13"),
    old_before="1.13",
)
def floor_division(old: bool) -> Iterator[Change]:
    from . import old_defaults as meanings

    for path in spellings("floor_divide") + ["torch.Tensor.__rfloordiv__"]:
        handler = partial(meanings.floor_division, floor_division, old, writes(path), path.endswith("__rfloordiv__"))
        yield Wrap(path, handler=handler, counted=False, inlined=path.endswith(("__floordiv__", "__rfloordiv__")))


# After the divisions, so that it sees their calls first and they see the operands that it makes.
@_silent_change(
    "written-for-scalars",
    "an integer tensor truncates a float scalar before 1.3, and is promoted after",
    "cast the tensor with .float(), or the scalar with int()",
    Operator("+ - * /", "long", "fraction", before="1.3"),
    Operator("+ - *", "fraction", "long", before="1.3"),
    Operator("+ - * /", "long", "fraction", since="1.3"),
    Operator("+ - *", "fraction", "long", since="1.3"),
    old_before="1.3",
)
def scalars(old: bool) -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import for_arithmetic

    from .old_defaults import COMPARISONS, float_scalar

    for name in ("add", "sub", "rsub", "mul", "div", "floor_divide", *COMPARISONS):
        for path in spellings(name):
            handler = partial(float_scalar, scalars, name, old, writes(path))
            yield Wrap(
                path, handler=handler, fast_path=for_arithmetic(path), plain=is_native_arithmetic(path), counted=False
            )


@_silent_change(
    "written-for-masks",
    "before 1.2, `~` on uint8 is logical and comparisons add up",
    "make masks bool before `~`, and cast comparisons with .long() before adding them",
    Operator("~", "byte", before="1.2", edit="make the mask bool: .bool() in place of .byte()"),
    Operator("+ +=", "bool", "bool", before="1.2", edit="cast the comparisons with .long()"),
    old_before="1.2",
    since="1.2",
)
def masks(old: bool) -> Iterator[Change]:
    if old:
        from torchcompat.patches.torch.fast_paths import BYTE, dtype_at, first_bool

        from .old_defaults import counting_sum, logical_invert

        yield Wrap("torch.Tensor.__invert__", handler=logical_invert, fast_path=dtype_at(0, BYTE))
        for path in spellings("add"):
            yield Wrap(
                path,
                handler=partial(counting_sum, writes(path)),
                fast_path=first_bool,
                plain=is_native_arithmetic(path),
            )


@_silent_change(
    "written-for-full",
    "full with an integer gives floats before 1.6, and integers from 1.7",
    "pass a dtype to torch.full",
    Call("torch.full", argument=(1, "fill_value"), holds="int flag", without=(None, "dtype"), before="1.6"),
    Call("torch.full", argument=(1, "fill_value"), holds="int flag", without=(None, "dtype"), since="1.7"),
    old_before="1.6",
    new_since="1.7",
)
def full(old: bool) -> Iterator[Change]:
    from . import old_defaults as meanings

    yield Wrap("torch.full", handler=partial(meanings.full, old))


@_silent_change(
    "written-for-corners",
    "grid_sample and affine_grid align corners by default before 1.4",
    "pass align_corners: True is the meaning before 1.4",
    *[
        Call("torch.nn.functional." + name, without=(position, "align_corners"), since=since, before=before)
        for name, position in (("grid_sample", 4), ("affine_grid", 2))
        for since, before in ((None, "1.4"), ("1.4", None))
    ],
    old_before="1.4",
)
def corners(old: bool) -> Iterator[Change]:
    from .old_defaults import align_corners, unaligned_corners

    has_keyword = old or not running(Releases(before="1.3"))
    for name, position in (("grid_sample", 4), ("affine_grid", 2)):
        handler = partial(align_corners, old, position) if has_keyword else partial(unaligned_corners, name)
        yield Wrap("torch.nn.functional." + name, handler=handler, inlined=True)


@_silent_change(
    "written-for-zero-grad",
    "zero_grad leaves zeros before 2.0, and None from then on",
    "pass set_to_none to zero_grad: False is the meaning before 2.0",
    old_before="2.0",
)
def zero_grad(old: bool) -> Iterator[Change]:
    from . import old_defaults as meanings

    for owner in "torch.optim.Optimizer", "torch.nn.Module":
        yield Wrap(owner + ".zero_grad", handler=partial(meanings.zero_grad, old), plain=True)


@_silent_change(
    "written-for-grad-norm",
    "clip_grad_norm_ returns a number before 1.5, and a tensor from then on",
    "wrap the result of clip_grad_norm_ in float()",
    CustomRule("norm-as-number", before="1.5"),
    CustomRule("norm-as-tensor", since="1.5"),
    old_before="1.5",
)
def grad_norm(old: bool) -> Iterator[Change]:
    from .old_defaults import gradient_norm

    for name in ("clip_grad_norm_", "clip_grad_norm"):
        homes = ["torch.nn.utils." + name, "torch.nn.utils.clip_grad." + name]
        if all(map(find, homes)):
            yield Wrap(*homes, handler=partial(gradient_norm, old), inlined=True)


@_silent_change(
    "written-for-plateau",
    "the fifth argument of ReduceLROnPlateau is verbose before 1.7, and threshold from then on",
    "drop the fifth argument of ReduceLROnPlateau",
    old_before="1.7",
    since="1.7",
)
def plateau(old: bool) -> Iterator[Change]:
    if old:
        from .old_defaults import plateau_verbose

        yield Wrap("torch.optim.lr_scheduler.ReduceLROnPlateau.__init__", handler=plateau_verbose, inlined=True)


# https://github.com/microsoft/NeuralSpeech/issues/88
@patch(
    "written-for-indices",
    group="written-for",
    errors=["indices should be either on cpu or on the same device as the indexed tensor"],
    fix="in code written for 1.12 or before, a tensor on the CPU takes an index that is on a GPU",
    edit="write table[index.cpu()], or move the table to the GPU",
    since="1.13",
    default=False,
    follows=settings.WRITTEN_FOR_VARIABLE,
    library=None,  # The user's modules are compiled before they import torch.
)
def patch_indices() -> Iterator[Change]:
    def watch(path: str) -> Iterator[Change]:
        if running(Releases(since="1.13")):
            from .indices import MoveIndices

            yield MoveIndices(path)

    is_needed = find("torch.__version__") is None or running(Releases(since="1.13"))
    declared = written_for()
    if is_needed and declared and Releases(before="1.13").include(declared):
        from torchcompat.patches.torch.guards.rewriting import loading

        yield from loading.changes(patch_indices, watch)
