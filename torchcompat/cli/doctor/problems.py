"""What does not fit, and what to do about it. These are pure functions of the facts."""

from collections import OrderedDict
from typing import Any, Dict, Iterator, List, NamedTuple

from torchcompat.patches.torch.gpu.fusers import can_fail, is_unknown_to_nvrtc

from .gpus import driver_is_too_old, misfit, numbers

Facts = Dict[str, Any]


class Problem(NamedTuple):
    code: str
    message: str


def problems_in(facts: Facts) -> List[Problem]:
    rules = _ours, _torch, _gpu, _numpy, _torchaudio, _patches, _other_steps
    return list(OrderedDict.fromkeys(problem for rule in rules for problem in rule(facts)))


def gpus_of(facts: Facts) -> List[Facts]:
    return facts["cuda"]["gpus"] or facts["driver"]["gpus"]


def _ours(facts: Facts) -> Iterator[Problem]:
    if facts["torchcompat"]["namesake"]:
        yield Problem(
            "namesake",
            "torchcompat {} from PyPI is installed. It is an unrelated project with our import name. Run "
            "`pip uninstall torchcompat`; ours is torchcompat-shim.".format(facts["torchcompat"]["namesake"]),
        )
    for text in facts["variables"]["invalid"].values():
        yield Problem("variable", text)


def _torch(facts: Facts) -> Iterator[Problem]:
    torch = facts["torch"]
    if torch["error"] == "ModuleNotFoundError: No module named 'torch'":
        yield Problem("torch-absent", "torch is not installed for this Python. Install it, or use another Python.")
    elif torch["error"]:
        found = " It was found in {}.".format(torch["path"]) if torch["path"] else ""
        yield Problem("torch-broken", "torch cannot be imported: {}.{}".format(torch["error"].rstrip("."), found))
    for name, loss in torch["lost"].items():
        yield Problem("internal-lost", "This torch lacks {}, so {}. Look for a newer torchcompat.".format(name, loss))


def _gpu(facts: Facts) -> Iterator[Problem]:
    torch, cuda, supported, gpus = facts["torch"], facts["cuda"], facts["driver"]["cuda"], gpus_of(facts)
    if torch["error"] or not gpus or torch["hip"]:
        return
    if not torch["cuda"]:
        text = "This torch is built without CUDA, so it cannot use the {}. Install a CUDA build."
        yield Problem("cpu-build", text.format(gpus[0]["name"]))
        return
    # A data centre's compatibility package makes an old driver work after all.
    if not cuda["available"] and supported and driver_is_too_old(supported, torch["cuda"]):
        text = "The driver is too old: it supports CUDA {0}, and this torch needs {1}. Update it, or install a torch "
        yield Problem("driver-too-old", (text + "built for CUDA {0}.").format(supported, torch["cuda"]))
    elif not cuda["available"] and not cuda["error"]:
        reason = cuda["warning"] or "Check CUDA_VISIBLE_DEVICES."
        yield Problem("gpu-unusable", "The driver has a GPU, but torch sees none. " + reason)
    for gpu in gpus:
        if not gpu["capability"]:
            continue
        verdict = misfit(gpu["capability"], cuda["architectures"], torch["cuda"])
        if verdict:
            yield _no_code_for_gpu(gpu, verdict, torch["cuda"], cuda["architectures"])
        elif is_unknown_to_nvrtc(numbers(gpu["capability"]), torch["cuda"], cuda["nvrtc"]):
            yield _gpu_newer_than_cuda(gpu, torch)


def _no_code_for_gpu(gpu: Facts, verdict: str, cuda_version: str, architectures: List[str]) -> Problem:
    build = "CUDA " + cuda_version
    if architectures:
        build += ": " + " ".join(architectures)
    code, relation, advice = {
        "too new": ("gpu-too-new", "too new for", "a newer CUDA"),
        "too old": ("gpu-too-old", "too old for", "an older CUDA"),
        "not covered": ("gpu-not-covered", "not covered by", "this GPU"),
    }[verdict]
    text = "The {} (compute capability {}) is {} this build ({}). Install a torch built for {}."
    return Problem(code, text.format(gpu["name"], gpu["capability"], relation, build, advice))


def _gpu_newer_than_cuda(gpu: Facts, torch: Facts) -> Problem:
    text = (
        "The {} is newer than this build's CUDA {}. {}We cannot save the ops that torch 1.11 and 1.12 compile "
        "as they run, such as prod and complex abs, nor an stft that fails with CUFFT_INTERNAL_ERROR. "
        "Install a torch built for a newer CUDA."
    )
    unfused = "We run scripted code unfused on it. " if can_fail(torch["version"], torch["cuda"]) else ""
    return Problem("gpu-newer-than-cuda", text.format(gpu["name"], torch["cuda"], unfused))


def _numpy(facts: Facts) -> Iterator[Problem]:
    numpy, torch = facts["numpy"], facts["torch"]["version"]
    if numpy["version"] and torch and numbers(numpy["version"]) >= (2,) and numbers(torch) < (2, 3):
        text = 'NumPy {} does not fit torch {}, which was built for NumPy 1. Run `pip install "numpy<2"`.'
        yield Problem("numpy", text.format(numpy["version"], torch))
    elif numpy["error"]:
        text = "NumPy {} does not work here: {}. Install one of this torch's time."
        yield Problem("numpy", text.format(numpy["version"] or "", numpy["error"].rstrip(".")))


def _torchaudio(facts: Facts) -> Iterator[Problem]:
    audio, torch = facts["torchaudio"], facts["torch"]["version"]
    reasons = []
    if torch and audio["requires_torch"] and not _satisfies(torch, audio["requires_torch"]):
        reasons.append("it requires torch" + audio["requires_torch"])
    if audio["error"]:
        reasons.append("its import failed ({})".format(audio["error"]))
    if reasons:
        text = "torchaudio {} does not fit torch {}: {}. Install the two in one pip command."
        yield Problem("torchaudio", text.format(audio["version"] or "", torch, ", and ".join(reasons)))


def _satisfies(version: str, requirement: str) -> bool:
    try:
        from packaging.specifiers import SpecifierSet

        from torchcompat.engine.versions import parse

        # A vendor's 2.1.0a0+abc stands for 2.1.0, and a pin's +cu118 is for the import to judge.
        return SpecifierSet(requirement.partition("+")[0]).contains(parse(version).base_version)
    except (ImportError, ValueError):
        return True


def _patches(facts: Facts) -> Iterator[Problem]:
    by_reason: Dict[str, List[str]] = OrderedDict()
    for patch in facts["patches"]["list"]:
        if patch["state"] == "failed":
            by_reason.setdefault(patch["detail"], []).append(patch["name"])
    for reason, names in by_reason.items():
        subject = ", ".join(names) if len(names) <= 4 else "{} patches".format(len(names))
        required = [name for name in ("wrapt", "packaging") if "No module named '{}".format(name) in reason]
        advice = " Run `pip install {}`.".format(required[0]) if required else ""
        yield Problem("patch-failed", "{} failed: {}.{}".format(subject, reason.rstrip("."), advice))


def _other_steps(facts: Facts) -> Iterator[Problem]:
    subjects = [
        ("variables", "Reading our variables"),
        ("patches", "Listing the patches"),
        ("driver", "Asking the driver"),
        ("cuda", "Starting CUDA"),
        ("kernels", "Running the fused gate"),
        ("neighbours", "Importing a library that we patch"),
    ]
    for step, subject in subjects:
        if facts[step]["error"]:
            yield Problem("step-failed", "{} failed: {}".format(subject, facts[step]["error"]))
