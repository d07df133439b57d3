"""Generated uses of HParams, and what TensorFlow 1.15 makes of them.

To record them, with a Python that has tensorflow==1.15.5:

    python -m tests.patches.libraries.hparams_oracle [COUNT [FILE]]
"""

import json
import random
import sys
from pathlib import Path

EXPECTED = Path(__file__).with_name("hparams_expected.json")
DEFAULTS = {
    "n": 1,
    "lr": 0.5,
    "on": True,
    "s": "x",
    "ns": [1, 2],
    "fs": (0.5,),
    "ss": ["a"],
    "bs": [False],
    "a.b": 2,
    "none": None,
}
WORDS = {
    int: ["0", "7", "-3", " 4", "+2"],
    float: ["1e-3", "2", "-.5", "inf", "3. "],
    bool: ["true", "False", "0", "2", "True", "false"],
    str: ["en", "a b", "", "/x/y.txt", "'q'", "k=v", "\xe9"],
}
ODD_WORDS = [word for words in WORDS.values() for word in words] + ["]", "[", "TRUE", "0x1", "None", "1\n"]
VALUES = [0, 3, 2.5, 4.0, True, "t", "1", None, [1], [1.5, 2], [], ["u"], [True], {"0": 1}]


def _assignment(draw):
    name = draw.choice(sorted(DEFAULTS)) if draw.random() < 0.95 else draw.choice(["zz", "_n", "1", " n"])
    default = DEFAULTS.get(name)
    several = isinstance(default, (list, tuple))
    words = WORDS.get(type(default[0] if several else default), ODD_WORDS) if draw.random() < 0.85 else ODD_WORDS
    index = draw.choice(["[0]", "[ 1 ]", "[01]", "[-1]"]) if draw.random() < 0.12 else ""
    value = draw.choice(words)
    if (several and not index) != (draw.random() < 0.08):
        value = "[{}]".format(draw.choice([",", ", ", " "]).join(draw.choice(words) for _ in range(draw.randrange(4))))
    return name + index + draw.choice(["="] * 12 + [" = ", "= ", ""]) + value


def generate(count):
    """Each case is a method's name and its arguments."""
    draw = random.Random(0)
    for _ in range(count):
        text = draw.choice([",", ",", ", "]).join(_assignment(draw) for _ in range(draw.randrange(1, 4)))
        text += draw.choice([""] * 10 + [",", " ", ",,"])
        name, value = draw.choice(sorted(DEFAULTS) + ["new", "parse"]), draw.choice(VALUES)
        others = [[method, name, value] for method in ("set_hparam", "add_hparam", "get")] * 2
        others += [["override_from_dict", {name: value}], ["parse_json", json.dumps({name: value})]]
        others += [["del_hparam", name.replace("parse", "n")], ["__contains__", name]]
        yield draw.choice([["parse", text]] * 3 + [["parse_values", text, draw.random() < 0.5], draw.choice(others)])
    yield from ([method] for method in ("__repr__", "__str__", "to_json", "values"))
    yield ["to_json", 1, [",", ":"], True]


def outcome(module, method, *arguments):
    """The call's result or error, and the values that it changed."""
    hparams = module.HParams(**DEFAULTS)
    try:
        if method == "parse_values":
            kinds = {name: kind for name, (kind, _) in hparams._hparam_types.items()}
            result = module.parse_values(arguments[0], kinds, arguments[1])
        else:
            result = getattr(hparams, method)(*arguments)
        shown = "self" if result is hparams else repr(result)
    except TypeError:
        shown = "TypeError"  # Python's own words, which differ by version.
    except (ValueError, KeyError) as error:
        shown = "{}: {}".format(type(error).__name__, error)
    now = hparams.values()
    changed = [name for name in sorted({*now, *DEFAULTS}) if repr(now.get(name, ...)) != repr(DEFAULTS.get(name, ...))]
    return [shown] + ["{}={!r}".format(name, now.get(name, ...)) for name in changed]


if __name__ == "__main__":
    from tensorflow.contrib.training.python.training import hparam

    assert hparam.HParams.__module__.startswith("tensorflow")
    cases = generate(int(sys.argv[1]) if sys.argv[1:] else 600)
    rows = [json.dumps([case, outcome(hparam, *case)]) for case in cases]
    Path(sys.argv[2] if sys.argv[2:] else EXPECTED).write_text("[\n" + ",\n".join(rows) + "\n]\n")
