"""What each file imports, uses and starts, and which of its imports run as it is loaded. Nothing is run."""

import ast
from typing import Dict, List, NamedTuple, Set

from torchcompat.cli.check.scan import Scan
from torchcompat.source.code import Code
from torchcompat.source.fallbacks import MISSING_MODULE, fallback_for, last_line
from torchcompat.source.inference import LibraryName
from torchcompat.source.needs import Need, conditions_around
from torchcompat.source.nodes import FUNCTIONS, Node, is_main_test, text_of

#: What these calls need, though no package lists it.
_CALL_ALSO_NEEDS = {"torch.onnx.export": "onnx", "torchaudio.load": "soundfile", "torchaudio.save": "soundfile"}
_STARTS_A_PROGRAM = ["os.system", "os.popen"] + [
    "subprocess." + name for name in ("run", "call", "check_call", "check_output", "Popen")
]
_RESAMPLES = ["librosa.load", "librosa.resample", "librosa.core.load", "librosa.core.resample"]
_LONGEST_CHAIN_OF_CALLS = 5
#: Names may be bound to each other in a circle.
_MAX_STEPS_TO_A_TEXT = 10


class Statement(NamedTuple):
    need: Need
    #: Whether it runs when its file is imported, and when that is started as a script.
    on_import: bool
    on_start: bool
    is_star: bool


class Reader(Scan):
    """The scan of `check`, without its rules. Each of its tables is by file."""

    def __init__(self) -> None:
        super().__init__([], [])
        self.statements: Dict[str, List[Statement]] = {}
        #: The dotted names that it uses, such as "tensorflow.Session".
        self.used: Dict[str, Set[str]] = {}
        #: The modules that its calls need, and the programs that it starts.
        self.implied: Dict[str, Set[str]] = {}
        self.programs: Dict[str, Set[str]] = {}

    def _match(self, code: Code) -> None:
        count = len(self.needs)
        super()._match(code)
        for (node, _), need in zip(code.index.imports, self.needs[count:]):
            on_import = _runs(node, code, as_script=False, callers=[])
            on_start = _runs(node, code, as_script=True, callers=[])
            is_star = node.names[0].name == "*"
            self.statements.setdefault(need.file, []).append(Statement(need, on_import, on_start, is_star))
        self._note_used_names(code)
        self._note_calls(code)

    def _note_used_names(self, code: Code) -> None:
        for nodes in code.index.uses.values():
            for node in nodes:
                value = code.value(node)
                if type(value) is LibraryName and hasattr(node, "place"):
                    self.used.setdefault(node.place.module.path, set()).add(value.text)

    def _note_calls(self, code: Code) -> None:
        for call in code.calls(_CALL_ALSO_NEEDS):
            self.implied.setdefault(call.node.place.module.path, set()).add(_CALL_ALSO_NEEDS[call.path])
        for call in code.calls(_RESAMPLES):
            if text_of(call.argument(None, "res_type")).startswith("kaiser"):
                self.implied.setdefault(call.node.place.module.path, set()).add("resampy")
        for call in code.calls(_STARTS_A_PROGRAM):
            words = _first_text(call.argument(0, "args")).split()
            self.programs.setdefault(call.node.place.module.path, set()).update(words[:1])


def _runs(node: Node, code: Code, as_script: bool, callers: List[Node]) -> bool:
    """Whether loading its file surely reaches it: at the top level, or in a function that the top level calls."""
    for condition in conditions_around(node):
        if isinstance(condition, ast.expr) and not (as_script and is_main_test(condition)):
            return False
    scope = node.scope
    while scope is not None and not isinstance(scope.node, FUNCTIONS):
        scope = scope.parent
    if scope is None:
        return True
    if scope.node in callers or len(callers) > _LONGEST_CHAIN_OF_CALLS:
        return False
    calls = [call for call, _ in code.callers.get(scope.node, ()) if call.place.module is node.place.module]
    return any(_must_succeed(call) and _runs(call, code, as_script, callers + [scope.node]) for call in calls)


def _must_succeed(call: Node) -> bool:
    """It is in no handler, and no `try` around it goes on after a failed import."""
    blocks = [each for each in conditions_around(call) if getattr(each, "handlers", None)]
    is_in_a_handler = any(call.lineno > last_line(block.body[-1]) for block in blocks)
    return not is_in_a_handler and fallback_for(MISSING_MODULE, blocks) is None


def _first_text(node: Node) -> str:
    """The first text of a command, however it is put together."""
    for _ in range(_MAX_STEPS_TO_A_TEXT):
        if isinstance(node, (ast.List, ast.Tuple, ast.JoinedStr)):
            node = next(iter(node.values if isinstance(node, ast.JoinedStr) else node.elts), None)
        elif isinstance(node, ast.BinOp):
            node = node.left
        elif isinstance(node, ast.Name):
            node = getattr(node, "binding", None)
        elif isinstance(node, ast.AugAssign):
            node = node.target
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            is_in_argument = node.func.attr == "join" or getattr(node.func.value, "id", "") == "shlex"
            node = next(iter(node.args), None) if is_in_argument else node.func.value
    return text_of(node)
