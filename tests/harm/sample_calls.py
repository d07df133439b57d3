"""A working call of every wrapped function, as source, so that TorchScript can read it too.

`x` and `y` are 3 by 3 matrices of values between 0 and 1, and `m` is a mask of that shape.
"""

import re

# The arguments, by the function's name without underscores. A method is called on the first.
_ARGUMENTS = {
    "inverse inv det logdet slogdet neg argmax argmin sort argsort triu tril gelu": "x",
    "add radd iadd sub isub rsub mul rmul imul div divide truediv itruediv remainder mod fmod pow atan2": "x; y",
    "eq ne lt le gt ge max min type_as": "x; y",
    "binary_cross_entropy binary_cross_entropy_with_logits hinge_embedding_loss huber_loss kl_div l1_loss": "x; y",
    "mse_loss multilabel_soft_margin_loss poisson_nll_loss smooth_l1_loss soft_margin_loss": "x; y",
    "gaussian_nll_loss margin_ranking_loss": "x; y; y",
    "cosine_embedding_loss": "x; y; y[0] * 0 + 1",
    "and or xor iand ior ixor bitwise_and bitwise_or bitwise_xor": "m; (x > y)",
    "topk kthvalue chunk": "x; 2",
    "logsumexp mean median mode prod std sum var cumprod cumsum log_softmax softmax squeeze unbind unsqueeze": "x; 0",
    "all any invert": "m",
    "gather": "x; 0; m.long()",
    "index_select": "x; 0; m[0].long()",
    "flip": "x; [0]",
    "masked_fill": "x; m; 2.0",
    "masked_select": "x; m",
    "masked_scatter": "x; m; y",
    "index_put": "x; [m]; y[0, 0]",
    "cat stack flatten_dense_tensors": "[x, y]",
    "unflatten_dense_tensors": "x.view(-1); [y]",
    "polar complex": "x; y",
    "view_as_complex": "torch.stack([x, y], -1)",
    "embedding": "x; m.long()",
    "embedding_bag": "x; m[0].long(); m[0, :1].long() * 0",
    "layer_norm": "x; [3]; y[0]; y[1]",
    "group_norm": "x; 1; y[0]; y[1]",
    "batch_norm instance_norm": "x.view(1, 3, 3); y[0]; y[1]; None; None; True; 0.1; 0.001; False",
    "conv1d": "x.view(1, 1, 9); y.view(3, 1, 3)",
    "conv2d": "x.view(1, 1, 3, 3); y.view(3, 1, 1, 3)",
    "conv3d": "x.view(1, 1, 1, 3, 3); y.view(3, 1, 1, 1, 3)",
}
_OPERATORS = dict(
    re.findall(r"(\w+)(\S+)", "add+ sub- mul* truediv/ mod% pow** eq== ne!= lt< le<= gt> ge>= and& or| xor^")
)
_STFT = "x.view(-1), 4, 2, 4, torch.ones(4)"
_SPECTRUM = "torch.stft({}, return_complex=True)".format(_STFT)
_SGD = "torch.optim.SGD([torch.nn.Parameter(x)], 0.5)"
_SCHEDULERS = {
    "LambdaLR MultiplicativeLR": "lambda epoch: 0.5",
    "StepLR CosineAnnealingLR CosineAnnealingWarmRestarts": "3",
    "MultiStepLR": "[1]",
    "ExponentialLR": "0.5",
    "CyclicLR": "0.1, 0.2",
    "OneCycleLR": "0.5, 10",
    "LRScheduler _LRScheduler ConstantLR LinearLR PolynomialLR ReduceLROnPlateau": "",
    "SequentialLR": "[torch.optim.lr_scheduler.ConstantLR(o), torch.optim.lr_scheduler.ConstantLR(o)], [1]",
}
# Whole bodies, by the end of the path. Where the form differs by release, each is tried, and one must work.
_BODIES = {
    r"torch\.(functional\.)?stft": ["return {}(" + _STFT + ")", "return {}(" + _STFT + ", return_complex=True)"],
    r"Tensor\.(to|type)": ["return {}(x, torch.float64)", "return x.to(torch.float64)"],
    r"torch\.(as_)?tensor": ["return x + {}([1.0, 2.0, 3.0])"],
    r"torch\.full": ["return x + {}([3], 2.0)"],
    r"torch\.full_like": ["return {}(x, 2.0)"],
    "new_tensor": ["return x + x.new_tensor([1.0, 2.0, 3.0])"],
    "new_full": ["return x.new_full([3], 2.0)"],
    r"Tensor\.stft": ["return x.view(-1).stft(4, 2)"],
    r"torch\.(functional\.)?istft": [
        "return {}(" + _SPECTRUM + ", 4, 2, 4, torch.ones(4))",
        "return {}(torch.stft(" + _STFT + "), 4, 2)",
    ],
    r"Tensor\.istft": ["return x.view(-1).stft(4, 2).istft(4, 2)"],
    r"torch\.fft\.\w+": ["return {}(x)"],
    r"torch\.(Tensor\.)?(fft|ifft|irfft)": ["return {}(torch.stack([x, y], -1), 1)"],
    r"torch\.(Tensor\.)?rfft": ["return {}(x, 1)"],
    r"Tensor\.numpy": ["return torch.from_numpy(x.numpy()) + 1"],
    "embedding_renorm_": ["return torch.nn.functional.embedding(m.long(), x.clone(), max_norm=0.5)"],
    r"Transformer\w*\.forward": ["return TRANSFORMER(x, y)"],
    r"torch\.where": ["return torch.where(m, x, y)"],
    r"Tensor\.where": ["return x.where(m, y)", "return torch.Tensor.where(x, m, y)"],
    "__setitem__": ["z = x.clone(); z[m] = 2.0; return z", "z = x.clone(); z[0, 1:] = y[0, 1:]; return z"],
    "_canonical_mask": ["return {}(m, 'mask', None, '', x.dtype)"],
    "pack_padded_sequence": ["return {}(x, torch.tensor([3, 2, 1])).data", "return {}(x, [3, 2, 1]).data"],
    r"Function\.__call__": ["return torch.autograd.Function()(x)", "return Twice.apply(x)"],
    r"Sampler\.__init__": ["torch.utils.data.Sampler([]); return x + 1"],
    r"DataLoader\.__init__": ["return x + len(torch.utils.data.DataLoader([1, 2, 3], 2))"],
    r"_ConvNd\.__init__": ["return x + torch.nn.Conv1d(1, 1, 3, padding=1).padding[0]"],
    "_update_vectors": ["return x + torch.nn.utils.parametrizations.spectral_norm(copy.deepcopy(LAYER)).bias"],
    "remove_parametrizations": [
        "layer = copy.deepcopy(LAYER); torch.nn.utils.parametrize.register_parametrization(layer, 'bias', "
        "torch.nn.Tanh()); return {}(layer, 'bias')(x)"
    ],
    r"GELU\.__init__": ["return torch.nn.GELU()(x)"],
    r"autocast\.__init__": [
        "torch.cuda.amp.autocast(False); return x + 1",
        "with torch.autocast('cpu'): return x @ y",
    ],
    r"Optimizer\.zero_grad": [_SGD + ".zero_grad(); return x + 1"],
    r"Module\.zero_grad": ["LAYER.zero_grad(); return LAYER(x)"],
    "load_state_dict": [
        "LAYER.load_state_dict(STATE); return LAYER(x)",
        "torch.nn.Module.load_state_dict(LAYER, STATE); return LAYER(x)",
        "load = LAYER.load_state_dict; print(end=''); load(STATE); return LAYER(x)",
    ],
    "__setstate__": ["return copy.deepcopy(LAYER)(x)", "LAYER.__setstate__(dict(vars(LAYER))); return LAYER(x)"],
    r"\.load|\._load|_legacy_load|_set_from_file": ["return x + reloaded()"],
    r"\.save": ["{}(x, io.BytesIO()); return x + 1"],
    r"jit\.script": ["return torch.jit.script(doubled)(x)"],
    r"_jit_override_can_fuse_on_.pu|_jit_set_\w+fuser_enabled": ["{}(False); return x + 1"],
    "_jit_set_num_profiled_runs": ["{}(1); return x + 1"],
}
PREAMBLE = """
import copy, io, torch, torch.utils.data

LAYER = torch.nn.Linear(3, 3)
STATE = {"weight": torch.eye(3), "bias": torch.ones(3)}
LAYER.load_state_dict(STATE)
torch.manual_seed(0)
TRANSFORMER = torch.nn.Transformer(3, 1, 1, 1, 4, 0.0).requires_grad_(False) if hasattr(torch, "compile") else None

class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2

def doubled(x):
    return x * 2

def reloaded():
    total = 0
    for options in [{}] + [{"_use_new_zipfile_serialization": False}] * hasattr(torch.serialization, "_legacy_save"):
        file = io.BytesIO()
        torch.save(torch.ones(3), file, **options)
        file.seek(0)
        total = total + torch.load(file, **({"weights_only": False} if options and STRICT else {}))
    return total

STRICT = hasattr(torch.serialization, "_default_to_weights_only")
"""


def _entry(table, name):
    return next((value for names, value in table.items() if name in names.split()), None)


def bodies(path):
    """The bodies of functions of `x`, `y` and `m` that call `path`. There are none for a path that this file lacks."""
    for ending, sources in _BODIES.items():
        if re.search("({})$".format(ending), path):
            return [source.replace("{}", path) for source in sources]
    owner, _, name = path.rpartition(".")
    if ".lr_scheduler." in path:
        options = _entry(_SCHEDULERS, owner.rpartition(".")[2])
        made = owner if not owner.endswith("LRScheduler") else "torch.optim.lr_scheduler.ExponentialLR"
        call = "o = {}; {}(o, {}); return x * o.param_groups[0]['lr']"
        return [] if options is None else [call.format(_SGD, made, options if made == owner else "0.5")]
    arguments = _entry(_ARGUMENTS, name.strip("_"))
    if arguments is None:
        return []
    first, *rest = arguments.split("; ")
    if name.endswith("_"):
        first += ".clone()"  # It may be written to.
    sources = ["return {}({})".format(path, ", ".join([first] + rest))]
    if owner == "torch.Tensor":
        sources.append("return {}.{}({})".format(first, name, ", ".join(rest)))
    return sources + (_as_operator(name.strip("_"), first, *rest) if name.endswith("__") else [])


def _as_operator(name, first, second=None):
    if name in ("neg", "invert"):
        return ["return " + "-~"[name == "invert"] + first]
    if name in _OPERATORS:
        return ["return {} {} {}".format(first, _OPERATORS[name], second)]
    if name.startswith("r"):
        return ["return 2.0 {} {}".format(_OPERATORS[name[1:]], first)]
    return ["z = {}; z {}= {}; return z".format(first, _OPERATORS[name[1:]], second)]
