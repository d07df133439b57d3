"""The verdicts, on made-up timings. Nothing here is timed."""

import itertools
import json
import random

import pytest

from benchmarks import check, results, show

MACHINE = {"device": "abacus", "torch": "2.0"}


def benchmark(true_ratio, seed, limit=1.01, rounds=40):
    """Each sample has 3% noise, one in ten is hit by a stall, and the machine's speed drifts between rounds."""
    draw = random.Random(seed)
    speeds = [draw.uniform(1, 2) for _ in range(rounds)]

    def variant(scale, limit):
        wall = [scale * speed * draw.gauss(1, 0.03) * (3 if draw.random() < 0.1 else 1) for speed in speeds]
        return {"wall": wall, "device": [], "peak_bytes": None, "limit": limit}

    return {"reference": "bare", "contestants": {"bare": variant(1, None), "ours": variant(true_ratio, limit)}}


def judged(true_ratio, seed, baseline=None, seconds=5, **options):
    """The kinds of verdict, and the number of batches that it took."""
    seeds = itertools.count(1000 * seed)
    measures = {"job": lambda: benchmark(true_ratio, next(seeds), **options)}
    _, found = check.judge(measures, {"job": baseline}, seconds, is_kept=False)
    return {word for word, _ in found}, next(seeds) - 1000 * seed


def test_noise_passes_and_five_percent_fails_against_bare():
    assert all(judged(1.0, seed, rounds=9)[0] == set() for seed in range(50))
    assert sum(judged(1.05, seed, rounds=9)[0] == {check.SLOWER} for seed in range(50)) >= 48


def test_a_smaller_gain_fails_only_against_the_baseline():
    baseline = benchmark(0.5, seed=99, rounds=400)
    assert all(judged(0.5, seed, baseline)[0] == set() for seed in range(50))
    assert all(judged(0.525, seed) == (set(), 1) for seed in range(50))
    assert sum(judged(0.525, seed, baseline)[0] == {check.SLOWER} for seed in range(50)) >= 48


def test_a_rough_baseline_that_came_out_high_hides_no_loss():
    rough, slower = benchmark(0.52, 3, rounds=5), benchmark(0.525, 4, rounds=400)
    assert dict(check.verdicts(slower, rough)).keys() == {check.UNSURE}


def test_a_reference_that_got_faster_is_no_loss_of_ours():
    before, now = benchmark(0.5, 1, rounds=400), benchmark(0.6, 2, rounds=400)
    assert check.SLOWER in dict(check.verdicts(now, before))
    for each in (before, now):
        each["contestants"]["same bytes"] = {**each["contestants"]["ours"], "limit": None}
    assert list(check.verdicts(now, before)) == []


def test_what_is_unsure_when_the_time_ends_is_called_inconclusive():
    assert judged(1.05, 0, seconds=0, rounds=9) == ({check.UNSURE}, 1)
    for others in ([], [(check.SLOWER, "gate")]):
        assert "inconclusive" in check.summary([(check.UNSURE, "job")] + others).splitlines()[-1]
    assert check.summary([]) == "No loss of speed was seen."


def test_a_baseline_is_sampled_until_it_can_show_a_loss():
    seeds = itertools.count()
    kept, _ = check.judge({"job": lambda: benchmark(0.5, next(seeds), rounds=3)}, {}, 5, is_kept=True)
    assert next(seeds) >= check.FEWEST_BATCHES and list(check.verdicts(kept["job"], kept["job"])) == []


def test_format_1_opens(tmp_path):
    (tmp_path / "old.json").write_text(
        '{"format": 1, "machine": {"device": "abacus"}, "races": {"gate": {"reference": "bare", "contestants": {'
        '"bare": {"wall": [2.0, 2.0], "device": [1.0, 1.0], "peak_bytes": null, "limit": null},'
        '"ours": {"wall": [1.0, 1.0], "device": [0.25, 0.25], "peak_bytes": 5000000, "limit": 1.01}}}}}'
    )
    benchmarks = results.load(tmp_path / "old.json")["races"]
    assert check.ratio(benchmarks["gate"], "ours", "device").median == 0.25
    assert show.table(benchmarks).splitlines()[-1].split()[-3:] == ["0.250", "5", "MB"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("{", "cannot read the baseline"),
        ("[]", "not a results file"),
        (json.dumps({"format": 2}), "from a newer torchcompat"),
        (json.dumps({"format": 1, "machine": MACHINE, "races": {"gate": {"reference": "bare"}}}), "not a results file"),
    ],
)
def test_bad_baseline_is_named(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        results.load(tmp_path / "bad.json")


def test_plot(tmp_path):
    pytest.importorskip("matplotlib")
    assert show.plot({"gate": benchmark(0.5, 0)}, MACHINE, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
