"""TensorFlow's syntax for hyperparameters: `rate=0.1,sizes=[2,3],name=text,sizes[0]=4`.

The errors have TensorFlow's texts, since programs and their users search for them.
"""

import re
from typing import Any, Dict, Iterator, Mapping, Match

_NAME = r"(?P<name>[a-zA-Z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?"
_VALUE = r"(?:(?P<single>[^,\[]*)|\[(?P<items>[^\]]*)\])"
_ASSIGNMENT = re.compile(_NAME + r"\s*=\s*" + _VALUE + r"(?:$|,\s*)")
_TRUTHS = {"true": True, "True": True, "false": False, "False": False}


def _assignments(text: str) -> Iterator[Match[str]]:
    start = 0
    while start < len(text):
        match = _ASSIGNMENT.match(text, start)
        if match is None:
            raise ValueError("Malformed hyperparameter value: " + text[start:])
        yield match
        start = match.end()


def _read(match: Match[str], kind: type) -> Any:
    """The right-hand side, as a `kind` or a list of them."""

    def convert(word: str) -> Any:
        if kind is bool:
            return _TRUTHS[word] if word in _TRUTHS else int(word) != 0
        return kind(word)

    name, single, items = match.group("name", "single", "items")
    try:
        return convert(single) if items is None else [convert(word) for word in re.findall("[^ ,]+", items)]
    except ValueError as error:
        message = "Could not parse hparam '{}' of type '{}' with value '{}' in {}"
        written = single if items is None else items
        raise ValueError(message.format(name, kind.__name__, written, match.string)) from error


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> Dict[str, Any]:
    """Each name's value. Assignments to a name's indices give a dict from index to value."""
    parsed: Dict[str, Any] = {}

    def refuse_again(target: str, taken: bool) -> None:
        if taken:
            raise ValueError("Multiple assignments to variable '{}' in {}".format(target, values))

    for match in _assignments(values):
        name, index, items = match.group("name", "index", "items")
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError("Unknown hyperparameter type for " + name)
        if items is not None:
            if index is not None:
                raise ValueError("Assignment of a list to a list index.")
            refuse_again(name, name in parsed)
        value = _read(match, type_map[name])
        if index is None:
            refuse_again(name, name in parsed)
            parsed[name] = value
        else:
            entries = parsed.setdefault(name, {})
            refuse_again(name, not isinstance(entries, dict))
            refuse_again("{}[{}]".format(name, int(index)), int(index) in entries)
            entries[int(index)] = value
    return parsed
