import pytest
import torch

from benchmarks import results
from benchmarks.timing import Benchmark, Variant, measure
from tests.processes import python
from tests.tensors import RELEASE


@pytest.mark.skipif(RELEASE not in [(1, 0), (1, 13)], reason="each run takes a while")
def test_run_saves_results_and_check_reads_them(tmp_path):
    path, only = tmp_path / "run.json", "--only=gate 1x384x32 forward|call torch.nn.functional.l1_loss"
    done = python("-m", "benchmarks", "--cpu", only, "--output", path)
    assert done.returncode == 0, done.stderr
    saved = results.load(path)
    assert saved["machine"]["torch"] == torch.__version__ and len(saved["races"]) == 2

    for each in saved["races"].values():  # No code is a thousand times faster than the reference.
        for name in set(each["contestants"]) - {each["reference"]}:
            each["contestants"][name]["wall"] = [time / 1000 for time in each["contestants"][name]["wall"]]
    results.save(path, saved["machine"], saved["races"])
    done = python("-m", "benchmarks", "--cpu", only, "--check", "--baseline", path)
    assert done.returncode == 1 and "SLOWER gate 1x384x32 forward: ours" in done.stdout


def test_a_wrong_result_is_never_timed():
    variants = {"right": Variant(lambda: [torch.ones(2)]), "wrong": Variant(lambda: [torch.zeros(2)])}
    with pytest.raises(RuntimeError, match="wrong is off the reference"):
        measure(Benchmark("toy", lambda: variants, seconds=0), torch.device("cpu"), guarded_only=False)
