"""How the faults in the tables look in source."""

from typing import Iterator

from torchcompat.engine.removed_names import resolve
from torchcompat.patches.librosa import tables as librosa_tables
from torchcompat.source.patterns import Call, Name, Pattern


def retired_names(library: str) -> Iterator[Pattern]:
    for home, table in resolve(".{}.tables.NAMES".format(library)).items():
        for since, names in table.items():
            for name, new in names.items():
                edit = "" if new.startswith(".") else "write " + new
                # NumPy 2 has these two again.
                before = "2.0" if home == "numpy" and name in ("bool", "long") else None
                yield Name("{}.{}".format(home, name), since=since, before=before, edit=edit)


def librosa_arguments() -> Iterator[Pattern]:
    for package, orders in librosa_tables.ORDERS.items():
        for name, order in orders.items():
            home = {"core": "{,core.}", "feature": "feature.{,inverse.}"}.get(package, package + ".")
            path, words = "librosa." + home + name, order.split()
            star = words.index("*")
            edit = "pass by keyword, from {}= on".format(words[star + 1])
            yield Call(path, positional=star + 1, since="0.10", edit=edit)
            for old, (since, new) in librosa_tables.KEYWORDS.get(name, {}).items():
                edit = "pass {}= for {}=".format(new, old) if new else "drop {}=".format(old)
                yield Call(path, keywords=old, since=since, edit=edit)
