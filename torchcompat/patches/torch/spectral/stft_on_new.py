"""`stft` and `istft` as they were before complex tensors."""

import inspect
from typing import Any, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument
from torchcompat.engine.tensors.dtypes import FLOATS

_WINDOW, _RETURN_COMPLEX = 4, 9
_stft: Any = inspect.unwrap(torch.stft)


def stft_as_pairs(stft: Function, args: Args, kwargs: Kwargs) -> Any:
    """Answer a call on real tensors that leaves `return_complex` out."""
    if argument(args, kwargs, _RETURN_COMPLEX, "return_complex") is not None:
        return DECLINED
    signal, window = argument(args, kwargs, 0, "input"), argument(args, kwargs, _WINDOW, "window")
    if not isinstance(signal, Tensor) or any(isinstance(t, Tensor) and t.dtype.is_complex for t in (signal, window)):
        return DECLINED
    # return_complex=False gives the same, with a warning that it will go too.
    args, kwargs = with_argument(args, kwargs, _RETURN_COMPLEX, "return_complex", True)
    return torch.view_as_real(stft(*args, **kwargs))


def _wants_pairs(input: Tensor, window: Optional[Tensor], return_complex: Optional[bool]) -> bool:
    complex_window = window is not None and window.is_complex()
    return return_complex is None and not input.is_complex() and not complex_window


def _beside(window: Optional[Tensor], input: Tensor) -> Optional[Tensor]:
    if window is not None and input.is_cuda and not window.is_cuda:
        return window.to(input.device)
    return window


def scripted_stft() -> Function:
    """What TorchScript compiles in place of `torch.stft`. It needs that name, and this release's parameters."""
    if "align_to_window" in inspect.signature(_stft).parameters:

        def stft(
            input: Tensor, n_fft: int, hop_length: Optional[int] = None, win_length: Optional[int] = None,
            window: Optional[Tensor] = None, center: bool = True, pad_mode: str = "reflect", normalized: bool = False,
            onesided: Optional[bool] = None, return_complex: Optional[bool] = None,
            align_to_window: Optional[bool] = None,
        ) -> Tensor:  # fmt: skip
            pairs = _wants_pairs(input, window, return_complex)
            spectrum: Tensor = _stft(
                input, n_fft, hop_length, win_length, _beside(window, input), center, pad_mode, normalized, onesided,
                True if pairs else return_complex, align_to_window,
            )  # fmt: skip
            return torch.view_as_real(spectrum) if pairs else spectrum

    else:

        def stft(  # type: ignore[misc]
            input: Tensor, n_fft: int, hop_length: Optional[int] = None, win_length: Optional[int] = None,
            window: Optional[Tensor] = None, center: bool = True, pad_mode: str = "reflect", normalized: bool = False,
            onesided: Optional[bool] = None, return_complex: Optional[bool] = None,
        ) -> Tensor:  # fmt: skip
            pairs = _wants_pairs(input, window, return_complex)
            spectrum: Tensor = _stft(
                input, n_fft, hop_length, win_length, _beside(window, input), center, pad_mode, normalized, onesided,
                True if pairs else return_complex,
            )  # fmt: skip
            return torch.view_as_real(spectrum) if pairs else spectrum

    return stft


def istft_of_pairs(istft: Function, args: Args, kwargs: Kwargs) -> Any:
    pairs = argument(args, kwargs, 0, "input")
    if not (isinstance(pairs, Tensor) and pairs.ndim in (3, 4)):
        return DECLINED
    if pairs.shape[-1] != 2 or pairs.dtype not in FLOATS:
        return DECLINED
    if pairs.dtype is torch.bfloat16 or (pairs.dtype is torch.float16 and pairs.is_cpu):  # No transform takes these.
        pairs = pairs.float()
    # view_as_complex would refuse the permuted pairs that enhancement networks emit.
    args, kwargs = with_argument(args, kwargs, 0, "input", torch.complex(pairs[..., 0], pairs[..., 1]))
    return istft(*args, **kwargs)
