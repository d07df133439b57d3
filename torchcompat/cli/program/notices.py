"""The line that `run` prints when a declared release first changes the result of a call."""

import re
from typing import Dict

from torchcompat.engine import record, settings

from .ending import say
from .folder import Folder


def tell_of_each(folder: Folder) -> None:
    told: Dict[str, bool] = {}

    def tell(name: str, library: str, fix: str) -> bool:
        declaration = None if name in told else record.declaration_of(library)
        if declaration is not None:
            told[name] = True
            if folder.is_first_to_say(re.sub(r"\W", "_", name)[:200]):
                say(_line(library, fix, declaration))
        return True

    # What `torch.compiler.assume_constant_result` does: dynamo calls it as it traces, and does not read it.
    setattr(tell, "_dynamo_marked_constant", True)

    def observe(patch: record.Patch, note: str) -> None:
        if patch.follows == settings.WRITTEN_FOR_VARIABLE:
            tell(patch.name + note, patch.folder, note or patch.fix)  # A patch with several meanings notes which.

    record.observers.append(observe)


def _line(library: str, fix: str, declaration: record.Declaration) -> str:
    from .firings import site_of

    site = site_of("")
    text = "torchcompat: {}:{}: as in {} {}, declared by {}: {}\n"
    return text.format(site.file, site.line, library, declaration.release, declaration.source, fix)
