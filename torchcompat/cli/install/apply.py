"""Carrying a plan out, in rounds: install, test the imports, repair the plan. A failure puts everything back."""

import re
from typing import Callable, Dict, List, Sequence, Tuple

from .choice import Ask, Choice
from .contents import BUILD, OTHER_WHEEL, URL, WHEEL, Reader
from .environment import Journal
from .errors import InstallError
from .index import Index
from .plan import Plan
from .project import name_of
from .proof import SYSTEM_LIBRARY, Failure, failures, further, repair
from .uv import Uv, say

ROUNDS = 12
#: What a build's output says, and what the user must then install.
_BUILD_NEEDS = [
    (r"Python\.h: No such file", "Python's headers, such as Debian's python3-dev"),
    (r"fatal error: '?([\w./-]+\.h)'?(?:: No such| file not found)", r"the system library that has \1"),
    (r"No such file or directory: '(\S*(?:cc|\+\+|clang))'|command '\S+' failed: No such|Visual C\+\+ [\d.]+ or",
     "a C and C++ compiler, such as Debian's build-essential"),
    (r"can't find Rust compiler", "a Rust compiler"),
    (r"Git executable not found", "git"),
]  # fmt: skip


class Installer:
    def __init__(self, uv: Uv, index: Index, reader: Reader, journal: Journal, make: Callable[[List[Ask]], Plan]):
        self._uv, self._index, self._reader, self._journal, self._make = uv, index, reader, journal, make

    def run(self, plan: Plan, repairs: List[Ask]) -> Tuple[Plan, List[Failure]]:
        """The last plan, and the imports that still fail but need not stop anyone. It adds to `repairs`."""
        try:
            return self._rounds(plan, repairs)
        except (Exception, KeyboardInterrupt) as error:
            if self._journal.before:
                self._journal.put_back(self._journal.before)
                self._journal.close()
                say("The packages that were here before are back.")
            raise error

    def _rounds(self, plan: Plan, repairs: List[Ask]) -> Tuple[Plan, List[Failure]]:
        project = plan.project
        for last in [False] * ROUNDS + [True]:
            added = self._install(plan)
            is_built = not added
            # Now a build has told what its package requires.
            plan = self._make(repairs) if is_built and plan.changes else plan
            if is_built and plan.changes and not last:
                continue
            if is_built:
                say("Importing what the code uses")
                found = list(failures(sorted(project.imports), self._uv))
                added = list(filter(None, (repair(each, plan, self._index) for each in found)))
            if last and not is_built:
                raise InstallError(added[0].by)
            if last or not added:
                break
            for ask in {name_of(ask.requirement): ask for ask in added}.values():
                say("  Trying {}: {}".format(ask.requirement, ask.by))
                repairs.append(ask)
            plan = self._make(repairs)
        listed = [each for each in found if project.imports[each.path] not in project.unlisted]
        _refuse([each for each in listed if set(each.packages) & set(plan.choices)])
        self._journal.put_back(set(self._journal.before) - set(plan.choices))
        return plan, found

    def _install(self, plan: Plan) -> List[Ask]:
        """The repairs for the packages that did not build."""
        changes: Dict[str, Choice] = plan.changes
        if not changes:
            return []
        # Only what a kill left half done needs --reinstall, with which uv passes over its cache.
        flags = ["--no-deps"] + ["--reinstall"] * bool(self._journal.unfinished)
        self._journal.begin(changes)
        lines = [str(each.release) for each in changes.values() if each.how == WHEEL]
        lines += [self._reader.retagged(each.release) for each in changes.values() if each.how == OTHER_WHEEL]
        if lines:
            self._uv.pip("install", lines, "--no-build", *flags)
        built = [each for each in changes.values() if each.how in (BUILD, URL)]
        moves = [ask for each in built for ask in self._build(each, plan, flags)]
        self._journal.done()
        return moves

    def _build(self, choice: Choice, plan: Plan, flags: List[str]) -> List[Ask]:
        name = choice.release.name
        line = "{} @ {}".format(name, choice.url) if choice.url else str(choice.release)
        if choice.url:  # A later round may add one that the plan did not show.
            say("  Fetching " + line)
        # An old setup.py may import pkg_resources, or what is installed, such as torch, without saying so.
        isolated = "--build-constraints", self._uv.file(["setuptools<81"])
        errors = []
        for options in (isolated, ("--no-build-isolation",)):
            try:
                self._uv.pip("install", [line], *flags, *options)
                return []
            except InstallError as error:
                errors.append(str(error))
            for pattern, need in _BUILD_NEEDS:
                match = re.search(pattern, errors[-1])
                if match and not match.group().startswith(("fatal error: longintrepr", "fatal error: numpy")):
                    text = "{} has to be built, which needs {}. Install that, and run this again."
                    raise InstallError(text.format(line, match.expand(need)))
        move = None if choice.url else further(name, plan, self._index, line + " does not build here", to_newest=True)
        if move is None:
            text = "{} does not build here. An older Python may have a wheel of it. The build ended with:\n{}"
            raise InstallError(text.format(line, "\n".join(errors[0].splitlines()[-20:])))
        return [move]


def _refuse(broken: Sequence[Failure]) -> None:
    for failure in broken:
        step = "No release that we tried cures it. Try another day with --as-of, or an older Python."
        if SYSTEM_LIBRARY.search(failure.error):
            step = "Install the system library that it names, and run this again."
        raise InstallError(
            "`import {}` fails in {}: {}\n{}".format(failure.path, failure.packages[0], failure.error, step)
        )
