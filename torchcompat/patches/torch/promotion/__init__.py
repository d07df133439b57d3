"""Operations on two dtypes, on releases that want one."""

from functools import partial
from typing import Iterator

from torchcompat.engine.api import Call, Change, Operator, Releases, Wrap, patch, running
from torchcompat.patches.torch.spellings import is_native_arithmetic, spellings, writes

# The first release that takes every mix, and the operations that it does so for.
_PROMOTING_SINCE = {
    "1.3": ["add", "sub", "rsub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge"],
    "1.5": ["remainder", "fmod"],
    "1.6": ["pow"],
    "1.7": ["max", "min", "atan2"],
    "1.10": ["bitwise_and", "bitwise_or", "bitwise_xor"],
}


@patch(
    "type-promotion",
    group="dtypes",
    errors=[
        "expected type torch.FloatTensor but got torch.LongTensor",
        "expected backend CPU and dtype Float but got backend CPU and dtype Long",
        "expected device cpu and dtype Float but got device cpu and dtype Long",
        "Expected object of scalar type Float but got scalar type Long",
        "Expected object of scalar type Bool but got scalar type Byte",
        "result type Byte can't be cast to the desired output type Bool",
    ],
    fix="arithmetic, comparisons, max, min and `& | ^` promote the dtypes that this torch refuses to mix",
    edit="cast one operand to the dtype of the other",
    before="1.10",
    patterns=[
        Operator("+ - * / < <= > >= == !=", "float", "long byte bool", before="1.3", when="neither has 0 dimensions"),
        Operator("+ - * / < <= > >= == !=", "long byte bool", "float", before="1.3", when="neither has 0 dimensions"),
    ],
)
def type_promotion() -> Iterator[Change]:
    from torchcompat.patches.torch.fast_paths import for_arithmetic, one_dtype

    from .operators import promote_if_refused

    for release, names in _PROMOTING_SINCE.items():
        if running(Releases(before=release)):
            for name in names:
                for path in spellings(name):
                    handler = partial(promote_if_refused, name, writes(path))
                    yield Wrap(
                        path,
                        handler=handler,
                        fast_path=for_arithmetic(path, one_dtype),
                        plain=is_native_arithmetic(path),
                    )


@patch(
    "where-operands",
    group="dtypes",
    errors=[
        "must be Tensor, not float",
        "must be Tensor, not int",
        "expected scalar type int but found long int",
        "expected scalar type float but found double",
    ],
    fix="where takes numbers and mixed dtypes",
    edit="pass tensors of one dtype, such as torch.full_like(x, 0.0) for 0.0",
    before="2.0",
    patterns=[
        Call("torch.where", argument=(1, "input"), holds="int fraction", before="1.7"),
        Call("torch.where", argument=(2, "other"), holds="int fraction", before="1.7"),
        Call("torch.Tensor.where", argument=(2, "other"), holds="int fraction"),
    ],
)
def where_operands() -> Iterator[Change]:
    from .operators import choose_if_refused

    if running(Releases(before="1.12")):
        yield Wrap("torch.where", handler=partial(choose_if_refused, False))
    yield Wrap("torch.Tensor.where", handler=partial(choose_if_refused, True))
