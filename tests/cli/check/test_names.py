"""Following names and values. Each line that must have a finding on torch 2.16 ends in `# !`, and no other may."""

import pytest

from .conftest import codes, lines, marked

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.8 2.16")
SOURCES = {
    "aliases": """
        import torch as th
        import torch.jit as J
        from torch import jit, stft as transform
        from torch import symeig  # !
        th.qr(a)  # !
        J.script(f)  # !
        jit.script(f)  # !
        transform(x, 512)  # !
        transform(x, 512, return_complex=True)
        transform(x, 512, **options)
        symeig(a)
        again = th
        again.qr(a)  # !
        spectrum = again.stft
        spectrum(x, 512)  # !
        getattr(th, "qr")  # !
        getattr(th, "qr", None)
        th.linalg.qr(a)
        "torch.qr(a)"  # torch.qr(a)
    """,
    "shadowing": """
        import torch
        def parameter(torch):
            return torch.qr(a)
        def local():
            torch = Lamp()
            return torch.qr(a)
        def outer():
            return lambda: torch.qr(a)  # !
        [torch.qr(a) for torch in lamps]
        class Room:
            torch = None
            def method(self):
                return torch.qr(a), self.torch.qr(a)  # !
        from . import torch as ours
        ours.qr(a)
        import scipy.linalg as linalg
        linalg.qr(a), model.qr(), frame.rename(columns=names), x.chunk(2), self.pipes
    """,
    "late imports": """
        def early():
            return th.qr(a)  # !
        def inner():
            import torch as t
            return t.qr(a)  # !
        def other():
            return t.qr(a)
        import torch as th
        try:
            import torch as maybe
        except ImportError:
            maybe = None
        maybe.qr(a)  # !
    """,
    "star": """
        from torch import *
        qr(a)  # !
        jit.script(f)  # !
        def eig(a): pass
        eig(a)
    """,
    "values": """
        import torch
        def f(x, y, lengths):
            mask = x.byte()
            y.masked_fill(mask, 0)  # !
            y.masked_fill(mask.unsqueeze(1).to(y.device), 0)  # !
            y.masked_fill(torch.ones(3, dtype=torch.uint8), 0)  # !
            y.masked_fill(mask == 0, 0)
            y.masked_fill(mask.to(some_dtype), 0)
            if flag:
                mask = mask.bool()
            y.masked_fill(mask, 0)
            1 - (torch.arange(9) < lengths)  # !
            1 - (torch.arange(9) < lengths).float()
            1 - (len(x) < lengths)
    """,
    "tensors by their use": """
        import torch
        def f(x, y, frame):
            frame.rename(columns=names), 1 - (frame > 0)
            1 - (x > y.size(0)), x.dim()  # !
            1 - anything.eq(0)  # !
            anything.symeig()  # !
    """,
    "base classes": """
        from torch.utils.data import Sampler, DistributedSampler
        from torch.optim.lr_scheduler import StepLR
        class A(Sampler):
            def __init__(self, data):
                super().__init__(data)  # !
                Sampler.__init__(self, data)  # !
                Sampler.__init__(self)
        class B(DistributedSampler):
            def __init__(self, data):
                super().__init__(data)
        class C(StepLR):
            pass
        class D(StepLR):
            def __init__(self, verbose): pass
        C(optimizer, 1, verbose=True)  # !
        D(verbose=True)
    """,
    "hasattr": """
        import torch
        if hasattr(torch, "rfft"):
            torch.rfft(x, 1)
        torch.rfft(x, 1) if "rfft" in dir(torch) else None
        hasattr(torch, "rfft") and torch.rfft(x, 1)
        if hasattr(self, "window"):
            torch.rfft(x, 1)  # !
        def f():
            if not hasattr(torch, "rfft"):
                return None
            return torch.rfft(x, 1)
        def g():
            if not hasattr(torch, "rfft"):
                raise RuntimeError
            return torch.rfft(x, 1)  # !
    """,
    "versions": """
        import sys, torch
        from packaging.version import parse
        OLD = parse(torch.__version__) < parse("1.8")
        major, minor = torch.__version__.split(".")[:2]
        def is_old():
            return torch.__version__ < "1.8"
        if OLD:
            torch.rfft(x, 1)
        if not is_old():
            pass
        else:
            torch.rfft(x, 1)
        if int(minor) < 8:
            torch.rfft(x, 1)
        if sys.version_info < (3, 12):
            import imp
            torch.rfft(x, 1)  # !
        if args.version == 2:
            torch.rfft(x, 1)  # !
        if TYPE_CHECKING:
            import torch._six
    """,
    "handlers": """
        import contextlib, torch
        try:
            from torch._six import inf
        except ImportError:
            from math import inf
        try:
            torch.linalg.qr(a)
        except (AttributeError, KeyError):
            torch.qr(a)
        try:
            torch.qr(a)  # !
        except ImportError:
            pass
        try:
            torch.qr(a)  # !
        except Exception:
            raise
        finally:
            torch.qr(a)  # !
        try:
            torch.rfft(x, 1)  # !
            torch.qr(a)
        except RuntimeError:
            pass
        with contextlib.suppress(AttributeError):
            torch.rfft(x, 1)
        torch.qr(a)  # torchcompat: ignore
    """,
    "own polyfill": """
        import torch
        torch.qr = torch.linalg.qr
        torch.qr(a)
        torch.eig(a)  # !
    """,
}


@pytest.mark.parametrize("name", SOURCES)
def test_marked_lines(check, name):
    assert lines(check(SOURCES[name], "--written-for", "2.16")) == marked(SOURCES[name])


def test_a_mask_is_followed_through_files_attributes_and_layers(check):
    result = check(
        {
            "requirements.txt": "torch==1.0.1",
            "common/masks.py": "def from_lengths(ids, lengths):\n    return (ids < lengths).byte()",
            "model.py": """\
                from torch import nn
                from common.masks import from_lengths
                class Attention(nn.Module):
                    def forward(self, scores, mask=None):
                        return scores.masked_fill(mask, 0)
                class Decoder(nn.Module):
                    def __init__(self):
                        self.attention, self.mask = Attention(), None
                    def start(self, mask):
                        self.mask = mask
                    def forward(self, scores, ids, lengths):
                        self.start(mask=~from_lengths(ids, lengths))
                        return self.attention(scores, self.mask)
                """,
        }
    )
    assert list(zip(lines(result), codes(result))) == [(5, "byte-masks"), (12, "written-for-masks")]


def test_names_and_flags_come_through_the_repositorys_own_modules(check):
    files = {
        "pkg/__init__.py": "",
        "pkg/compat.py": "import torch as th\nfrom .use import *\nLEGACY = th.__version__ < '1.8'",
        "pkg/use.py": "from .compat import *\nfrom .compat import LEGACY\nth.qr(a)\n"
        "if LEGACY:\n th.rfft(a)\nimport imp",
        "imp.py": "",
    }
    assert [(each["line"], each["subject"]) for each in check(files)["findings"]] == [(3, "torch.qr")]


def test_a_pickled_model_asks_for_trust_in_the_module_that_is_saved(check):
    files = {
        "glow.py": "import torch\nclass Flow(torch.nn.Module):\n def infer(self): pass",
        "train.py": "import torch, glow\nmodel = glow.Flow().eval()\ntorch.save({'model': model}, path)",
        "infer.py": "import torch\ntorch.load(path)['model'].infer()\ntorch.load(path, weights_only=False).eval()",
    }
    result = check(files)
    assert [(each["line"], each["options"], each["when"]) for each in result["findings"]] == [
        (2, ["--trust", "glow"], None)
    ]


def test_a_fallback_must_be_for_the_very_error(check):
    source = """
        import torch
        ERRORS = AttributeError, KeyError
        try:
            from torch import rfft  # !
        except ModuleNotFoundError:
            pass
        torch.rfft(x, 1)  # !
        try:
            torch.stft(x, 4)  # !
        except AttributeError:
            pass
        try:
            torch.irfft(x, 1)
        except ERRORS:
            pass
        try:
            loss = model(torch.irfft(x, 1))  # !
        except Exception:
            print("skipping the batch")
    """
    assert lines(check(source, "--torch", "2.16")) == marked(source)
