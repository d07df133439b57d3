import json
import re
import signal
import subprocess
import sys
from functools import partial

import pytest
import torch

from benchmarks import decoders, kernels, limits, models, results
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
        "fails": gpu.Step(5, "-c exit('cause')"),
        "hangs": gpu.Step(1, "-c __import__('time').sleep(600)"),
        "passes": gpu.Step(30, "-c open(__import__('sys').argv[1],'w').write('[7]') {}"),
    }
    assert not gpu.run_steps(steps, 18, tmp_path / "all.json")
    done = json.loads((tmp_path / "all.json").read_text())
    assert [step["verdict"] for step in done.values()] == ["failed", "out of time", "passed"]
    assert done["fails"]["output"] == ["cause"] and done["passes"]["results"] == [7]


def test_a_step_is_interrupted_so_that_it_can_report_even_in_a_background_job():
    step = "import time\ntry: print('ready', flush=True); time.sleep(600)\nexcept KeyboardInterrupt: print('so far')"
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        process = gpu.start([sys.executable, "-c", step], subprocess.PIPE)
    finally:
        signal.signal(signal.SIGINT, handler)
    with process:
        process.stdout.readline()
        gpu.stop(process)
        assert process.stdout.read() == b"so far\n"


def test_the_gpu_run_times_every_kernel_and_model_and_compiles_one_shape_of_each_op():
    cuda = torch.device("cuda")
    families = [kernels.benchmarks(cuda, with_compile=False), models.benchmarks(cuda), decoders.benchmarks(cuda)]
    names = [each.name for family in families for each in family]
    chosen = {}
    for step, (_, arguments) in gpu.STEPS.items():
        if "--only" in arguments:
            pattern = arguments.split("--only ")[1].split()[0]
            chosen[step] = [name for name in names if re.search(pattern, name)]
    assert [name.split()[0] for name in chosen.pop("compiled")] == 2 * ["gate"] + 2 * ["snake"] + 2 * ["anti-aliased"]
    assert sorted(name for each in chosen.values() for name in each) == sorted(names)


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
