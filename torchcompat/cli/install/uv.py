"""Running uv on this Python, with the user's settings for pip."""

import configparser
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Dict, Iterable, List

from .errors import InstallError

_FROM_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "break-system-packages": "UV_BREAK_SYSTEM_PACKAGES",
}
_PROGRESS = re.compile(r"\s*(Downloading|Building|Installed) ")
OFFLINE = "Check the network, and the index in pip's settings."


def say(text: str) -> None:
    """Progress goes to stderr, so that stdout holds the plan alone."""
    print(text, file=sys.stderr, flush=True)


def pip_settings() -> Dict[str, str]:
    """Read as pip reads them, since pip may be absent (https://pip.pypa.io/en/stable/topics/configuration/)."""
    variable, home = os.environ.get, os.path.expanduser("~")
    if os.name == "nt":
        name, folders = "pip.ini", [variable("PROGRAMDATA", home), home, variable("APPDATA", home)]
    else:
        name, folders = "pip.conf", variable("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep) + ["/etc"]
        folders += [home + "/Library/Application Support", variable("XDG_CONFIG_HOME") or home + "/.config"]
    paths = [os.path.join(folder, "pip", name) for folder in folders]
    paths.insert(-1, os.path.join(home, ".pip", name))
    paths += [os.path.join(sys.prefix, name), variable("PIP_CONFIG_FILE", "")]
    parser = configparser.RawConfigParser()
    try:
        parser.read([] if paths[-1] == os.devnull else paths)
    except (configparser.Error, UnicodeError) as error:
        raise InstallError("cannot read pip's settings: {}".format(error)) from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(key[len("PIP_") :], value) for key, value in os.environ.items() if key.startswith("PIP_") and value]
    return {key.lower().replace("_", "-"): " ".join(value.split()) for key, value in pairs}


class Uv:
    def __init__(self, scratch: Path):
        try:
            from uv import find_uv_bin

            self._program = find_uv_bin()
        except (ImportError, FileNotFoundError):
            self._program = shutil.which("uv")
        if not self._program:
            raise InstallError("uv is missing. Run `pip install uv`, or install us with the extra [install].")
        self.scratch = scratch
        pip = pip_settings()
        self.no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
        if "find-links" in pip:
            places = pip["find-links"].split()
            pip["find-links"] = ",".join(each if "://" in each else os.path.abspath(each) for each in places)
        given = {variable: pip[key] for key, variable in _FROM_PIP.items() if pip.get(key)}
        # As pip does, look at every index. Where the user has none but uv's own, uv's rule holds.
        strategy = {"UV_INDEX_STRATEGY": "unsafe-best-match"} if "extra-index-url" in pip else {}
        self.variables = {**given, **strategy, **os.environ}
        #: The options of the user's own indexes and folders of wheels, wherever they were set.
        self.places = re.findall(r"(?m)^(--\S+) (.*)", self.pip("compile", [], "--emit-index-url", "--emit-find-links"))

    def file(self, lines: Iterable[str]) -> str:
        """Requirements go to uv in a file, each starting with its name, so that none can pass for an option."""
        with tempfile.NamedTemporaryFile("w", suffix=".txt", dir=self.scratch, delete=False, encoding="utf-8") as file:
            file.writelines(line + "\n" for line in lines)
        return file.name

    def pip(self, verb: str, lines: Iterable[str], *options: str) -> str:
        """It runs in the scratch folder, where no uv.toml of the repository's can name an index."""
        command = [self._program, "pip", verb, "--python", sys.executable, "--color", "never", *options]
        command += ["--no-index"] * (self.no_index and verb != "uninstall") + ["-r"] * (verb != "compile")
        errors: List[str] = []
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output, subprocess.Popen(
            command + [self.file(lines)], cwd=self.scratch, env=self.variables, stdin=subprocess.DEVNULL,
            stdout=output, stderr=subprocess.PIPE, encoding="utf-8", errors="replace",
        ) as child:  # fmt: skip
            try:
                for line in child.stderr or ():
                    errors.append(line)
                    if _PROGRESS.match(line) and not ("--target" in options and "Installed" in line):
                        say("  " + line.strip())
            except BaseException:
                child.terminate()  # It must not go on writing while we put things back.
                child.wait()
                raise
            if child.wait():
                text = "".join(line for line in errors if not _PROGRESS.match(line)).strip()
                raise InstallError(text + ("\n" + OFFLINE if "Failed to fetch" in text else ""))
            output.seek(0)
            return output.read()
