"""The result, for people and for programs."""

import json
import os
from typing import Any, Dict, Iterator, List, Optional, Sequence

from torchcompat.cli.advice import as_argument, to_install_all, typed

from .authors import AuthorsRelease
from .entry import Entry
from .rules import EDIT, FIXED, INSTALL, MAY_CHANGE, NO_GPU, OPTION, SILENT
from .scan import Finding, Scan, place_of
from .target import Target

_TITLES = {
    FIXED: "fixed by the import",
    OPTION: "needs an option",
    SILENT: "silently changed meaning",
    EDIT: "needs an edit",
    INSTALL: "needs an install",
}


class Report:
    def __init__(
        self,
        scan: Scan,
        target: Target,
        authors: List[AuthorsRelease],
        paths: Sequence[str],
        folder: str,
        entry: Optional[Entry],
        saved: Optional[str],
    ):
        self.scan, self.target, self.authors, self.entry = scan, target, authors, entry
        self._named_files = {os.path.normpath(path) for path in paths}
        #: Hard-coded CUDA, where the target may have a GPU and it is no fault.
        self.cuda = [each for each in scan.findings if target.gpu and each.options == NO_GPU]
        self.findings = [
            each for each in scan.findings if (each.options != NO_GPU if target.gpu else "on a GPU" not in each.when)
        ]
        self.certain = [each for each in self.findings if not each.when]
        #: Whether a line gives other numbers than its author got, until the author's releases are declared.
        self.needs_a_declaration = any(map(self._needs_the_authors_releases, self.findings))
        #: The `torchcompat run` command. Without an entry script it ends with its options.
        self.words = ["torchcompat", "run", *self._options(), *(entry.words if entry else ())]
        self.folder = folder
        wanted = any(each.verdict == INSTALL or each.edit.startswith("pip install") for each in self.findings)
        self.install = to_install_all(as_argument(self.folder)) if wanted else None
        #: What `--save` did, as a line of text.
        self.saved = saved

    @property
    def command(self) -> str:
        return typed(*self.words)

    def is_reached(self, finding: Finding) -> bool:
        """Whether the entry script leads to it. A file that the user has named counts whole."""
        if self.entry is None or finding.file in self._named_files:
            return True
        return self.entry.reaches(finding.file, finding.line)

    def _needs_the_authors_releases(self, finding: Finding) -> bool:
        """Where they are unknown, the finding offers some release. A guess like that stays out of the command."""
        values = ",".join(each.value for each in self.authors)
        return finding.verdict == SILENT and finding.options == "--written-for " + values

    def _options(self) -> List[str]:
        values: Dict[str, List[str]] = {}
        for finding in self.findings:
            option, _, value = finding.options.partition(" ")
            # Trust lets a file run code, so it goes no further than this script needs.
            if value and finding.verdict != SILENT and (option != "--trust" or self.is_reached(finding)):
                values.setdefault(option, []).extend(value.split(","))
        words = []
        for option in sorted(values):
            words += [option, ",".join(sorted(set(values[option])))]
        if self.needs_a_declaration:
            words += ["--written-for", ",".join(each.value for each in self.authors)]
        return words

    def as_json(self) -> str:
        torch = next((each for each in self.authors if each.library == "torch"), None)
        content = {
            "target": {"versions": self.target.versions, "installed": self.target.installed, "gpu": self.target.gpu},
            "written_for": torch and {"release": torch.release, "source": torch.source},
            "releases": [each._asdict() for each in self.authors],
            "files": self.scan.files,
            "lines": self.scan.lines,
            "findings": [self._fields(each) for each in self.findings],
            "hard_coded_cuda": [self._fields(each) for each in self.cuda],
            "unread": [each._asdict() for each in self.scan.problems],
            "install": self.install,
            "saved": self.saved,
            "script": self.entry and self.entry.script,
            "command": self.command,
        }
        return json.dumps(content, indent=2)

    def _fields(self, finding: Finding) -> Dict[str, Any]:
        changed = {"when": finding.when or None, "options": finding.options.split()}
        return {**finding._asdict(), **changed, "reached": self.is_reached(finding)}

    def as_text(self, unfolded: bool = False) -> str:
        reached = [each for each in self.findings if self.is_reached(each)]
        others = [each for each in self.findings if not self.is_reached(each)]
        sections = [self._heading(), *_in_full(reached)]
        if others and self.entry is not None:
            title = "What {} does not reach".format(self.entry.script)
            if unfolded:
                sections += [iter([title + ":"]), *_in_full(others)]
            else:
                sections.append(_folded(title + " (--all lists it):", others))
        sections.append("{}: not checked: {}".format(place_of(each), each.reason) for each in self.scan.problems)
        sections += [self._summary(reached), self._next_steps(reached)]
        return "\n\n".join(filter(None, ("\n".join(lines) for lines in sections)))

    def _heading(self) -> Iterator[str]:
        versions = self.target.versions
        around = ", ".join(name + " " + versions[name] for name in ("python", "numpy", "librosa"))
        origin = "installed, or else of its time" if self.target.installed else "of its time"
        yield "Target: torch {}, with {} ({})".format(versions["torch"], around, origin)
        if not self.authors:
            yield "Written for: not known. If you know, pass --written-for."
        for number, each in enumerate(self.authors):
            label = "Written for:" if number == 0 else " " * len("Written for:")
            source = " (from {})".format(each.source) if each.source else ""
            yield "{} {} {}{}".format(label, each.library, each.release, source)

    def _summary(self, reached: Sequence[Finding]) -> Iterator[str]:
        files, lines = _count(self.scan.files, "file"), _count(self.scan.lines, "line")
        others = len(self.findings) - len(reached)
        elsewhere = "; {} not reached".format(others) if others else ""
        yield "Checked {} ({}): {}{}.".format(files, lines, _counts(reached) or "no sure finding", elsewhere)
        if self.cuda:
            first = next(filter(self.is_reached, self.cuda), self.cuda[0])
            text = "CUDA is hard-coded in {}, such as {}. That is a fault only without a GPU: for that, add {}."
            yield text.format(_count(len(self.cuda), "place"), place_of(first), NO_GPU)
        if any(each.options == "--trust" for each in reached):
            yield "If a checkpoint holds classes, the run stops there and names the module to trust."

    def _next_steps(self, reached: Sequence[Finding]) -> Iterator[str]:
        if self.saved:
            yield self.saved
        elif self.needs_a_declaration:
            yield "Keep the author's releases for every run with:"
            yield "    " + typed("torchcompat", "check", as_argument(self.folder), "--save")
        if self.install:
            yield "Install what it needs with:"
            yield "    " + self.install
        needs_edit = any(each.verdict == EDIT and not each.when for each in reached)
        if self.entry is None:
            yield "It has no script to start. Put this before your own:"
        else:
            yield "Make the edits that are needed, then run:" if needs_edit else "Run it with:"
        yield "    " + self.command


def _in_full(findings: Sequence[Finding]) -> List[Iterator[str]]:
    """A section for each kind."""
    missing = [each for each in findings if each.verdict == INSTALL]
    not_restored = [each for each in findings if each.code == MAY_CHANGE]
    rest = [each for each in findings if each.verdict != INSTALL and each.code != MAY_CHANGE]
    certain, possible = [each for each in rest if not each.when], [each for each in rest if each.when]
    return [_certain(certain), _missing(missing), _possible(possible), _not_restored(not_restored)]


def _certain(findings: Sequence[Finding]) -> Iterator[str]:
    for each in findings:
        options = " ({})".format(_option(each) or "torchcompat run") if each.verdict in (OPTION, SILENT) else ""
        yield "{}: {} [{}]: {}{}".format(place_of(each), each.subject, each.code, _TITLES[each.verdict], options)
        yield "    edit: " + each.edit


def _missing(findings: Sequence[Finding]) -> Iterator[str]:
    """A package is named once, however many files import it."""
    groups: Dict[str, List[Finding]] = {}
    for each in sorted(findings, key=lambda each: bool(each.when)):
        groups.setdefault(each.edit, []).append(each)
    for edit, (first, *others) in groups.items():
        when = ", which matters only if " + first.when if first.when else ""
        yield "{}: {} [{}]: {}{}".format(place_of(first), first.subject, first.code, _TITLES[INSTALL], when)
        yield "    " + edit + (" (also for {})".format(_count(len(others), "other import")) if others else "")


def _possible(findings: Sequence[Finding]) -> Iterator[str]:
    for kind, members in _by_kind(findings).items():
        options = " ({})".format(_option(kind)) if kind.options else ""
        yield "Only if {}:".format(kind.when)
        yield "  {} [{}]: {}{}".format(kind.subject, kind.code, _TITLES[kind.verdict], options)
        yield "    edit: " + kind.edit
        yield from ("    " + place_of(each) for each in members)


def _not_restored(findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        yield "May change results, and no declaration restores it:"
    for kind, members in _by_kind(findings).items():
        yield "  {}, if {}".format(kind.subject, kind.when)
        yield "    edit: " + kind.edit
        yield from ("    " + place_of(each) for each in members)


def _folded(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    """A line for each file."""
    by_file: Dict[str, List[Finding]] = {}
    for each in findings:
        by_file.setdefault(each.file, []).append(each)
    yield title
    for file, members in by_file.items():
        absent = dict.fromkeys(each.subject for each in members if each.code == "not-installed")
        yield "  {}: {}{}".format(file, _counts(members), " (lacks {})".format(", ".join(absent)) if absent else "")


def _by_kind(findings: Sequence[Finding]) -> Dict[Finding, List[Finding]]:
    groups: Dict[Finding, List[Finding]] = {}
    for each in findings:
        groups.setdefault(each._replace(file="", cell=None, line=0), []).append(each)
    return groups


def _option(finding: Finding) -> str:
    """The heading has the author's releases, so a line need not repeat them all."""
    return "--written-for" if finding.verdict == SILENT and "," in finding.options else finding.options


def _counts(findings: Sequence[Finding]) -> str:
    verdicts = [each.verdict for each in findings if not each.when]
    counts = ["{} {}".format(verdicts.count(each), title) for each, title in _TITLES.items() if each in verdicts]
    possible = len(findings) - len(verdicts)
    return ", ".join(counts + (["{} under a condition".format(possible)] if possible else []))


def _count(number: int, noun: str) -> str:
    return "{:,} {}{}".format(number, noun, "s" * (number != 1))
