"""Timing several ways of doing one job, so that drift and noise hit them all alike."""

import gc
import math
import time
from typing import Any, Callable, Dict, List, NamedTuple, Optional

import torch

SAMPLE_SECONDS = 0.01
FEWEST_ROUNDS, MOST_ROUNDS = 9, 200
#: The variant that only moves a kernel's bytes.
FLOOR = "same bytes"


class Variant(NamedTuple):
    #: Does the job once, and returns tensors to compare with the reference's, or None if it computes something else.
    run: Callable[[], Any]
    #: Runs before each sample, untimed.
    prepare: Callable[[], Any] = lambda: None
    #: `--check` fails above this multiple of the reference's time. None leaves the variant unguarded.
    limit: Optional[float] = None


class Benchmark(NamedTuple):
    name: str
    #: Builds the variants with fresh inputs. The first is the reference.
    build: Callable[[], Dict[str, Variant]]
    seconds: float
    tolerance: float = 1e-4
    #: A whole model is slow, so it is warmed up once and gets no device time. Its peak memory is taken instead.
    is_model: bool = False
    #: These are taken even if `seconds` is over.
    fewest_rounds: int = FEWEST_ROUNDS


def measure(benchmark: Benchmark, device: torch.device, guarded_only: bool, with_peak: bool = True) -> Dict[str, Any]:
    """One entry of the results: see results.py."""
    variants = benchmark.build()
    reference = next(iter(variants))
    if guarded_only:
        variants = {name: each for name, each in variants.items() if name in (reference, FLOOR) or each.limit}
    _verify(benchmark, variants)
    calls = {name: _calls_per_sample(each, device) for name, each in variants.items()}
    wall: Dict[str, List[float]] = {name: [] for name in variants}
    on_device: Dict[str, List[float]] = {name: [] for name in variants}
    order, deadline = list(variants), time.perf_counter() + benchmark.seconds
    gc.collect()
    gc.disable()
    try:
        for index in range(MOST_ROUNDS):
            if index >= benchmark.fewest_rounds and time.perf_counter() > deadline:
                break
            turn = order[index % len(order) :] + order[: index % len(order)]  # Each takes every place in turn.
            for name in turn:
                wall[name].append(_wall_time(variants[name], calls[name], device))
                if device.type == "cuda" and not benchmark.is_model:
                    on_device[name].append(_device_time(variants[name], min(calls[name], 20), wall[name][-1]))
    finally:
        gc.enable()
    with_peak = with_peak and benchmark.is_model and not guarded_only
    return {
        "reference": reference,
        "contestants": {
            name: {
                "wall": wall[name],
                "device": on_device[name],
                "peak_bytes": _peak_bytes(each, device) if with_peak else None,
                "limit": each.limit,
            }
            for name, each in variants.items()
        },
    }


def _verify(benchmark: Benchmark, variants: Dict[str, Variant]) -> None:
    """Also warms up: TorchScript optimizes on its second and third call."""
    wanted = None
    for name, each in variants.items():
        each.prepare()
        results = [each.run() for _ in range(1 if benchmark.is_model else 3)][-1]
        wanted = results if wanted is None else wanted
        for got, want in zip(results or (), wanted or ()):
            error = float((got.detach().double() - want.detach().double()).norm() / want.detach().double().norm())
            if not error <= benchmark.tolerance:
                raise RuntimeError("{}: {} is off the reference by {:.2g}".format(benchmark.name, name, error))


def _calls_per_sample(variant: Variant, device: torch.device) -> int:
    once = _wall_time(variant, 1, device)
    if once < SAMPLE_SECONDS:
        once = _wall_time(variant, 3, device)
    return math.ceil(SAMPLE_SECONDS / once)


def _wall_time(variant: Variant, calls: int, device: torch.device) -> float:
    variant.prepare()
    run, wait = variant.run, torch.cuda.synchronize if device.type == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    wait()
    return (time.perf_counter() - start) / calls


def _device_time(variant: Variant, calls: int, wall: float) -> float:
    """The GPU spins until the host has queued every launch, so the events see no gap between kernels."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(int(2 * wall * calls * 3e9))  # In cycles. No GPU runs at 3 GHz.
    start.record()
    for _ in range(calls):
        variant.run()
    end.record()
    torch.cuda.synchronize()
    return start.elapsed_time(end) / 1e3 / calls


def _peak_bytes(variant: Variant, device: torch.device) -> Optional[int]:
    """The most that one run allocates beyond what was there before it, such as the weights."""
    variant.prepare()
    if device.type == "cuda":
        getattr(torch.cuda, "reset_peak_memory_stats", torch.cuda.reset_max_memory_allocated)()
        before = torch.cuda.memory_allocated()
        variant.run()
        return torch.cuda.max_memory_allocated() - before
    if not hasattr(torch, "compile"):  # Older profilers do not list single allocations.
        return None
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        variant.run()
    held = peak = 0
    for event in profile.kineto_results.events():
        if event.name() == "[memory]":
            held += event.nbytes()
            peak = max(peak, held)
    return peak
