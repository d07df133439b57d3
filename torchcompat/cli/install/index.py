"""A package's releases with their days and files, which uv does not tell (PEP 503, 691 and 700)."""

import base64
import gzip
import hashlib
import html
import json
import netrc
import os
import platform
import re
import shutil
import ssl
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Tuple
from urllib.parse import unquote, urljoin, urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import sys_tags
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchcompat.engine.cache import cache_folder

from .errors import InstallError
from .uv import OFFLINE, Uv

_FILE = re.compile(r"(.+?)-(\d[^-]*?)(?:(?:-\d[^-]*)?-([^-]+)-([^-]+)-([^-]+)\.whl|\.tar\.gz|\.zip)")
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
TAGS = [str(tag) for tag in sys_tags()]
_TAGS = set(TAGS)


class File(NamedTuple):
    name: str
    url: str
    sha256: str


class Release:
    def __init__(self, name: str, version: Version):
        self.name, self.version = name, version
        #: As "2020-06-11". Empty if the index does not say.
        self.day = ""
        self.yanked = True
        #: Whether its lower bound admits this Python. Upper bounds were mostly set without trying.
        self.admits_python = True
        #: One that fits this Python and platform, one that does not, and the sdist.
        self.wheel: Optional[File] = None
        self.other_wheel: Optional[File] = None
        self.source: Optional[File] = None

    def __str__(self) -> str:
        return "{}=={}".format(self.name, self.version)


class Index:
    def __init__(self, uv: Uv):
        self._places = [each for each in uv.places if each[0] == "--find-links" or not uv.no_index]
        self._first_only = not uv.variables.get("UV_INDEX_STRATEGY", "").startswith("unsafe")
        self._variables = uv.variables
        self._cache = cache_folder() or uv.scratch
        self._context = ssl.create_default_context()
        if uv.variables.get("SSL_CERT_FILE"):
            self._context.load_verify_locations(uv.variables["SSL_CERT_FILE"])
        if uv.variables.get("SSL_CLIENT_CERT"):
            self._context.load_cert_chain(uv.variables["SSL_CLIENT_CERT"])
        self._releases: Dict[str, List[Release]] = {}

    def releases(self, name: str) -> List[Release]:
        """From the oldest to the newest."""
        if name not in self._releases:
            found: Dict[Version, Release] = {}
            indexed = False
            for option, place in sorted(self._places, key=lambda each: each[0] == "--index-url"):
                is_flat = option == "--find-links"
                if is_flat or not (indexed and self._first_only):
                    url = place if "://" in place else Path(place).as_uri()
                    for entry in self._entries(url if is_flat else "{}/{}/".format(url.rstrip("/"), name)):
                        indexed |= not is_flat
                        _add(found, name, entry)
            self._releases[name] = [found[version] for version in sorted(found)]
        return self._releases[name]

    def download(self, file: File) -> Path:
        key = hashlib.sha256((file.url + file.sha256).encode()).hexdigest()[:32]
        path = self._cache / "downloads" / key / os.path.basename(file.name)
        if not (file.sha256 and path.exists()):
            content = self._get(file.url)[0]
            if not content or file.sha256 not in ("", hashlib.sha256(content).hexdigest()):
                raise InstallError("{} is not what the index lists. {}".format(file.name, OFFLINE))
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(str(os.getpid()))
            partial.write_bytes(content)
            shutil.move(str(partial), path)
        return path

    def _entries(self, url: str) -> Iterator[Dict[str, Any]]:
        if url.startswith("file:"):
            path = Path(urllib.request.url2pathname(urlsplit(url).path))
            if not (path.is_file() or (path / "index.html").exists()):
                yield from ({"filename": each.name, "url": each.as_uri()} for each in path.glob("*"))
                return
            url = (path if path.is_file() else path / "index.html").as_uri()
        content, base = self._get(url)
        if content.lstrip().startswith(b"{"):
            yield from ({**entry, "url": urljoin(base, entry["url"])} for entry in json.loads(content)["files"])
            return
        for tag in re.findall(r"""<a\s((?:[^>"']|"[^"]*"|'[^']*')*)>""", content.decode("utf-8", "replace")):
            pairs = re.findall(r"""(?:data-)?([\w-]+)(?:=("[^"]*"|'[^']*'))?""", tag)
            entry: Dict[str, Any] = {key: html.unescape(value[1:-1]) for key, value in pairs}
            link, _, digest = urljoin(base, entry.get("href", "")).partition("#")
            hashes = dict([digest.partition("=")[::2]])
            name = unquote(urlsplit(link).path.rpartition("/")[2])
            yield {**entry, "filename": name, "url": link, "hashes": hashes, "yanked": "yanked" in entry}

    def _get(self, url: str) -> Tuple[bytes, str]:
        """The content, which is empty if the index has no such thing, and the address after redirects."""
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        request = urllib.request.Request(
            parts._replace(netloc=host).geturl(), headers={"Accept": _ACCEPT, "Accept-Encoding": "gzip"}
        )
        login = self._login(host)
        if login:
            request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
        trusted = {host, parts.hostname} & set(self._variables.get("UV_INSECURE_HOST", "").split())
        proxy = dict.fromkeys(("http", "https"), self._variables["ALL_PROXY"]) if "ALL_PROXY" in self._variables else {}
        opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=ssl._create_unverified_context() if trusted else self._context),
            urllib.request.ProxyHandler({**proxy, **urllib.request.getproxies()}),
        )
        for _ in range(3):
            try:
                with opener.open(request, timeout=120) as reply:
                    content = reply.read()
                    packed = reply.headers.get("Content-Encoding") == "gzip"
                    return gzip.decompress(content) if packed else content, reply.url
            except (OSError, HTTPException) as error:
                if getattr(error, "code", None) in (403, 404):  # An index in a bucket says 403 for 404.
                    return b"", url
                failure = error
        raise InstallError("cannot reach {}: {}. {}".format(request.full_url, failure, OFFLINE))

    def _login(self, host: str) -> str:
        for _, place in self._places:
            login, _, other = urlsplit(place).netloc.rpartition("@")
            if login and other == host:
                return unquote(login) + ":" * (":" not in login)
        with suppress(OSError, netrc.NetrcParseError):
            saved = netrc.netrc(os.environ.get("NETRC")).authenticators(host.partition(":")[0])
            return "{0}:{2}".format(*saved) if saved else ""
        return ""


def _add(found: Dict[Version, Release], name: str, entry: Dict[str, Any]) -> None:
    match = _FILE.fullmatch(entry["filename"])
    if not match or canonicalize_name(match.group(1)) != name:
        return
    try:
        version = Version(match.group(2))
    except InvalidVersion:
        return
    release = found.get(version)
    if release is None:
        release = found[version] = Release(name, version)
        with suppress(InvalidSpecifier):
            bounds = SpecifierSet((entry.get("requires-python") or "").replace(".*", ""))
            release.admits_python = all(each.contains(platform.python_version()) for each in bounds if ">" in str(each))
    release.day = min(filter(None, [release.day, (entry.get("upload-time") or "")[:10]]), default="")
    release.yanked &= bool(entry.get("yanked"))
    file = File(entry["filename"], entry["url"], entry.get("hashes", {}).get("sha256", ""))
    if not match.group(3):
        release.source = file
        return
    pythons, abis, systems = (part.split(".") for part in match.groups()[2:])
    if any("-".join((python, abi, system)) in _TAGS for python in pythons for abi in abis for system in systems):
        release.wheel = file
    else:
        release.other_wheel = file
