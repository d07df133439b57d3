"""An index of made-up packages on this machine, and an empty environment that uses it."""

import hashlib
import io
import json
import os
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
from tests.tensors import RELEASE

ONE_RELEASE = pytest.mark.skipif(RELEASE != (2, 16) or os.name != "posix", reason="the release that has uv is enough")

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


def wheel(name, version, requires=(), code="", tag="py3-none-any", compiled=False):
    stem = "{}-{}".format(name.replace("-", "_"), version)
    module, info = stem.partition("-")[0], stem + ".dist-info/"
    files = {
        module + "/__init__.py": code,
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


def sdist(name, version, requires=(), tells=True, compiled=False, failure="pass"):
    filename, built = wheel(name, version, requires)
    files = {
        "PKG-INFO": metadata(name, version, requires if tells else ()),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND.format(wheel=filename, failure=failure),
        filename: built,
        **({name + ".egg-info/requires.txt": "\n".join(requires)} if tells else {}),
        **({"core.c": ""} if compiled else {}),
    }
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
            if each.split("-")[0].replace("_", "-") == name
        ]
        body = json.dumps({"files": listed}).encode() if listed else self.server.files.get(name, [b""])[0]
        self.send_response(401 if self.server.login != self.headers["Authorization"] else 200 if body else 404)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json" if listed else "application/zip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *words):
        pass


def digest(content):
    return hashlib.sha256(content).hexdigest()


class Environment:
    """It has no pip. Of torch it has the record alone, which is all that a plan reads."""

    def __init__(self, folder, index_url):
        venv.create(folder / "env", symlinks=True)
        self.folder, self.repository, self.python = folder, folder / "repo", str(folder / "env/bin/python")
        self.site = next(folder.glob("env/lib/*/site-packages"))
        self.outer = Path(sysconfig.get_path("purelib"))
        self.linked = folder / "linked"
        self.linked.mkdir()
        for pattern in ("packaging", "wrapt", "yaml", "torch-2*.dist-info"):
            for path in self.outer.glob(pattern):
                (self.linked / path.name).symlink_to(path)
        write(self.site / "outer.pth", "{}\n{}\n".format(self.linked, ROOT))
        own = ("PIP_", "UV_", "PYTHON")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self.variables.update(
            PATH=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
            PIP_CONFIG_FILE=os.devnull,
            PIP_INDEX_URL=index_url,
            UV_NO_CONFIG="1",
            XDG_CACHE_HOME=str(folder / "cache"),
            BUILDS=str(folder / "builds"),
        )

    def has(self, *wheels):
        for _, content in wheels:
            zipfile.ZipFile(io.BytesIO(content)).extractall(str(self.site))

    def packages(self):
        return dict(path.stem.replace("_", "-").rsplit("-", 1) for path in self.site.glob("*.dist-info"))

    def contents(self):
        return {path: path.read_bytes() for path in self.site.rglob("*") if path.is_file() and path.suffix != ".pyc"}

    def lists(self, requirements, code=""):
        write(self.repository / "requirements.txt", "\n".join(requirements.split()))
        write(self.repository / "train.py", code + "\nif __name__ == '__main__': pass\n")

    def start(self, *words, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        self.repository.mkdir(exist_ok=True)
        command = [self.python, "-m", "torchcompat", *words]
        return subprocess.Popen(command, cwd=str(self.repository), env=self.variables, encoding="utf-8", **options)

    def run(self, *words, status=0, **options):
        child = self.start(*words, **options)
        self.out, self.errors = child.communicate(timeout=300)
        assert child.returncode == status, self.out + self.errors
        return self.out

    def install(self, *words, **options):
        return self.run("install", ".", "--as-of", "2020-06-01", *words, **options)
