"""A later torch may drop any private name. The import must succeed, no working call may break, and doctor must tell."""

import json
import os
from inspect import ismodule

import pytest
import torch

from tests.processes import passes, python
from torchcompat.cli.doctor import internals
from torchcompat.engine.api import find

pytestmark = [
    pytest.mark.releases(ci="2.16"),
    pytest.mark.releases(since="{}.{}".format(*internals.SINCE), reason="only a recent torch has a future"),
]
newest = pytest.mark.releases(since="2.16", reason="one release is enough")
forks = pytest.mark.skipif(os.name != "posix", reason="needs fork")
LISTED = dict(internals.relied_on(cuda=bool(torch.version.cuda)))


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    path = tmp_path_factory.mktemp("future") / "trials.json"
    done = python("-m", "tests.harm.future", path, "nothing", *LISTED)
    assert done.returncode == 0, done.stderr
    return json.loads(path.read_text())


def test_nothing_is_lost_today():
    assert internals.lost() == {}


@newest
@forks
def test_doctor_lists_every_private_name_that_the_source_mentions(tmp_path):
    # In a fresh process: what we supply, and what other tests have imported, is not torch's at its import.
    source = """
        import sys, torch
        from tests.harm.private_names import mentioned
        from torchcompat.engine.api import find
        print(*[name for name in mentioned() if find(name) is not None])
        """
    present = passes(tmp_path, source, TORCHCOMPAT_DISABLE="all").stdout.split()
    assert {"torch._C._len_torch_dispatch_stack", "torch.jit._builtins._find_builtin"} <= set(present)
    # A name may have two paths, and what stands inside a listed class goes with it.
    listed = [find(name) for name in LISTED]
    inside = tuple(name + "." for name in LISTED if not ismodule(find(name)))
    unlisted = [name for name in present if not name.startswith(inside) and all(find(name) is not x for x in listed)]
    assert not unlisted, "say in torchcompat/cli/doctor/internals.py what is lost without {}".format(unlisted)
    assert all(find(name) is not None for name in LISTED)


@newest
@forks
def test_every_call_of_the_trials_works_on_the_whole_torch(trials):
    from .future import CALLS

    assert trials["nothing"] == {"working": sorted(CALLS), "broken": {}, "failed": [], "warnings": [], "lost": {}}


@newest
@forks
@pytest.mark.parametrize("name", LISTED)
def test_without_one_name(trials, name):
    result = trials[name]
    assert "error" not in result, result
    assert result["broken"] == {}
    assert name in result["lost"]
    assert len(result["warnings"]) == len(result["failed"])


@newest
@forks
def test_doctor_says_what_was_lost(tmp_path):
    source = """
        import torch
        del torch.serialization._default_to_weights_only
        from torchcompat.cli import main
        main(["doctor"])
        """
    said = " ".join(passes(tmp_path, source).stdout.split())
    assert "lacks torch.serialization._default_to_weights_only, so torch.load may refuse checkpoints" in said
