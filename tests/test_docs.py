from docs.patch_table import PAGE, updated
from torchcompat.patches import PATCHES


def test_patch_table_follows_the_records():
    page = PAGE.read_text(encoding="utf-8")
    assert page == updated(page), "run: python -m docs.patch_table"
    assert all("| `{}` |".format(patch.name) in page for patch in PATCHES)
