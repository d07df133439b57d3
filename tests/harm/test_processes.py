"""The patches in each kind of process that people train in."""

import importlib.util
import os
import shutil
import socket

import pytest

from tests.processes import ROOT, passes, python, write
from tests.tensors import RELEASE

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.8 2.16")
RUN = ["-m", "torchcompat", "run"]
RESCUED = "import torch\nprint('sum', torch.eye(2).half().inverse().float().sum().item())\n"  # Fails bare everywhere.


def needs(package):
    return pytest.mark.skipif(importlib.util.find_spec(package) is None, reason="needs " + package)


DISTRIBUTED = """
    import copy, os, torch, torch.distributed as dist, torch.nn.functional as F

    dist.init_process_group("gloo", init_method="env://")
    rank = dist.get_rank()
    torch.manual_seed(0)
    alone, x = torch.nn.Linear(3, 1), torch.randn(2, 4, 3)
    target = torch.arange(8.0).view(2, 4, 1)
    shared = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
    for _ in range(2):
        mixed = x[rank] @ (2 * torch.eye(3)).half().inverse().float()  # Fails bare.
        F.mse_loss(shared(mixed), target[rank]).backward()
        F.mse_loss(alone(x / 2), target).backward()
    assert torch.allclose(shared.module.weight.grad, alone.weight.grad, atol=1e-5)
    dist.barrier()
    open("rank{}".format(rank), "w").close()
    """


@pytest.mark.releases("1.6", "2.13")
def test_two_process_ddp_has_the_gradient_of_one_process(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = "torch.distributed.run" if RELEASE >= (1, 10) else "torch.distributed.launch"
    options = ["--nproc_per_node=2", "--master_addr=127.0.0.1", "--master_port={}".format(port)]
    write(tmp_path / "train.py", DISTRIBUTED)
    done = python(*RUN, "--report", "-m", launcher, *options, "train.py", cwd=tmp_path)
    assert done.returncode == 0 and len(list(tmp_path.glob("rank?"))) == 2, done.stderr
    assert "linalg-half fired 4 times" in done.stderr


@pytest.mark.releases("1.0", "2.13")
def test_workers_after_the_plain_import(tmp_path):
    """With several threads: an op at our import would start OpenMP, and a forked worker would then hang."""
    source = """
        import multiprocessing, torch, torch.utils.data, torchcompat

        def work(_):
            weight = torch.ones(64, 64, 3, requires_grad=True)
            torch.nn.functional.conv1d(torch.ones(4, 64, 99), weight).softmax(1).sum().backward()
            return torch.eye(2).half().inverse().float().sum()

        if __name__ == "__main__":
            for method in {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()):
                multiprocessing.set_start_method(method, force=True)
                loader = torch.utils.data.DataLoader([0, 1], num_workers=1, collate_fn=work, timeout=200)
                assert [batch.item() for batch in loader] == [2, 2]
        """
    passes(tmp_path, source, OMP_NUM_THREADS="2")


@pytest.mark.releases("1.0", "1.8", "2.13")
def test_threads_switch_patches_while_others_compute(tmp_path):
    source = """
        import sys, torch, torch.nn.functional as F, torchcompat
        from concurrent.futures import ThreadPoolExecutor

        x = torch.arange(9.0).view(3, 3) + 9 * torch.eye(3)
        def step():
            mixed = torch.cat([x.inverse(), x.masked_fill(x > 9, 0), torch.where(x > 4, x, -x), 1 - x])
            return mixed.tolist(), F.mse_loss(x, x.t()).item()

        def compute():
            steps = 0
            while not finished:
                assert step() == expected
                try:
                    assert x.half().inverse().dtype == torch.half
                except RuntimeError as error:  # torch's own, at a moment when the patch is off.
                    assert "Half" in str(error), error
                steps += 1
            return steps

        def switch(*names):
            for _ in range(25):
                torchcompat.disable(*names)
                torchcompat.enable(*names)

        before = torchcompat.report()
        torchcompat.disable()
        expected, finished, bare = step(), False, torch.inverse
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(4) as pool:
            computing = [pool.submit(compute) for _ in range(2)]
            try:
                [each.result() for each in [pool.submit(switch), pool.submit(switch, "linalg", "masks")]]
            finally:
                finished = True
            assert all(each.result() for each in computing)
        assert [status.state for status in torchcompat.report()] == [status.state for status in before]
        torchcompat.disable()
        assert torch.inverse is bare
        """
    passes(tmp_path, source)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(["-OO", "-B"], marks=pytest.mark.releases("1.0", "1.6")),
        pytest.param(["-Werror"], marks=pytest.mark.releases("1.0", "2.13")),
    ],
    ids=["no docstrings", "warnings as errors"],
)
def test_strict_interpreters(tmp_path, options):
    source = """
        import warnings
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # What torch's own import warns of is not ours.
            import torch
        import torchcompat

        torchcompat.enable("all")
        print([status.name for status in torchcompat.report() if status.state == "failed"])
        print(torch.eye(2).half().inverse().float().sum().item())
        """
    done = passes(tmp_path, source, *options)
    assert (done.stdout, done.stderr) == ("[]\n2.0\n", "")


@pytest.mark.releases("1.2")
def test_read_only_install(tmp_path):
    package = tmp_path / "installed" / "torchcompat"
    shutil.copytree(str(ROOT / "torchcompat"), str(package), ignore=shutil.ignore_patterns("__pycache__"))
    files = sorted(package.rglob("*"))
    for path in files + [package]:
        path.chmod(0o555)
    # Permissions do not stop root, so we also check that nothing was written.
    variables = {"cwd": tmp_path, "PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    try:
        done = python(*RUN, "--report", "--enable", "all", write(tmp_path / "train.py", RESCUED), **variables)
        assert done.stdout == "sum 2.0\n" and "linalg-half fired" in done.stderr
        assert str(package) in python("-m", "torchcompat", "doctor", **variables).stdout
        assert sorted(package.rglob("*")) == files
    finally:
        for path in files + [package]:
            path.chmod(0o755)


@pytest.mark.releases("1.2", "2.13")
@needs("coverage")
def test_beside_pytest_and_coverage(tmp_path):
    write(tmp_path / "model.py", "def run():\n    " + RESCUED.replace("\n", "\n    ") + "\ndef unused():\n    return")
    write(
        tmp_path / "test_model.py",
        "import model\ndef test():\n    model.run()\ndef test_rewritten():\n    assert 1 + 1 == 3",
    )
    done = python(*RUN, "-m", "coverage", "run", "--include=./model.py", "-m", "pytest", "-q", cwd=tmp_path)
    assert done.returncode == 1 and "1 failed, 1 passed" in done.stdout and "assert (1 + 1) == 3" in done.stdout
    assert python("-m", "coverage", "report", cwd=tmp_path).stdout.split()[-3:] == ["5", "1", "80%"]


@pytest.mark.releases("1.2")
def test_under_a_debugger(tmp_path):
    script = write(tmp_path / "train.py", RESCUED)
    done = python(
        *RUN, "-m", "pdb", script, stdin="break 2\ncontinue\np torch.eye(1).half().logdet().item()\nnext\nquit\n"
    )
    assert "(Pdb) 0.0\n" in done.stdout and "sum 2.0\n" in done.stdout and done.stderr == ""


@needs("ipykernel")
@pytest.mark.skipif(os.name != "posix", reason="the kernel is reached through a socket file")
def test_in_a_jupyter_kernel(tmp_path):
    source = """
        from jupyter_client import KernelManager

        manager = KernelManager(transport="ipc", ip="kernel")
        manager.start_kernel()
        client = manager.client()
        client.start_channels()
        try:
            client.wait_for_ready(200)
            for cell in [
                "import torch; from torch import logdet",
                "import torchcompat",
                {!r},
                "import importlib; importlib.reload(torchcompat); torchcompat.disable()",
                "assert torch.logdet is logdet",
                "torch.eye(2).half().inverse()",
            ]:
                print(client.execute_interactive(cell, timeout=200)["content"]["status"])
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
        """.format(RESCUED)
    homes = {name: str(tmp_path) for name in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")}
    done = passes(tmp_path, source, **homes)
    assert done.stdout.split() == ["ok", "ok", "sum", "2.0", "ok", "ok", "ok", "error"]
    assert "too late to patch __main__.logdet" in done.stderr


def test_disable_restores_every_module_and_class_after_every_group_was_on(tmp_path):
    source = """
        import gc, sys, types, torch

        def is_torchs(name):
            return isinstance(name, str) and name.partition(".")[0] == "torch"

        def namespaces():
            modules = [module for name, module in sys.modules.items() if is_torchs(name) and module is not None]
            classes = [each for each in gc.get_objects() if issubclass(type(each), type)]
            owners = modules + [each for each in classes if is_torchs(vars(each).get("__module__"))]
            return {id(owner): (owner, dict(vars(owner), __class__=type(owner))) for owner in owners}

        before, modules = namespaces(), dict(sys.modules)
        import torchcompat

        def changes():
            absent = object()
            for key, (owner, old) in before.items():
                new = dict(vars(owner), __class__=type(owner))
                for name in {*old, *new} - {"_builtin_table", "_modules_containing_builtins", "__warningregistry__"}:
                    value = new.get(name, absent)
                    # A plan may import a part of torch that had not been loaded yet.
                    imported = name not in old and getattr(value, "__spec__", None) is not None
                    if old.get(name, absent) is not value and not imported:
                        yield owner, name

        for _ in range(2):
            torchcompat.device("cpu")
            torchcompat.written_for("1.0")
            torchcompat.enable("all")
            assert not [status for status in torchcompat.report() if status.state in ("failed", "disabled")]
            assert {isinstance(owner, type) for owner, _ in changes()} == {True, False}
            torchcompat.disable()
            assert not list(changes()), list(changes())
            added = [name for name in sys.modules if is_torchs(name) and sys.modules[name] is not modules.get(name)]
            assert not [name for name in added if getattr(sys.modules[name], "__spec__", None) is None]
            assert not [hook for hook in sys.meta_path + sys.path_hooks if "torchcompat" in repr(hook)]
        """
    passes(tmp_path, source)
