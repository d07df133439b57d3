import torch

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_gradients


@case("stft-pairs", native=(1, 6))
def stft_in_every_spelling():
    wave, window = leaf(2, 12), torch.hann_window(6)
    return (
        with_gradients(torch.stft(wave, 8, hop_length=6, win_length=6, window=window), wave),
        torch.functional.stft(signal(8), 4, 4, 4, None, False, "constant", True, False),
        signal(8).stft(n_fft=4, hop_length=4),
        torch.stft(input=signal(8).double(), n_fft=4, hop_length=4),
    )


@case("stft-pairs", native=(1, 8), since=(1, 8))
def stft_in_scripted_code():
    @torch.jit.script
    def power(wave, window):
        return torch.stft(wave, 4, 2, window=window).pow(2).sum(-1)

    wave = leaf(1, 8)
    return with_gradients(power(wave, torch.hann_window(4)), wave)


@case("stft-pairs", native=(2, 13), since=(1, 8))
def complex_stft_stays_complex():
    def spectra(wave):
        return torch.stft(wave, 4, 4, return_complex=True), torch.stft(torch.complex(wave, wave), 4, 4, center=False)

    return spectra(signal(8)), torch.jit.script(spectra)(signal(8))
