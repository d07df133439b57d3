"""Every name that a file may use untrusted, and the shape of what it may give to each."""

import collections
import datetime
import numbers
import re
from typing import Any, Callable, Dict, NamedTuple, Optional

import torch
from torch import Tensor

from torchcompat.engine.api import find

from .moved import TENSORFLOWS_HPARAMS
from .records import Record, Storage
from .shapes import Either, anything, class_under, named, text, trusted


class Rule(NamedTuple):
    """How a name may be called. `args` is None if it may not be, and `makes` is None if it is the class itself."""

    args: Any = None
    state: Any = None
    makes: Optional[type] = None


#: A state that is an object's attributes, and a class that is made empty and given those. `places` says what they hold.
ATTRIBUTES, LAYER = "attributes", Rule((), "attributes")


def _numpy(name: str) -> Callable[[Any], bool]:
    """A class of NumPy's, which is imported only if the file names it."""
    return lambda value: type(value) is Record and value.is_a(find("numpy." + name) or ())


def _array_class(value: Any) -> bool:
    return class_under(find("numpy.ndarray") or Storage)(value)


def _rules(module: str, names: str, rule: Rule) -> Dict[str, Rule]:
    return {module + "." + name: rule for name in names.split()}


_TEXT, _RAW, _NUMBER = Either(str, bytes), Either(str, bytes, bytearray), Either(int, float, bool)
_SIZES, _LATIN, _COUNT = [int], text("latin-?1"), Either(int, None)
_ENTRIES = Either({anything: anything}, [[anything]])  # Python 2 wrote a list of pairs.
VIEW, HOOKS = (Storage, int, _SIZES, _SIZES), Either({int: trusted}, None)
_FLAGS, _DTYPE, _DEVICE = Either(None, {str: bool}), torch.dtype, Either(str, torch.device)
_SCALES = Either(int, float, Tensor, [_NUMBER], find("torch.qscheme"))
_REBUILDER = Either(named(r"torch\._utils\._rebuild_(?!parameter_with).*"), lambda v: trusted(v) and v.name)
TYPED = Rule((_REBUILDER, class_under(Tensor), (anything,) * 9, anything))
_FACTORY = class_under(dict, list, set, frozenset, tuple, collections.deque, str, bytes, numbers.Number)
_MOMENT = Rule((_RAW, Either(None, datetime.tzinfo)))
STORAGE_ID = _TEXT, named(r"torch\..*Storage"), _TEXT, _TEXT, int, Either(None, (_TEXT, int, int))
ARRAY_STATE = int, _SIZES, _numpy("dtype"), bool, Either(_RAW, [anything])
RECONSTRUCTOR = class_under(object), named(r"builtins\.(object|dict|list|set|tuple|str|int|float)"), anything
ARRAY = Rule((_array_class, _SIZES, _TEXT), ARRAY_STATE)
EMPTY_TENSOR = Rule((), VIEW, Tensor)

#: What `weights_only=True` allows, beside torch's dtypes and its classes of tensor and storage.
WEIGHTS = {
    "builtins.set": Rule(([anything],)),
    "builtins.bytearray": Rule((_RAW, _LATIN)),
    "builtins.complex": Rule((_NUMBER, _NUMBER)),
    "_codecs.encode": Rule((str, _LATIN), makes=bytes),  # Any other encoding would be imported by its name.
    **_rules("collections", "OrderedDict Counter", Rule((_ENTRIES,), ATTRIBUTES)),
    "copyreg._reconstructor": Rule(),  # How protocols 0 and 1 make an object.
    "torch.Size": Rule((_SIZES,)),
    "torch.device": Rule((str, int)),
    "torch.Tensor": EMPTY_TENSOR,
    "torch.nn.parameter.Parameter": Rule((Tensor, bool), (Tensor, Either(None, Tensor), HOOKS, bool, bool)),
    "torch.serialization._get_layout": Rule((str,), makes=torch.layout),
    **_rules("torch", "tensor._rebuild_from_type _tensor._rebuild_from_type _tensor._rebuild_from_type_v2", TYPED),
}
for _name, _args in {
    "tensor": VIEW,
    "tensor_v2": (*VIEW, bool, HOOKS, _FLAGS),
    "tensor_v3": (*VIEW, bool, HOOKS, _DTYPE, _FLAGS),
    "qtensor": (*VIEW, [_SCALES], bool, HOOKS),
    "parameter": (Tensor, bool, HOOKS),
    "parameter_with_state": (Tensor, bool, HOOKS, anything),
    "sparse_tensor": (torch.layout, [Either(Tensor, _SIZES, bool, None)]),
    "sparse_csr_tensor": (torch.layout, [Either(Tensor, _SIZES)]),
    "meta_tensor_no_storage": (_DTYPE, _SIZES, _SIZES, bool),
    "nested_tensor": (Tensor,) * 4,
    "wrapper_subclass": (class_under(Tensor), _DTYPE, _SIZES, _SIZES, int, torch.layout, _DEVICE, bool),
    "device_tensor_from_numpy": (_numpy("ndarray"), _DTYPE, _DEVICE, bool),
    "device_tensor_from_cpu_tensor": (Tensor, _DTYPE, _DEVICE, bool),
}.items():
    WEIGHTS["torch._utils._rebuild_" + _name] = Rule(_args, makes=Tensor)
#: torch has had these on its own list, and taken some off again. We allow them where it does.
AS_TORCH_DOES = re.compile(r"torch\._utils\._rebuild_(nested|wrapper|device)")

_PATHS = "Path PosixPath WindowsPath PurePath PurePosixPath PureWindowsPath"
#: What a plain load allows too.
DATA = {
    **_rules("builtins", "frozenset list tuple", Rule(([anything],))),
    **_rules("builtins", "bool float int str", Rule((Either(_NUMBER, str),))),
    "builtins.bytes": Rule((Either(_RAW, _SIZES), _LATIN)),
    "builtins.dict": Rule((_ENTRIES,)),
    "builtins.object": Rule(()),
    "builtins.range": Rule((int,) * 3),
    "builtins.slice": Rule((anything,) * 3),
    "builtins.type": Rule((None,)),  # How pickle spells the class of None.
    "builtins.Ellipsis": Rule(),
    "collections.defaultdict": Rule((Either(None, _FACTORY, trusted),)),
    "collections.deque": Rule(([anything], _COUNT)),
    **_rules("datetime", "date datetime time", _MOMENT),
    "datetime.timedelta": Rule((int,) * 3),
    "datetime.timezone": Rule((datetime.timedelta, str)),
    "decimal.Decimal": Rule((str,)),
    "fractions.Fraction": Rule((Either(int, text(r"-?\d+(/\d+)?")), int)),
    **_rules("pathlib", _PATHS, Rule([str])),
    **_rules("pathlib._local", _PATHS, Rule([str])),
    "argparse.Namespace": Rule((), ATTRIBUTES),
    "types.SimpleNamespace": Rule((), ATTRIBUTES),
    "torch.torch_version.TorchVersion": Rule((str,)),
    "torch.nn.backends.thnn._get_thnn_function_backend": Rule((), makes=type(None)),
    **_rules("torch.nn.functional", "elu gelu leaky_relu mish relu silu", Rule()),
    "torch._C._nn.gelu": Rule(),
    **_rules("torchcompat", "pickled.HParams pickled.TanhGELU patches.fallbacks.activations.TanhGELU", LAYER),
    ".".join(TENSORFLOWS_HPARAMS): LAYER,
    **_rules("numpy", "bool bool_ complex64 complex128 float16 float32 float64 ndarray", Rule()),
    **_rules("numpy", "int8 int16 int32 int64 uint8 uint16 uint32 uint64", Rule()),
    "numpy.dtype": Rule((Either(text(r"[<>|=]?[A-Za-z]\d*"), bytes), _NUMBER, _NUMBER), tuple),
}
for _core in ("numpy.core", "numpy._core"):
    DATA[_core + ".multiarray._reconstruct"] = ARRAY
    DATA[_core + ".multiarray.scalar"] = Rule((_numpy("dtype"), _RAW), makes=numbers.Number)
    DATA[_core + ".numeric._frombuffer"] = Rule((_RAW, _numpy("dtype"), _SIZES, str, Either(None, _SIZES)))

#: torch's layers and their like, by the package whose modules hold them.
LAYERS = {
    "torch.nn.modules": """CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid LogSoftmax
        Mish MultiheadAttention PReLU RReLU ReLU ReLU6 SELU SiLU Sigmoid Softmax Softmax2d Softmin Softplus Softshrink
        Softsign Tanh Tanhshrink Threshold AdaptiveLogSoftmaxWithLoss BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm
        ChannelShuffle ModuleDict ModuleList ParameterDict ParameterList Sequential Conv1d Conv2d Conv3d ConvTranspose1d
        ConvTranspose2d ConvTranspose3d CosineSimilarity PairwiseDistance AlphaDropout Dropout Dropout1d Dropout2d
        Dropout3d FeatureAlphaDropout Flatten Unflatten Fold Unfold InstanceNorm1d InstanceNorm2d InstanceNorm3d
        Bilinear Identity Linear NonDynamicallyQuantizableLinear _LinearWithBias BCELoss BCEWithLogitsLoss CTCLoss
        CosineEmbeddingLoss CrossEntropyLoss GaussianNLLLoss HingeEmbeddingLoss HuberLoss KLDivLoss L1Loss MSELoss
        MarginRankingLoss MultiLabelMarginLoss MultiLabelSoftMarginLoss MultiMarginLoss NLLLoss PoissonNLLLoss
        SmoothL1Loss SoftMarginLoss TripletMarginLoss Module _WrappedHook GroupNorm LayerNorm LocalResponseNorm RMSNorm
        CircularPad1d CircularPad2d CircularPad3d ConstantPad1d ConstantPad2d ConstantPad3d ReflectionPad1d
        ReflectionPad2d ReflectionPad3d ReplicationPad1d ReplicationPad2d ReplicationPad3d ZeroPad1d ZeroPad2d ZeroPad3d
        PixelShuffle PixelUnshuffle AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d
        AdaptiveMaxPool2d AdaptiveMaxPool3d AvgPool1d AvgPool2d AvgPool3d FractionalMaxPool2d FractionalMaxPool3d
        LPPool1d LPPool2d LPPool3d MaxPool1d MaxPool2d MaxPool3d MaxUnpool1d MaxUnpool2d MaxUnpool3d GRU GRUCell LSTM
        LSTMCell RNN RNNCell Embedding EmbeddingBag Transformer TransformerDecoder TransformerDecoderLayer
        TransformerEncoder TransformerEncoderLayer Upsample UpsamplingBilinear2d UpsamplingNearest2d""",
    "torch.nn.parallel": "DataParallel",
    "torch.nn.utils": "SpectralNorm SpectralNormLoadStateDictPreHook SpectralNormStateDictHook WeightNorm",
    "torch.optim": """Adadelta Adagrad Adam Adamax AdamW ASGD LBFGS ConstantLR CosineAnnealingLR
        CosineAnnealingWarmRestarts ExponentialLR LinearLR MultiStepLR PolynomialLR ReduceLROnPlateau SequentialLR
        StepLR NAdam RAdam RMSprop Rprop SGD SparseAdam""",
}
