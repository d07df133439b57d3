"""What users may rely on. Nothing here is ever removed or renamed."""

import inspect
import re

import pytest

import torchcompat

from .processes import ROOT, python

FUNCTIONS = {
    "device": "name",
    "disable": "*names",
    "enable": "*names",
    "original": "obj",
    "own": "*packages",
    "report": "",
    "trust": "*names",
    "written_for": "release",
}
OPERATIONS = {
    "flatten_dense_tensors": "tensors",
    "fused_add_tanh_sigmoid_multiply": "input_a, input_b, n_channels",
    "l1_loss": "input, target, reduction='mean'",
    "snake": "x, alpha, beta=None",
    "anti_aliased_snake": "x, up_filter, down_filter, alpha, beta=None, up_ratio=2, down_ratio=2",
}
VARIABLES = "DEVICE DISABLE ENABLE OWN TRUST WRITTEN_FOR"
FLAGS = {
    "torchcompat": "--version",
    "torchcompat run": "--device --disable --enable --guard --own --path --report --trust --written-for",
    "torchcompat doctor": "--json --timeout",
    "torchcompat check": "--all --device --exclude --fail-on --json --save --torch --written-for",
    "torchcompat install": "--as-of --dry-run --json --output --skip --with --yes",
    "benchmarks": "--baseline --budget --check --cpu --no-compile --only --output --strict",
}
GROUPS = {
    "amp": "cuda-amp amp autocast-options autocast-devices",
    "autograd": "legacy-function inference-mode",
    "backports": "compile attention hardware-queries autocast-ignored",
    "cudnn": "rnn-without-cudnn rnn-backward-sync",
    "data": "sampler-data-source sampler-without-source loader-keywords loader-prefetch",
    "device": "device-tensors device-checkpoints device-runtime device-training device-distributed",
    "dtypes": "cat-dtypes flatten-dtypes type-promotion where-operands bfloat16-numpy int32-ids autocast-norms",
    "fuse": "fuse",
    "gpu": "stft-window collectives-contiguous adam-steps jit-gpu-too-new local-rank",
    "guards": "guard-embeddings guard-indices guard-targets guard-subscripts",
    "jit": "jit-switches jit-restored jit-api jit-script-modules jit-dtypes",
    "layers": "activations gelu-approximate padding-same parametrizations weight-norm-keys transformer-layers",
    "libraries": "library-probes",
    "linalg": "linalg-removed linalg-renamed linalg-module linalg-half",
    "losses": "loss-dtypes",
    "masks": "mask-fill-half byte-masks mask-arithmetic mask-meanings bool-masks",
    "mixed-dtypes": "mixed-layers half-kernels",
    "moved": "six moved-modules removed-names old-arguments star-imports master-port",
    "neighbours": "librosa-arguments librosa-names librosa-modules librosa-kaiser librosa-defaults "
    "matplotlib-canvas matplotlib-arguments numpy-names numpy-fromstring numpy-solve cv2-module "
    "scipy-names scipy-filters tf-beside-triton "
    "tensorboardx-images torchaudio-files torchaudio-arguments torchaudio-names torchaudio-functional "
    "torchaudio-window-names torchaudio-hann-window torchaudio-dither torchaudio-decibels torchaudio-file-defaults "
    "torchaudio-equal-rates torchaudio-masks-in-place torchaudio-pairs torchaudio-shared-masks "
    "yaml-loader av-modes av-channels av-names hub-keywords hub-names librosa-pitch torchaudio-sox "
    "transformers-buffers parselmouth-defaults resampy-filters torchvision-antialias scipy-mode numpy-fft",
    "onnx": "onnx-tracing",
    "python": "python-names dataclass-defaults pkg-resources random-arguments",
    "optim": "scheduler-verbose scheduler-verbose-early scheduler-base scheduler-isinstance adamw zero-grad-none",
    "serialization": "load-zip load-torchscript load-moved-names load-restricted load-keywords save-keywords "
    "load-damaged pickled-modules load-trusted safe-globals",
    "spectral": "stft-pairs istft-pairs stft-complex fft-functions fft-module spectral-half",
    "stand-ins": "apex-amp tf-hparams",
    "tensors": "div-rounding numpy-aliases numpy-keywords tensor-functions",
    "written-for": "written-for-plateau "
    "written-for-division written-for-floor-division written-for-scalars written-for-masks "
    "written-for-full written-for-corners written-for-zero-grad written-for-grad-norm written-for-indices",
}


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return ", ".join(str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)


@pytest.mark.parametrize("module, pinned", [(torchcompat, FUNCTIONS), (torchcompat.ops, OPERATIONS)])
def test_functions_and_their_arguments(module, pinned):
    assert {name: arguments(getattr(module, name)) for name in module.__all__} == pinned
    public = {name for name, value in vars(module).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert public == set(pinned)


def test_fields_of_a_report():
    assert torchcompat.report()[0]._fields == ("name", "group", "state", "fired", "detail")


def test_patches_keep_their_names_and_groups():
    groups = {status.name: status.group for status in torchcompat.report()}
    pinned = {name: group for group, names in GROUPS.items() for name in names.split()}
    assert {name: groups.get(name) for name in pinned} == pinned
    assert len(groups) == len(torchcompat.report()), "two patches share a name"


def test_variables():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "torchcompat").rglob("*.py"))
    assert set(re.findall(r"\bTORCHCOMPAT_([A-Z_]+)", source)) == set(VARIABLES.split())


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    listed = re.findall(r"(?m)^  (--[a-z-]+)", python("-m", *command.split(), "--help").stdout)
    assert sorted(listed) == FLAGS[command].split()
