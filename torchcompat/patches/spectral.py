"""Fourier transforms."""

from typing import Iterator

from ..engine import Change, Releases, Wrap, patch


@patch(
    "stft-pairs",
    group="spectral",
    errors=["stft requires the return_complex parameter be given for real inputs"],
    fix="stft without return_complex gives real pairs in a last dimension of 2",
    releases=Releases(since="1.14"),  # What 2.0 was called in nightly and NGC builds.
)
def stft_pairs() -> Iterator[Change]:
    from .fallbacks.spectral import scripted_stft, stft_as_pairs

    # Tensor.stft calls torch.stft, and passes every argument on.
    yield Wrap("torch.functional.stft", "torch.stft", handler=stft_as_pairs, twin=scripted_stft())
