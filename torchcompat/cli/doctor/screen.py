"""The facts as one screen of text."""

import textwrap
from collections import Counter
from typing import Any, Iterator, List, Tuple

from .problems import Facts, gpus_of

_WIDTH, _MARGIN = 120, 13
#: If all the patches of a group are in one of these states, the screen shows the group's name in place of theirs.
_STATES_SHOWN_BY_GROUP = "waiting", "disabled"


def render(facts: Facts) -> str:
    problems = [("PROBLEM", problem["message"]) for problem in facts["problems"]] or [("Problems", "none found")]
    paragraphs = []
    for rows in (_set_up(facts), _patches(facts["patches"]["list"]), problems):
        paragraph = "\n".join(_row(label, text) for label, text in rows)
        if paragraph:
            paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def _row(label: str, text: str) -> str:
    indents: Any = {"initial_indent": label.ljust(_MARGIN - 1) + " ", "subsequent_indent": " " * _MARGIN}
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False, **indents)


def _joined(*parts: Any) -> str:
    return ", ".join(str(part) for part in parts if part)


def _set_up(facts: Facts) -> Iterator[Tuple[str, str]]:
    ours, python, torch, cuda, driver = (facts[key] for key in ("torchcompat", "python", "torch", "cuda", "driver"))
    yield "torchcompat", _joined(ours["version"], ours["path"])
    yield "Python", _joined(python["version"], python["platform"], python["executable"])
    yield "torch", _joined(torch["version"], torch["path"], torch["error"] and "cannot be imported")
    build = _joined(torch["cuda"], torch["hip"] and "ROCm " + torch["hip"], " ".join(cuda["architectures"]))
    nothing = "unknown" if torch["error"] else "none in this build"
    yield "CUDA", build or nothing
    if cuda["cudnn"]:
        yield "cuDNN", _cudnn(cuda["cudnn"])
    else:
        yield "cuDNN", "unknown" if cuda["error"] else nothing
    yield "Driver", _joined(driver["version"], driver["cuda"] and "up to CUDA " + driver["cuda"]) or "none found"
    gpus = Counter(map(_gpu, gpus_of(facts)))
    yield "GPU", "; ".join("{} x {}".format(count, gpu) for gpu, count in gpus.items()) or "none found"
    kernels = [(device, facts["kernels"][device]) for device in ("cpu", "cuda")]
    yield "Kernels", "; ".join("{}: {}".format(*each) for each in kernels if each[1]) or "unknown"
    versions = {name: facts[name]["version"] for name in ("numpy", "torchaudio")}
    packages = {**versions, **facts["packages"]}.items()
    yield "Packages", _joined(*("{} {}".format(*each) for each in packages if each[1])) or "none found"
    if facts["variables"]["file"]:
        keys = ("{} = {}".format(key, ", ".join(values)) for key, values in facts["variables"]["in_file"].items())
        yield "Settings", "; ".join([facts["variables"]["file"], *keys])
    if facts["variables"]["set"]:
        yield "Variables", " ".join(map("=".join, sorted(facts["variables"]["set"].items())))


def _cudnn(number: int) -> str:
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)  # Version 9 widened the minor number.
    return "{}.{}.{}".format(major, *divmod(rest, 100))


def _gpu(gpu: Facts) -> str:
    capability, memory = gpu["capability"], gpu["memory_gib"]
    return _joined(gpu["name"], capability and "compute capability " + capability, memory and "{} GiB".format(memory))


def _patches(patches: List[Facts]) -> Iterator[Tuple[str, str]]:
    """A row for each state, with the number of its patches and their names."""
    if not patches:
        return
    for state in ("active", "failed", "unneeded", "waiting", "disabled"):
        in_state = [patch for patch in patches if patch["state"] == state]
        groups_in_other_states = {patch["group"] for patch in patches if patch["state"] != state}
        names = []
        for patch in in_state:
            is_shown_by_group = state in _STATES_SHOWN_BY_GROUP and patch["group"] not in groups_in_other_states
            name = "[{}]".format(patch["group"]) if is_shown_by_group else patch["name"]
            if name not in names:
                names.append(name)
        if in_state or state == "failed":  # "0 failed" is worth its row.
            yield "{} {}".format(len(in_state), state), " ".join(names) or "-"
