"""`torchcompat run` against `python` itself."""

import os
import signal
import subprocess
import sys

import pytest

from tests.processes import ROOT, environment, python, write
from tests.tensors import RELEASE

pytestmark = pytest.mark.releases(ci="1.0 2.16")
RUN = ["-m", "torchcompat", "run"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals or fork")
PROGRAMS = {
    "introspection": """
        import sys, __main__
        print(sys.argv, __name__, __file__, __package__, sys.path, sys.flags, sys.warnoptions, sys.stdin.read())
        print(vars(__main__) is globals(), "torch" in sys.modules)
        """,
    "exit_code": "raise SystemExit(7)",
    "exit_message": "raise SystemExit('out of data')",
    "crash": "def step():\n    return 1 / 0\nstep()",
    "syntax_error": "def step(:",
    "interrupt": "raise KeyboardInterrupt",
}


def seen(*arguments, **options):
    done = python(*arguments, stdin="text", **options)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("form", ["script", "module"])
def test_behaves_as_python_does(tmp_path, name, form):
    write(tmp_path / "tools" / (name + ".py"), PROGRAMS[name])
    program = ["tools/{}.py".format(name)] if form == "script" else ["-m", "tools." + name]
    program += ["--disable", "-m", "-I", "--", "two words", "--help"]
    assert seen(*RUN, *program, cwd=tmp_path) == seen(*program, cwd=tmp_path)


def test_python_options_on_either_side_are_kept(tmp_path):
    script = write(tmp_path / "show.py", PROGRAMS["introspection"])
    assert seen("-O", *RUN, "-W", "ignore", "-q", script) == seen("-O", "-W", "ignore", "-q", script)


def test_missing_script_is_pythons_error():
    assert seen(*RUN, "absent.py") == seen("absent.py")


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "name a script"),
        (["--disable", "jot", "train.py"], "Did you mean 'jit'?"),
        (["--disabel=jit", "train.py"], "unrecognized arguments: --disabel"),
        (["--trust", "glow.*", "train.py"], "--trust: 'glow.*' is not a module or a class"),
        (["--written-for=old", "train.py"], "--written-for: 'old' is not a torch release"),
        (["-W", "ignore", "-uI", "train.py"], "python -I would skip"),
        (["python", "-E", "train.py"], "python -E would skip"),
        (["no-such-tool", "--help"], "'no-such-tool' is no file here, and no command on PATH"),
        (["CUDA_VISIBLE_DEVICES=0", "python", "train.py"], "set CUDA_VISIBLE_DEVICES before"),
        (["--path", "nowhere", "train.py"], "--path: nowhere is not a folder"),
        (["--written-for", "1.20", "train.py"], "there was no torch 1.20. Did you mean 1.2 or 1.13?"),
    ],
)
def test_bad_command_line(words, message):
    done = python(*RUN, *words)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_flags_add_to_the_variables_and_override_them():
    code = "import torchcompat; print(sorted({s.group for s in torchcompat.report() if s.state != 'disabled'}))"
    done = python(*RUN, "--enable", "masks", "--enable=jit", "-c", code, TORCHCOMPAT_DISABLE="jit,all")
    assert done.stdout.strip() == "['jit', 'masks']"


@pytest.mark.parametrize(
    "words, variables, expected",
    [
        (RUN, {}, {"apex-amp", "tf-hparams"}),
        (RUN + ["--disable", "tf-hparams"], {}, {"apex-amp"}),
        (RUN + ["--disable", "stand-ins"], {}, set()),
        (RUN + ["--disable", "all"], {}, set()),
        (RUN, {"TORCHCOMPAT_DISABLE": "stand-ins"}, set()),
        ([], {}, set()),
    ],
)
def test_stand_ins_are_a_default_of_run_alone(words, variables, expected):
    child = "import torchcompat as t; print(*[s.name for s in t.report() if s.state != 'disabled'])"
    done = python(
        *words, "-c", "import subprocess, sys; subprocess.run([sys.executable, '-c', %r])" % child, **variables
    )
    assert done.stderr == "" and {"apex-amp", "tf-hparams"} & set(done.stdout.split()) == expected


def test_declarations_reach_the_program():
    code = "from torchcompat.engine import settings; print(sorted(settings.trusted), settings.releases['torch'][0])"
    flags = ["--trust", "glow,pkg.Class", "--written-for", "1.10.2"]
    done = python(*RUN, *flags, "-c", code, TORCHCOMPAT_TRUST="model", TORCHCOMPAT_WRITTEN_FOR="1.2")
    assert done.stdout.strip() == "['glow', 'model', 'pkg.Class'] 1.10"


@posix
@pytest.mark.parametrize("handled", [True, False])
def test_signal_reaches_the_program(handled):
    code = "import signal, sys, time\n"
    code += "signal.signal(signal.SIGTERM, lambda *_: sys.exit(42))\n" if handled else ""
    code += "print(flush=True); time.sleep(60)"
    with subprocess.Popen([sys.executable] + RUN + ["-c", code], env=environment(), stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.terminate()
        assert child.wait(30) == (42 if handled else -signal.SIGTERM)


def test_waiting_where_a_process_cannot_be_replaced():
    code = "import os, sys; from torchcompat.cli import run; sys.exit(run._wait_for(sys.argv[1:], dict(os.environ)))"
    assert python("-c", code, sys.executable, "-c", "raise SystemExit(9)").returncode == 9


@pytest.mark.parametrize("ending", ["", "import absent_package"])
def test_existing_sitecustomize_runs_once_as_before(tmp_path, ending):
    write(tmp_path / "site" / "sitecustomize.py", "print('customised')\nMARK = 1\n" + ending)
    path = os.pathsep.join([str(tmp_path / "site"), str(ROOT)])
    child = "import sys; print(getattr(sys.modules.get('sitecustomize'), 'MARK', 0), 'torchcompat' in sys.modules)"
    code = "import subprocess, sys; sys.stdout.flush(); subprocess.run([sys.executable, '-c', {!r}])".format(child)
    done = python(*RUN, "-c", code, PYTHONPATH=path)
    assert done.stdout.splitlines()[-3:] == ["customised", "customised", "0 True" if ending else "1 True"]
    assert ("absent_package" in done.stderr) == bool(ending)


def test_works_from_a_checkout_that_children_cannot_import(tmp_path):
    done = python(*RUN, write(tmp_path / "show.py", "import torchcompat; print(torchcompat.__file__)"), PYTHONPATH="")
    assert done.stdout.strip() == str(ROOT / "torchcompat" / "__init__.py")


CHILDREN = """
    import multiprocessing, subprocess, sys
    import torch, torch.utils.data

    def work(*_):
        return torch.eye(2).half().inverse().float().sum().item()  # Fails bare on every release.

    class Items(torch.utils.data.Dataset):
        __getitem__ = work
        def __len__(self):
            return 1

    if __name__ == "__main__":
        if sys.argv[1:]:
            sys.exit(print("child", work()))
        for method in multiprocessing.get_all_start_methods():
            multiprocessing.set_start_method(method, force=True)
            assert [batch.item() for batch in torch.utils.data.DataLoader(Items(), num_workers=1)] == [2]
        torch.multiprocessing.spawn(work, nprocs=1)
        subprocess.run([sys.executable, __file__, "child"], check=True, cwd="..")
    """


def test_patches_reach_child_processes(tmp_path):
    script = write(tmp_path / "children.py", CHILDREN)
    done = python(*RUN, script)
    assert (done.returncode, done.stdout) == (0, "child 2.0\n"), done.stderr


def test_patches_reach_distributed_workers(tmp_path):
    launcher = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    if RELEASE < (2, 4):
        launcher = ["torch.distributed.launch", "--master_port={}".format(20000 + os.getpid() % 10000)]
    done = python(*RUN, "-m", *launcher, "--nproc_per_node=2", write(tmp_path / "children.py", CHILDREN), "child")
    assert done.stdout.count("2.0") == 2, done.stderr


@pytest.mark.parametrize("how", ["-c", "script"])
def test_a_child_without_torch_loads_what_the_plain_import_does(how, tmp_path):
    listing = "atexit.register(lambda: print(*sys.modules))"
    code = "import atexit, sys, torchcompat; {}; sys.exit(0)".format(listing)
    words = ["-c", code] if how == "-c" else [write(tmp_path / "child.py", code)]
    added = set(python(*RUN, *words).stdout.split()) - set(python(*words).stdout.split())
    # Before 3.8 there is no sys.argv at start-up, and the script's torchcompat.ini is found through the command line.
    expected = set() if sys.version_info >= (3, 8) else {"torchcompat.engine.command_line"}
    assert {name for name in added if name.startswith("torchcompat")} == expected


def test_a_declared_release_loads_only_the_subject_that_cannot_wait_for_torch():
    code = "import sys; print(*sys.modules)"
    loaded = python(*RUN, "--written-for", "1.2", "-c", code).stdout.split()
    assert "torchcompat.patches.torch.written_for" in loaded
    assert not {"torch", "wrapt", "torchcompat.patches.torch.serialization"}.intersection(loaded)


def test_a_child_without_torch_loads_no_patch():
    code = "import sys; print([name for name in sys.modules if name.startswith(('torchcompat.patches.', 'typing'))])"
    assert python(*RUN, "-c", code).stdout == python("-c", code).stdout
