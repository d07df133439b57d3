import json
from functools import partial

import pytest
import torch

from benchmarks import kernels, limits, models, results
from benchmarks.timing import Benchmark, Variant, measure
from tests import gpu
from tests.processes import python


@pytest.mark.releases("1.8", reason="each run takes a while")
def test_run_saves_results_and_check_reads_them(tmp_path):
    path, only = tmp_path / "run.json", "--only=gate 1x384x32 forward|call torch.nn.functional.l1_loss"
    done = python("-m", "benchmarks", "--cpu", only, "--output", path)
    assert done.returncode == 0, done.stderr
    saved = results.load(path)
    assert saved["machine"]["torch"] == torch.__version__ and len(saved["races"]) == 2

    for each in saved["races"].values():  # No code is a thousand times faster than the reference.
        for name in {"ours"} & set(each["contestants"]):
            each["contestants"][name]["wall"] = [time / 1000 for time in each["contestants"][name]["wall"]]
    results.save(path, saved["machine"], saved["races"])
    done = python("-m", "benchmarks", "--cpu", only, "--check", "--baseline", path)
    assert done.returncode == 1 and "SLOWER gate 1x384x32 forward: ours" in done.stdout

    for strict in ([], ["--strict"]):  # With no time for a second batch, that loss stays a suspicion.
        done = python("-m", "torchcompat", "bench", "--cpu", only, "--check", "--baseline", path, "--budget=0", *strict)
        assert done.returncode == len(strict) and "inconclusive" in done.stdout.splitlines()[-1]


def test_the_gpu_run_goes_on_after_a_failure_and_a_hang(tmp_path):
    steps = {
        "fails": (5, "-c exit('cause')"),
        "hangs": (1, "-c __import__('time').sleep(600)"),
        "passes": (30, "-c open(__import__('sys').argv[1],'w').write('[7]') {}"),
    }
    assert not gpu.run_steps(steps, 18, tmp_path / "all.json")
    done = json.loads((tmp_path / "all.json").read_text())
    assert [step["verdict"] for step in done.values()] == ["failed", "out of time", "passed"]
    assert done["fails"]["output"] == ["cause"] and done["passes"]["results"] == [7]


def test_a_wrong_result_is_never_timed():
    variants = {"right": Variant(lambda: [torch.ones(2)]), "wrong": Variant(lambda: [torch.zeros(2)])}
    with pytest.raises(RuntimeError, match="wrong is off the reference"):
        measure(Benchmark("toy", lambda: variants, seconds=0), torch.device("cpu"), guarded_only=False)


def test_every_measured_figure_is_the_limit_of_a_benchmark(monkeypatch):
    cpu = torch.device("cpu")
    names = [each.name for each in [*kernels.benchmarks(cpu, with_compile=False), *models.benchmarks(cpu)]]
    assert set(limits.MEASURED) == {name for name in names if "Wave" not in name}
    for is_as_measured, limit in [(True, 1.25 * limits.MEASURED[names[0]]), (False, 1.5)]:
        monkeypatch.setattr(limits, "_is_as_measured", partial(bool, is_as_measured))
        assert limits.limit_for(names[0], cpu, otherwise=1.5) == limit
