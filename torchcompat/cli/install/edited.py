"""Copies of the files that a plan takes away and that the user has edited, since no index has those."""

import os
import shutil
import tempfile
from datetime import date
from pathlib import Path
from typing import Dict

from .commit import RECORDS
from .plan import Plan

FOLDER = RECORDS / "edited"


def stage_copies(plan: Plan, workspace: Path) -> Dict[str, Path]:
    """Each staged copy, by the path that the commit is to give it. Every install has a folder of its own."""
    staged = Path(tempfile.mkdtemp(prefix="{}-".format(date.today()), dir=workspace))
    copies = {}
    for old in (old for new in plan.arriving() for old in plan.environment.replaced_by(new.name)):
        for file in old.edited_files():
            if Path(os.path.normpath(old.site / file)) in plan.difference.removed:
                copy = staged / file.replace("../", "")  # A script lies outside site-packages.
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(old.site / file, copy)
                copies[str(FOLDER / copy.relative_to(workspace))] = copy
    return copies
