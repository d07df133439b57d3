"""The user's settings for pip, and what they are called in uv."""

import configparser
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from typing import Dict, List, Tuple

from .errors import InstallError

Settings = Dict[str, str]
#: `pip config list` does not say which of two files wins. This is what `pip install` itself goes by.
_ASK_PIP = """import json, sys
sys.path[:] = filter(None, sys.path)
from pip._internal.cli.parser import ConfigOptionParser
parser = ConfigOptionParser(name="install")
parser.config.load()
print(json.dumps(list(parser._get_ordered_configuration_items())))
"""
_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "retries": "UV_HTTP_RETRIES",
    "uploaded-prior-to": "UV_EXCLUDE_NEWER",
}
_OTHER_NAMES = {"pypi-url": "index-url", "default-timeout": "timeout"}


def read() -> Settings:
    pairs = _from_pip() if find_spec("pip") else _from_files()
    settings = {}
    for key, value in pairs:
        name = key.lower().replace("_", "-").lstrip("-")
        if value.strip():
            settings[_OTHER_NAMES.get(name, name)] = " ".join(value.split())
    return settings


def is_on(value: str) -> bool:
    return value.lower() in ("1", "y", "yes", "t", "true", "on")


def as_variables(pip: Settings) -> Dict[str, str]:
    """The environment for uv. Its own variables beat pip's settings."""
    given = {variable: pip[key] for key, variable in _VARIABLES.items() if key in pip}
    if "extra-index-url" in pip:  # pip looks at every index, and uv only at the first that has the name.
        given["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    if "find-links" in pip:
        places = map(os.path.expanduser, pip["find-links"].split())
        # pip passes over a folder that is not there, and uv stops at it.
        places_here = [each for each in places if "://" in each or os.path.exists(each)]
        if places_here:
            given["UV_FIND_LINKS"] = ",".join(places_here)
    whole_seconds = pip.get("timeout", "").partition(".")[0]
    if whole_seconds.isdigit():
        given["UV_HTTP_TIMEOUT"] = whole_seconds
    if pip.get("keyring-provider") in ("import", "subprocess"):
        given["UV_KEYRING_PROVIDER"] = "subprocess"
    variables = {**given, **os.environ}
    bundle = pip.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if bundle:
        variables["SSL_CERT_DIR" if os.path.isdir(bundle) else "SSL_CERT_FILE"] = os.path.expanduser(bundle)
    return variables


def as_options(pip: Settings) -> List[str]:
    """What uv has no variable for."""
    options = ["--no-index"] if is_on(pip.get("no-index", "")) else []
    for key in ("only-binary", "no-binary"):
        options += ["--{}={}".format(key, name) for name in pip.get(key, "").replace(",", " ").split()]
    return options


def _from_pip() -> List[Tuple[str, str]]:
    done = subprocess.run([sys.executable, "-c", _ASK_PIP], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:  # An old pip does not start on a new Python, and a later one may move its parser.
        return _from_files()
    return json.loads(done.stdout.splitlines()[-1])


def _from_files() -> List[Tuple[str, str]]:
    """In pip's order, in which the last wins: https://pip.pypa.io/en/stable/topics/configuration/"""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(_files())
    except (configparser.Error, UnicodeError) as error:
        raise InstallError("cannot read pip's settings: {}".format(error)) from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    return pairs + [(key[len("PIP_") :], value) for key, value in os.environ.items() if key.startswith("PIP_")]


def _files() -> List[str]:
    variable, home, named = os.environ.get, os.path.expanduser("~"), os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    if os.name == "nt":
        shared = [os.path.join(variable("PROGRAMDATA", home), "pip")]
        own = [os.path.join(home, "pip"), os.path.join(variable("APPDATA", home), "pip")]
    else:
        shared = [os.path.join(each, "pip") for each in (variable("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)]
        shared += ["/etc", "/Library/Application Support/pip"]
        own = [home + "/.pip", os.path.join(variable("XDG_CONFIG_HOME") or home + "/.config", "pip")]
        own += [home + "/Library/Application Support/pip"]
    folders = shared + ([] if os.path.exists(named) else own) + [sys.prefix]
    return [os.path.join(folder, name) for folder in folders] + [named]
