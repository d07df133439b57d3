"""What breaks between releases and has no patch, by the code of its findings."""

from typing import Dict, List

from torchcompat.cli.advice import to_install
from torchcompat.source.distributions import LEFT_PYTHON
from torchcompat.source.parsing import ASYNC
from torchcompat.source.patterns import Call, CustomRule, Import, Name, Operator, Pattern

# By the first release that has them.
_NEW_IN_TORCH = {
    "1.1": "torch.nn.{Identity MultiheadAttention SyncBatchNorm functional.one_hot} torch.{cdist BoolTensor} "
    "torch.optim.lr_scheduler.{CyclicLR CosineAnnealingWarmRestarts} torch.utils.tensorboard",
    "1.2": "torch.nn.{Flatten Transformer} torch.nn.Transformer{En De}coder{,Layer} "
    "torch.utils.data.{IterableDataset get_worker_info} torch.bfloat16",
    "1.3": "torch.optim.lr_scheduler.OneCycleLR",
    "1.5": "torch.{cummax cummin}",
    "1.6": "torch.{view_as_real view_as_complex logcumsumexp block_diag} torch.nn.{Hardswish functional.hardswish} "
    "torch.fft.{,i}{,r}fft{,2,n} torch.fft.{fftshift ifftshift fftfreq rfftfreq}",
    "1.7": "torch.{complex polar kaiser_window quantile hypot} torch.nn.Unflatten",
    "1.8": "torch.{use_deterministic_algorithms profiler kron xlogy fx} torch.nn.{LazyLinear GaussianNLLLoss}",
    "1.9": "torch.special torch.nn.{HuberLoss functional.huber_loss} torch.linalg.{eig eigvals}",
    "1.10": "torch.optim.{RAdam NAdam} torch.optim.lr_scheduler.{LinearLR ConstantLR SequentialLR} torch.frombuffer",
    "1.12": "torch.nn.{Dropout1d functional.dropout1d}",
    "1.13": "torch.optim.lr_scheduler.PolynomialLR",
    "2.0": "torch.{set_default_device func}",
    "2.1": "torch.nn.{ZeroPad1d CircularPad1d} torch.export",
    "2.4": "torch.nn.{RMSNorm functional.rms_norm}",
    "2.5": "torch.nn.Buffer",
    "2.6": "torch.accelerator",
}
_NEW_IN_OTHER_LIBRARIES = [
    ("librosa", "0.7", "librosa.{,core.}{griffinlim lpc stream get_samplerate times_like} librosa.feature.inverse"),
    ("librosa", "0.7.1", "librosa.{,core.}reassigned_spectrogram librosa.effects.preemphasis"),
    ("librosa", "0.7.2", "librosa.{,core.}{mu_compress mu_expand}"),
    ("librosa", "0.8", "librosa.{,core.}{yin pyin vqt frequency_weighting} librosa.{example ex}"),
    ("librosa", "0.8.1", "librosa.display.waveshow librosa.effects.deemphasis"),
    ("librosa", "0.9", "librosa.filters.{wavelet wavelet_lengths} librosa.util.expand_to"),
    ("librosa", "0.10", "librosa.feature.{tempo rhythm.tempo chroma_vqt} librosa.util.{abs2 phasor}"),
    ("torchvision", "0.9", "torchvision.transforms.{,functional.}InterpolationMode"),
    ("torchvision", "0.15", "torchvision.transforms.v2"),
]


def _removed_from_python(module: str) -> Pattern:
    if module == "distutils":
        edit, when = "use setuptools, shutil or packaging", "setuptools is not installed"
    else:
        copy = to_install(module)
        edit, when = "Python removed it: do without it" + (", or {}".format(copy) if copy else ""), ""
    return Name(module, library="python", since=LEFT_PYTHON[module], edit=edit, when=when)


#: Silent changes that no patch restores. The range is that of the old meaning, and `when` says which calls differ.
NOT_RESTORED: List[Pattern] = [
    Call(
        "librosa.{,core.}{stft istft}",
        library="librosa",
        before="0.6",
        when="the phases matter: they had the opposite sign before librosa 0.6",
        edit="take the spectrum's conj()",
    ),
    Call(
        "librosa.{,core.}load",
        keywords="offset duration",
        library="librosa",
        before="0.7",
        when="a time falls between samples: it was rounded before librosa 0.7, and is cut off now",
        edit="round it to a sample first",
    ),
    Call(
        "librosa.effects.{time_stretch pitch_shift}",
        library="librosa",
        before="0.7",
        when="the last samples matter: the result was of whole frames before librosa 0.7",
        edit="call stft and istft yourself, without `length`",
    ),
    Call(
        "librosa.effects.{harmonic percussive hpss}",
        library="librosa",
        before="0.9",
        when="the last samples matter: they were zero from the last whole frame on before librosa 0.9",
        edit="call stft and istft yourself, without `length`",
    ),
    Call(
        "librosa.{,core.}{cqt hybrid_cqt pseudo_cqt vqt icqt} librosa.feature.{chroma_cqt chroma_cens tonnetz}",
        library="librosa",
        before="0.10",
        when="its values matter: the constant-Q filters and their resampling have changed",
        edit="install the author's librosa",
    ),
    Call(
        "librosa.feature.inverse.{mel_to_stft mel_to_audio mfcc_to_audio}",
        library="librosa",
        before="1.0",
        when="its values matter: many spectra fit one mel, and the solver now finds another",
        edit="install the author's librosa",
    ),
    Call(
        "scipy.ndimage.{,interpolation.}{zoom shift rotate affine_transform map_coordinates}",
        keywords="mode",
        library="scipy",
        before="1.6",
        when="the values near an edge matter: SciPy 1.6 corrected the splines there",
        edit="install the author's SciPy",
    ),
    Call(
        "scipy.integrate.{simps simpson}",
        library="scipy",
        before="1.11",
        when="the number of samples is even: SciPy 1.11 changed the rule for the last interval",
        edit="pass an odd number of samples",
    ),
    Call(
        "numpy.linspace",
        keywords="dtype",
        library="numpy",
        before="1.20",
        when="it gives negative integers: they were rounded towards zero before NumPy 1.20, and down now",
        edit="write np.linspace(...).astype(int)",
    ),
    Call(
        "numpy.{float16 float32 float64 int16 uint8}",
        library="numpy",
        before="2.0",
        when="it meets another dtype: a scalar's own dtype decides the result's from NumPy 2",
        edit="cast the result with astype",
    ),
    Call(
        "numpy.linalg.lstsq",
        without=(2, "rcond"),
        library="numpy",
        before="2.0",
        when="the matrix is nearly singular: NumPy 2 drops more of its small singular values",
        edit="pass rcond=-1",
    ),
    Call(
        "torchaudio.transforms.{MelSpectrogram MelScale}",
        keywords="f_min f_max",
        library="torchaudio",
        before="0.4",
        when="the range is not 0 to half the rate: before torchaudio 0.4 the bins were taken to span that range",
        edit="build the filters yourself",
    ),
    Call(
        "torchaudio.transforms.Spectrogram",
        keywords="power",
        library="torchaudio",
        before="0.5",
        when="power is not 2: before torchaudio 0.5 it summed that power of the real and imaginary parts",
        edit="compute that sum from the complex spectrogram",
    ),
    Call(
        "torchaudio.{transforms.GriffinLim functional.griffinlim}",
        positional=7,
        library="torchaudio",
        before="0.9",
        when="one of them is `normalized`, which torchaudio 0.9 dropped",
        edit="pass the arguments by keyword",
    ),
    Call(
        "torchaudio.transforms.{Time Frequency}Masking",
        keywords="iid_masks",
        library="torchaudio",
        before="0.11",
        when="the masks' exact bounds matter: they were not rounded down before torchaudio 0.11",
        edit="draw the masks yourself",
    ),
    Call(
        "torchaudio.transforms.InverseMelScale",
        library="torchaudio",
        before="2.1",
        when="its values matter: it ran gradient descent from a random start before torchaudio 2.1",
        edit="clamp and check today's least-squares solution",
    ),
    Call(
        "torchvision.transforms.v2.{Resize RandomResizedCrop functional.resize functional.resized_crop}",
        without=(None, "antialias"),
        library="torchvision",
        before="0.17",
        when="it shrinks a tensor: torchvision 0.17 antialiases",
        edit="pass antialias=False",
    ),
]

UNFIXED: Dict[str, List[Pattern]] = {
    "named-tensors": [
        Name(
            ".{refine_names align_to align_as has_names} torch.Tensor.{rename rename_ names} torch.align_tensors",
            since="2.13",
            edit="use the dimensions' positions, with permute, reshape or einsum",
        ),
        Call("torch.{zeros ones empty rand randn tensor}", keywords="names", since="2.13", edit="drop `names`"),
    ],
    "removed-module": [
        Name("torch.utils.ffi", edit="build the extension with torch.utils.cpp_extension"),
        Name("torch.legacy torch.utils.serialization.load_lua", edit="port the Lua-style model to torch.nn"),
        Name("torch.distributed.deprecated", since="1.2", edit="use torch.distributed"),
        Name("torch._thnn torch.nn._functions", since="1.3", edit="use torch.nn.functional"),
        Name("torch.nn._VF", since="1.5", edit="from torch import _VF"),
    ],
    "removed-name": [
        Name("torch.jit.verify", since="1.7", edit="use torch.jit.trace, which checks its result"),
        Name("torch.autograd.gradcheck.zero_gradients", since="1.9", edit="set the tensor's grad to None"),
        Call(
            "torch.onnx.export",
            keywords="example_outputs enable_onnx_checker use_external_data_format strip_doc_string",
            since="1.11",
            before="2.5",  # From then on it ignores keywords that it does not know.
            edit="drop the keyword",
        ),
    ],
    "newer-name": [
        Name(paths, before=since, edit="use torch {} or later, or write it with older functions".format(since))
        for since, paths in _NEW_IN_TORCH.items()
    ]
    + [
        Name(paths, library=library, before=since, edit="use {} {} or later".format(library, since))
        for library, since, paths in _NEW_IN_OTHER_LIBRARIES
    ]
    + [Import("torch.fft", before="1.6", edit="use torch.rfft, irfft, fft and ifft on real pairs")],
    "indexed-scalar": [CustomRule("indexed-loss", edit="use .item()", raises="IndexError")],
    "negative-mask": [
        Operator("-", "bool", since="1.2", edit="cast the comparison before negating it"),
        Operator("-", "bool", "int fraction", since="1.2", edit="cast the comparison with .float()"),
    ],
    "async-keyword": [
        Call(".{cuda to type copy_}", keywords=ASYNC, library="python", since="3.7", edit="write non_blocking=")
    ],
    "removed-stdlib": [_removed_from_python(module) for module in LEFT_PYTHON],
    "removed-from-library": [
        Name(
            "tensorflow.{Session InteractiveSession placeholder ConfigProto variable_scope get_variable Summary}"
            " tensorflow.{global_variables_initializer set_random_seed app gfile train.Saver summary.FileWriter}",
            library="tensorflow",
            since="2.0",
            edit="import tensorflow.compat.v1 as tf",
        ),
        Name("numba.decorators", library="numba", since="0.50", edit="import from numba itself"),
        Name("PIL.Image.ANTIALIAS", library="pillow", since="10", edit="use Image.LANCZOS"),
        Name("scipy.misc.{imread imsave imresize toimage}", library="scipy", since="1.3", edit="use imageio or Pillow"),
    ],
}
