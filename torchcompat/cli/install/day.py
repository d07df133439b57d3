"""The author's day, from git: that of the last commit to the code or its requirements."""

import re
import subprocess
from datetime import datetime, timezone
from pathlib import Path
from typing import List, Optional, Sequence, Tuple

from torchcompat.source import lists as kinds

#: No more commits are passed over.
_MOST_COMMITS = 50
#: With a call's arguments, which may take several lines.
_US = re.compile(r"torchcompat[\w.-]*(\([^()]*\))?", re.IGNORECASE)
_WORD_OR_OPERATOR = re.compile(r"\w+|[-+*/%<>=!~&|^]")
#: They come with `try: import torchcompat`.
_AROUND_US = {"try", "except", "ImportError", "ModuleNotFoundError", "Exception", "pass"}


def of_repository(folder: Path, lists: Sequence[Path]) -> Optional[Tuple[str, str]]:
    """The day, and what tells it. None without git. A README is often edited years after the code last ran."""
    folder = folder.resolve()
    list_patterns = []
    for path in lists:
        is_prose = kinds.is_instructions(str(path)) or path.suffix == ".ipynb"
        if not is_prose and folder in path.resolve().parents:
            list_patterns.append(":(literal)" + path.resolve().relative_to(folder).as_posix())
    try:
        for code in "*.py", "*.ipynb":
            day = _last_day(folder, [":(glob)**/" + code, *list_patterns, ":(exclude,glob)**/torchcompat/**"])
            if day:
                return day, "the last commit to its code"
    except (OSError, subprocess.CalledProcessError):
        pass
    return None


def _last_day(folder: Path, patterns: List[str]) -> Optional[str]:
    """That of the last commit to these files that does more than add us."""
    options = ["--timestamp", "--no-merges", "-n", str(_MOST_COMMITS)]
    for line in _git(folder, "rev-list", *options, "HEAD", "--", *patterns).splitlines():
        timestamp, commit = line.split()
        diff = _git(folder, "diff-tree", "-p", "-U0", "--root", commit, "--", *patterns)
        if not _only_adds_us(diff):
            return str(datetime.fromtimestamp(int(timestamp), timezone.utc).date())
    return None


def _git(folder: Path, *words: str) -> str:
    done = subprocess.run(["git", *words], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True)
    return done.stdout.decode(errors="replace")


def _only_adds_us(diff: str) -> bool:
    """Whether it names us, and every other word of code stays as it was."""
    removed, added = _changed_lines(diff, "-"), _changed_lines(diff, "+")
    ours = [words for words in added + removed if "torchcompat" in words]

    def others(lines: List[List[str]]) -> List[List[str]]:
        # `import torch` that became `import torchcompat, torch` is no other change.
        return sorted(words for words in lines if not any(set(words) <= set(each) for each in ours))

    return bool(ours) and others(added) == others(removed)


def _changed_lines(diff: str, sign: str) -> List[List[str]]:
    """The words and operators of each line that is added ("+") or removed ("-"), but for comments."""
    file_header = sign * 3 + " "
    lines = [line[1:] for line in diff.splitlines() if line.startswith(sign) and not line.startswith(file_header)]
    code = "\n".join(re.sub(r"(^|\s)#.*", "", line) for line in lines)
    changed = []
    for line in _US.sub("torchcompat", code).splitlines():
        words = [word for word in _WORD_OR_OPERATOR.findall(line) if word not in _AROUND_US]
        if words:
            changed.append(words)
    return changed
