"""An index of made-up packages on this machine, and an empty environment that uses it."""

import hashlib
import io
import json
import os
import platform
import re
import subprocess
import sys
import sysconfig
import tarfile
import threading
import venv
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import ThreadingMixIn

import pytest

from tests.processes import ROOT, write

ONE_RELEASE = [
    pytest.mark.releases("2.16"),
    pytest.mark.skipif(sys.platform != "linux", reason="the release that has uv is enough"),
]

#: The build backend of every sdist here. It notes that it ran, and hands over a wheel that was made beforehand.
BACKEND = """import os, shutil
open(os.environ["BUILDS"], "a").write({wheel!r} + "\\n")
def build_wheel(folder, *rest, **more):
    {failure}
    return os.path.basename(shutil.copy({wheel!r}, folder))
"""


def metadata(name, version, requires):
    lines = ["Metadata-Version: 2.1", "Name: " + name, "Version: " + version]
    return "\n".join(lines + ["Requires-Dist: " + each for each in requires]) + "\n"


def wheel(name, version, requires=(), code="", tag="py3-none-any", compiled=False, files=None, commands=""):
    """One package with `code` in it, unless `files` says what it holds."""
    stem = "{}-{}".format(name.replace("-", "_"), version)
    module, info = stem.partition("-")[0], stem + ".dist-info/"
    files = {
        **({module + "/__init__.py": code} if files is None else files),
        **({info + "entry_points.txt": "[console_scripts]\n" + commands} if commands else {}),
        info + "METADATA": metadata(name, version, requires),
        info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {}\n".format(tag),
        **({module + "/core.so": ""} if compiled else {}),
    }
    files[info + "RECORD"] = "".join(path + ",,\n" for path in [*files, info + "RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return "{}-{}.whl".format(stem, tag), content.getvalue()


def source_tree(built, failure="pass"):
    """The files of a project whose build gives this wheel."""
    return {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND.format(wheel=built[0], failure=failure),
        built[0]: built[1],
    }


def git_repository(folder, built, branch="main"):
    folder.mkdir(parents=True)
    for name, data in source_tree(built).items():
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    for words in ("init", "checkout -b " + branch, "add .", "-c user.name=a -c user.email=a@b commit -m a"):
        subprocess.run(["git", *words.split()], cwd=str(folder), check=True, capture_output=True)
    return "git+" + folder.as_uri()


def sdist(name, version, requires=(), failure="pass", code=""):
    files = {"PKG-INFO": metadata(name, version, ()), **source_tree(wheel(name, version, requires, code), failure)}
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, data in files.items():
            data = data.encode() if isinstance(data, str) else data
            member = tarfile.TarInfo("{}-{}/{}".format(name, version, path))
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return "{}-{}.tar.gz".format(name, version), content.getvalue()


class Index(ThreadingMixIn, HTTPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pages)
        self.url = "http://127.0.0.1:{}/simple".format(self.server_port)
        self.files, self.asked, self.login = {}, [], None
        #: It may answer for a name in the index's place, with a status and a body.
        self.fault = lambda name: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def add(self, year, *files):
        self.files.update({name: (content, "{}-01-01T00:00:00Z".format(year)) for name, content in files})


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        kind, name = self.path.strip("/").split("/")
        self.server.asked.append(name)
        listed = [
            {"filename": each, "url": "/files/" + each, "upload-time": day, "hashes": {"sha256": digest(content)}}
            for each, (content, day) in self.server.files.items()
            if re.split(r"-\d", each)[0].replace("_", "-") == name
        ]
        body = json.dumps({"files": listed}).encode() if listed else self.server.files.get(name, [b""])[0]
        status = 401 if self.server.login != self.headers["Authorization"] else 200 if body else 404
        status, body = self.server.fault(name) or (status, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json" if listed else "application/zip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *words):
        pass


def digest(content):
    return hashlib.sha256(content).hexdigest()


#: An install reads torch's record and imports it, and uses nothing else of it.
TORCH = [
    wheel(
        "torch",
        "2.16.0",
        ["nvidia-nccl-cu13==2.32", "sympy>=1.13"],
        "import sympy\n__version__ = '2.16.0'\nclass cuda:\n    is_available = bool",
    ),
    wheel("nvidia-nccl-cu13", "2.32", files={"nvidia/nccl/lib/libnccl.so.2": "for CUDA 13"}),
    wheel("sympy", "1.14"),
]


OLD = {"tag": "cp37-cp37m-manylinux1_{}".format(platform.machine()), "compiled": True}


class Environment:
    """It has no pip, and a torch that is made up too."""

    def __init__(self, folder, index_url, torch=TORCH):
        venv.create(folder / "env", symlinks=True)
        self.folder, self.repository, self.python = folder, folder / "repo", str(folder / "env/bin/python")
        self.site = next(folder.glob("env/lib/*/site-packages"))
        self.outer = Path(sysconfig.get_path("purelib"))
        self.linked = folder / "linked"
        self.linked.mkdir()
        for name in ("packaging", "wrapt", "yaml"):
            (self.linked / name).symlink_to(self.outer / name)
        write(self.site / "outer.pth", "{}\n{}\n".format(self.linked, ROOT))
        self.has(*torch)
        self._at_first = self._records()
        own = ("PIP_", "UV_", "PYTHON")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.variables.update(
            PATH=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
            PIP_CONFIG_FILE=os.devnull,
            PIP_INDEX_URL=index_url,
            UV_HTTP_RETRIES="0",
            XDG_CACHE_HOME=str(folder / "cache"),
            XDG_CONFIG_HOME=str(folder / "config"),
            TORCHCOMPAT_DISABLE="torch",
            BUILDS=str(folder / "builds"),
        )

    def has(self, *wheels):
        for _, content in wheels:
            zipfile.ZipFile(io.BytesIO(content)).extractall(str(self.site))

    def _records(self):
        return {tuple(path.stem.replace("_", "-").rsplit("-", 1)) for path in self.site.glob("*.dist-info")}

    def packages(self):
        """But for torch and what came with it."""
        return dict(self._records() - self._at_first)

    def contents(self):
        """Every file, link and folder of the environment. Bytecode does not count."""
        paths = [path for path in (self.folder / "env").rglob("*") if "__pycache__" not in path.parts]
        return {
            path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes() for path in paths
        }

    def lists(self, requirements, code=""):
        """Without `code` there is no entry script. A text of one line has a requirement in each word."""
        write(
            self.repository / "requirements.txt",
            requirements if "\n" in requirements else "\n".join(requirements.split()),
        )
        if code:
            write(self.repository / "train.py", code + "\n")

    def start(self, *words, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        self.repository.mkdir(exist_ok=True)
        command = [self.python, "-m", "torchcompat", *words]
        return subprocess.Popen(command, cwd=str(self.repository), env=self.variables, encoding="utf-8", **options)

    def run(self, *words, status=0, **options):
        child = self.start(*words, **options)
        self.out, self.errors = child.communicate(timeout=300)
        assert child.returncode == status and "\nTraceback" not in self.errors, self.out + self.errors
        return self.out

    def install(self, *words, **options):
        return self.run("install", ".", "--as-of", "2020-06-01", *words, **options)

    def refuses(self, *words):
        """The error of an install that must fail and change nothing."""
        before = self.contents()
        self.install("--yes", *words, status=1)
        assert self.contents() == before
        return self.errors.partition("torchcompat install: ")[2]

    def plan(self, *words):
        return {each["name"]: each for each in json.loads(self.install("--dry-run", "--json", *words))["packages"]}

    def prints(self, code):
        return subprocess.check_output([self.python, "-c", code], encoding="utf-8", cwd=str(self.folder)).strip()
