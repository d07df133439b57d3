"""Small programs, by the code of the finding that each may get. Real releases run them, and `check` reads them."""

PRELUDE = """\
import torch, torch.nn as nn, torch.nn.functional as F, torch.utils.data as data
from torch.optim import lr_scheduler
x, wave, square, steps = torch.ones(2, 3), torch.ones(64), torch.eye(2), torch.arange(3)
mask = x > 0
"""
_SGD = "sgd = torch.optim.SGD([nn.Parameter(x)], 0.1)\n"
_SAVED = "import io\nfile = io.BytesIO()\ntorch.save({}, file)\nfile.seek(0)\n"

EXAMPLES = {
    "autocast-options": ["torch.cuda.amp.autocast(False, dtype=torch.float16)"],
    "autocast-ignored": ["with torch.autocast('cpu'):\n pass"],
    "legacy-function": ["class Twice(torch.autograd.Function):\n def forward(self, x):\n  return x * 2\nTwice()(x)"],
    "sampler-data-source": ["class S(data.Sampler):\n def __init__(self):\n  super().__init__([1])\nS()"],
    "sampler-without-source": ["class S(data.Sampler):\n def __init__(self):\n  super().__init__()\nS()"],
    "loader-keywords": [
        "data.DataLoader([1], persistent_workers=False)",
        "data.DataLoader([1], pin_memory_device='')",
        "data.DataLoader([1], in_order=True)",
    ],
    "loader-prefetch": ["data.DataLoader([1], prefetch_factor=2)"],
    "cat-dtypes": ["torch.cat([x.long(), x.float()])"],
    "jit-script-modules": ["torch.jit.script(nn.ReLU())"],
    "gelu-approximate": ["F.gelu(x, approximate='tanh')", "nn.GELU('tanh')"],
    "padding-same": ["nn.Conv1d(2, 2, 3, padding='same')(x[None])", "F.conv1d(x[None], x[None], None, 1, 'valid')"],
    "linalg-removed": ["square.symeig()", "torch.qr(square)", "torch.solve(square, square)", "square.lstsq(square)"],
    "linalg-half": ["torch.inverse(square.half())", "square.half().logdet()"],
    "linalg-module": ["import torch.linalg"],
    "loss-dtypes": ["F.binary_cross_entropy(x / 2, x.long())", "nn.BCELoss()(x / 2, x.long())"],
    "mask-fill-half": ["x.half().masked_fill(mask, -1e9)"],
    "byte-masks": [
        "x.masked_fill(mask.byte(), 0)",
        "torch.masked_select(x, mask.byte())",
        "x.masked_fill(~mask.byte(), 0)",
    ],
    "mask-arithmetic": ["1 - mask", "mask - mask", "mask - x", "mask.argmax()", "mask &= x.byte()"],
    "negative-mask": ["-mask", "(x < 0) - 1"],
    "bool-masks": ["x.bool()"],
    "moved-modules": ["from torch.tensor import Tensor"],
    "old-arguments": [_SGD + "lr_scheduler.ReduceLROnPlateau(sgd, 'min', 0.5, 3, True, threshold=0.1)"],
    "scheduler-verbose": [_SGD + "lr_scheduler.ReduceLROnPlateau(sgd, verbose=False)"],
    "scheduler-verbose-early": [
        _SGD + "lr_scheduler.StepLR(sgd, 1, verbose=False)",
    ],
    "scheduler-base": [_SGD + "lr_scheduler.StepLR(sgd, 1).get_last_lr()"],
    "zero-grad-none": ["nn.ReLU().zero_grad(set_to_none=True)"],
    "type-promotion": ["x * steps"],
    "where-operands": ["torch.where(mask, x.double(), 0.0)", "x.where(mask, 0.0)"],
    "load-restricted": [_SAVED.format("{'model': frozenset()}") + "torch.load(file)['model'].copy()"],
    "load-keywords": [
        _SAVED.format("x") + "torch.load(file, {})".format(each) for each in ("weights_only=True", "mmap=False")
    ],
    "save-keywords": ["import io\ntorch.save(x, io.BytesIO(), _use_new_zipfile_serialization=False)"],
    "stft-pairs": ["torch.stft(wave, 16)", "wave.stft(16)"],
    "istft-pairs": ["torch.istft(torch.stack([torch.ones(9, 5), torch.ones(9, 5)], -1), 16)"],
    "stft-complex": ["torch.stft(wave, 16, return_complex=False)"],
    "fft-functions": ["torch.fft(square, 1)", "wave.rfft(1)"],
    "fft-module": ["import torch.fft"],
    "div-rounding": ["torch.div(x, 2, rounding_mode='floor')", "x.div(2, rounding_mode='trunc')"],
    "attention": ["F.scaled_dot_product_attention(x[None], x[None], x[None], scale=1.0)"],
    "numpy-names": ["import numpy as np\nnp." + name for name in ("float", "bool", "Inf", "cumproduct")],
    "numpy-fromstring": ["import numpy as np\nnp.fromstring(b'ab', dtype=np.uint8, sep='')"],
    "apex-amp": ["from apex import amp"],
    "device-tensors": ["x.cuda()", "x.to('cuda:0')", "torch.ones(1, device='cuda')", "torch.cuda.LongTensor(2)"],
    "device-runtime": ["assert torch.cuda.is_available()", "torch.cuda.set_device(0)", "torch.cuda.synchronize()"],
    "indexed-scalar": ["loss = x.sum()\nloss.data[0]"],
    "async-keyword": ["x.type(torch.FloatTensor, async=True)"],
    "removed-module": ["from torch.utils.ffi import create_extension", "import torch.legacy"],
    "removed-stdlib": ["import imp"],
    "python-names": ["import collections\ncollections.Mapping", "import time\ntime.clock()"],
}

#: The release that each was written for, and an expression.
MEANINGS = {
    "written-for-division": [("1.2", "steps / 2"), ("2.0", "steps / 2"), ("1.2", "torch.div(x.max(1)[1] + 1, 2)")],
    "written-for-floor-division": [("1.2", "-steps // 2"), ("2.0", "-steps // 2")],
    "written-for-scalars": [("1.2", "steps * 0.5"), ("2.0", "steps * 0.5")],
    "written-for-masks": [("1.0", "~mask.byte()"), ("1.0", "mask + mask"), ("1.6", "x")],
    "written-for-full": [("1.2", "torch.full([2], 1)"), ("2.0", "torch.full([2], 1)")],
    "written-for-corners": [(era, "F.affine_grid(x[None], torch.Size([1, 1, 2, 2]))") for era in ("1.2", "2.0")],
    "written-for-grad-norm": [
        ("1.2", "import json\np = nn.Parameter(x)\np.grad = x\njson.dumps(nn.utils.clip_grad_norm_([p], 9))"),
        ("2.0", "p = nn.Parameter(x)\np.grad = x\nnn.utils.clip_grad_norm_([p], 9).item()"),
    ],
}
