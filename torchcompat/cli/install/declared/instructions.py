"""The `pip install` commands of a README or a notebook, each turned into lines of a requirements file."""

import html
import json
import re
import shlex
from typing import Iterator, List

from torchcompat.source.paths import expand

_COMMAND = re.compile(r"(?<![\w-])pip[\d.]*\s+(?:-\S+\s+)*install\s+")
#: What may stand before a command that is a line of its own: a bullet, a prompt, `sudo`, a path, `python -m`.
_STARTS_A_LINE = re.compile(r"[\s>*$%!-]*(\d+\.\s+)?(\(\S+\)\s*\$?\s*)?((sudo|uv)\s+)?(\S*python[\d.]*\s+-m\s+|\S*/)?")
_FENCE = re.compile(r"\s*(```|~~~)[^`]*")
_CODE_SPAN = re.compile(r"`+([^`]+)`+|<code>(.*?)</code>")
#: The command ends at the next one, at a redirection, or where a sentence goes on.
_END = re.compile(r"&&|\|+|;|\d?[>&].*|[(#].*|and|or|then|the|to|in|if|for|with|from|is|will|should|it|them")
_PLACEHOLDER = re.compile(
    r"[<{$\[].*|\.\.\.|x{3,}|y{3,}|foo|name|some\w*|your.*|.*(package|module|library|pkg)s?([-_]?name)?\d?",
    re.IGNORECASE,
)
#: They install the others.
_TOOLS = {"pip", "setuptools", "wheel", "uv", "poetry", "pipenv", "pdm", "virtualenv", "condacolab"}
#: pip's options that take a value. The first are passed on.
_PASSED_ON = expand("-r --requirement -c --constraint -e --editable -i --index-url --extra-index-url -f --find-links")
_DROPPED = expand(
    "-t --target --prefix --root --src --trusted-host --proxy --timeout --default-timeout --retries --cache-dir --cert "
    "--log --no-binary --only-binary --upgrade-strategy --progress-bar --platform --python --python-version "
    "--use-feature --use-deprecated --global-option --install-option --build-option -C --config-settings"
)


def in_readme(text: str) -> List[str]:
    """Only what is set as code, or is a line of its own, counts: "pip install the rest" names no package."""
    code: List[str] = []
    is_fenced = False
    for line in _joined(text):
        command = _COMMAND.search(line)
        if _FENCE.fullmatch(line):
            is_fenced = not is_fenced
        elif is_fenced or (command and _STARTS_A_LINE.fullmatch(line[: command.start()])):
            code.append(line)
        else:
            code += [span or html.unescape(tagged) for span, tagged in _CODE_SPAN.findall(line)]
    return [each for line in code for each in _requirements(line)]


def in_notebook(text: str) -> List[str]:
    """Raises ValueError for what is no notebook."""
    found: List[str] = []
    try:
        for cell in json.loads(text).get("cells", []):
            source = "".join(cell.get("source", "")).replace("\r\n", "\n")
            if cell.get("cell_type") == "markdown":
                found += in_readme(source)
            else:
                found += [each for line in _joined(source) if _is_shell(line) for each in _requirements(line)]
    except (AttributeError, TypeError):
        raise ValueError("it is not a notebook") from None
    return found


def _is_shell(line: str) -> bool:
    return bool(re.match(r"\s*([!%]|(python[\d.]* -m )?pip)", line))


def _joined(text: str) -> List[str]:
    return [line[:2000] for line in re.sub(r"\\[ \t]*\n", " ", text).splitlines()]


def _requirements(line: str) -> Iterator[str]:
    line = re.sub(r"(^|\s)#.*", "", line)
    for command in _COMMAND.finditer(line):
        try:
            words = iter(shlex.split(line[command.end() :].rstrip("` ")))
        except ValueError:  # An apostrophe: it is a sentence.
            continue
        for word in words:
            option, equals, value = word.partition("=")
            if option in _PASSED_ON:
                yield "{} {}".format(option, shlex.quote((value if equals else next(words, "")).rstrip(";")))
            elif word in _DROPPED:
                next(words, "")
            elif _END.fullmatch(word):
                break
            elif not (word.startswith("-") or _PLACEHOLDER.fullmatch(word) or word.rstrip(";") in _TOOLS):
                yield re.sub(r"[;,]$|(?<=\w)\.$", "", word)
            if word.endswith(";"):
                break
