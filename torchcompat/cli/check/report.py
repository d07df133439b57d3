"""The result, for people and for programs."""

import json
import os
from typing import Any, Dict, Iterable, Iterator, List, Optional, Sequence, Set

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
_PLURAL_TITLES = {OPTION: "need an option", EDIT: "need an edit", INSTALL: "need an install"}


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
        self.scan = scan
        self.target = target
        self.authors = authors
        self.entry = entry
        self.folder = folder
        self._named_files = {os.path.normpath(path) for path in paths}
        if target.gpu:
            # Hard-coded CUDA is no fault on such a target, so it is only counted.
            self.cuda = [each for each in scan.findings if each.options == NO_GPU]
            self.findings = [each for each in scan.findings if each.options != NO_GPU]
        else:
            self.cuda = []
            self.findings = [each for each in scan.findings if "on a GPU" not in each.when]
        self.certain = [each for each in self.findings if not each.when]
        #: Whether a line gives other numbers than its author got, until the author's releases are declared.
        self.needs_a_declaration = any(map(self._needs_the_authors_releases, self.findings))
        #: The `torchcompat run` command. Without an entry script it ends with its options.
        self.words = ["torchcompat", "run"] + self._options() + (entry.words if entry else [])
        lacks_a_package = any(each.verdict == INSTALL or each.edit.startswith("pip install") for each in self.findings)
        #: The `torchcompat install` command, if there is something to install.
        self.install = to_install_all(as_argument(folder)) if lacks_a_package else None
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

    def _written_for_value(self) -> str:
        return ",".join(release.value for release in self.authors)

    def _needs_the_authors_releases(self, finding: Finding) -> bool:
        """Where those are unknown, a finding suggests some release. Such a suggestion stays out of the command."""
        return finding.verdict == SILENT and finding.options == "--written-for " + self._written_for_value()

    def _options(self) -> List[str]:
        """The options of `run` that the findings ask for, each once and with all its values."""
        values: Dict[str, Set[str]] = {}
        for finding in self.findings:
            option, _, value = finding.options.partition(" ")
            if not value or finding.verdict == SILENT:
                continue
            # Trust lets a checkpoint run code, so it goes no further than this script needs.
            if option != "--trust" or self.is_reached(finding):
                values.setdefault(option, set()).update(value.split(","))
        words = []
        for option in sorted(values):
            words += [option, ",".join(sorted(values[option]))]
        if self.needs_a_declaration:
            words += ["--written-for", self._written_for_value()]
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
        fields = finding._asdict()
        fields["when"] = finding.when or None
        fields["options"] = finding.options.split()
        fields["reached"] = self.is_reached(finding)
        return fields

    def as_text(self, list_all: bool = False) -> str:
        reached = [each for each in self.findings if self.is_reached(each)]
        not_reached = [each for each in self.findings if not self.is_reached(each)]
        sections: List[Iterable[str]] = [self._heading(), *_full_sections(reached)]
        if not_reached and self.entry is not None:
            title = "What {} does not reach".format(self.entry.script)
            if list_all:
                sections += [[title + ":"], *_full_sections(not_reached)]
            else:
                sections.append(_one_line_per_file(title + " (--all lists it):", not_reached))
        sections.append(["{}: not checked: {}".format(place_of(each), each.reason) for each in self.scan.problems])
        sections += [self._summary(reached), self._next_steps(reached)]
        paragraphs = ["\n".join(lines) for lines in sections]
        return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)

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
        yield "Checked {} ({}): {}{}.".format(files, lines, _count_verdicts(reached) or "no sure finding", elsewhere)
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


def _full_sections(findings: Sequence[Finding]) -> List[Iterator[str]]:
    """The lines of each section, in the order in which they are shown. Each finding is in one of them."""
    missing = [each for each in findings if each.verdict == INSTALL]
    not_restored = [each for each in findings if each.code == MAY_CHANGE]
    rest = [each for each in findings if each.verdict != INSTALL and each.code != MAY_CHANGE]
    certain = [each for each in rest if not each.when]
    possible = [each for each in rest if each.when]
    return [
        _certain_section(certain),
        _install_section(missing),
        _conditional_section(possible),
        _not_restored_section(not_restored),
    ]


def _certain_section(findings: Sequence[Finding]) -> Iterator[str]:
    for each in findings:
        options = " ({})".format(_short_option(each) or "torchcompat run") if each.verdict in (OPTION, SILENT) else ""
        yield "{}: {} [{}]: {}{}".format(place_of(each), each.subject, each.code, _TITLES[each.verdict], options)
        yield "    edit: " + each.edit


def _install_section(findings: Sequence[Finding]) -> Iterator[str]:
    """A package is named once, however many files import it."""
    groups: Dict[str, List[Finding]] = {}
    for each in sorted(findings, key=lambda each: bool(each.when)):
        groups.setdefault(each.edit, []).append(each)
    for edit, (first, *others) in groups.items():
        when = ", which matters only if " + first.when if first.when else ""
        yield "{}: {} [{}]: {}{}".format(place_of(first), first.subject, first.code, _TITLES[INSTALL], when)
        also = " (also for {})".format(_count(len(others), "other import")) if others else ""
        yield "    " + edit + also


def _conditional_section(findings: Sequence[Finding]) -> Iterator[str]:
    for kind, members in _group_alike(findings).items():
        options = " ({})".format(_short_option(kind)) if kind.options else ""
        yield "Only if {}:".format(kind.when)
        yield "  {} [{}]: {}{}".format(kind.subject, kind.code, _TITLES[kind.verdict], options)
        yield "    edit: " + kind.edit
        yield from ("    " + place_of(each) for each in members)


def _not_restored_section(findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        yield "May change results, and no declaration restores it:"
    for kind, members in _group_alike(findings).items():
        yield "  {}, if {}".format(kind.subject, kind.when)
        yield "    edit: " + kind.edit
        yield from ("    " + place_of(each) for each in members)


def _one_line_per_file(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    by_file: Dict[str, List[Finding]] = {}
    for each in findings:
        by_file.setdefault(each.file, []).append(each)
    yield title
    for file, members in by_file.items():
        absent = dict.fromkeys(each.subject for each in members if each.code == "not-installed")
        lacks = " (lacks {})".format(", ".join(absent)) if absent else ""
        yield "  {}: {}{}".format(file, _count_verdicts(members), lacks)


def _group_alike(findings: Sequence[Finding]) -> Dict[Finding, List[Finding]]:
    """Groups of findings that differ only in their location. Each key is a finding without one."""
    groups: Dict[Finding, List[Finding]] = {}
    for each in findings:
        groups.setdefault(each._replace(file="", cell=None, line=0), []).append(each)
    return groups


def _short_option(finding: Finding) -> str:
    """The heading has the author's releases, so a line need not repeat them all."""
    return "--written-for" if finding.verdict == SILENT and "," in finding.options else finding.options


def _count_verdicts(findings: Sequence[Finding]) -> str:
    """A text such as "5 fixed by the import, 1 under a condition"."""
    certain = [finding.verdict for finding in findings if not finding.when]
    counts = []
    for verdict, title in _TITLES.items():
        number = certain.count(verdict)
        if number:
            counts.append("{} {}".format(number, title if number == 1 else _PLURAL_TITLES.get(verdict, title)))
    conditional = len(findings) - len(certain)
    if conditional:
        counts.append("{} under a condition".format(conditional))
    return ", ".join(counts)


def _count(number: int, noun: str) -> str:
    return "{:,} {}".format(number, noun if number == 1 else noun + "s")
