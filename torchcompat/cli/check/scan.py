"""Reading files, and applying the rules to them."""

import ast
import gc
import os
import re
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple

from torchcompat.engine.collector import PausedCollector
from torchcompat.source import conditions, fallbacks, files, notebooks
from torchcompat.source.binder import Binder
from torchcompat.source.code import Code
from torchcompat.source.custom_rules import Hit
from torchcompat.source.files import Problem
from torchcompat.source.inference import constant
from torchcompat.source.matching import hits
from torchcompat.source.needs import Need, conditions_around, need_of
from torchcompat.source.nodes import Node
from torchcompat.source.parsing import ASYNC, parse
from torchcompat.source.scopes import Index, Module

from .rules import EDIT, NO_GPU, OPTION, SILENT, VERDICTS, Rule, known_names

#: Values are followed across this many lines of neighbouring files. It bounds the memory that their trees take.
LINES_AT_ONCE = 150_000
#: Python's own parser can overflow the stack on a larger file.
LARGEST_SOURCE = 2 << 20
_SETTERS = ["torchcompat." + name for name in ("device", "disable", "enable", "own", "trust", "written_for")]
_IGNORE = re.compile(r"#\s*torchcompat:\s*ignore")


class Finding(NamedTuple):
    file: str
    cell: Optional[int]
    line: int
    code: str
    verdict: str
    subject: str
    edit: str
    #: What else must hold for it to matter. Empty if reaching the line is enough.
    when: str = ""
    options: str = ""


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
    """What the `rules` find are `findings`. What the `undecided` ones find are `matches`, for the caller to judge."""

    def __init__(self, rules: Sequence[Rule], problems: List[Problem], undecided: Sequence[Rule] = ()):
        self.findings: List[Finding] = []
        self.matches: List[Match] = []
        self.calls_to_us: List[CallToUs] = []
        #: By file, the lines under its `if __name__ == "__main__"`.
        self.main_lines: Dict[str, Set[int]] = {}
        self.problems = problems
        self.scripts: List[str] = []
        self.needs: List[Need] = []
        self.files = self.lines = 0
        self.rules, self._undecided, self._known = rules, undecided, known_names()

    def run(self, paths: Sequence[str]) -> None:
        pending = list(reversed(paths))
        while pending:
            with PausedCollector():  # It would walk the growing heap of trees again and again.
                self._batch(pending)
            if pending:
                gc.collect()
        self.add([])

    def add(self, findings: Sequence[Finding]) -> None:
        self.findings += findings
        self.findings.sort(key=lambda each: (each.file, each.cell or 0, each.line, each.code))

    def _batch(self, pending: List[str]) -> None:
        modules, index, end = [], Index(), self.lines + LINES_AT_ONCE
        while pending and self.lines < end:
            module = Module(pending.pop())
            try:
                index.extend(Binder(module).read(list(self._trees(module))))
                modules.append(module)
                self.files += 1
            except (OSError, ValueError, SyntaxError, RecursionError) as error:
                self.problems.append(Problem(module.path, _reason(error)))
        self.scripts += [module.path for module in modules if module.is_script]
        self._match(Code(modules, index, self._known))

    def _trees(self, module: Module) -> Iterator[Tuple[Optional[int], Node]]:
        notebook = module.path.endswith(".ipynb")
        text = files.read(module.path, notebooks.LARGEST if notebook else LARGEST_SOURCE)
        if "\0" in text:
            self.problems.append(Problem(module.path, "NUL byte", text.count("\n", 0, text.index("\0")) + 1))
        for cell, source in notebooks.cells(text) if notebook else [(None, text.replace("\0", ""))]:
            try:
                if len(source) > LARGEST_SOURCE:
                    raise SyntaxError("too large")
                parsed = parse(source, notebook)
            except SyntaxError as error:
                if not notebook:
                    raise
                self.problems.append(Problem(module.path, error.msg, error.lineno or 1, cell))
                continue
            self.lines += source.count("\n") + (not source.endswith("\n"))
            self.problems += [Problem(module.path, "syntax that this Python refuses", n, cell) for n in parsed.skipped]
            if "torchcompat" in source:
                module.ignored += [(cell, n) for n, line in enumerate(source.split("\n"), 1) if _IGNORE.search(line)]
            for line in parsed.python_2[:1]:
                edit = "port it to Python 3, as 2to3 does"
                self.findings.append(Finding(module.path, cell, line, "python-2", EDIT, "Python 2 syntax", edit))
            if not notebook:
                self.main_lines[os.path.abspath(module.path)] = _main_lines(parsed.tree)
            yield cell, parsed.tree

    def _match(self, code: Code) -> None:
        guarded = conditions.Conditions(code)
        self.findings += without_repeats(finding for rule in self.rules for finding in _findings(rule, code, guarded))
        self.matches += [Match(rule, each) for rule in self._undecided for each in _findings(rule, code, guarded)]
        for call in code.calls(_SETTERS):
            values = [constant(each) for each in call.node.args + [word.value for word in call.node.keywords]]
            where = call.node.place.module.path, call.node.place.cell, call.node.lineno
            texts = [value for value in values if isinstance(value, str)]
            self.calls_to_us.append(CallToUs(*where, call.path.rpartition(".")[2], texts))
        for node, imported in code.index.imports:
            need = need_of(node, imported)
            excuses = {conditions.TYPE_CHECKING_ONLY, "python", need.module.partition(".")[0]}
            excused = (need.cell, need.line) in imported.module.ignored or not excuses.isdisjoint(
                guarded.topics_around(node)
            )
            self.needs.append(need._replace(optional=need.optional or excused))


def _findings(rule: Rule, code: Code, guarded: conditions.Conditions) -> Iterator[Finding]:
    for hit in hits(rule.pattern, code):
        finding = finding_for(rule, hit)
        if (finding.cell, finding.line) in hit.node.place.module.ignored:
            continue
        topics = guarded.topics_around(hit.node)
        if rule.options == NO_GPU and conditions.GPU_OPTION in topics:
            finding = finding._replace(when="the program's own switch asks for the GPU")
        if topics.isdisjoint(_excuses(rule, hit)) and not _has_a_fallback(rule, hit):
            yield finding


def without_repeats(findings: Iterable[Finding]) -> List[Finding]:
    """One for each code on each line."""
    kept: Dict[Tuple[str, Optional[int], int, str], Finding] = {}
    for finding in findings:
        key = finding[:4]
        kept[key] = max(kept.get(key, finding), finding, key=_weight)
    return list(kept.values())


def place_of(item: Any) -> str:
    """As "demo.ipynb:cell 2:7", for whatever has a file, a cell and a line."""
    cell = ":cell {}".format(item.cell) if item.cell else ""
    return str(item.file) + cell + (":{}".format(item.line) if item.line else "")


def _main_lines(tree: Node) -> Set[int]:
    lines: Set[int] = set()
    for statement in tree.body:
        if type(statement) is ast.If and _tests_for_main(statement.test):
            last = max(getattr(node, "lineno", 0) for node in ast.walk(statement.body[-1]))
            lines.update(range(statement.lineno, last + 1))
    return lines


def _tests_for_main(test: Node) -> bool:
    if type(test) is not ast.Compare or type(test.ops[0]) is not ast.Eq:
        return False
    return "__name__" in [getattr(side, "id", "") for side in (test.left, test.comparators[0])]


def finding_for(rule: Rule, hit: Hit) -> Finding:
    place, when = hit.node.place, " and ".join(filter(None, [rule.when, hit.when]))
    verdict, options = (OPTION, hit.options) if hit.options else (rule.verdict, rule.options)
    where = place.module.path, place.cell, _line(hit.node)
    return Finding(*where, rule.code, verdict, hit.subject, rule.edit, when, options)


def _line(node: Node) -> int:
    """That of a method's name, as in a traceback, where Python 3.8 or later tells it."""
    name = getattr(node, "func", node)
    return getattr(name, "end_lineno", node.lineno) if type(name) is ast.Attribute else node.lineno


def _weight(finding: Finding) -> Tuple[bool, int]:
    """Of two findings with one code on one line, the surer and then the graver stays."""
    return not finding.when, VERDICTS.index(finding.verdict)


def _excuses(rule: Rule, hit: Hit) -> Set[str]:
    """The topics of the guards that allow for this fault."""
    if ASYNC in getattr(rule.pattern, "keywords", ""):  # The file does not compile.
        return set()
    if rule.options == NO_GPU:
        return {conditions.TYPE_CHECKING_ONLY, conditions.HAS_GPU}
    node = getattr(hit.node, "func", hit.node)
    package = re.split(r"\W", hit.subject.replace("import of ", ""))[0]
    return {conditions.TYPE_CHECKING_ONLY, rule.library, package, "." + getattr(node, "attr", "")}


def _has_a_fallback(rule: Rule, hit: Hit) -> bool:
    """Whether a handler topics_around it survives the very error that this fault raises."""
    if rule.verdict == SILENT or ASYNC in getattr(rule.pattern, "keywords", ""):
        return False
    is_import = isinstance(hit.node, (ast.Import, ast.ImportFrom))
    errors = fallbacks.MISSING_MODULE if is_import else rule.errors
    return fallbacks.fallback_for(errors, conditions_around(hit.node)) is not None


def _reason(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        return error.msg + (" (line {})".format(error.lineno) if error.lineno else "")
    return "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "strerror", None) or str(error)
