"""What the child process finds out. Each step yields facts as it goes, so a crash loses only the rest."""

import faulthandler
import importlib
import importlib.util
import json
import os
import sys
import warnings
from collections import OrderedDict
from typing import Any, Callable, Dict, Iterator, List

from torchcompat.engine import options, settings, settings_file
from torchcompat.engine.api import find
from torchcompat.patches import registry

from . import driver, internals

Facts = Iterator[Dict[str, Any]]
#: Starts each of our lines, among whatever the libraries print.
MARK = "torchcompat doctor: "
VARIABLES = list(settings.VARIABLES.values())
_PATCH_FIELDS = "name", "group", "state", "detail"
_KERNELS = {"cpu": "C", "cuda": "NVRTC"}
#: The TORCHCOMPAT_ variables of the parent process, which the child's own environment lacks.
_users_variables: Dict[str, str] = {}


def blank_facts() -> Dict[str, Any]:
    """Every field is there whatever fails, so that a script can rely on it."""
    fields: Dict[str, Dict[str, Any]] = {
        "variables": {"set": {}, "invalid": {}, "file": None, "in_file": {}},
        "driver": {"version": None, "cuda": None, "gpus": []},
        "torch": {"version": None, "path": None, "cuda": None, "hip": None, "lost": {}},
        "patches": {"list": []},
        "numpy": {"version": None},
        "cuda": {"available": False, "warning": None, "architectures": [], "nvrtc": [], "cudnn": None, "gpus": []},
        "kernels": {"cpu": None, "cuda": None},
        "torchaudio": {"version": None},
        "neighbours": {},
    }
    return {step: {**facts, "error": None} for step, facts in fields.items()}


def _variables() -> Facts:
    """Apply the settings that are valid, and report each that is not."""
    invalid = {}
    file = settings_file.nearest(os.curdir)
    if file is not None:
        yield {"file": file}
        try:
            yield {"in_file": settings_file.read(file)}
            options.obey_file(registry, file, found_from_code=False)
        except ValueError as error:
            invalid[file] = _without_the_list_of_names(error)
    for name, value in _users_variables.items():
        try:
            options.obey_variables(registry, {name: value})
        except ValueError as error:
            invalid[name] = _without_the_list_of_names(error)
        if name not in VARIABLES:
            invalid[name] = "{} means nothing to us. The variables are {}.".format(name, ", ".join(VARIABLES))
    options.obey_variables(registry, {name: value for name, value in _users_variables.items() if name not in invalid})
    yield {"invalid": invalid}


def _without_the_list_of_names(error: ValueError) -> str:
    """The error for an unknown patch lists every patch, which the screen does already."""
    return str(error).partition(" The names are:")[0]


def _torch() -> Facts:
    torch: Any = importlib.import_module("torch")
    yield {"path": ", ".join(getattr(torch, "__path__", [])) or torch.__file__}
    yield {"version": str(torch.__version__), "cuda": find("torch.version.cuda"), "hip": find("torch.version.hip")}
    yield {"lost": internals.lost()}


def listed_patches() -> List[Dict[str, str]]:
    return [{key: getattr(status, key) for key in _PATCH_FIELDS} for status in registry.report()]


def _patches() -> Facts:
    yield {"list": listed_patches()}


def _is_installed(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def _numpy() -> Facts:
    if _is_installed("numpy"):
        numpy = importlib.import_module("numpy")
        yield {"version": numpy.__version__}
        if find("torch.from_numpy"):
            find("torch.from_numpy")(numpy.zeros(1)).numpy()


def _cuda() -> Facts:
    import torch

    from torchcompat.patches.torch.gpu.fusers import architectures_of_nvrtc

    registry.follow(settings.DEVICE_VARIABLE, False)  # With `--device cpu`, torch would pretend to have a GPU.
    # get_arch_list() is empty without a usable GPU, which is when it is most wanted.
    get_flags = find("torch._C._cuda_getArchFlags")
    if get_flags:
        yield {"architectures": (get_flags() or "").split()}
    elif hasattr(torch.cuda, "get_arch_list"):
        yield {"architectures": torch.cuda.get_arch_list()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    yield {"available": available, "warning": _first_line(caught[0].message) if caught else None}
    if available:
        devices = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        yield {"gpus": [driver.gpu(each.name, each.major, each.minor, each.total_memory) for each in devices]}
    yield {"nvrtc": architectures_of_nvrtc()}
    yield {"cudnn": torch.backends.cudnn.version() if find("torch.version.cuda") else None}


def _kernels() -> Facts:
    """Find which kind of kernel each device gets, by running the fused gate. That compiles and checks ours."""
    import torch

    from torchcompat import ops
    from torchcompat.ops import _backends, _formulas, _gate

    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        ones = torch.ones(1, 2, 8).to(device)
        ops.fused_add_tanh_sigmoid_multiply(ones, ones, 1)
        failures = find("{}.{}.failures".format(_backends.__name__, device)) or {}
        failure = "; ".join(failures.values())
        if _gate.plan_for(ones, ones, 1) is not None:
            name = _KERNELS[device]
        else:
            name = "eager" if _backends.scripted(_formulas.gate, ones) is _formulas.gate else "TorchScript"
        yield {device: name + (" (ours failed: {})".format(failure) if failure else "")}


def _torchaudio() -> Facts:
    if _is_installed("torchaudio"):
        yield {"version": getattr(importlib.import_module("torchaudio"), "__version__", None)}


def _neighbours() -> Facts:
    """Import the other libraries that patches wait for, to learn what becomes of those."""
    waiting = {status.name for status in registry.report() if status.state == "waiting"}
    libraries = {patch.library for patch in registry.patches if patch.name in waiting and patch.library}
    errors = []
    for library in sorted(libraries - {"torch", "numpy", "torchaudio"}):
        try:
            if _is_installed(library.partition(".")[0]):
                importlib.import_module(library)
        except Exception as error:
            errors.append("{}: {}".format(library, _describe(error)))
    yield {"error": "; ".join(errors) or None}


STEPS: Dict[str, Callable[[], Facts]] = OrderedDict(
    variables=_variables,
    driver=driver.facts,
    patches=_patches,
    torch=_torch,
    numpy=_numpy,
    torchaudio=_torchaudio,
    neighbours=_neighbours,
    cuda=_cuda,
    kernels=_kernels,
)
NEED_TORCH = "torchaudio", "cuda", "kernels"


def run_steps(steps: List[str], variables: Dict[str, str], timeout: float) -> None:
    """The child's main function. It prints what it finds, and ends the process."""
    _users_variables.update(variables)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    for step in steps:
        # This watchdog is a C thread, so it also ends a hang that holds the GIL.
        faulthandler.dump_traceback_later(timeout, exit=True)
        try:
            if step not in NEED_TORCH or find("torch.__version__"):
                for facts in STEPS[step]():
                    _send(step, facts)
        except (Exception, SystemExit) as error:
            _send(step, {"error": _describe(error)})
        if step in ("torch", "numpy", "torchaudio", "neighbours"):  # Importing a library changes its patches' states.
            _send("patches", {"list": listed_patches()})
        _send(step, {}, finished=True)
    os._exit(0)  # A broken library may hang or crash at exit too.


def _send(step: str, facts: Dict[str, Any], finished: bool = False) -> None:
    line = MARK + json.dumps({"step": step, "facts": facts, "finished": finished}, default=str) + "\n"
    with open(1, "wb", closefd=False) as output:
        output.write(line.encode())


def _first_line(text: Any) -> str:
    return "".join(str(text).strip().splitlines()[:1])


def _describe(error: BaseException) -> str:
    """The error on one line. A long message keeps its start and its end."""
    message = " ".join(str(error).split())
    if len(message) > 400:
        message = message[:200] + " ... " + message[-195:]
    return "{}: {}".format(type(error).__name__, message)
