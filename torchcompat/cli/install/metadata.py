"""What we change in the dist-info of a staged package, just before the commit."""

import csv
from pathlib import Path
from typing import Dict, Set

from .environment import SITE
from .package import BORROWED, Package, relative_to


def finish(package: Package, omitted: Set[str]) -> Dict[str, Path]:
    """The result is each staged file that this writes, by its target.

    Its RECORD loses the `omitted` files, since uninstalling it must not take away what another package put there.
    It also differs from the one that uv writes, so a recovery can tell that the user has installed the same release.
    """
    record = next(package.site.glob("*.dist-info/RECORD"))
    texts = {"INSTALLER": "torchcompat\n"}
    if omitted:
        texts[BORROWED] = "\n".join(sorted(omitted))
    written = {"{}/{}".format(record.parent.name, name): text for name, text in texts.items()}
    rows = [row for row in csv.reader(record.read_text(encoding="utf-8").splitlines()) if row]
    rows = [row for row in rows if relative_to(package.site, row[0]) not in omitted and row[0] not in written]
    for name, text in written.items():
        _without_link(package.site / name).write_text(text, encoding="utf-8")
        rows.append([name, "", ""])
    with open(_without_link(record), "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return {str(SITE / name): package.site / name for name in written}


def _without_link(path: Path) -> Path:
    """A staged file may be a link to uv's cache."""
    if path.exists():
        path.unlink()
    return path
