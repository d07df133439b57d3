"""What the seven releases give bare for each awkward call. It is stored, so that a test needs only its own release.

python -m tests.patches.torch.awkward_record     store it again, once tests/matrix.py has built all seven
"""

import json
import re
import sys
from pathlib import Path

from tests.matrix import RELEASES
from tests.other_releases import INSTALLED, made_by

from . import awkward

RECORD = Path(__file__).with_name("awkward_record.json")
#: Calls drawn from each form.
COUNT = 25
HAS_ALL_RELEASES = len(INSTALLED) >= len(RELEASES)


def measured(count):
    """For each call, its distinct results. There is none if every release refuses it."""
    results = {}
    for release in INSTALLED:
        text = (made_by(release, awkward, str(count)) / "outcomes.json").read_text()
        for call, outcome in json.loads(text, parse_float=lambda number: round(float(number), 5)).items():
            distinct = results.setdefault(call, [])
            if isinstance(outcome, list) and repr(outcome) not in map(repr, distinct):  # As text, NaN equals NaN.
                distinct.append(outcome)
    return results


def recorded():
    return json.loads(RECORD.read_text(), parse_int=float)


def record():
    rows = []
    for call, results in sorted(measured(COUNT).items()):
        short = re.sub(r"\.0\b", "", json.dumps(results, separators=",:"))
        rows.append("{}: {}".format(json.dumps(call), short))
    RECORD.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    if not HAS_ALL_RELEASES:
        sys.exit("This needs all seven releases. Build them: python3 tests/matrix.py --all --prepare")
    record()
