"""Python imports this at start-up, because `torchcompat run` puts its folder first on PYTHONPATH.

Where a script has replaced PYTHONPATH, torchcompat-run.pth puts the folder back.
Any Python that the program starts reads it, so it must parse on Python 2 as well.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _run_the_shadowed_sitecustomize():
    # type: () -> None
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _import_torchcompat():
    # type: () -> None
    """By location: we may be run from a checkout, or this may be another environment's Python."""
    if "torchcompat" in sys.modules:
        return
    import importlib.util

    package = os.path.dirname(os.path.dirname(_HERE))
    spec = importlib.util.spec_from_file_location("torchcompat", os.path.join(package, "__init__.py"))
    assert spec is not None and spec.loader is not None
    module = sys.modules["torchcompat"] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except ValueError as error:  # A bad setting. Python would print it, and run the program without us.
        sys.stderr.write("torchcompat: {}\n".format(error))
        sys.stderr.flush()
        os._exit(2)
    except BaseException:
        del sys.modules["torchcompat"]
        raise


sys.path[:] = [path for path in sys.path if os.path.normcase(os.path.abspath(path)) != os.path.normcase(_HERE)]
try:
    _run_the_shadowed_sitecustomize()
finally:
    if sys.version_info >= (3, 6):
        _import_torchcompat()
        __import__("torchcompat.cli.program", fromlist=["begin"]).begin()
