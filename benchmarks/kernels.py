"""Our kernels against eager, TorchScript, torch.compile, and only moving the same bytes."""

import sys
from functools import partial
from typing import Any, Callable, Dict, Iterator, Optional, Sequence, Tuple

import torch

from torchcompat import ops

from . import plain
from .bigvgan import Resampler
from .limits import limit_for
from .timing import FLOOR, Benchmark, Variant

GATE_SHAPES = [(12, 512, 2000), (1, 512, 27520), (96, 512, 128), (64, 384, 400), (1, 384, 32)]
SNAKE_SHAPES = [(8, 96, 8192), (1, 768, 256)]
ANTI_ALIASED_SHAPES = [(1, 32, 24064), (1, 256, 752)]
Shape = Tuple[int, int, int]


def benchmarks(device: torch.device, with_compile: bool) -> Iterator[Benchmark]:
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    for op, build, function, shapes in (
        ("gate", _gate, plain.gate_with_int, GATE_SHAPES),
        ("snake", _snake, plain.snake, SNAKE_SHAPES),
        ("anti-aliased snake", _anti_aliased_snake, plain.anti_aliased_snake, ANTI_ALIASED_SHAPES),
    ):
        compiled = _compiler(function, device, with_compile)
        for backward in (False, True):
            for shape in shapes:
                name = "{} {}x{}x{} {}".format(op, *shape, "with backward" if backward else "forward")
                variants = partial(build, name, shape, backward, compiled, dtype=dtype, device=device)
                yield Benchmark(name, variants, seconds=2.5, tolerance=1e-2 if dtype == torch.float16 else 1e-4)


def _limit(name: str, device: torch.device) -> float:
    """Where a CPU has no kernel, Snake's formula pays for its clamp and for widening."""
    return limit_for(name, device, otherwise=1.5 if device.type == "cpu" and "snake" in name else 1 / 0.95)


def _compiler(function: Any, device: torch.device, wanted: bool) -> Callable[[], Optional[Any]]:
    """On a GPU each shape gets its own kernel. On a CPU that would take minutes, so they share one."""
    if not wanted or not hasattr(torch, "compile"):
        return lambda: None
    if device.type == "cuda":
        return lambda: torch.compile(plain.fresh_copy(function), dynamic=False)
    shared = torch.compile(function, dynamic=True)
    return lambda: shared


def _gate(name: str, shape: Shape, backward: bool, compiled: Any, **options: Any) -> Dict[str, Variant]:
    batch, channels, length = shape
    n, count = channels // 2, torch.IntTensor([channels // 2])
    a = torch.randn(shape, **options)
    b = torch.randn(batch, 2 * channels, length, **options)[:, channels:]  # One layer's share of the conditioning.
    ways = {
        "scripted": (plain.scripted(plain.gate, "bare"), count),
        "ours": (ops.fused_add_tanh_sigmoid_multiply, count),
        "eager": (plain.gate_with_int, n),
        "compiled": (compiled(), n),
    }
    # In units of the result's size. Training also writes the two activations, then reads them and a gradient.
    return _variants(
        ways, (a, b), (batch, n, length), backward, moved=12 if backward else 5, limit=_limit(name, a.device)
    )


def _snake(name: str, shape: Shape, backward: bool, compiled: Any, **options: Any) -> Dict[str, Variant]:
    x, alpha = torch.randn(shape, **options), torch.rand(1, shape[1], 1, **options) + 0.5
    ways = {
        "scripted": (plain.scripted(plain.snake, "bare"),),
        "ours": (ops.snake,),
        "eager": (plain.snake,),
        "compiled": (compiled(),),
    }
    return _variants(ways, (x, alpha), shape, backward, moved=5 if backward else 2, limit=_limit(name, x.device))


def _anti_aliased_snake(name: str, shape: Shape, backward: bool, compiled: Any, **options: Any) -> Dict[str, Variant]:
    def ours(x: Any, alpha: Any, beta: Any, taps: Any) -> Any:
        return ops.anti_aliased_snake(x, taps, taps, alpha, beta)

    plain.switch_to("bare")
    x = torch.randn(shape, **options)
    alpha, beta = (torch.rand(1, shape[1], 1, **options) + 0.5 for _ in range(2))
    taps = Resampler().taps.to(x)
    # Nobody scripts this one, so the reference is eager.
    ways = {"eager": (plain.anti_aliased_snake, taps), "ours": (ours, taps), "compiled": (compiled(), taps)}
    return _variants(ways, (x, alpha, beta), shape, backward, moved=5 if backward else 2, limit=_limit(name, x.device))


def _variants(
    ways: Any, inputs: Sequence[Any], shape: Shape, backward: bool, moved: int, limit: float
) -> Dict[str, Variant]:
    inputs = [each.detach().requires_grad_(backward) for each in inputs]
    grad = inputs[0].new_empty(shape).normal_(std=0.1)

    def run(function: Any, *rest: Any) -> Any:
        result = function(*inputs, *rest)
        return (result, *torch.autograd.grad(result, inputs, grad)) if backward else (result,)

    variants = {
        name: Variant(partial(run, *way), limit=limit if name == "ours" else None)
        for name, way in ways.items()
        if way[0] is not None and (name != "compiled" or _compiles(partial(run, *way)))
    }
    source = grad.new_empty(grad.numel() * moved // 2).normal_()
    target = torch.empty_like(source)
    variants[FLOOR] = Variant(lambda: (target.copy_(source), None)[1])
    return variants


def _compiles(run: Callable[[], Any]) -> bool:
    try:
        run()
    except Exception as error:  # No C++ compiler, no Triton, or a Python that this torch cannot compile.
        print("torch.compile is left out: {}".format(str(error).strip().splitlines()[0]), file=sys.stderr)
        return False
    return True
