"""Answering an import with a module of ours, so that the next import is judged afresh.

Whatever is in `sys.modules` is there for everyone. Python files a module under the name in its spec, so we give the
spec a name of ours. Only a parent on the way to a submodule, and pickle, look a module up under its true name.
"""

from importlib.machinery import ModuleSpec
from itertools import dropwhile
from types import ModuleType
from typing import Any, NamedTuple

from .callers import instruction_of, is_importlib, outward


class Import(NamedTuple):
    """The code at `frame` is importing `target`, which is empty for a mere `find_spec`.

    The module that a finder is asked for may be only a parent on the way.
    """

    frame: Any
    target: str
    as_parent: bool
    #: Whether it came through `importlib.import_module`, which like a statement takes the module that it is handed.
    by_importlib: bool = False

    def needs_the_true_name(self) -> bool:
        return self.as_parent or not (self.by_importlib or self.is_statement())

    def is_statement(self) -> bool:
        return self.frame is not None and instruction_of(self.frame) == "IMPORT_NAME"


def current_import() -> Import:
    """The one that the calling finder serves."""
    names = []  # What is being imported, the innermost first: "apex", then "apex.amp".
    by_importlib = False
    # Hooks pass a request on to the finders behind them, ours included.
    for frame in dropwhile(lambda frame: frame.f_code.co_name != "_find_spec", outward()):
        if is_importlib(frame) and frame.f_code.co_name == "_find_and_load_unlocked":
            names.append(frame.f_locals["name"])
        elif is_importlib(frame) and frame.f_code.co_name == "import_module":
            by_importlib = True
        elif not (is_importlib(frame) or frame.f_code.co_name in ("find_spec", "_find_spec")):
            as_parent = len(names) > 1 and names[1].rpartition(".")[0] == names[0]
            return Import(frame, names[-1] if names else "", as_parent, by_importlib)
    return Import(None, "", False)


class _Loader:
    def __init__(self, module: ModuleType):
        self.module, self.spec = module, vars(module).get("__spec__")

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.module

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self.spec or module.__spec__


def spec_for(module: ModuleType, under_its_name: bool) -> ModuleSpec:
    name = module.__name__ if under_its_name else "{}.{}".format(__name__, module.__name__.replace(".", "_"))
    return ModuleSpec(name, _Loader(module), is_package=True)  # type: ignore[arg-type]
