"""A library's test for a supplied name hears no. Its use of the name, and all that the user's code does, work."""

import json

from tests.processes import passes, python, write
from tests.tensors import RELEASE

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

    def fills_the_gap():
        if not hasattr(torch, "NAME"):
            torch.NAME = "its own"
        return getattr(torch, "NAME", None)

    PROBES = by_hasattr, by_getattr, by_dir, by_import, by_attribute
    USES = plain_use, by_setting, demands_it, survives_a_bad_batch, defined_in_a_try, beside_an_optional_import
    """.replace("NAME", NAME)


def test_only_a_librarys_probes_hear_no(tmp_path):
    write(tmp_path / "site-packages" / "library.py", LIBRARY)
    write(tmp_path / "mine.py", LIBRARY)
    program = """
        import copy, pickle, sys, types
        from unittest import mock
        sys.path.append("site-packages")
        import torchcompat, torch, library, mine

        def answers(functions):
            return {{function() for function in functions}}

        assert answers(library.PROBES) == {{False}}
        assert answers(library.USES + mine.PROBES + mine.USES) == {{True}}
        assert pickle.loads(pickle.dumps(torch)) is torch is copy.deepcopy(torch)

        torchcompat.disable("library-probes")
        assert type(torch) is types.ModuleType and answers(library.PROBES) == {{True}}
        torchcompat.disable()
        torchcompat.enable("library-probes")
        assert answers(mine.PROBES) == {{False}}
        torchcompat.enable()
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
    from torchcompat.engine.changes import new_names

    paths = [path for path in new_names if path.startswith("torch.") and "._" not in path]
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
