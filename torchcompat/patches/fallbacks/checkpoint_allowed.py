"""Every name that the restricted loader accepts without being told to."""

from typing import Dict, FrozenSet


def _names(modules: Dict[str, str]) -> FrozenSet[str]:
    return frozenset(module + "." + name for module, names in modules.items() for name in names.split())


#: What `weights_only=True` means on a release that lacks it. The file may call these.
WEIGHTS = _names(
    {
        "builtins": "set bytearray complex",
        "collections": "OrderedDict Counter",
        "torch": "Size device Tensor",
        "torch.nn.parameter": "Parameter",
        "torch.serialization": "_get_layout",
        "torch._utils": """_rebuild_tensor _rebuild_tensor_v2 _rebuild_tensor_v3 _rebuild_parameter _rebuild_qtensor
            _rebuild_sparse_tensor _rebuild_sparse_csr_tensor _rebuild_meta_tensor_no_storage""",
    }
)

_PATHS = "Path PosixPath WindowsPath PurePath PurePosixPath PureWindowsPath"

#: Plain data. The file may call these too.
DATA = _names(
    {
        "argparse": "Namespace",
        "builtins": "bool bytes dict float frozenset int list object range slice str tuple",
        "collections": "defaultdict deque",
        "datetime": "date datetime time timedelta timezone",
        "decimal": "Decimal",
        "fractions": "Fraction",
        "pathlib": _PATHS,
        "pathlib._local": _PATHS,
        "types": "SimpleNamespace",
        "torch.nn.backends.thnn": "_get_thnn_function_backend",
        "torch.torch_version": "TorchVersion",
    }
)

#: The file may create these empty and give them attributes, and may not call them.
OBJECTS = _names(
    {
        "torchcompat.pickled": "HParams",
        "torch.nn.modules.activation": """CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU
            LogSigmoid LogSoftmax Mish MultiheadAttention PReLU RReLU ReLU ReLU6 SELU SiLU Sigmoid Softmax Softmax2d
            Softmin Softplus Softshrink Softsign Tanh Tanhshrink Threshold""",
        "torch.nn.modules.adaptive": "AdaptiveLogSoftmaxWithLoss",
        "torch.nn.modules.batchnorm": "BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm",
        "torch.nn.modules.channelshuffle": "ChannelShuffle",
        "torch.nn.modules.container": "ModuleDict ModuleList ParameterDict ParameterList Sequential",
        "torch.nn.modules.conv": "Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d",
        "torch.nn.modules.distance": "CosineSimilarity PairwiseDistance",
        "torch.nn.modules.dropout": "AlphaDropout Dropout Dropout1d Dropout2d Dropout3d FeatureAlphaDropout",
        "torch.nn.modules.flatten": "Flatten Unflatten",
        "torch.nn.modules.fold": "Fold Unfold",
        "torch.nn.modules.instancenorm": "InstanceNorm1d InstanceNorm2d InstanceNorm3d",
        "torch.nn.modules.linear": "Bilinear Identity Linear NonDynamicallyQuantizableLinear _LinearWithBias",
        "torch.nn.modules.loss": """BCELoss BCEWithLogitsLoss CTCLoss CosineEmbeddingLoss CrossEntropyLoss
            GaussianNLLLoss HingeEmbeddingLoss HuberLoss KLDivLoss L1Loss MSELoss MarginRankingLoss MultiLabelMarginLoss
            MultiLabelSoftMarginLoss MultiMarginLoss NLLLoss PoissonNLLLoss SmoothL1Loss SoftMarginLoss
            TripletMarginLoss""",
        "torch.nn.modules.module": "Module _WrappedHook",
        "torch.nn.modules.normalization": "GroupNorm LayerNorm LocalResponseNorm RMSNorm",
        "torch.nn.modules.padding": """CircularPad1d CircularPad2d CircularPad3d ConstantPad1d ConstantPad2d
            ConstantPad3d ReflectionPad1d ReflectionPad2d ReflectionPad3d ReplicationPad1d ReplicationPad2d
            ReplicationPad3d ZeroPad1d ZeroPad2d ZeroPad3d""",
        "torch.nn.modules.pixelshuffle": "PixelShuffle PixelUnshuffle",
        "torch.nn.modules.pooling": """AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d
            AdaptiveMaxPool2d AdaptiveMaxPool3d AvgPool1d AvgPool2d AvgPool3d FractionalMaxPool2d FractionalMaxPool3d
            LPPool1d LPPool2d LPPool3d MaxPool1d MaxPool2d MaxPool3d MaxUnpool1d MaxUnpool2d MaxUnpool3d""",
        "torch.nn.modules.rnn": "GRU GRUCell LSTM LSTMCell RNN RNNCell",
        "torch.nn.modules.sparse": "Embedding EmbeddingBag",
        "torch.nn.modules.transformer": """Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder
            TransformerEncoderLayer""",
        "torch.nn.modules.upsampling": "Upsample UpsamplingBilinear2d UpsamplingNearest2d",
        "torch.nn.parallel.data_parallel": "DataParallel",
        "torch.nn.utils.spectral_norm": "SpectralNorm SpectralNormLoadStateDictPreHook SpectralNormStateDictHook",
        "torch.nn.utils.weight_norm": "WeightNorm",
        "torch.optim.adadelta": "Adadelta",
        "torch.optim.adagrad": "Adagrad",
        "torch.optim.adam": "Adam",
        "torch.optim.adamax": "Adamax",
        "torch.optim.adamw": "AdamW",
        "torch.optim.asgd": "ASGD",
        "torch.optim.lbfgs": "LBFGS",
        "torch.optim.nadam": "NAdam",
        "torch.optim.radam": "RAdam",
        "torch.optim.rmsprop": "RMSprop",
        "torch.optim.rprop": "Rprop",
        "torch.optim.sgd": "SGD",
        "torch.optim.sparse_adam": "SparseAdam",
        "torch.optim.lr_scheduler": """ConstantLR CosineAnnealingLR CosineAnnealingWarmRestarts ExponentialLR LinearLR
            MultiStepLR PolynomialLR ReduceLROnPlateau SequentialLR StepLR""",
    }
)

#: The file may hold these, as a layer holds its activation, and may not call them.
VALUES = _names(
    {
        "builtins": "Ellipsis",
        "numpy": """bool bool_ complex64 complex128 float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32
            uint64""",
        "torch.nn.functional": "elu gelu leaky_relu mish relu silu",
        "torch._C._nn": "gelu",
    }
)
