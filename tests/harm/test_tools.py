"""Each wrapped function works under torch's tools wherever the bare one does. The list comes from the records."""

import json
import re

import pytest

from tests.processes import python
from tests.tensors import RELEASE

from .outcomes import default_wraps
from .sample_calls import bodies
from .tools import available

pytestmark = pytest.mark.releases(ci="1.0 1.2 1.6 1.8 1.13 2.16")
PATHS = sorted({path for wrap in default_wraps() for path in wrap.paths})
BODIES = sorted({body for path in PATHS for body in bodies(path)})
TOOLS = available(BODIES)
# One storage's reader stands for its twins. Calling an instance of Function always raises, and old torch has no linalg.
# The collectives need a process group and the export needs onnx, so they have tests of their own.
NO_BARE_CALL = r"(?<!torch\.Float)Storage\._set_from_file|Function\.__call__|distributed|onnx" + (
    r"|linalg" if RELEASE < (1, 8) else ""
)


def survey(folder, side, wanted):
    request = folder / "request.json"
    request.write_text(json.dumps([side, BODIES, wanted]))
    done = python("-m", "tests.harm.tools", request)
    assert done.returncode == 0, done.stderr
    return json.loads(request.read_text())


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """By tool, the calls that work without us."""
    outcomes = survey(tmp_path_factory.mktemp("bare"), "bare", TOOLS)["outcomes"]
    return {tool: {body: each for body, each in calls.items() if "value" in each} for tool, calls in outcomes.items()}


@pytest.fixture(scope="module")
def ours(bare, tmp_path_factory):
    return survey(tmp_path_factory.mktemp("ours"), "patched", {tool: sorted(calls) for tool, calls in bare.items()})


def changed(bare, ours):
    return {body: ours[body].get("error", ours[body]) for body in bare if ours[body] != bare[body]}


def test_every_wrapped_function_has_a_call_that_reaches_it(bare, ours):
    covered = {path for body in bare["eager"] for path in ours["reached"][body]}
    missing = [path for path in PATHS if path not in covered and not re.search(NO_BARE_CALL, path)]
    assert missing == [], "add a call to sample_calls.py"


@pytest.mark.parametrize("tool", TOOLS)
def test_tool_gives_what_it_gives_without_us(tool, bare, ours):
    assert len(bare[tool]) >= 5
    assert changed(bare[tool], ours["outcomes"][tool]) == {}


@pytest.mark.skipif("compile" not in TOOLS, reason="needs torch.compile")
def test_compile_when_dynamo_was_imported_before_us(bare, tmp_path):
    late = survey(tmp_path, "late", {"compile": sorted(bare["compile"])})
    assert changed(bare["compile"], late["outcomes"]["compile"]) == {}
