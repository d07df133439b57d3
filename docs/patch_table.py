"""Rewrite the table in patches.md from the patch records: python -m docs.patch_table"""

import re
from pathlib import Path

import torchcompat

PAGE = Path(__file__).with_name("patches.md")


def updated(page):
    rows = ["| Patch | Group | Releases | Error | Fix |", "| --- | --- | --- | --- | --- |"]
    for patch in torchcompat._registry.patches:
        errors = "<br>".join(("`` {} ``" if "`" in text else "`{}`").format(text) for text in patch.errors)
        fix = ("" if patch.default else "**Opt-in:** ") + patch.fix.replace("_", "\\_")
        releases = patch.releases if patch.library in ("torch", None) else "{} {}".format(patch.library, patch.releases)
        rows.append("| `{}` | `{}` | {} | {} | {} |".format(patch.name, patch.group, releases, errors, fix))
    return re.sub(r"(?s)(<!-- table -->\n).*(<!-- end -->)", lambda m: m[1] + "\n".join(rows) + "\n" + m[2], page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
