"""Libraries that we did not write give the same bits, warnings and graphs with us as without."""

import functools
import importlib.util
import json

import pytest

from tests.processes import python
from tests.tensors import RELEASE

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16")
#: Each scenario's package, and whether it concerns this release.
SCENARIOS = {
    "whisper": ("transformers", RELEASE >= (2, 1)),
    "wav2vec2": ("transformers", RELEASE >= (2, 1)),
    "wav2vec2_keys": ("transformers", RELEASE < (2, 1)),
    "torchaudio": ("torchaudio", RELEASE >= (1, 6)),
    "accelerate": ("accelerate", RELEASE >= (1, 10)),
    "asteroid_filterbanks": ("asteroid_filterbanks", True),
    "julius": ("julius", True),
}
PRESENT = [name for name, (package, concerns) in SCENARIOS.items() if concerns and importlib.util.find_spec(package)]
MODULE = "tests.harm.libraries"
WAYS = {
    "bare": ["-m", MODULE],
    "import": ["-c", "import torchcompat, runpy; runpy.run_module({!r}, run_name='__main__')".format(MODULE)],
    "run": ["-m", "torchcompat", "run", "-m", MODULE],
}


def survey(folder, way, names, **variables):
    done = python(*WAYS[way], folder / "outcomes.json", *names, **variables)
    assert done.returncode == 0, done.stderr
    result = json.loads((folder / "outcomes.json").read_text())
    assert result["patched"] == (way != "bare")
    return result["outcomes"]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    return functools.lru_cache(None)(lambda way: survey(folder, way, PRESENT))


@pytest.mark.parametrize("way", ["import", "run"])
@pytest.mark.parametrize("name", PRESENT)
def test_library_is_unaffected(name, way, outcomes):
    bare = outcomes("bare")[name]
    if bare.get("error", "").startswith("ConnectionError"):
        pytest.skip(bare["error"])
    assert "value" in bare, bare["error"]
    assert outcomes(way)[name] == bare


MISLED = {"asteroid_filterbanks": RELEASE >= (1, 8), "wav2vec2_keys": True}


@pytest.mark.parametrize("name", [name for name in PRESENT if MISLED.get(name)])
def test_library_is_misled_if_it_sees_our_names(name, outcomes, tmp_path):
    misled = survey(tmp_path, "import", [name], TORCHCOMPAT_DISABLE="library-probes")[name]
    assert misled["value"] != outcomes("bare")[name]["value"]
