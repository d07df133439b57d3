"""torchcompat.ini: finding the one that holds for some code, and reading it.

Every import of us looks for one, so nothing else is imported until one is found.
"""

import os
import sys

from .settings import VARIABLES, one_spelling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict, List, Optional, Tuple

NAME, SECTION = "torchcompat.ini", "torchcompat"
KEYS = [*VARIABLES, "path", "as-of", "skip", "with"]
#: Under `run`, the file of the code that started this process. It is empty if that code has none.
INHERITED = "_TORCHCOMPAT_FILE"
#: Where, in site-packages, `install` keeps the file of each published package.
PACKAGES = os.path.join(".torchcompat", "packages")
_MAX_BYTES = 1 << 20
_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__))


def nearest(folder: "Any") -> "Optional[str]":
    """The file in this folder or above it, up to the top of its repository.

    Anyone can put one in /tmp, so it must belong to this user or to the owner of the code, and so must a link to it.
    """
    start = folder = os.path.realpath(folder)
    while True:
        path = os.path.join(folder, NAME)
        if os.path.isfile(path):
            return path if _belongs_with(path, start) else None
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)


def _belongs_with(path: str, code: str) -> bool:
    if not hasattr(os, "geteuid"):
        return True
    owners = {os.geteuid(), os.stat(code).st_uid} if os.path.exists(code) else {os.geteuid()}
    return {os.lstat(path).st_uid, os.stat(path).st_uid} <= owners


def of_package(import_name: str) -> str:
    import sysconfig

    return os.path.join(sysconfig.get_path("purelib"), PACKAGES, import_name + ".ini")


def of_packages() -> "List[str]":
    """Those of the published packages that this process can import."""
    sites = [entry for entry in sys.path if str(entry).endswith(("site-packages", "dist-packages"))]
    folders = [os.path.join(site, PACKAGES) for site in sites]
    files = [os.path.join(folder, name) for folder in folders if os.path.isdir(folder) for name in os.listdir(folder)]
    return [file for file in reversed(files) if file.endswith(".ini")]


def in_force() -> "Optional[Tuple[str, bool]]":
    """This process's file, and whether it was found from the code that runs rather than from the current folder."""
    code = [path for path in _running_code() if path and os.path.exists(path)]
    found = {path: nearest(path) for path in code}
    inherited = os.environ.get(INHERITED)
    try:
        here = nearest(os.getcwd()) if inherited is None else None
    except OSError:  # The current folder has been deleted.
        here = None
    if not (inherited or here or any(found.values())):
        return None
    users_code = list(filter(is_users_code, code))
    for file in [*(found[path] for path in users_code), inherited]:  # The script's, the importer's, the parent's.
        if file:
            return file, True
    return (here, False) if here and not users_code else None


def is_users_code(path: str) -> bool:
    """Not an installed module, nor one of the commands that pip writes, such as torchrun or ipython."""
    import glob

    from .callers import is_users

    folder = os.path.dirname(os.path.abspath(path))
    above = glob.escape(os.path.dirname(folder))
    has_a_python = glob.glob(above + "/lib/python*") or glob.glob(above + "/Lib/site-packages")
    return is_users(path) and not (has_a_python and os.path.basename(folder) in ("bin", "Scripts"))


def _running_code() -> "List[Optional[str]]":
    """The script, then the file that imports us."""
    frame: Any = sys._getframe()
    while frame.f_back and (frame.f_code.co_filename.startswith(_OUR_FOLDER + os.sep) or _is_importlib(frame)):
        frame = frame.f_back
    if frame.f_globals.get("__name__") not in ("site", "sitecustomize", "usercustomize"):
        return [getattr(sys.modules.get("__main__"), "__file__", None), frame.f_globals.get("__file__")]
    # `run` imports us at start-up, before the script has begun.
    first_word = next(iter(getattr(sys, "argv", ())), "-m")  # Before 3.8 there is no argv yet.
    if first_word != "-m":  # The script, or a word such as "-c" that names no file.
        return [first_word]
    from .command_line import own_script

    return [own_script()]


def _is_importlib(frame: "Any") -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("importlib", "_frozen_importlib"))


def text_of(path: "Any") -> str:
    import json

    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ValueError("{}: {}".format(path, error.strerror)) from None
    if len(data) > _MAX_BYTES:
        raise ValueError("{}: a file of settings has at most 1 MB".format(path))
    return data.decode(json.detect_encoding(data), "surrogateescape")


def read(path: "Any") -> "Dict[str, List[str]]":
    """The values of each key that has some. Raises ValueError, which names the file."""
    import configparser

    # No section is named "", so [DEFAULT] is an unknown section like any other.
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"), default_section="")
    setattr(parser, "optionxform", one_spelling)
    try:
        lines = [line.lstrip() if key_on(line) in KEYS else line for line in text_of(path).splitlines()]
        parser.read_string("\n".join(lines), str(path))
    except configparser.MissingSectionHeaderError:
        raise ValueError("{}: the settings must follow a line that says [{}]".format(path, SECTION)) from None
    except configparser.Error as error:
        raise ValueError("{}: {}".format(path, " ".join(str(error).split()))) from None
    values: Dict[str, List[str]] = {}
    for section in parser.sections():
        if one_spelling(section) != SECTION:
            raise ValueError("{}: there is no section [{}]. Did you mean [{}]?".format(path, section, SECTION))
        for key, text in parser.items(section):
            if key not in KEYS:
                from difflib import get_close_matches

                text = "{}: there is no setting {!r}. Did you mean {!r}? The settings are: {}"
                raise ValueError(text.format(path, key, get_close_matches(key, KEYS, 1, 0)[0], ", ".join(KEYS)))
            values.setdefault(key, []).extend(_split(text))
    return {key: given for key, given in values.items() if given}


def folder_named(file: str, given: str) -> str:
    """A value of `path` starts at the file's folder, and may have been written on Windows."""
    return os.path.normpath(os.path.join(os.path.dirname(file), given.replace("\\", os.sep)))


def key_on(line: str) -> str:
    """Indented or not. configparser would take an indented one for more of the value before it."""
    import re

    match = re.match(r"\s*([\w-]+)\s*(:|=(?!=))", line)
    return one_spelling(match.group(1)) if match else ""


def _split(text: str) -> "List[str]":
    """At line ends and commas, but for those in a requirement, as in `numpy>=1.2,<2` and `ray[tune,air]`."""
    import re

    values = []
    for line in text.splitlines():
        for value in re.split(r",(?!\s*[<>=!~]|[^\[]*\])", _unquoted(line)):
            values.append(_unquoted(value))
    return list(filter(None, values))


def _unquoted(text: str) -> str:
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] in "'\"" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1] if is_quoted else text
