"""Transforms and complex numbers of half and bfloat16. The result stays wide, since a power spectrum overflows half."""

from functools import partial
from typing import Any, Callable, Iterator, List, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Change, Function, Kwargs, OnceImported, Patch, Wrap, argument, find
from torchcompat.engine.tensors.dtypes import HALVES
from torchcompat.engine.versions import Releases, running
from torchcompat.patches.torch.dtype_support import Casts, is_trying, refuses, tensors_in
from torchcompat.patches.torch.outputs import write_out
from torchcompat.patches.torch.widening import COMPLEX_HALVES, TO_FLOAT, cast_all

#: Gives the length of a call's signal in each dimension that it transforms.
Lengths = Callable[[Args, Kwargs], List[int]]
_TRANSFORMS = [kind + rank for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft") for rank in ("", "2", "n")]
_HALF_AND_ITS_COMPLEX = torch.float16, find("torch.complex32")  # 1.11 lacks the name.
_MAKE_COMPLEX_HALF = ("complex", "view_as_complex") if running(Releases(since="1.12")) else ()


def changes(patch: Patch) -> Iterator[Change]:
    def wrap(lengths: Optional[Lengths], *paths: str) -> Iterator[Change]:
        present = [path for path in paths if callable(find(path))]
        if present:
            yield Wrap(*present, handler=partial(widen, patch, lengths), fast_path=_any_half, counted=False)

    def of_the_module() -> Iterator[Change]:
        for name in _TRANSFORMS:
            if find("torch._C._fft.fft_" + name) is not None:
                yield from wrap(partial(module_lengths, name), "torch.fft." + name)

    # The methods of these names call the functions.
    yield from wrap(frame_length, "torch.functional.stft", "torch.stft")
    yield from wrap(frame_length, "torch.functional.istft", "torch.istft")
    for name in ("polar", "complex", "view_as_complex"):
        yield from wrap(None, "torch." + name)
    if find("torch._C._fft") is not None:
        yield OnceImported("torch.fft", of_the_module)  # 1.7 loads it on demand.
    if find("torch.rfft") is not None:
        for name in ("fft", "ifft", "rfft", "irfft"):
            yield from wrap(partial(paired_lengths, name), "torch." + name)
            yield from wrap(partial(paired_lengths, name), "torch.Tensor." + name)


def _any_half(original: Function, handle: Function) -> Function:
    def fast_call(*args: Any, **kwargs: Any) -> Any:
        function = original
        try:
            for each in (*args, *kwargs.values()):
                if getattr(each, "dtype", None) in TO_FLOAT:
                    function = handle
        except Exception:
            function = handle
        return function(*args, **kwargs)

    return fast_call


def widen(patch: Patch, lengths: Optional[Lengths], function: Function, args: Args, kwargs: Kwargs) -> Any:
    out, kwargs = kwargs.get("out"), {name: value for name, value in kwargs.items() if name != "out"}
    tensors = tensors_in((*args, *kwargs.values()))
    if not any(each.dtype in TO_FLOAT for each in tensors):
        return DECLINED
    # A half window beside a float64 wave follows the wave.
    is_double = any(each.dtype in (torch.float64, torch.complex128) for each in tensors)
    casts = {**TO_FLOAT, **dict.fromkeys(HALVES, torch.float64)} if is_double else TO_FLOAT
    if not _is_refused(lengths, function, args, kwargs, casts):
        return DECLINED
    result = function(*cast_all(args, casts), **cast_all(kwargs, casts))
    if out is not None and not (isinstance(out, Tensor) and TO_FLOAT.get(out.dtype, out.dtype) == result.dtype):
        return DECLINED
    if not is_trying():
        patch.fire()
    return write_out(result, out)


def _is_refused(lengths: Optional[Lengths], function: Function, args: Args, kwargs: Kwargs, casts: Casts) -> bool:
    """cuFFT takes half only if every length is a power of two. Fake tensors do not know that, so no trial is asked.

    See CuFFTConfig in https://github.com/pytorch/pytorch/blob/main/aten/src/ATen/native/cuda/CuFFTPlanCache.h
    """
    tensors = tensors_in((*args, *kwargs.values()))
    is_half = all(each.dtype in _HALF_AND_ITS_COMPLEX for each in tensors)
    if is_half and function.__name__ in _MAKE_COMPLEX_HALF:  # A trial would use up torch's one warning about that.
        return False
    # The backward of a transform is a transform in the same dtype, and a gradient in complex half would warn too.
    backward = not any(each.dtype in COMPLEX_HALVES for each in tensors)
    if lengths is None or not tensors[0].is_cuda:
        return refuses(function, args, kwargs, casts, backward=backward)
    try:
        suits_cufft = all(length & (length - 1) == 0 for length in map(int, lengths(args, kwargs)))
    except (TypeError, IndexError, ValueError):  # A mistake for torch to name.
        return False
    if is_half and not (suits_cufft and torch.cuda.is_available()):
        return not suits_cufft
    return refuses(function, args, kwargs, casts, detail=suits_cufft, backward=backward)


def frame_length(args: Args, kwargs: Kwargs) -> List[int]:
    return [argument(args, kwargs, 1, "n_fft")]


def module_lengths(name: str, args: Args, kwargs: Kwargs) -> List[int]:
    """For a function of `torch.fft`."""
    shape, dims = argument(args, kwargs, 0, "input").shape, argument(args, kwargs, 2, "dim")
    if name.endswith("fft"):
        length = argument(args, kwargs, 1, "n")
        given, dims = None if length is None else [length], [-1 if dims is None else dims]
    else:
        given = argument(args, kwargs, 1, "s")
        given = [given] if isinstance(given, int) else given
        if dims is None:
            dims = range(-2 if name.endswith("2") else -len(shape if given is None else given), 0)
    lengths = [shape[dim] for dim in ([dims] if isinstance(dims, int) else dims)]
    if name.startswith(("irfft", "hfft")):  # The input is one side of a spectrum.
        lengths[-1] = 2 * (lengths[-1] - 1)
    return lengths if given is None else [own if size == -1 else size for size, own in zip(given, lengths)]


def paired_lengths(name: str, args: Args, kwargs: Kwargs) -> List[int]:
    """For a transform of real pairs, as torch had them before 1.8."""
    shape, rank = argument(args, kwargs, 0, "input").shape, argument(args, kwargs, 1, "signal_ndim")
    lengths = list(shape if name == "rfft" else shape[:-1])[-rank:]
    if name == "irfft" and argument(args, kwargs, 3, "onesided") is not False:
        return list(argument(args, kwargs, 4, "signal_sizes") or [*lengths[:-1], 2 * lengths[-1] - 1])
    return lengths
