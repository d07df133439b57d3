"""Programs, libraries and data that the code needs, that no wheel brings, and that this machine lacks."""

import ctypes.util
import os
import re
import shutil
import sys
from typing import Dict, Iterator, List, Mapping, NamedTuple

from torchcompat.cli import installed
from torchcompat.source.layout import Finder

from .imports import Imports


class Missing(NamedTuple):
    name: str
    needed_by: str
    #: The shell line that brings it.
    command: str


#: By a module that starts it.
_PROGRAMS = {"ffmpeg": "ffmpeg", "pydub": "ffmpeg", "whisper": "ffmpeg", "sox": "sox", "pyrubberband": "rubberband"}
#: The system's package for each program or library, by package manager where they differ.
_SYSTEM_PACKAGES: Dict[str, Dict[str, str]] = {
    "espeak": {"": "espeak"},
    "espeak-ng": {"": "espeak-ng"},
    "ffmpeg": {"": "ffmpeg", "dnf": "ffmpeg-free"},
    "ffprobe": {"": "ffmpeg", "dnf": "ffmpeg-free"},
    "sox": {"": "sox"},
    "rubberband": {"": "rubberband", "apt-get": "rubberband-cli"},
    "portaudio": {"": "portaudio", "apt-get": "libportaudio2"},
}
_MANAGERS = {"apt-get": "apt-get install", "dnf": "dnf install", "pacman": "pacman -S", "brew": "brew install"}
#: NLTK's data by the names that need them. From 3.9 it reads the second, since the first is a pickle.
_TAGGER = "taggers/averaged_perceptron_tagger", "taggers/averaged_perceptron_tagger_eng"
_PUNKT = "tokenizers/punkt", "tokenizers/punkt_tab"
_NLTK_DATA = [
    (r"g2p_en\b.*|nltk(\.tag)?\.pos_tag", _TAGGER),
    # g2p_en looks for the first as it loads, whichever NLTK then reads.
    (r"g2p_en\b.*", (_TAGGER[0],) * 2),
    (r"(g2p_en|g2pk[k2]?|nltk\.corpus\.cmudict)\b.*", ("corpora/cmudict",) * 2),
    (r"nltk(\.tokenize)?\.(word|sent)_tokenize", _PUNKT),
    (r"nltk\.corpus\.stopwords\b.*", ("corpora/stopwords",) * 2),
    (r"nltk\.corpus\.wordnet\b.*|nltk(\.stem)?\.WordNetLemmatizer", ("corpora/wordnet",) * 2),
]


def missing(imports: Imports, packages: Mapping[str, str]) -> List[Missing]:
    """`packages` has the plan's versions by canonical name. They may not be installed yet, so none is imported."""
    found = [*_programs(imports), *_libraries(imports, packages), *_nltk_data(imports, packages), *_unidic(packages)]
    return list({each.command: each for each in reversed(found)}.values())[::-1]


def _programs(imports: Imports) -> Iterator[Missing]:
    wanted = {name: file for name, file in imports.programs.items() if name in _SYSTEM_PACKAGES}
    for each in imports.needed:
        module = each.path.partition(".")[0]
        if module in _PROGRAMS:
            wanted.setdefault(_PROGRAMS[module], module)
    for name, needed_by in sorted(wanted.items()):
        if not shutil.which(name):
            yield Missing(name, needed_by, _to_install(name))


def _libraries(imports: Imports, packages: Mapping[str, str]) -> Iterator[Missing]:
    modules = {each.path.partition(".")[0] for each in imports.needed}
    if "phonemizer" in modules and "espeakng-loader" not in packages:
        if _release(packages.get("phonemizer", "3")) < [3]:  # It started the program, and now loads the library.
            has_espeak = any(map(shutil.which, ["espeak-ng", "espeak"]))
        else:
            has_espeak = "PHONEMIZER_ESPEAK_LIBRARY" in os.environ or _has_library("espeak-ng", "espeak")
        if not has_espeak:
            yield Missing("espeak-ng", "phonemizer", _to_install("espeak-ng"))
    # Its wheels for macOS and Windows hold the library.
    if "sounddevice" in modules and sys.platform == "linux" and not _has_library("portaudio"):
        yield Missing("PortAudio", "sounddevice", _to_install("portaudio"))


def _nltk_data(imports: Imports, packages: Mapping[str, str]) -> Iterator[Missing]:
    if "nltk" not in packages:
        return
    reads_tables = _release(packages["nltk"]) >= [3, 8, 2]
    absent: Dict[str, str] = {}
    for pattern, names in _NLTK_DATA:
        users = sorted(path for path in imports.used if re.fullmatch(pattern, path))
        if users and not _has_nltk_data(names[reads_tables]):
            absent.setdefault(names[reads_tables].partition("/")[2], users[0].partition(".")[0])
    if absent:
        needed_by = " and ".join(sorted(set(absent.values())))
        yield Missing("NLTK's " + ", ".join(absent), needed_by, "python -m nltk.downloader " + " ".join(absent))


def _unidic(packages: Mapping[str, str]) -> Iterator[Missing]:
    """Its wheel holds no dictionary, and MeCab takes it before unidic-lite."""
    if "unidic" in packages:
        here = installed.locate("unidic", Finder())
        if not (here and os.path.exists(os.path.join(os.path.dirname(here[0]), "dicdir", "mecabrc"))):
            yield Missing("UniDic's dictionary", "unidic", "python -m unidic download")


def _has_library(*names: str) -> bool:
    return any(map(ctypes.util.find_library, names))


def _has_nltk_data(name: str) -> bool:
    """In the folders that nltk.data searches."""
    folders = [each for each in os.environ.get("NLTK_DATA", "").split(os.pathsep) if each]
    parents = ["~", os.environ.get("APPDATA", "~"), sys.prefix]
    parents += [os.path.join(root, each) for root in (sys.prefix, "/usr", "/usr/local") for each in ("share", "lib")]
    folders += [os.path.join(parent, "nltk_data") for parent in parents]
    paths = [os.path.join(os.path.expanduser(folder), name) for folder in folders]
    return any(os.path.exists(path) or os.path.exists(path + ".zip") for path in paths)


def _to_install(name: str) -> str:
    manager = next(filter(shutil.which, _MANAGERS), None)
    names = _SYSTEM_PACKAGES[name]
    if manager is None:
        return "install {} with your system's package manager".format(names[""])
    needs_sudo = manager != "brew" and os.geteuid() != 0
    return "{}{} {}".format("sudo " if needs_sudo else "", _MANAGERS[manager], names.get(manager, names[""]))


def _release(version: str) -> List[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
