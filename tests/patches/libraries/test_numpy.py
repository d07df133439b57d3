"""NumPy is in every torch process, so its old names must reach old code and no other."""

import pytest

from tests.processes import passes, write

from .oracle import installed, older, version

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16")
MODERN = """
    import contextlib
    import numpy as np
    from numpy import *

    seen = [hasattr(np, "float"), getattr(np, "float", None) is not None, "asscalar" in dir(np) + list(globals())]
    try:
        first = 1
        seen.append(np.complex)
    except (KeyError, AttributeError):
        pass
    try:
        from numpy import asscalar
        seen.append(asscalar)
    except ImportError:
        pass
    try:
        np.int
    except Exception:
        pass
    else:
        seen.append("int")
    with contextlib.suppress(AttributeError):
        seen.append(np.alen)
"""
OLD = """
    import numpy as np
    from numpy import asscalar

    try:
        def zeros(dtype=None):
            return np.zeros(1, dtype or np.complex)
    except AttributeError:
        pass

    def parse(text):
        try:
            return np.float(text)
        except ValueError:
            return asscalar(np.zeros(1, np.int))
"""


@pytest.mark.skipif(older(version("numpy"), "1.24"), reason="this NumPy has the names")
def test_old_packages_are_served_and_probes_get_the_truth(tmp_path):
    write(tmp_path / "site-packages" / "modern.py", MODERN)
    write(tmp_path / "site-packages" / "old.py", OLD)
    done = passes(
        tmp_path,
        """
        import sys
        import pytest, torchcompat, numpy as np

        sys.path.append("site-packages")
        import modern, old

        assert modern.seen == [False] * 3
        assert (old.parse("1.5"), old.parse("x"), old.zeros().dtype) == (1.5, 0, np.complex128)
        assert getattr(np, "float") is float and np.object is object
        assert "torch" not in sys.modules
        with pytest.raises(AttributeError, match="flaot"):
            np.flaot
        for bad in ({"string": b"abc", "dtype": np.int16}, {"string": b"ab", "dtype": np.uint8, "count": 3}):
            with pytest.raises(ValueError):
                np.fromstring(**bad)
        with pytest.raises(TypeError):
            np.fromstring(b"ab", dtpye=np.uint8)
        torchcompat.disable("neighbours")
        assert not hasattr(np, "float") and np.__getattr__.__module__ == "numpy"
        assert type(np.fromstring) is type(len)
        """,
    )
    assert "FutureWarning" not in done.stderr


@pytest.mark.skipif(older(version("numpy"), "2.0") or not installed("numba"), reason="needs numba and NumPy 2")
def test_numba_compiles_old_names(tmp_path):
    passes(
        tmp_path,
        """
        import torchcompat, numba, numpy as np

        assert numba.njit(lambda n: min(np.Inf, np.float(n) / 2))(3) == 1.5
        """,
    )


def test_wrapping_numpy_during_the_import_of_torch_leaves_torchscript_whole(tmp_path):
    passes(
        tmp_path,
        """
        import torchcompat, torch

        @torch.jit.script
        def inverted(x):
            return torch.inverse(x)

        assert inverted(torch.eye(2) * 2).tolist() == [[0.5, 0], [0, 0.5]]
        """,
    )
