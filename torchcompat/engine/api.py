"""What records and their code use. Nothing here imports torch or wrapt until a patch is applied."""

# ruff: noqa: F401
from torchcompat.source.patterns import Call, CustomRule, Import, Name, Operator, Pattern

from .calls import DECLINED, Args, Function, Handler, Kwargs, argument, by_name, given, parameters_of, with_argument
from .changes import Change, Importable, OnceImported, Supply, Wrap
from .lookup import MISSING, find
from .record import Library, Patch, patch, written_for
from .rows import Keyword, Moved, supply_from
from .supplies import SupplyClass, supply_missing
from .versions import Releases, running
