"""Who sees a stand-in, and who does not."""

import importlib.util
import os

import pytest

from tests.processes import ROOT, passes, python, write

pytestmark = pytest.mark.releases(ci="1.0 2.16")
RUN = "-m", "torchcompat", "run"
#: HParams(n=1), from TensorFlow 1.15.5.
PICKLED_BY_TENSORFLOW = (
    b"\x80\x02ctensorflow.contrib.training.python.training.hparam\nHP"
    b"arams\n)\x81}(X\r\x00\x00\x00_hparam_types}X\x01\x00\x00\x00nq\x00c__builtin__\nlong\n\x89"
    b"\x86sX\x10\x00\x00\x00_model_structureNh\x00K\x01ub."
)
LIBRARY = """
    import importlib.util, sys

    def sees(name):
        '''The ways in which a library finds a module.'''
        def statement():
            exec(compile("import " + name, __file__, "exec"))
            return True
        ways = {
            "sys.modules": lambda: name in sys.modules,
            "find_spec": lambda: importlib.util.find_spec(name),
            "import_module": lambda: importlib.import_module(name),
            "import": statement,
        }
        found = []
        for way, look in ways.items():
            try:
                found += [way] if look() else []
            except ImportError:
                pass
        return found

    def has(module, name):
        return hasattr(module, name)
"""


@pytest.fixture
def site(tmp_path):
    """A folder of installed packages, and the variable that puts it on the path."""
    folder = write(tmp_path / "site-packages" / "library.py", LIBRARY).parent
    return folder, {"PYTHONPATH": os.pathsep.join([str(ROOT), str(folder)])}


def test_the_user_sees_them_in_every_spelling_and_libraries_never(tmp_path, site):
    source = """
        import importlib, sys, library, torchcompat

        def hidden():
            for name in ("tensorflow", "tensorflow.contrib", "tensorflow.contrib.training", "apex", "apex.amp"):
                assert library.sees(name) == [], (name, library.sees(name))
            return not [name for name in sys.modules if name.partition(".")[0] in ("apex", "tensorflow")]

        for statement, result in [
            ("import tensorflow as tf", "tf.contrib.training.HParams"),
            ("import tensorflow.contrib.training", "tensorflow.contrib.training.HParams"),
            ("import tensorflow.contrib.training as training", "training.HParams"),
            ("from tensorflow import contrib", "contrib.training.HParams"),
            ("from tensorflow.contrib.training import HParams", "HParams"),
            ("from tensorflow.contrib.training import *", "HParams"),
            ("from tensorflow.contrib.training.python.training import hparam", "hparam.HParams"),
            ("import importlib", "importlib.import_module('tensorflow.contrib.training').HParams"),
            ("import importlib", "importlib.__import__('tensorflow.contrib').contrib.training.HParams"),
        ] * 2:
            assert hidden()
            names = {}
            exec(statement, names)
            assert eval(result, names)(size=1).parse("size=2").size == 2, statement

        def inside_a_function():
            import tensorflow.compat.v1 as tf
            import apex.amp
            from apex import amp
            return tf.logging.INFO == 20 and apex.amp is amp is importlib.import_module("apex.amp")

        assert inside_a_function() and hidden()
        assert "torch" not in sys.modules
        assert all(row.fired for row in torchcompat.report() if row.group == "stand-ins")
    """
    passes(tmp_path, source, *RUN, **site[1])


def test_the_plain_import_needs_enabling_and_disable_undoes_it(tmp_path):
    source = """
        import importlib, sys, torchcompat

        def imports(name):
            try:
                return bool(importlib.import_module(name))
            except ModuleNotFoundError as error:
                assert str(error) == "No module named {!r}".format(name)
                return False

        before = list(sys.meta_path)
        assert not imports("apex") and not imports("tensorflow")
        torchcompat.enable("stand-ins")
        assert imports("apex") and imports("tensorflow")
        torchcompat.disable("apex-amp")
        assert not imports("apex") and imports("tensorflow")
        torchcompat.disable("stand-ins")
        assert not imports("tensorflow") and sys.meta_path == before
    """
    passes(tmp_path, source)


@pytest.mark.parametrize(
    "statement, error",
    [
        ("import tensorflow as tf; tf.Session()", "AttributeError: tensorflow.Session"),
        ("from apex.optimizers import FusedAdam", "ModuleNotFoundError: apex.optimizers"),
        ("from apex import optimizers", "ModuleNotFoundError: apex.optimizers"),
        ("from apex.amp import init", "ModuleNotFoundError: apex.amp.init"),
        ("import tensorflow.contrib.slim", "ModuleNotFoundError: tensorflow.contrib.slim"),
    ],
)
def test_what_is_lacking_says_that_this_is_a_stand_in(tmp_path, statement, error):
    done = python(*RUN, write(tmp_path / "program.py", statement))
    assert error + " is missing: this is torchcompat's stand-in" in done.stderr


def test_an_optional_import_keeps_its_fallback_unless_the_user_asks_and_we_have_all_that_it_uses(tmp_path):
    files = [
        ("import tensorflow", "pass", "", False),
        ("import tensorflow as tf", "tf = None", "tf.summary.FileWriter", False),
        ("import tensorflow as tf", "tf = None", "tf.logging.info, tf.Session", False),
        ("import tensorflow as tf", "tf = None", "tf.contrib.training.HParams", True),
        ("import tensorflow as tf", "raise SystemExit('install it')", "tf.Session", True),
        ("import apex", "pass", "apex.normalization.FusedLayerNorm", False),
        ("import apex", "pass", "from apex.optimizers import FusedAdam", False),
        ("import apex", "pass", "from apex import amp", True),
        ("from apex.optimizers import FusedAdam", "pass", "", False),
        ("from apex.parallel import DistributedDataParallel", "pass", "", False),
        ("from apex import amp", "amp = None", "amp.initialize", True),
        ("from apex import amp", "amp = None", "amp.init", False),
        ("from apex import amp", "pass", "try: import apex.optimizers\n    except ImportError: pass", True),
    ]
    template = (
        "found = False\ntry:\n    {}\n    found = True\nexcept ImportError:\n    {}\ndef later():\n    {}\n    pass"
    )
    for number, parts in enumerate(files):
        write(tmp_path / "m{}.py".format(number), template.format(*parts))
    source = "print([__import__('m%d' % number).found for number in range({})])".format(len(files))
    assert passes(tmp_path, source, *RUN).stdout.strip() == str(["raise" in parts[1] for parts in files])
    assert passes(tmp_path, source, *RUN, "--enable", "stand-ins").stdout.strip() == str([parts[-1] for parts in files])


def test_apex_stays_absent_where_an_outer_import_is_optional(tmp_path):
    write(tmp_path / "mixed.py", "from apex import amp")
    passes(tmp_path, "try:\n    from mixed import amp\nexcept ImportError:\n    amp = None\nassert not amp", *RUN)


@pytest.mark.parametrize("use", ["amp.state_dict()", "assert amp, 'Please install Apex'", "import_module('apex')"])
def test_if_the_programs_own_branch_then_fails_the_last_line_names_the_option(tmp_path, use):
    write(tmp_path / "compat.py", "try:\n    from apex import amp\nexcept ImportError:\n    amp = None")
    source = "from importlib import import_module\nfrom compat import amp\n"
    if "import_module" in use:
        source = "from importlib import import_module\ntry: apex = {}\nexcept ImportError: apex = None\n".format(use)
        use = "apex.amp"
    script = write(tmp_path / "train.py", source + use.replace("state_dict()", "initialize"))
    assert "try again with --enable apex-amp" in python(*RUN, script).stderr.splitlines()[-1]
    assert python(*RUN, "--enable", "apex-amp", script).returncode == 0


def test_an_optional_import_keeps_its_fallback_when_the_files_warnings_are_errors(tmp_path):
    source = """
        import warnings
        pattern = "\\d"
        warnings.simplefilter("error")
        try:
            import tensorflow
        except ImportError:
            tensorflow = None
        assert tensorflow is None
    """
    passes(tmp_path, source, *RUN)


def test_a_real_package_is_left_alone(tmp_path, site):
    write(site[0] / "apex" / "__init__.py", "")
    write(site[0] / "apex" / "amp.py", "real = True")
    write(site[0] / "tensorflow" / "__init__.py", "contrib = logging = compat = 'real'")
    source = """
        import tensorflow, types
        from apex import amp
        assert amp.real and tensorflow.contrib == "real" and type(tensorflow) is types.ModuleType
    """
    passes(tmp_path, source, *RUN, **site[1])


def test_a_package_that_lost_the_part_gets_it_for_the_user_alone(tmp_path, site):
    write(site[0] / "tensorflow" / "__init__.py", "__version__ = '2.11.0'")
    (tmp_path / "apex").mkdir()  # A git submodule that was never checked out.
    source = """
        import sys, types, library, torchcompat
        from tensorflow.contrib.training import HParams
        import tensorflow as tf
        from apex import amp
        import apex

        assert tf is sys.modules["tensorflow"] and tf.__version__ == "2.11.0"
        assert tf.contrib.training.HParams is HParams and tf.logging.INFO == 20 and apex.amp is amp
        assert not library.has(tf, "contrib") and not library.has(apex, "amp")
        assert library.sees("tensorflow.contrib") == library.sees("apex.amp") == []
        tf.logging = "mine"
        assert tf.logging == "mine"
        torchcompat.disable()
        assert type(tf) is types.ModuleType and not hasattr(tf, "contrib")
    """
    passes(tmp_path, source, *RUN, **site[1])


def test_the_unrelated_apex_is_passed_over(tmp_path, site):
    for name in ("__init__.py", "views.py", "forms.py"):
        write(site[0] / "apex" / name, "import pyramid_that_is_too_new")
    passes(tmp_path, "from apex import amp; assert 'stand-in' in repr(amp)", *RUN, **site[1])


def test_hparams_reach_a_spawned_child(tmp_path):
    source = """
        import multiprocessing, sys
        import tensorflow as tf

        def child(hparams):
            assert type(hparams) is tf.contrib.training.HParams and "tensorflow" not in sys.modules
            sys.exit(hparams.parse("status=7").status)

        if __name__ == "__main__":
            hparams = tf.contrib.training.HParams(status=1)
            process = multiprocessing.get_context("spawn").Process(target=child, args=(hparams,))
            process.start()
            process.join()
            assert process.exitcode == 7
    """
    passes(tmp_path, source, *RUN)


def test_a_pickle_from_tensorflow_loads(tmp_path):
    (tmp_path / "old.pkl").write_bytes(PICKLED_BY_TENSORFLOW)
    source = """
        import pickle, sys, torchcompat
        with open("old.pkl", "rb") as file:
            assert pickle.load(file).parse("n=2").values() == {"n": 2}
        assert "tensorflow" not in sys.modules
        torchcompat.disable()
        assert not [name for name in sys.modules if name.startswith("tensorflow")]
    """
    passes(tmp_path, source, *RUN)


def test_a_checkpoint_with_hparams_opens_with_a_plain_load(tmp_path):
    (tmp_path / "old.pkl").write_bytes(PICKLED_BY_TENSORFLOW)
    source = """
        import io, pickle, sys
        import pytest, torch, torchcompat
        import tensorflow as tf
        from tests.patches.torch.serialization.files import around
        from torchcompat.patches.torch.serialization import restricted as loader
        from torchcompat.patches.torch.serialization.calls import _without_discarding

        hparams = tf.contrib.training.HParams(rate=0.5, sizes=[1, 2], name="a", on=True, limit=None)
        ours = b"ctorchcompat.pickled\\nHParams\\n"  # Users' files hold this name, so it can never change.
        theirs = b"ctensorflow.contrib.training.python.training.hparam\\nHParams\\n"
        file = io.BytesIO()
        torch.save({"hparams": hparams}, file, _use_new_zipfile_serialization=False)
        assert ours in file.getvalue()
        torch.save({"hparams": hparams, "weight": torch.ones(2)}, "new.pt")
        torchcompat.disable("stand-ins")

        for source in "new.pt", io.BytesIO(file.getvalue().replace(ours, theirs)):
            loaded = torch.load(source)["hparams"]
            assert type(loaded) is type(hparams) and vars(loaded) == vars(hparams)

        def restricted(content, weights_only=False):
            read = _without_discarding if hasattr(torch.serialization, '_legacy_load') else torch.load
            return loader.load(read, (io.BytesIO(around(content, zipped=False)),), {}, weights_only)

        assert vars(restricted(pickle.dumps(hparams, 2))) == vars(hparams)
        assert restricted(open("old.pkl", "rb").read()).parse("n=2").values() == {"n": 2}
        assert not [name for name in sys.modules if name.startswith("tensorflow")]
        with pytest.raises(pickle.UnpicklingError, match="not trusted"):
            restricted(pickle.dumps(hparams, 2), weights_only=True)
        for call in b"cbuiltins\\ntype\\n(K\\x01tR.", b"cbuiltins\\ntype\\n(VA\\n)}tR.", ours + b"N\\x85R.":
            with pytest.raises(pickle.UnpicklingError, match="is corrupt"):
                restricted(call)
    """
    passes(tmp_path, source, *RUN)


def test_other_imports_keep_their_tracebacks_and_warnings(tmp_path):
    write(tmp_path / "old.py", "import warnings; warnings.warn('old', stacklevel=2); import absent")
    program = write(tmp_path / "program.py", "import old")
    bare = python(program).stderr
    assert "program.py:1: UserWarning" in bare and python(*RUN, program).stderr == bare


@pytest.mark.skipif(not all(map(importlib.util.find_spec, ["tensorboard", "transformers"])), reason="needs both")
def test_tensorboard_and_transformers_find_neither(tmp_path):
    source = """
        import os
        import tensorflow as tf
        from apex import amp

        hparams = tf.contrib.training.HParams(rate=0.1)
        from tensorboard.compat import tf as theirs
        from torch.utils.tensorboard import SummaryWriter
        from transformers.utils import import_utils

        assert theirs.__version__ == "stub"
        with SummaryWriter("logs") as writer:
            writer.add_scalar("rate", hparams.rate)
        assert os.listdir("logs")
        assert not import_utils.is_apex_available()
        assert not getattr(import_utils, "is_tf_available", bool)()
    """
    passes(tmp_path, source, *RUN)
