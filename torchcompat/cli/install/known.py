"""What we know about packages and the index does not say. Every name is canonical."""

from typing import NamedTuple, Optional

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchcompat.source import distributions

US = "torchcompat-shim"
FRAMEWORKS = distributions.FRAMEWORKS
#: Pure Python, but they refuse to import beside a release that their requirements exclude.
CHECKS_ITS_REQUIREMENTS = {"transformers", "pydantic"}
RENAMED = distributions.OTHER_SPELLINGS
_BACKPORTS = "argparse asyncio dataclasses enum34 futures pathlib typing"
LEFT_OUT = {
    "apex": "on the index that name is an unrelated project; `torchcompat run` has a stand-in for apex.amp",
    "torchcompat": "on the index that name is an unrelated project",
    "functorch": "it is part of torch now",
    "pkg-resources": "it is no package: Debian's `pip freeze` lists it by mistake",
    **dict.fromkeys(("python", "pip"), "it is part of the environment"),
    **dict.fromkeys(_BACKPORTS.split(), "it is in the standard library"),
}
#: Earlier releases install on these Pythons, and fail there, some only when they are called.
FIRST_THAT_RUNS = [
    'cython>=3.0.11; python_version>="3.13"',
    'librosa>=0.10; python_version>="3.11"',
    'librosa>=0.11; python_version>="3.13"',
    'pydantic>=1.10.17; python_version>="3.12"',
    'setuptools>=68.2; python_version>="3.12"',
    'six>=1.16; python_version>="3.12"',
    'tensorboard>=2.18; python_version>="3.13"',
    # Up to 2.5 its add_image uses Image.ANTIALIAS, which no Pillow for this Python has, and 2.6 holds protobuf at 3.
    'tensorboardx>=2.6.2; python_version>="3.12"',
    'urllib3>=1.26.5; python_version>="3.12"',
    # The copies of an earlier Python's modules still raise the error that announces their removal.
    *(
        each.name + '>=3.13; python_version>="3.13"'
        for each in distributions.PACKAGES.values()
        if each.name.startswith("standard-") and each.left_python == "3.13"
    ),
]
#: A move passes over these, whose past we cannot restore. PyAV's classes can be patched again from 17.
UNPATCHABLE = {"av": SpecifierSet(">=13,<17")}


class ChangeOfResults(NamedTuple):
    """A move across this release changes results without an error."""

    name: str
    version: str
    description: str


CHANGES_RESULTS = [
    ChangeOfResults(
        "praat-parselmouth", "0.4", "longer pitch tracks may make code drop clips, unless you pass `run --written-for`"
    ),
    ChangeOfResults(
        "librosa", "0.9", "stft pads with zeros and no longer reflects, unless you pass `run --written-for`"
    ),
    ChangeOfResults("librosa", "0.10", "load and resample use another filter, unless you pass `run --written-for`"),
    ChangeOfResults("numpy", "2", "a float32 scalar and a Python float now meet in float32"),
    ChangeOfResults("tensorflow", "2", "it runs eagerly, and has no tf.contrib or tf.Session"),
    ChangeOfResults("transformers", "5", "generation and its cache were rewritten"),
    ChangeOfResults("pytorch-lightning", "2", "many hooks and Trainer options are gone"),
]


def series_for(name: str, torch: Version) -> Optional[SpecifierSet]:
    """For a library that is built against torch, the releases up to the one that came with this torch."""
    bound = distributions.series_for(name, (torch.major, torch.minor))
    return SpecifierSet(bound) if bound else None
