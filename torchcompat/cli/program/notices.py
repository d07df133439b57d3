"""The line that `run` prints when a declared release first changes the result of a call."""

import re
from typing import Dict

from torchcompat.engine import record, settings

from .ending import print_to_stderr
from .folder import SharedFolder


def start(folder: SharedFolder) -> None:
    """From now on, print each notice once in the whole run."""
    seen: Dict[str, bool] = {}

    def notify(subject: str, library: str, fix: str) -> bool:
        declaration = None if subject in seen else record.declaration_of(library)
        if declaration is not None:
            seen[subject] = True
            file_name = re.sub(r"\W", "_", subject)[:200]
            if folder.is_first_to_say(file_name):
                print_to_stderr(_notice(library, fix, declaration))
        return True

    # This is the mark of `torch.compiler.assume_constant_result`. Dynamo then calls it without tracing it.
    setattr(notify, "_dynamo_marked_constant", True)

    def observe(patch: record.Patch, note: str) -> None:
        # A patch that restores several meanings says in the note which one it was, and each gets its own notice.
        if patch.follows == settings.WRITTEN_FOR_VARIABLE:
            notify(patch.name + note, patch.folder, note or patch.fix)

    record.observers.append(observe)


def _notice(library: str, fix: str, declaration: record.Declaration) -> str:
    from .firings import site_of

    site = site_of("")
    text = "torchcompat: {}:{}: as in {} {}, declared by {}: {}\n"
    return text.format(site.file, site.line, library, declaration.release, declaration.source, fix)
