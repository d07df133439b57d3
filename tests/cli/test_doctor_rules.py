"""What doctor calls a mismatch, on data."""

import pytest
import torch

from torchcompat.cli.doctor import gpus, screen
from torchcompat.cli.doctor.problems import problems_in
from torchcompat.cli.doctor.steps import blank_facts

CUDA_10 = "sm_37 sm_50 sm_60 sm_70 sm_75"
CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"

TORCHS_TABLE = getattr(torch.cuda, "DEVICE_REQUIREMENT", {})


@pytest.mark.parametrize(
    "capability, architectures, cuda, verdict",
    [
        ("8.6", CUDA_10, "10.2", "too new"),
        ("8.6", CUDA_10 + " compute_37", "10.2", "too new"),
        ("9.0", "sm_80 sm_86 compute_86", "11.7", None),
        ("3.5", CUDA_10 + " compute_37", "10.2", "too old"),
        ("6.1", CUDA_10, "10.2", None),
        ("6.1", CUDA_13, "13.0", "too old"),
        ("8.9", CUDA_13, "13.0", None),
        ("12.1", CUDA_13, "13.0", None),
        ("11.0", CUDA_13, "13.0", "not covered"),
        ("8.0", "sm_75 sm_86", "11.8", "not covered"),
        ("7.2", CUDA_10, "10.2", "not covered"),
        ("7.5", "sm_53 sm_62 sm_72", "10.2", "too new"),
        ("8.7", CUDA_13, "13.2", None),
        ("9.0", "sm_90a", "12.4", None),
        ("10.0", "sm_90a compute_90a", "12.4", "too new"),
        ("10.3", "sm_100f", "12.9", None),
        ("8.6", "", "9.0.176", "too new"),
        ("7.5", "", "10.0.130", None),
    ],
)
def test_gpu_against_the_build(capability, architectures, cuda, verdict):
    assert gpus.misfit(capability, architectures.split(), cuda) == verdict


@pytest.mark.skipif(101 not in TORCHS_TABLE.get(110, ()), reason="needs torch's table, from when it knew Thor's rename")
def test_machine_code_fits_as_torchs_own_table_says():
    table = TORCHS_TABLE
    for code, device in ((code, device) for code in table for device in table):
        verdict = gpus.misfit("{}.{}".format(*divmod(device, 10)), ["sm_{}".format(code)], "13.0")
        assert (verdict is None) == (device in table[code]), (code, device)


def machine(**changes):
    facts = blank_facts()
    facts["torchcompat"] = {"version": "0.1.0", "path": "here", "namesake": None}
    facts.update(python={"version": "3.11.2", "executable": "python", "platform": "Linux"}, packages={})
    gpu = {"name": "RTX 3090", "capability": "8.6", "memory_gib": 24.0}
    facts["torch"].update(version="2.1.0+cu121", cuda="12.1")
    facts["driver"].update(version="525.60", cuda="12.0", gpus=[gpu, gpu])
    facts["cuda"].update(available=True, architectures=["sm_80"], cudnn=8902)
    facts["torchaudio"]["requires_torch"] = None
    for key, value in changes.items():
        part, _, field = key.partition("_")
        facts[part][field] = value
    facts["problems"] = [problem._asdict() for problem in problems_in(facts)]
    return facts


@pytest.mark.parametrize(
    "changes, codes",
    [
        ({}, ""),
        ({"torch_cuda": None, "cuda_available": False}, "cpu-build"),
        ({"torch_cuda": None, "cuda_available": False, "driver_gpus": []}, ""),
        ({"torch_cuda": None, "torch_hip": "6.0"}, ""),
        ({"cuda_available": False, "driver_cuda": "11.8"}, "driver-too-old"),
        ({"cuda_available": False, "driver_cuda": "10.1", "torch_cuda": "10.2"}, "driver-too-old gpu-too-new"),
        ({"driver_cuda": "11.8"}, ""),
        ({"cuda_available": False}, "gpu-unusable"),
        ({"cuda_architectures": ["sm_75"]}, "gpu-too-new"),
        ({"cuda_nvrtc": [75, 80]}, "gpu-newer-than-cuda"),
        ({"cuda_architectures": ["sm_90"]}, "gpu-too-old"),
        ({"numpy_version": "2.0.1"}, "numpy"),
        ({"numpy_version": "2.0.1", "torch_version": "2.10.0"}, ""),
        ({"numpy_version": "1.26.4"}, ""),
        ({"numpy_version": "1.16.0", "numpy_error": "RuntimeError: Numpy is not available"}, "numpy"),
        ({"torchaudio_requires_torch": "==2.1.0+cu118"}, ""),
        ({"torchaudio_requires_torch": "==2.0.0", "torch_version": "2.0.0.nv23.05"}, ""),
        ({"torchaudio_requires_torch": ">=2.11", "torch_version": "2.16.0a0+abc"}, ""),
        ({"torchaudio_requires_torch": ">=2.11"}, "torchaudio"),
        ({"torchaudio_error": "OSError: undefined symbol"}, "torchaudio"),
    ],
)
def test_problems(changes, codes):
    assert [problem["code"] for problem in machine(**changes)["problems"]] == codes.split()


def test_screen_of_a_machine_with_gpus():
    text = " ".join(screen.render(machine(cuda_architectures=["sm_70", "sm_75"])).split())
    assert "CUDA 12.1, sm_70 sm_75 cuDNN 8.9.2 Driver 525.60, up to CUDA 12.0 GPU 2 x RTX 3090, compute" in text
    assert "PROBLEM The RTX 3090 (compute capability 8.6) is too new for this build (CUDA 12.1: sm_70 sm_75)" in text
