"""How a fault looks in source. Records carry these, and `torchcompat check` looks for them.

A pattern is plain data, and nothing reads it before a check. Its paths are dotted names, separated by spaces. Braces
give alternatives, as in a shell, with commas or spaces: "torch.{,Tensor.}{gesv potrf}". "torch.Tensor.name" is a
member of what is known to be a tensor, and ".name" a method of any object. Either has its object as argument 0.

What an expression holds is told in these words, several of which may be given:

    byte bool long half float   a tensor of that dtype, where "long" is any other integer and "float" may be double
    pairs                       a tensor of real and imaginary parts, in a last dimension of 2
    tensor                      any tensor
    int fraction flag str none  a Python value
    any                         whatever, known or not
"""

from typing import Any, Optional, Sequence, Tuple

#: A parameter's position, or None for a keyword alone, and its name.
Parameter = Tuple[Optional[int], str]


class Pattern:
    """`since`, `before`, `library` and `edit` take the place of the record's, if given.

    `when` is what else must hold for a run to fail, which source cannot show. It completes "fails if".
    On a record that follows the declared release, the range is the releases that give the code one meaning.
    """

    since: Optional[str] = None
    before: Optional[str] = None
    library: Optional[str] = None
    edit: str = ""
    when: str = ""
    #: The classes of its error, where the texts in its record do not tell them.
    raises: str = ""

    def __init__(self, paths: str, **fields: Any):
        self.paths = paths
        for name, value in fields.items():
            if not hasattr(self, name):
                raise TypeError("{} has no field {!r}".format(type(self).__name__, name))
            setattr(self, name, value)


class Name(Pattern):
    """Any use or import of the name, or of a name under it."""


class Import(Pattern):
    """An import of the module, or from it."""


class Call(Pattern):
    """A call that meets every condition given.

    It has one of the `keywords`. It has at least `positional` arguments by position. It does not give `without`,
    under any of the names there. Its `argument` is given, and `holds` one of those kinds or `equals` one of those
    constants. A text that ends in `*` stands for any that starts so, and for a `torch.device` made from one.
    `super().__init__()` counts as a call of the first base class.
    """

    keywords: str = ""
    positional: int = 0
    without: Optional[Parameter] = None
    argument: Optional[Parameter] = None
    holds: str = ""
    equals: Sequence[Any] = ()


class Operator(Pattern):
    """One of the operators, such as "+ -", on operands that hold these kinds."""

    def __init__(self, symbols: str, *operands: str, **fields: Any):
        super().__init__(symbols, **fields)
        self.operands = operands


class CustomRule(Pattern):
    """A form that spans several statements, by the name that `custom_rules` gives it."""
