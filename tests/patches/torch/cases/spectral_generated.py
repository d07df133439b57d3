"""Each transform on drawn shapes, dtypes and options."""

import torch

from tests.patches.torch.oracle import case

from .drawing import Draw, digest


def round_trips(seed, **extra):
    """Releases differ in the length of an uncentred result, and in how they split a gradient between mirrored bins."""
    draw, results = Draw(seed), []
    for _ in range(10):
        n_fft, wave = draw(8, 12), draw.leaf(*draw((), (2,)), draw(25, 32))
        width = draw(6, n_fft)
        options = {"hop_length": draw(2, 3), "win_length": width, "window": torch.hamming_window(width).to(wave.dtype)}
        options.update(normalized=draw(True, False), onesided=draw(True, False), center=draw(1, 0) > 0 or width < n_fft)
        pairs = torch.stft(wave, n_fft, **options)
        louder = pairs * draw.tensor(pairs.size(-2), 1, dtype=wave.dtype)
        length = draw(None, 20) if options["center"] else 16
        inverse = draw(torch.istft, torch.Tensor.istft)
        results.append(digest(inverse(louder, n_fft, length=length, **options, **extra), wave))
    return results


@case("istft-pairs", native=(1, 8), since=(1, 6))
def istft_of_pairs():
    return round_trips(1)


@case("istft-pairs", native=(1, 8))
def istft_of_permuted_pairs_by_position():
    channels = Draw(2).leaf(1, 2, 3, 5)
    window = torch.hamming_window(4, dtype=channels.dtype)
    return digest(torch.istft(channels.permute(0, 2, 3, 1), 4, 2, 4, window, True, False, True, 7), channels)


@case("stft-complex", native=(1, 8))
def istft_where_it_is_missing():
    return round_trips(3, return_complex=False)


@case("stft-complex", native=(1, 8))
def return_complex_false():
    wave = Draw(4).leaf(2, 16)
    return digest([torch.stft(wave, 4, return_complex=False), wave.stft(8, onesided=None, return_complex=False)], wave)


@case("stft-complex", native=(2, 13), since=(1, 6))
def complex_round_trip():
    wave = Draw(5).leaf(2, 16)
    window = torch.hann_window(8, dtype=wave.dtype)
    spectrum = torch.stft(wave, 8, 2, window=window, return_complex=True)
    return digest(spectrum.detach()), digest(torch.istft(spectrum, 8, 2, window=window), wave)


@case("fft-functions", native=(1, 6))
def transforms_of_pairs():
    draw, results = Draw(6), []
    for _ in range(12):
        rank, normalized, onesided = draw(1, 2, 3), draw(True, False), draw(True, False)
        shape = [draw(2, 3, 4) for _ in range(rank + draw(0, 1))]
        wave, pairs = draw.leaf(*shape), draw.leaf(*shape, 2)
        spectrum = torch.rfft(wave, rank, normalized, onesided)
        sizes = draw({}, {"signal_sizes": wave.shape[-rank:]}) if shape[-1] % 2 else {"signal_sizes": shape[-rank:]}
        results += [
            digest([spectrum, spectrum.irfft(rank, normalized, onesided, **sizes).pow(2)], wave),
            digest([torch.fft(pairs, rank, normalized), pairs.ifft(rank, normalized=normalized)], pairs),
        ]
    return results


@case("fft-functions", native=(1, 6))
def gradient_of_irfft():
    draw = Draw(7)
    spectra = [torch.rfft(draw.tensor(2, size), 1).requires_grad_() for size in (6, 7)]
    return [digest(torch.irfft(each, 1, signal_sizes=[size]), each) for each, size in zip(spectra, (6, 7))]


@case("fft-functions", native=(1, 6), since=(1, 2))
def rfft_in_scripted_code():
    @torch.jit.script
    def autocorrelation(wave):
        power = torch.rfft(wave, 1).pow(2).sum(-1)
        return torch.irfft(torch.stack([power, torch.zeros_like(power)], -1), 1, signal_sizes=[wave.size(-1)])

    return autocorrelation(Draw(8).tensor(2, 6))


@case("fft-module", native=(2, 13), since=(1, 6))
def module_functions():
    import torch.fft
    from torch.fft import irfft, rfft

    draw, results = Draw(9), []
    for _ in range(8):
        x, norm = draw.leaf(3, 4, 5), draw(None, "ortho", "forward")
        n, dim = draw(None, 4, 7), draw(0, 1, -1)
        spectrum, plane = rfft(x, n, dim, norm), torch.fft.rfftn(x, dim=(0, 2), norm=norm)
        results += [
            digest([spectrum, torch.fft.fft(x, n, dim, norm), plane], x),
            digest([irfft(spectrum.detach(), n, dim, norm), torch.fft.irfftn(plane.detach(), (3, 5), (0, 2), norm)]),
            digest(torch.fft.ifftn(torch.fft.fftn(x.detach(), norm=norm), dim=(1, 2))),
        ]
    return results


@case("fft-module", native=(2, 13), since=(1, 6))
def planes_shifts_and_frequencies():
    import torch.fft

    x = Draw(11).leaf(2, 3, 4)
    plane, half = torch.fft.fft2(x, norm="ortho"), torch.fft.rfft2(x, (4, 5), (0, 2))
    return [
        digest([torch.fft.fftshift(plane), half], x),
        digest([torch.fft.ifft2(torch.fft.ifftshift(plane.detach(), 1)), torch.fft.irfft2(half.detach(), dim=(0, 2))]),
        digest([torch.fft.fftfreq(5, 0.5), torch.fft.rfftfreq(6)]),
    ]


@case("fft-module", native=(2, 13), since=(1, 8))
def module_is_left_whole():
    x = Draw(10).tensor(3, 4)
    return digest([torch.fft.fftshift(torch.fft.fft2(x)), torch.fft.fftfreq(5)]), torch.jit.script(_rfft)(x)


def _rfft(x):
    return torch.fft.rfft(x)
