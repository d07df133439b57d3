"""The tables against the installed librosa's signatures, and the promises that no case shows."""

import importlib
import inspect

import pytest

import torchcompat
from tests.processes import passes, write
from torchcompat.patches.librosa import tables as tables

from .oracle import installed, older, version

pytestmark = pytest.mark.skipif(not installed("librosa"), reason="needs librosa")
HERE = version("librosa") if installed("librosa") else "0"


def functions():
    """The name, old order and signature of each listed function that this release has."""
    for package, orders in tables.ORDERS.items():
        if package == "display" and not installed("matplotlib"):
            continue
        extra = {"core": ["core.spectrum"], "feature": [] if older(HERE, "0.7") else ["feature.inverse"]}
        homes = [importlib.import_module("librosa." + home) for home in [package] + extra.get(package, [])]
        for name, order in orders.items():
            function = next((getattr(home, name) for home in homes if name in dir(home)), None)
            if function is not None:
                yield name, order, function


def named(function):
    parameters = inspect.signature(function).parameters.values()
    return [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]


def test_orders_agree_with_the_signatures():
    checked = 0
    for name, order, function in functions():
        parameters = [each.name for each in named(function)]
        retired = {old: since for old, (since, _) in tables.KEYWORDS.get(name, {}).items()}
        if older(HERE, "0.9"):
            expected = tables.OTHER_ORDERS.get(HERE[:3], {}).get(name, order).replace("*", "").split()
            assert parameters[1:] == expected[1 : len(parameters)], name  # `frame` renamed its first.
        else:
            missing = set(order.split()) - set(parameters) - {"*", "win_length" if "yin" in name else "*"}
            assert missing <= {old for old, since in retired.items() if not older(HERE, since)}, name
        if not older(HERE, "0.10"):
            assert sum(each.kind != each.KEYWORD_ONLY for each in named(function)) == order.split().index("*"), name
            assert torchcompat.original(function) is not function, name
        elif name not in (*tables.KEYWORDS, *tables.OTHER_ORDERS["0.9"]):
            assert torchcompat.original(function) is function, name
        checked += 1
    assert checked > 80


def test_defaults_agree_with_the_signatures():
    defaults = {name: {each.name: each.default for each in named(function)} for name, _, function in functions()}
    for release, parameter, old, names in tables.DEFAULTS:
        for name in names.split():
            if parameter in defaults.get(name, {}):
                value = defaults[name][parameter]
                assert (getattr(value, "__name__", value) == old) == older(HERE, release), (name, parameter)


@pytest.mark.skipif(older(HERE, "0.10"), reason="this librosa loads at once, and takes arguments by position")
def test_lazy_loading_mistakes_libraries_and_undoing(tmp_path):
    write(
        tmp_path / "site-packages" / "library.py",
        """
        import librosa

        def transform(y):
            return librosa.stft(y, n_fft=16)
        """,
    )
    passes(
        tmp_path,
        """
        import pickle, sys
        import numpy as np, pytest, torchcompat, librosa

        sys.path.append("site-packages")
        import library

        assert {name for name in sys.modules if name.startswith("librosa.")} == {"librosa.version"}
        y = np.linspace(1, 2, 64)
        assert pickle.loads(pickle.dumps(librosa.stft)) is librosa.core.stft is librosa.core.spectrum.stft
        today = librosa.stft(y, 16)
        for args, kwargs in [((y, 16), {"n_fft": 16}), ((y, 16), {"hop_lenght": 4}), ((y,) + (16,) * 9, {})]:
            with pytest.raises(TypeError):
                librosa.stft(*args, **kwargs)
        with pytest.raises(librosa.ParameterError):
            librosa.util.pad_center(y, 3)
        with pytest.raises(librosa.ParameterError):
            librosa.output.write_wav("a.wav", y * np.nan, 8000)
        with pytest.raises(AttributeError):
            librosa.output.write_mp3

        for release, mode in [("1.10", "reflect"), ("1.11", "constant"), ("1.7", "reflect"), (None, "constant")]:
            torchcompat.written_for(release)
            torchcompat.disable("librosa-arguments")  # Each order of switching must leave the same stack.
            torchcompat.enable("librosa-arguments")
            assert np.array_equal(librosa.stft(y, 16), torchcompat.original(librosa.stft)(y, n_fft=16, pad_mode=mode))
            assert np.array_equal(library.transform(y), today)

        assert "torch" not in sys.modules and "failed" not in {status.state for status in torchcompat.report()}
        torchcompat.disable()
        homes = [vars(module) for name, module in sys.modules.items() if name.startswith("librosa")]
        assert not [name for home in homes for name, value in home.items() if "torchcompat" in str(type(value))]
        assert not hasattr(librosa, "output") and not hasattr(librosa, "logamplitude")
        with pytest.raises(TypeError):
            librosa.stft(y, 16)
        torchcompat.enable()
        assert np.array_equal(librosa.stft(y, 16), today)
        """,
    )
