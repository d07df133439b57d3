"""Reading files, and applying the rules to them."""

import ast
import gc
import os
import re
from collections import deque
from typing import Any, Deque, Dict, FrozenSet, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

from torchcompat.engine.collector import PausedCollector
from torchcompat.source import conditions, fallbacks, files, notebooks
from torchcompat.source.binder import Binder
from torchcompat.source.code import Code, LibraryCall
from torchcompat.source.custom_rules import Hit
from torchcompat.source.files import Problem
from torchcompat.source.inference import constant
from torchcompat.source.matching import hits
from torchcompat.source.needs import Need, conditions_around, need_of
from torchcompat.source.nodes import IMPORTS, Node, attribute_name, function_called, is_main_test
from torchcompat.source.parsing import ASYNC, parse
from torchcompat.source.patterns import Call
from torchcompat.source.scopes import Index, Module

from .rules import EDIT, NO_GPU, OPTION, SILENT, VERDICTS, Rule, known_names

#: Values are followed across this many lines of neighbouring files. It bounds the memory that their trees take.
LINES_AT_ONCE = 150_000
#: Python's own parser can overflow the stack on a larger file.
LARGEST_SOURCE = 2 << 20
_OUR_SETTING_FUNCTIONS = [
    "torchcompat." + name for name in ("device", "disable", "enable", "own", "trust", "written_for")
]
_IGNORE = re.compile(r"#\s*torchcompat:\s*ignore")


class Location(NamedTuple):
    file: str
    #: None outside a notebook.
    cell: Optional[int]
    line: int


class Finding(NamedTuple):
    file: str
    cell: Optional[int]
    line: int
    #: The name of the patch, or a key of `unfixed.UNFIXED`.
    code: str
    #: One of `rules.VERDICTS`.
    verdict: str
    #: What was found, such as "torch.rfft".
    subject: str
    edit: str
    #: What else must hold for it to matter. Empty if reaching the line is enough.
    when: str = ""
    #: The option of `run` that it needs, such as "--trust glow".
    options: str = ""

    @property
    def location(self) -> Location:
        return Location(self.file, self.cell, self.line)


class Match(NamedTuple):
    rule: Rule
    finding: Finding


class CallToUs(NamedTuple):
    """A call such as `torchcompat.trust("glow")`, with those of its arguments that are constant texts."""

    file: str
    cell: Optional[int]
    line: int
    function: str
    arguments: List[str]


class Scan:
    """What the `rules` find goes to `findings`.

    What the `deferred_rules` find goes to `matches`. Those can be judged only once the author's releases are known.
    """

    def __init__(self, rules: Sequence[Rule], problems: List[Problem], deferred_rules: Sequence[Rule] = ()):
        self.rules = rules
        self._deferred_rules = deferred_rules
        self.findings: List[Finding] = []
        self.matches: List[Match] = []
        self.problems = problems
        self.needs: List[Need] = []
        self.calls_to_us: List[CallToUs] = []
        #: The files that test `__name__`.
        self.scripts: List[str] = []
        #: By a file's absolute path, the lines under its `if __name__ == "__main__"`.
        self.main_lines: Dict[str, Set[int]] = {}
        #: How many have been read.
        self.files = 0
        self.lines = 0

    def run(self, paths: Sequence[str]) -> None:
        pending = deque(paths)
        while pending:
            with PausedCollector():  # Python's garbage collector would walk the growing trees again and again.
                self._scan_batch(pending)
            if pending:
                gc.collect()
        self._sort_findings()

    def add(self, findings: Sequence[Finding]) -> None:
        self.findings += findings
        self._sort_findings()

    def _sort_findings(self) -> None:
        self.findings.sort(key=lambda finding: (finding.file, finding.cell or 0, finding.line, finding.code))

    def _scan_batch(self, pending: Deque[str]) -> None:
        """Take files from `pending` until they make up LINES_AT_ONCE, and match the rules against them together."""
        modules = []
        index = Index()
        limit = self.lines + LINES_AT_ONCE
        while pending and self.lines < limit:
            module = Module(pending.popleft())
            try:
                index.extend(Binder(module).read(self._parse_cells(module)))
                modules.append(module)
                self.files += 1
            except (OSError, ValueError, SyntaxError, RecursionError) as error:
                self.problems.append(Problem(module.path, _reason(error)))
        self.scripts += [module.path for module in modules if module.is_script]
        self._match(Code(modules, index, known_names()))

    def _parse_cells(self, module: Module) -> List[Tuple[Optional[int], Node]]:
        """The tree of each cell of a notebook, with its number. A plain file is one cell, whose number is None."""
        is_notebook = module.path.endswith(".ipynb")
        text = files.read(module.path, notebooks.LARGEST if is_notebook else LARGEST_SOURCE)
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            self.problems.append(Problem(module.path, "NUL byte", line))
        if not is_notebook:
            tree = self._parse(module, None, text.replace("\0", ""))
            self.main_lines[os.path.abspath(module.path)] = _main_lines(tree)
            return [(None, tree)]

        trees: List[Tuple[Optional[int], Node]] = []
        for cell, source in notebooks.cells(text):
            try:
                trees.append((cell, self._parse(module, cell, source)))
            except SyntaxError as error:  # The other cells can still be checked.
                self.problems.append(Problem(module.path, error.msg, error.lineno or 1, cell))
        return trees

    def _parse(self, module: Module, cell: Optional[int], source: str) -> Node:
        if len(source) > LARGEST_SOURCE:
            raise SyntaxError("too large")
        parsed = parse(source, ipython=cell is not None)
        self.lines += source.count("\n")
        if not source.endswith("\n"):
            self.lines += 1
        for line in parsed.skipped:
            self.problems.append(Problem(module.path, "syntax that this Python refuses", line, cell))
        if parsed.python_2:
            line, edit = parsed.python_2[0], "port it to Python 3, as 2to3 does"
            self.findings.append(Finding(module.path, cell, line, "python-2", EDIT, "Python 2 syntax", edit))
        if "torchcompat" in source:
            for line, text in enumerate(source.split("\n"), 1):
                if _IGNORE.search(text):
                    module.ignored.append((cell, line))
        return parsed.tree

    def _match(self, code: Code) -> None:
        tests = conditions.Conditions(code)
        self.findings += without_repeats(finding for rule in self.rules for finding in _findings(rule, code, tests))
        for rule in self._deferred_rules:
            self.matches += [Match(rule, finding) for finding in _findings(rule, code, tests)]
        self.calls_to_us += [_call_to_us(call) for call in code.calls(_OUR_SETTING_FUNCTIONS)]
        for node, imported in code.index.imports:
            need = need_of(node, imported)
            is_ignored = (need.cell, need.line) in imported.module.ignored
            relevant_topics = {conditions.TYPE_CHECKING_ONLY, "python", need.package}
            if is_ignored or relevant_topics & tests.topics_around(node):
                need = need._replace(optional=True)
            self.needs.append(need)


def _call_to_us(call: LibraryCall) -> CallToUs:
    arguments = call.node.args + [keyword.value for keyword in call.node.keywords]
    texts = [value for value in map(constant, arguments) if isinstance(value, str)]
    place = call.node.place
    return CallToUs(place.module.path, place.cell, call.node.lineno, call.path.rpartition(".")[2], texts)


def _findings(rule: Rule, code: Code, tests: conditions.Conditions) -> Iterator[Finding]:
    """The rule's hits, without those that the program copes with or asks us to ignore."""
    for hit in hits(rule.pattern, code):
        finding = finding_for(rule, hit)
        if (finding.cell, finding.line) in hit.node.place.module.ignored:
            continue
        topics = tests.topics_around(hit.node)
        if not _is_a_syntax_error(rule) and (topics & _relevant_topics(rule, hit) or _has_a_fallback(rule, hit)):
            continue
        if rule.options == NO_GPU and conditions.GPU_OPTION in topics:
            finding = finding._replace(when="the program's own switch asks for the GPU")
        yield finding


def without_repeats(findings: Iterable[Finding]) -> List[Finding]:
    """One finding for each code on each line."""
    kept: Dict[Tuple[Location, str], Finding] = {}
    for finding in findings:
        key = finding.location, finding.code
        if key not in kept or _importance(finding) > _importance(kept[key]):
            kept[key] = finding
    return list(kept.values())


def place_of(item: Any) -> str:
    """The text "train.py:7" or "demo.ipynb:cell 2:7", for anything that has a file, a cell and a line."""
    text = str(item.file)
    if item.cell:
        text += ":cell {}".format(item.cell)
    if item.line:
        text += ":{}".format(item.line)
    return text


def _main_lines(tree: Node) -> Set[int]:
    lines: Set[int] = set()
    for statement in tree.body:
        if type(statement) is ast.If and is_main_test(statement.test):
            lines.update(range(statement.lineno, fallbacks.last_line(statement.body[-1]) + 1))
    return lines


def finding_for(rule: Rule, hit: Hit) -> Finding:
    return Finding(
        file=hit.node.place.module.path,
        cell=hit.node.place.cell,
        line=_line_of(hit.node),
        code=rule.code,
        verdict=OPTION if hit.options else rule.verdict,
        subject=hit.subject,
        edit=rule.edit,
        when=" and ".join(condition for condition in (rule.when, hit.when) if condition),
        options=hit.options or rule.options,
    )


def _line_of(node: Node) -> int:
    """In a chain of methods over several lines, a traceback shows the line of the method's name, and so do we."""
    name = function_called(node) or node
    if type(name) is ast.Attribute:
        return getattr(name, "end_lineno", node.lineno)  # Before Python 3.8, only the start is known.
    return node.lineno


def _importance(finding: Finding) -> Tuple[bool, int]:
    """A certain finding beats one under a condition. Among equals, the graver verdict wins."""
    return not finding.when, VERDICTS.index(finding.verdict)


def _is_a_syntax_error(rule: Rule) -> bool:
    """A file with `async=True` does not compile, so no test or handler in it can help."""
    return isinstance(rule.pattern, Call) and ASYNC in rule.pattern.keywords


def _relevant_topics(rule: Rule, hit: Hit) -> Set[str]:
    """A condition with one of these topics shows that the author has allowed for this fault."""
    if rule.options == NO_GPU:
        return {conditions.TYPE_CHECKING_ONLY, conditions.HAS_GPU}
    package = hit.path.partition(".")[0]
    attribute = attribute_name(function_called(hit.node) or hit.node)
    return {conditions.TYPE_CHECKING_ONLY, rule.library, package, "." + attribute}


def _has_a_fallback(rule: Rule, hit: Hit) -> bool:
    """Whether a handler around it survives the very error that this fault raises."""
    if rule.verdict == SILENT:  # It raises nothing.
        return False
    errors = _errors_of_import(hit) if isinstance(hit.node, IMPORTS) else rule.errors
    blocks = list(conditions_around(hit.node))
    fallback = fallbacks.fallback_for(errors, blocks)
    if fallback is None:
        return False
    is_the_other_branch = hit.node.lineno > fallbacks.last_line(fallback.block.body[-1])
    if is_the_other_branch or rule.options == NO_GPU:
        return True
    # As in the running program, a catch-all that only skips the batch is no fallback.
    return fallbacks.block_that_expects(errors, function_called(hit.node) or hit.node, blocks) is not None


def _errors_of_import(hit: Hit) -> FrozenSet[str]:
    """`from torch import rfft` finds its module, and so raises no ModuleNotFoundError."""
    module = getattr(hit.node, "module", None)
    lacks_only_the_name = module is not None and hit.path.startswith(module + ".")
    return fallbacks.MISSING_IMPORTED_NAME if lacks_only_the_name else fallbacks.MISSING_MODULE


def _reason(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return "{} (line {})".format(error.msg, error.lineno) if error.lineno else error.msg
    if isinstance(error, RecursionError):
        return "nested too deeply"
    return getattr(error, "strerror", None) or str(error)
