"""Fourier transforms, before and after complex tensors and the torch.fft module."""

from typing import Iterator

from torchcompat.engine.api import DECLINED, Call, Change, Import, Importable, Name, Supply, Wrap, find, patch
from torchcompat.engine.supplies import new_module


# First, so that it lies under the other patches of these functions, and its trials are of torch alone.
@patch(
    "spectral-half",
    errors=[
        "MKL FFT doesn't support tensor",
        "cuFFT only supports dimensions whose sizes are powers of two when computing in half precision",
        "cuFFT doesn't support signals of half type",
        "Unsupported dtype Half",
        "Unsupported dtype BFloat16",
        "Expected both inputs to be Half, Float or Double tensors but got BFloat16",
        "view_as_complex is only supported for",
        "\"reflection_pad1d\" not implemented for 'Half'",
        "reflection_pad1d not supported on CPUType for Half",
        "_th_view is not implemented for type torch.HalfTensor",
    ],
    fix="stft, istft, torch.fft, polar, complex and view_as_complex compute in float32 where half is refused",
    edit="pass the wave and the window as .float()",
)
def spectral_half() -> Iterator[Change]:
    from .half import changes

    return changes(spectral_half)


@patch(
    "stft-pairs",
    errors=["stft requires the return_complex parameter be given for real inputs"],
    fix="stft without return_complex gives real pairs in a last dimension of 2",
    edit="write torch.view_as_real(torch.stft(..., return_complex=True))",
    since="1.14",  # What 2.0 was called in nightly and NGC builds.
    patterns=[Call("torch.{,functional.,Tensor.}stft", without=(9, "return_complex"))],
)
def stft_pairs() -> Iterator[Change]:
    from .stft_on_new import scripted_stft, stft_as_pairs

    # Tensor.stft calls torch.stft, and passes every argument on.
    yield Wrap("torch.functional.stft", "torch.stft", handler=stft_as_pairs, script_as=scripted_stft())


@patch(
    "istft-pairs",
    errors=["istft requires a complex-valued input tensor"],
    fix="istft takes real pairs in a last dimension of 2",
    edit="pass torch.view_as_complex(pairs.contiguous())",
    since="1.14",
    patterns=[
        Call(
            "torch.{,functional.,Tensor.}istft",
            argument=(0, "input"),
            holds="pairs float",
            raises="RuntimeError TypeError",
        )
    ],
)
def istft_pairs() -> Iterator[Change]:
    from .stft_on_new import istft_of_pairs

    yield Wrap("torch.istft", "torch.functional.istft", handler=istft_of_pairs)


@patch(
    "stft-complex",
    errors=["unexpected keyword argument 'return_complex'"],
    fix="istft is supplied, and stft and istft take return_complex, and on 1.6 complex tensors",
    edit="drop return_complex, and work on real pairs in the last dimension",
    before="1.7",
    keywords="return_complex",
    patterns=[
        Call("torch.{,functional.,Tensor.}{stft istft}", keywords="return_complex"),
        Name("torch.{,functional.,Tensor.}istft", before="1.6", edit="use torchaudio.functional.istft"),
    ],
)
def stft_complex() -> Iterator[Change]:
    from torchcompat.patches.torch.outputs import as_method

    from .stft_on_old import istft, istft_of_complex, stft_with_return_complex

    # Here each method has a signature of its own.
    yield Wrap("torch.functional.stft", "torch.stft", handler=stft_with_return_complex)
    yield Wrap("torch.Tensor.stft", handler=stft_with_return_complex)
    if find("torch.istft"):
        yield Wrap("torch.functional.istft", "torch.istft", handler=istft_of_complex)
        yield Wrap("torch.Tensor.istft", handler=istft_of_complex)
    else:
        yield Supply("torch.istft", "torch.functional.istft", value=istft)
        yield Supply("torch.Tensor.istft", value=as_method(istft))


@patch(
    "fft-functions",
    errors=["module 'torch' has no attribute 'rfft'", "'module' object is not callable"],
    fix="torch.rfft, irfft and ifft are restored on real pairs, and the module torch.fft can be called",
    edit="use the functions of torch.fft, with view_as_real and view_as_complex for real pairs",
    since="1.8",
    probed=True,
    patterns=[Name("torch.{,Tensor.}{rfft irfft ifft} torch.Tensor.fft"), Call("torch.fft")],
)
def fft_functions() -> Iterator[Change]:
    if find("torch.rfft") is not None:
        return
    from torchcompat.patches.torch.outputs import as_method

    from . import fft_on_new

    for name in ("fft", "ifft", "rfft", "irfft"):
        function = getattr(fft_on_new, name)
        yield Supply("torch.Tensor." + name, value=as_method(function))
        if name != "fft":
            yield Supply("torch." + name, value=function)
    yield Supply("torch.fft.__class__", value=fft_on_new.callable_module(fft_functions.fire))


@patch(
    "fft-module",
    errors=["No module named 'torch.fft'", "module 'torch.fft' has no attribute"],
    fix="the module torch.fft is supplied, or on 1.7 completed, and the function of that name still works",
    edit="use torch.rfft, irfft, fft and ifft on real pairs",
    since="1.6",
    before="1.8",  # Before, there are no complex tensors to return.
    patterns=[
        Import("torch.fft", since="1.6", before="1.7"),
        Name("torch.fft.{,i}{,r}fft{,n}", since="1.6", before="1.7"),
        Name("torch.fft.{,i}{,r}fft2 torch.fft.{fftshift ifftshift fftfreq rfftfreq}"),
    ],
)
def fft_module() -> Iterator[Change]:
    if find("torch.view_as_complex") is None or find("torch._C._fft.fft_fft2") is not None:
        return
    if find("torch._C._fft") is not None:
        from .fft_unfinished import changes

        yield from changes(fft_module)
        return
    from .fft_on_old import FUNCTIONS

    module = new_module("torch.fft")
    yield Wrap("torch.fft", handler=lambda *_: DECLINED, module=module)
    yield Importable(module)
    for name, function in FUNCTIONS.items():
        yield Supply("torch.fft." + name, value=function)
