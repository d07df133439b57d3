"""The result, for people and for programs."""

import json
import os
from typing import Any, Dict, Iterator, List, Optional, Sequence

from torchcompat.cli.advice import as_argument, to_install_all, typed
from torchcompat.source import layout
from torchcompat.source.era import Era

from .rules import EDIT, FIXED, INSTALL, NO_GPU, OPTION, SILENT
from .scan import Finding, Scan
from .target import Target

_TITLES = {
    FIXED: "fixed by the import",
    OPTION: "needs an option",
    SILENT: "silently changed meaning",
    EDIT: "needs an edit",
    INSTALL: "needs an install",
}


class Report:
    def __init__(self, scan: Scan, target: Target, era: Optional[Era], paths: Sequence[str], start: List[str]):
        self.scan, self.target, self.era = scan, target, era
        #: Hard-coded CUDA, where the target may have a GPU and it is no fault.
        self.cuda = [each for each in scan.findings if target.gpu and each.options == NO_GPU]
        self.findings = [
            each for each in scan.findings if (each.options != NO_GPU if target.gpu else "on a GPU" not in each.when)
        ]
        self.certain = [each for each in self.findings if not each.when]
        self.command = self._command(start)
        wanted = any(each.verdict == INSTALL or each.edit.startswith("pip install") for each in self.findings)
        folder = paths[0] if os.path.isdir(paths[0]) else layout.repository_of(paths[0])
        self.install = to_install_all(as_argument(folder)) if wanted else None

    def _command(self, start: List[str]) -> str:
        values: Dict[str, List[str]] = {}
        # A guess at the era would change what working code does, so it takes a sure finding.
        for finding in self.findings:
            if finding.options and not (finding.when and finding.verdict == SILENT):
                option, value = finding.options.split()
                values.setdefault(option, []).extend(value.split(","))
        words = ["torchcompat", "run"]
        for option in sorted(values):
            words += [option, ",".join(sorted(set(values[option])))]
        return typed(*words, *start)

    def as_json(self) -> str:
        content = {
            "target": {"versions": self.target.versions, "installed": self.target.installed, "gpu": self.target.gpu},
            "written_for": self.era and self.era._asdict(),
            "files": self.scan.files,
            "lines": self.scan.lines,
            "findings": [_fields(each) for each in self.findings],
            "hard_coded_cuda": [_fields(each) for each in self.cuda],
            "unread": [each._asdict() for each in self.scan.problems],
            "install": self.install,
            "command": self.command,
        }
        return json.dumps(content, indent=2)

    def as_text(self) -> str:
        unread = ["{}: not checked: {}".format(_where(each), each.reason) for each in self.scan.problems]
        sections = [self._heading(), self._certain(), self._missing(), self._possible(), unread, self._summary()]
        return "\n\n".join(filter(None, ("\n".join(lines) for lines in sections)))

    def _heading(self) -> Iterator[str]:
        versions = self.target.versions
        around = ", ".join(name + " " + versions[name] for name in ("python", "numpy", "librosa"))
        origin = "installed, or else of its time" if self.target.installed else "of its time"
        yield "Target: torch {}, with {} ({})".format(versions["torch"], around, origin)
        if self.era is None:
            yield "Written for: not known. If you know, pass --written-for."
        else:
            guessed = " (a guess, from {})".format(self.era.source) if self.era.source else ""
            yield "Written for: torch " + self.era.release + guessed

    def _certain(self) -> Iterator[str]:
        for each in self.certain:
            options = " ({})".format(each.options or "torchcompat run") if each.verdict in (OPTION, SILENT) else ""
            if each.verdict != INSTALL:
                yield "{}: {} [{}]: {}{}".format(_where(each), each.subject, each.code, _TITLES[each.verdict], options)
                yield "    edit: " + each.edit

    def _missing(self) -> Iterator[str]:
        """A package is named once, however many files import it."""
        groups: Dict[str, List[Finding]] = {}
        for each in sorted(self.findings, key=lambda each: bool(each.when)):
            if each.verdict == INSTALL:
                groups.setdefault(each.edit, []).append(each)
        for edit, (first, *others) in groups.items():
            when = ", which matters only if " + first.when if first.when else ""
            yield "{}: {} [{}]: {}{}".format(_where(first), first.subject, first.code, _TITLES[INSTALL], when)
            yield "    " + edit + (" (also for {})".format(_count(len(others), "other import")) if others else "")

    def _possible(self) -> Iterator[str]:
        groups: Dict[Finding, List[Finding]] = {}
        for each in self.findings:
            if each.when and each.verdict != INSTALL:
                groups.setdefault(each._replace(file="", cell=None, line=0), []).append(each)
        for kind, members in groups.items():
            options = " ({})".format(kind.options) if kind.options else ""
            yield "Only if {}:".format(kind.when)
            yield "  {} [{}]: {}{}".format(kind.subject, kind.code, _TITLES[kind.verdict], options)
            yield "    edit: " + kind.edit
            yield from ("    " + _where(each) for each in members)

    def _summary(self) -> Iterator[str]:
        counts = [(sum(each.verdict == verdict for each in self.certain), title) for verdict, title in _TITLES.items()]
        found = ", ".join("{} {}".format(*count) for count in counts if count[0]) or "no sure finding"
        possible = len(self.findings) - len(self.certain)
        more = "; {} under a condition".format(possible) if possible else ""
        files, lines = _count(self.scan.files, "file"), _count(self.scan.lines, "line")
        yield "Checked {} ({}): {}{}.".format(files, lines, found, more)
        if self.cuda:
            text = "CUDA is hard-coded in {}, such as {}. That is a fault only without a GPU: for that, add {}."
            yield text.format(_count(len(self.cuda), "place"), _where(self.cuda[0]), NO_GPU)
        if "MODULE" in self.command:
            yield "MODULE stands for the module that defines the checkpoint's classes."
        if self.install:
            yield "Install what it needs with:"
            yield "    " + self.install
        needs_edit = any(each.verdict == EDIT for each in self.certain)
        yield "Make the edits that are needed, then run:" if needs_edit else "Run it with:"
        yield "    " + self.command


def _count(number: int, noun: str) -> str:
    return "{:,} {}{}".format(number, noun, "s" * (number != 1))


def _where(item: Any) -> str:
    cell = ":cell {}".format(item.cell) if item.cell else ""
    return item.file + cell + (":{}".format(item.line) if item.line else "")


def _fields(finding: Finding) -> Dict[str, Any]:
    return {**finding._asdict(), "when": finding.when or None, "options": finding.options.split()}
