"""The transforms of real pairs that `torch.fft` replaced. They are valid TorchScript."""

import importlib
from types import ModuleType
from typing import Any, Callable, List, Optional

import torch
from torch import Tensor


def _dims(rank: int, signal_ndim: int) -> List[int]:
    if signal_ndim < 1 or signal_ndim > 3 or signal_ndim > rank:
        raise RuntimeError("signal_ndim must be 1, 2 or 3, and the input must have that many signal dimensions")
    return [dim - signal_ndim for dim in range(signal_ndim)]


def _complex(pairs: Tensor) -> Tensor:
    if pairs.size(-1) != 2:
        raise RuntimeError("Expected an input tensor with a last dimension of size 2 representing real + imaginary")
    return torch.complex(pairs.select(-1, 0), pairs.select(-1, 1))


def _pairs(spectrum: Tensor) -> Tensor:
    return torch.view_as_real(spectrum.clone(memory_format=torch.contiguous_format))


def _norm(normalized: bool) -> str:
    return "ortho" if normalized else "backward"


def fft(input: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    """The transform of real pairs over their last `signal_ndim` dimensions, as real pairs."""
    return _pairs(torch.fft.fftn(_complex(input), dim=_dims(input.dim() - 1, signal_ndim), norm=_norm(normalized)))


def ifft(input: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    """The inverse of `fft`."""
    return _pairs(torch.fft.ifftn(_complex(input), dim=_dims(input.dim() - 1, signal_ndim), norm=_norm(normalized)))


def rfft(input: Tensor, signal_ndim: int, normalized: bool = False, onesided: bool = True) -> Tensor:
    """The transform of a real signal over its last `signal_ndim` dimensions, as real pairs."""
    dims = _dims(input.dim(), signal_ndim)
    if onesided:
        return _pairs(torch.fft.rfftn(input, dim=dims, norm=_norm(normalized)))
    return _pairs(torch.fft.fftn(input, dim=dims, norm=_norm(normalized)))


def irfft(
    input: Tensor,
    signal_ndim: int,
    normalized: bool = False,
    onesided: bool = True,
    signal_sizes: Optional[List[int]] = None,
) -> Tensor:
    """The inverse of `rfft`. Without `signal_sizes`, a one-sided input of n bins gives 2n - 1 samples."""
    spectrum, dims = _complex(input), _dims(input.dim() - 1, signal_ndim)
    sizes = [spectrum.size(dim) for dim in dims]
    if onesided:
        sizes[-1] = 2 * sizes[-1] - 1
    if signal_sizes is not None and len(signal_sizes) > 0:
        wanted = [signal_sizes[index] for index in range(len(signal_sizes))]
        if onesided and wanted[-1] == sizes[-1] - 1:
            sizes[-1] = wanted[-1]
        if wanted != sizes:
            raise RuntimeError("Expected given signal_sizes to have the same shape as the input's signal dimensions")
    # The old transform read one half of a spectrum, and took the other for its mirror image. Today's averages the two
    # wherever it is given both. Its gradient was today's all the same, so the correction carries none.
    weights = None if onesided else _one_half(sizes[-1], input)
    if signal_ndim > 1 and not input.is_cuda:  # As MKL did. cuFFT answered then and answers now.
        bins = torch.arange(spectrum.size(-1), device=input.device)
        others = torch.ones_like(bins) if weights is None else weights
        weights = torch.where(bins * 2 % sizes[-1] == 0, _one_half(sizes[-2], input).unsqueeze(1), others)
    if weights is not None:
        spectrum = spectrum + spectrum.detach() * (weights - 1)
    if onesided:
        return torch.fft.irfftn(spectrum, s=sizes, dim=dims, norm=_norm(normalized))
    return torch.real(torch.fft.ifftn(spectrum, dim=dims, norm=_norm(normalized))).contiguous()


def _one_half(size: int, like: Tensor) -> Tensor:
    """For each frequency: 1 if it is its own mirror image, 2 in the first half, and 0 in the second."""
    frequencies = torch.arange(size, device=like.device)
    return 1 + torch.sign(frequencies * (size - 2 * frequencies))


def callable_module(on_call: Callable[[], None], function: Callable[..., Tensor] = fft) -> type:
    """A class for the module `torch.fft`, which makes it the old function too."""

    class module(ModuleType):
        def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
            on_call()
            return function(*args, **kwargs)

        def __reduce__(self) -> Any:  # cloudpickle and dill know a module by its exact class.
            return importlib.import_module, (self.__name__,)

    return module
