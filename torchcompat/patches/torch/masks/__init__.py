"""Masked operations, across the change from uint8 to bool."""

from functools import partial
from typing import Iterator, List, Tuple

from torchcompat.engine.api import Change, Handler, Releases, Supply, Wrap, find, patch, running
from torchcompat.patches.torch.spellings import is_native_arithmetic, spellings, writes
from torchcompat.source.patterns import Call, CustomRule, Name, Operator

_ARG_EXTREMES = "torch.{,Tensor.}{argmax argmin}"


@patch(
    "mask-fill-half",
    errors=[
        "value cannot be converted to type at::Half without overflow",
        "value cannot be converted to type c10::Half without overflow",
        "\"masked_fill\" not implemented for 'Half'",
        "not supported on CPUType for Half",
        "is not implemented for type torch.HalfTensor",
    ],
    fix="masked_fill with a value beyond half's range, such as -1e9, uses the nearest finite value",
    edit="fill with torch.finfo(x.dtype).min, or with -1e4",
    patterns=[CustomRule("half-overflow")],
)
def mask_fill_half() -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import half_or_byte_fill

    from .half import fill_half

    cpu_kernel = not running(Releases(before="1.7"))
    for path in ("torch.masked_fill", "torch.Tensor.masked_fill", "torch.Tensor.masked_fill_"):
        if find(path):
            yield Wrap(path, handler=partial(fill_half, path.endswith("_"), cpu_kernel), fast_path=half_or_byte_fill)


@patch(
    "byte-masks",
    errors=[
        "masked_fill_ only supports boolean masks, but got mask with dtype unsigned char",
        "masked_fill only supports boolean masks, but got dtype Byte",
        "masked_select: expected BoolTensor for mask",
        "Mask tensor can take 0 and 1 values only",
        "only bool and floating types of key_padding_mask are supported",
    ],
    fix="masked operations, `x[mask] = 0` and attention take uint8 masks, inverted ones too",
    edit="make the mask bool: .bool() in place of .byte(), before any `~`",
    since="1.2",
    patterns=[
        Call("{torch. .}masked_{fill fill_ select scatter scatter_}", argument=(1, "mask"), holds="byte", since="2.1"),
        CustomRule("inverted-byte-mask", before="2.1"),
    ],
)
def patch_byte_masks() -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import BYTE, byte_index, dtype_at, half_or_byte_fill

    from .byte_masks import assign_through_mask, attend_with_mask, put_through_mask, take_mask

    bool_only = running(Releases(since="2.1"))
    for name in ("masked_fill", "masked_scatter", "masked_select"):
        fast_path = half_or_byte_fill if name == "masked_fill" else dtype_at(1, BYTE)
        for path in spellings(name):
            yield Wrap(path, handler=partial(take_mask, bool_only, name), fast_path=fast_path)
    if running(Releases(since="1.10")):  # One value put through one mask goes to masked_fill_ from here on.
        yield Wrap("torch.Tensor.__setitem__", handler=partial(assign_through_mask, bool_only), fast_path=byte_index)
        for path in spellings("index_put"):
            yield Wrap(path, handler=partial(put_through_mask, bool_only))
    if find("torch.nn.functional._canonical_mask"):
        yield Wrap("torch.nn.functional._canonical_mask", handler=attend_with_mask, inlined=True)


@patch(
    "mask-arithmetic",
    errors=[
        "Subtraction, the `-` operator, with a bool tensor is not supported",
        "argmax(): does not support bool input",
        "topk does not support bool dtypes",
        "Expected object of scalar type Bool but got scalar type Byte",
        "result type Byte can't be cast to the desired output type Bool",
    ],
    fix="`1 - mask` is `~mask`. Comparisons can be ranked, combined with uint8, and subtracted down to zero",
    edit="write ~mask for 1 - mask, and cast the comparison for other arithmetic",
    since="1.2",
    patterns=[
        Operator("-", "bool", "float long byte"),
        Operator("-", "any", "bool"),
        Call(_ARG_EXTREMES, argument=(0, "input"), holds="bool", since="1.3", edit="cast it with .byte()"),
        Operator("&= |= ^=", "bool", "byte", edit="make both masks bool"),
    ],
)
def mask_arithmetic() -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import BYTE, dtype_at, first_bool, for_arithmetic, one_dtype

    from .comparisons import combine_in_place, find_extreme, rank, rearrange, sort, subtract

    for path in spellings("sub", "rsub"):
        handler = partial(subtract, writes(path), "rsub" in path)
        yield Wrap(
            path,
            handler=handler,
            fast_path=for_arithmetic(path, one_dtype),
            plain=is_native_arithmetic(path),
            inlined=path.endswith("__rsub__"),
        )
    refused: List[Tuple[str, Releases, Handler]] = [
        ("topk", Releases(), rank),
        ("argmax argmin", Releases(since="1.3"), find_extreme),
        ("sort argsort", Releases(before="1.7"), sort),
    ]
    for names, releases, answer in refused:
        for path in spellings(*names.split()) if running(releases) else ():
            yield Wrap(path, handler=answer, fast_path=first_bool)
    for name, since in (("triu", "1.3"), ("tril", "1.3"), ("flip", "1.5")):
        if running(Releases(before=since)):
            for path in spellings(name):
                yield Wrap(path, handler=partial(rearrange, writes(path)))
    for name in ("__iand__", "__ior__", "__ixor__"):
        yield Wrap("torch.Tensor." + name, handler=combine_in_place, fast_path=dtype_at(1, BYTE))


@patch(
    "mask-meanings",
    errors=[],
    fix="once a program has needed a mask rescue, `~` on uint8 is logical and masks add up, as before 1.2",
    edit="make masks bool before `~`, and cast comparisons with .long() before adding them",
    since="1.2",
)
def mask_meanings() -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import BYTE, dtype_at, first_bool

    from .old_meanings import History, watch_invert, watch_sum

    yield History()
    yield Wrap("torch.Tensor.__invert__", handler=watch_invert, fast_path=dtype_at(0, BYTE), counted=False)
    for path in spellings("add"):
        yield Wrap(
            path,
            handler=partial(watch_sum, writes(path)),
            fast_path=first_bool,
            plain=is_native_arithmetic(path),
            counted=False,
        )


@patch(
    "bool-masks",
    errors=["'Tensor' object has no attribute 'bool'", "module 'torch' has no attribute 'bool'"],
    fix="`.bool()`, and `torch.bool` on 1.0, give the uint8 masks that this torch works with",
    edit="write `x != 0` for x.bool(), and torch.uint8 for torch.bool",
    before="1.2",
    probed=True,
    patterns=[Call(".bool"), Name("torch.bool", before="1.1")],
)
def bool_masks() -> Iterator[Change]:
    if not find("torch.Tensor.bool"):
        from .values import truth

        yield Supply("torch.Tensor.bool", value=truth)
    if not find("torch.bool"):
        from .bool_dtype import CONVERTERS, convert

        yield Supply("torch.bool", value=find("torch.uint8"))
        for path, (position, keyword) in CONVERTERS.items():
            yield Wrap(path, handler=partial(convert, position, keyword))
