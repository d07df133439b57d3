"""`import torchcompat` and its four functions, as a user meets them."""

import pytest
import torch

import torchcompat

from .processes import passes, python
from .tensors import RELEASE


def test_import_is_light_and_waits_for_torch(tmp_path):
    done = passes(
        tmp_path,
        """
        import importlib.util, sys
        import torchcompat

        assert not {"torch", "wrapt", "packaging", "numpy", "torchcompat.engine.record"} & set(sys.modules)
        torchcompat.disable("masks")
        states = {status.state for status in torchcompat.report() if status.name != "library-probes"}
        assert states == {"waiting", "disabled"}
        importlib.util.find_spec("torch")  # Libraries ask this without importing.
        import torch.nn

        states = {status.name: status.state for status in torchcompat.report()}
        assert (states["loss-dtypes"], states["mask-fill-half"]) == ("active", "disabled")
        assert "failed" not in states.values()
        ours = [x for x in [torch.__loader__, torch.__spec__.loader] if "torchcompat" in repr(x)]
        torchcompat.disable()
        assert not ours + [x for x in sys.meta_path if "torchcompat" in repr(x)]
        """,
    )
    assert done.stdout + done.stderr == ""


def test_import_has_no_side_effects(tmp_path):
    done = passes(
        tmp_path,
        """
        import gc, logging, os, random, sys, threading, warnings
        import numpy, torch

        def state():
            return {
                "random": (random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
                "python threads": threading.active_count(),
                "native threads": os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")),
                "cuda": torch.cuda._initialized,
                "collector": gc.isenabled(),
                "settings": (dict(os.environ), list(warnings.filters), list(sys.path), list(logging.root.handlers)),
            }

        def asked_for_cuda():
            raise SystemExit("CUDA was initialised")

        torch.cuda._lazy_init = asked_for_cuda
        before, modules = state(), set(sys.modules)
        import torchcompat

        assert state() == before
        assert any(status.state == "active" for status in torchcompat.report())
        assert "torchcompat.ops" not in sys.modules
        files = {name: getattr(sys.modules[name], "__file__", None) or "" for name in set(sys.modules) - modules}
        packages = {name.partition(".")[0] for name, file in files.items() if "site-packages" in file}
        assert packages <= {"torchcompat", "wrapt", "packaging"}, packages
        """,
        OMP_NUM_THREADS="4",
    )
    assert done.stdout + done.stderr == ""


def test_disable_restores_every_object_and_enable_brings_the_patches_back(tmp_path):
    passes(
        tmp_path,
        """
        import sys, torch

        owners = [module for name, module in sys.modules.items() if name.partition(".")[0] == "torch" and module]
        def snapshot():
            names = {name for name in sys.modules if name.partition(".")[0] == "torch"}
            return names, [{key: id(value) for key, value in vars(o).items()} for o in owners + [torch.Tensor]]

        before, alive = snapshot(), [dict(vars(owner)) for owner in owners]
        import torchcompat
        from torch import inverse as taken_early

        def rescued(inverse):
            try:
                return inverse(torch.eye(2).half()).dtype == torch.half
            except RuntimeError:
                return False

        assert snapshot() != before
        torchcompat.disable()
        after = snapshot()
        lazily_built = "_builtin_table", "_modules_containing_builtins"  # TorchScript's own caches.
        for old, new in zip(before[1], after[1]):
            changed = {key for key in {*old, *new} if old.get(key) != new.get(key)}
            assert changed.issubset(lazily_built), changed
        assert after[0] == before[0]
        assert not rescued(torch.inverse) and not rescued(taken_early)
        assert {status.state for status in torchcompat.report()} == {"disabled"}
        torchcompat.enable()
        assert rescued(torch.inverse) and rescued(taken_early)
        """,
    )


def test_a_patch_logs_once_and_counts_every_rescue(tmp_path):
    done = passes(
        tmp_path,
        """
        import logging, torch, torchcompat

        logging.basicConfig(level=logging.INFO, format="%(name)s %(message)s")
        for dtype in (torch.float, torch.half, torch.half):
            torch.logdet(torch.eye(2).to(dtype))
        assert {s.name: s.fired for s in torchcompat.report() if s.fired} == {"linalg-half": 2}
        print(torchcompat.report())
        """,
    )
    assert done.stderr.count("torchcompat patch linalg-half fired") == 1
    assert ["linalg-half", "linalg", "active", "2"] in [line.split()[:4] for line in done.stdout.splitlines()]


@pytest.mark.parametrize("variable", ["TORCHCOMPAT_ENABLE", "TORCHCOMPAT_DISABLE"])
def test_unknown_name_in_a_variable_suggests_the_nearest(variable):
    done = python("-c", "import torchcompat", **{variable: "jit,stft-pair"})
    assert done.returncode == 1
    assert variable + ": no patch or group is named 'stft-pair'. Did you mean 'stft-pairs'?" in done.stderr


def test_unknown_name_changes_nothing():
    before = torchcompat.report()
    with pytest.raises(ValueError, match="Did you mean 'losses'"):
        torchcompat.disable("linalg", "Loses")
    with pytest.raises(TypeError, match="separate strings"):
        torchcompat.disable(["linalg"])
    assert torchcompat.report() == before


def test_original():
    assert torchcompat.original(torch.tanh) is torch.tanh
    with pytest.raises(RuntimeError):
        torchcompat.original(torch.inverse)(torch.eye(2).half())
    if RELEASE < (1, 8):
        with pytest.raises(LookupError, match="torch.linalg.qr has no original"):
            torchcompat.original(torch.linalg.qr)
