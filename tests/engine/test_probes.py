"""A line that is ready to hear no gets bare torch's answer, whoever wrote it. Any other line is rescued."""

import json

import pytest

from tests.processes import passes, python, write
from tests.tensors import RELEASE
from torchcompat.engine import ledger

NAME = "rfft" if RELEASE >= (1, 8) else "ravel"
LIBRARY = """
    import torch

    def by_hasattr():
        return hasattr(
            torch,
            "NAME",
        )

    def by_getattr():
        return getattr(torch, "NAME", None) is not None

    def by_dir():
        return "NAME" in dir(torch)

    def by_import():
        try:
            from torch import (
                ones,
                NAME,
            )
        except (OSError, ImportError):
            return False
        return True

    def by_attribute():
        try:
            torch.NAME
        except:
            return False
        return True

    def plain_use():
        from torch import NAME
        return NAME is torch.NAME is getattr(torch, "NAME")

    def by_setting(name="NAME"):
        return getattr(torch, name, None) is not None

    def demands_it():
        try:
            from torch import NAME
        except ImportError:
            raise RuntimeError("needs another torch")
        return True

    def survives_a_bad_batch():
        try:
            for batch in range(1):
                torch.NAME
                str(batch)
        except Exception:
            return False
        return True

    def defined_in_a_try():
        try:
            def later():
                return torch.NAME
        except ImportError:
            pass
        return later() is not None

    def beside_an_optional_import():
        try:
            import json
            return torch.NAME is not None
        except ImportError:
            return False

    def asserts_it():
        assert hasattr(torch, "NAME")
        if not hasattr(torch, "NAME"):
            raise SystemExit("needs another torch")
        return True

    def fills_the_gap():
        if not hasattr(torch, "NAME"):
            torch.NAME = "its own"
        return getattr(torch, "NAME", None)

    PROBES = by_hasattr, by_getattr, by_dir, by_import, by_attribute
    USES = asserts_it, plain_use, by_setting, demands_it, survives_a_bad_batch, defined_in_a_try
    USES += (beside_an_optional_import,)
    """.replace("NAME", NAME)


def test_probes_hear_no_in_a_library_and_in_the_users_files(tmp_path):
    write(tmp_path / "site-packages" / "library.py", LIBRARY)
    write(tmp_path / "mine.py", LIBRARY)
    program = """
        import copy, pickle, sys, types
        from unittest import mock
        sys.path.append("site-packages")
        import torchcompat, torch, library, mine

        def answers(functions):
            return {{function() for function in functions}}

        assert answers(library.PROBES + mine.PROBES) == {{False}}
        assert answers(library.USES + mine.USES) == {{True}}
        assert pickle.loads(pickle.dumps(torch)) is torch is copy.deepcopy(torch)

        torchcompat.disable("library-probes")
        assert type(torch) is types.ModuleType and answers(library.PROBES) == {{True}}
        torchcompat.disable()
        torchcompat.enable("library-probes")
        assert answers(mine.PROBES) == {{False}}
        torchcompat.enable()
        assert answers(library.PROBES + mine.PROBES) == {{False}}
        torchcompat.enable("fft-functions", "tensor-functions")
        assert answers(library.PROBES) == {{False}} and answers(mine.PROBES) == {{True}}

        with mock.patch("torch.{0}", 7):
            assert torch.{0} == 7
        torchcompat.disable()
        assert not hasattr(torch, "{0}")
        torchcompat.enable()
        assert library.fills_the_gap() == "its own"
        """
    passes(tmp_path, program.format(NAME))


def test_no_supplied_name_of_a_public_module_shows_and_every_module_has_a_spec(tmp_path):
    paths = [path for path in ledger.supplied if path.startswith("torch.") and "._" not in path]
    paths = [path for path in paths if path not in ("torch.fft", "torch.tensor")]  # These are torch's functions too.
    probes = ["lambda: hasattr({}, {!r}),".format(*path.rpartition(".")[::2]) for path in paths]
    write(tmp_path / "site-packages" / "library.py", "import torch\nPROBES = [\n{}\n]".format("\n".join(probes)))
    program = """if True:
        import importlib.util, json, sys, types
        sys.path.append("site-packages")
        import torchcompat, torch, torch.utils.data, library

        paths = json.load(sys.stdin)
        assert all(importlib.util.find_spec(path) for path in paths if path in sys.modules)
        in_module = [type(eval(path.rpartition(".")[0])).__name__ == "module" for path in paths]
        print(json.dumps([[path, probe()] for path, probe, asks in zip(paths, library.PROBES, in_module) if asks]))
        """
    done = python("-c", program, cwd=tmp_path, stdin=json.dumps(paths))
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout)
    assert len(answers) > 10 and [path for path, shows in answers if shows] == []


#: A call whose keyword this release lacks, and a method, a property and a module that it lacks.
KEYWORD = "lr_scheduler.StepLR(optimizer, 1, verbose=False)" if RELEASE >= (2, 7) else None
KEYWORD = KEYWORD or ("F.gelu(x, approximate='tanh')" if (1, 2) <= RELEASE < (1, 12) else None)
OTHERS = {
    "keyword": (KEYWORD, "TypeError"),
    "method": ("x.ravel()" if RELEASE < (1, 8) else None, "AttributeError"),
    "property": ("x.mT" if RELEASE < (1, 11) else None, "AttributeError"),
    "module": ("import torch._six" if RELEASE >= (2, 0) else "import torch.amp" * (RELEASE < (1, 12)), "ImportError"),
}


@pytest.mark.parametrize("line, error", [pytest.param(*pair, id=kind) for kind, pair in OTHERS.items() if pair[0]])
def test_rule_holds_for_whatever_we_supply(tmp_path, line, error):
    program = """
        import torchcompat, torch, torch.nn.functional as F
        from torch.optim import lr_scheduler
        x = torch.ones(2, 2, requires_grad=True)
        optimizer = torch.optim.SGD([x], 1)

        def ready():
            try:
                {0}
            except {1}:
                return False
            return True

        def demands_it():
            try:
                {0}
            except {1}:
                raise SystemExit("needs another torch")
            return True

        assert [ready(), demands_it(), ready()] == [False, True, False]
        torchcompat.disable("library-probes")
        assert ready()
        """
    passes(tmp_path, program.format(line, error))


def test_run_says_when_the_programs_own_branch_failed(tmp_path):
    program = """
        import torch
        try:
            from torch import {0}
        except ImportError:
            {0} = None
        {0}(*[torch.ones(4), 1][: 2 if "{0}" == "rfft" else 1])
        """
    script = write(tmp_path / "train.py", program.format(NAME))
    done = python("-m", "torchcompat", "run", script)
    assert "--disable library-probes" in done.stderr.splitlines()[-1] and "its own branch failed" in done.stderr
    assert python("-m", "torchcompat", "run", "--disable", "library-probes", script).returncode == 0
