"""The verdicts, on made-up timings. Nothing here is timed."""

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


def test_noise_passes_and_ten_percent_fails_against_bare():
    assert not any(check.losses(benchmark(1.0, seed), None) for seed in range(50))
    assert all(check.losses(benchmark(1.1, seed), None) for seed in range(50))


def test_a_smaller_gain_fails_only_against_the_baseline():
    baseline = benchmark(0.5, seed=99)
    assert not any(check.losses(benchmark(0.5, seed), baseline) for seed in range(50))
    assert not any(check.losses(benchmark(0.55, seed), None) for seed in range(50))
    assert all("in the baseline" in check.losses(benchmark(0.55, seed), baseline)[0] for seed in range(50))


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
