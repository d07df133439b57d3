"""Everything that the command prints or stores passes through here, so that it shows no password."""

import os
import platform
import re
import sys
from typing import Dict

from torchcompat.cli import output

PYTHON = "Python {}.{}".format(*platform.python_version_tuple())
#: A token often stands where the user's name would. `git@` is SSH's own user, and a ${VARIABLE} is no secret.
_LOGIN = re.compile(r"(?<=://)(?!git@|(?:[\w.${}-]+:)?\$\{\w+\}@)(?:[^/\s\"]+|[^/\s\":@]+:(?!\d+/)[^\s\"]*)@")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w-]*(?:token|password|secret|key|sig|signature|credential)=)(?!\$\{)[^&#\s\"'`\\]+", re.IGNORECASE
)
_SHORTEST_TOKEN = 12
#: Each text that had variables filled in, with what was written.
_as_written: Dict[str, str] = {}


def show_as_written(url: str, written: str) -> None:
    if written and url != written:
        _as_written[url] = written
        # uv's errors quote parts of a URL too. A short value, or a path, would match much else.
        for name in re.findall(r"\$\{(\w+)\}", written):
            value = os.environ.get(name, "")
            if len(value) >= _SHORTEST_TOKEN and not os.path.exists(value):
                _as_written[value] = "${" + name + "}"


def _with_variable_names(text: str) -> str:
    for url, written in _as_written.items():
        text = text.replace(url, written)
    return text


def masked(text: str) -> str:
    return _SECRET_PARAMETER.sub(r"\1****", _LOGIN.sub("****@", _with_variable_names(text)))


def without_login(text: str) -> str:
    """For a file that is read again. uv then takes the login from the user's netrc, keyring or git."""
    return masked(_LOGIN.sub("", _with_variable_names(text)))


def say(text: str) -> None:
    """Progress and errors go to stderr, so that stdout holds the plan alone."""
    sys.stderr.write(masked(text) + "\n")
    sys.stderr.flush()


def show(text: str) -> None:
    output.show(masked(text))
