"""Rewrite the table in patches.md from the patch records: python -m docs.patch_table"""

import re
from pathlib import Path

import torchcompat

PAGE = Path(__file__).with_name("patches.md")


def _row(patch):
    errors = "<br>".join(("`` {} ``" if "`" in text else "`{}`").format(text) for text in patch.errors)
    # Outside code, Markdown would read underscores as emphasis. Inside, it would show the backslash.
    fix = re.sub(r"`[^`]*`|_", lambda match: "\\_" if match[0] == "_" else match[0], patch.fix)
    releases = str(patch.releases)
    if patch.library not in ("torch", None) and releases != "all":
        releases = "{} {}".format(patch.library, releases)
    cells = ["`{}`".format(patch.name), "`{}`".format(patch.group), releases, errors]
    cells.append(fix if patch.default else "**Opt-in:** " + fix)
    return "| {} |".format(" | ".join(cell.replace("|", "\\|") for cell in cells))


def updated(page):
    rows = ["| Patch | Group | Releases | Error | Fix |", "| --- | --- | --- | --- | --- |"]
    rows += map(_row, torchcompat.patches.registry.patches)
    return re.sub(r"(?s)(<!-- table -->\n).*(<!-- end -->)", lambda m: m[1] + "\n".join(rows) + "\n" + m[2], page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
