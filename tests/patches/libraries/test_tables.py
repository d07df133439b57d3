"""Every listed name, on whichever releases are installed."""

import importlib

import pytest

from torchcompat.engine.removed_names import resolve

from .oracle import installed, older, version


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["librosa", "numpy", "scipy", "torchaudio"])
def test_each_name_is_the_librarys_own_or_served(library):
    if not installed(library):
        pytest.skip("needs " + library)
    missing = []
    for home, table in resolve(".{}.tables.NAMES".format(library)).items():
        if home == "librosa.display" and not installed("matplotlib"):
            continue
        module = importlib.import_module(home)
        for since, names in table.items():
            # Some came later than the oldest release here.
            if not older(version(library), since) or library in ("numpy", "scipy"):
                missing += [home + "." + name for name in names if not hasattr(module, name)]
    assert missing == []
