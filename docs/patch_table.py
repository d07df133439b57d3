"""Rewrite the table in patches.md from the patch records: python -m docs.patch_table"""

import re
from pathlib import Path

from torchcompat.patches import PATCHES

PAGE = Path(__file__).with_name("patches.md")


def updated(page):
    rows = ["| Patch | Group | Releases | Error | Fix |", "| --- | --- | --- | --- | --- |"]
    for patch in PATCHES:
        errors = "<br>".join(("`` {} ``" if "`" in text else "`{}`").format(text) for text in patch.errors)
        fix = ("" if patch.default else "**Opt-in:** ") + patch.fix.replace("_", "\\_")
        rows.append("| `{}` | `{}` | {} | {} | {} |".format(patch.name, patch.group, patch.releases, errors, fix))
    return re.sub(r"(?s)(<!-- table -->\n).*(<!-- end -->)", lambda m: m[1] + "\n".join(rows) + "\n" + m[2], page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
