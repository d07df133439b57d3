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
#: They come with `try: import torchcompat`.
_AROUND_US = {"try", "except", "ImportError", "ModuleNotFoundError", "Exception", "pass"}


def of_repository(folder: Path, lists: Sequence[Path]) -> Optional[Tuple[str, str]]:
    """The day, and what tells it. None without git. A README is often edited years after the code last ran."""
    folder = folder.resolve()
    listed = [each.resolve() for each in lists if not (kinds.is_instructions(str(each)) or each.suffix == ".ipynb")]
    named = [":(literal)" + each.relative_to(folder).as_posix() for each in listed if folder in each.parents]
    try:
        for code in "*.py", "*.ipynb":
            paths = [":(glob)**/" + code, *named, ":(exclude,glob)**/torchcompat/**"]
            commits = _git(
                folder, "rev-list", "--timestamp", "--no-merges", "-n", str(_MOST_COMMITS), "HEAD", "--", *paths
            )
            for stamp, commit in map(str.split, commits.splitlines()):
                if not _only_adds_us(_git(folder, "diff-tree", "-p", "-U0", "--root", commit, "--", *paths)):
                    return str(datetime.fromtimestamp(int(stamp), timezone.utc).date()), "the last commit to its code"
    except (OSError, subprocess.CalledProcessError):
        pass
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
    """The words of each, but for comments."""
    lines = [line[1:] for line in diff.splitlines() if line.startswith(sign) and not line.startswith(sign * 3 + " ")]
    text = _US.sub("torchcompat", "\n".join(re.sub(r"(^|\s)#.*", "", line) for line in lines))
    tokens = (re.findall(r"\w+|[-+*/%<>=!~&|^]", line) for line in text.splitlines())
    return [words for words in ([word for word in each if word not in _AROUND_US] for each in tokens) if words]
