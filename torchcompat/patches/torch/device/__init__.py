"""Hard-coded CUDA, sent to the CPU. Only the user turns it on: silently training on a CPU is a trap."""

from functools import partial
from typing import Any, Callable, Iterator, List

from torchcompat.engine import settings
from torchcompat.engine.api import Change, OnceImported, Patch, Releases, Supply, Wrap, find, patch, running
from torchcompat.engine.lookup import look_up
from torchcompat.engine.record import Plan
from torchcompat.source.patterns import Call, CustomRule

_NO_GPU = [
    "Torch not compiled with CUDA enabled",
    "Found no NVIDIA driver on your system",
    "CUDA driver version is insufficient for CUDA runtime version",
    "The NVIDIA driver on your system is too old",
    "No CUDA GPUs are available",
    "no CUDA-capable device is detected",
    "Cannot access accelerator device when none is available",
    "without ATen_cuda library",
    "PyTorch is not linked with support for cuda devices",
]
_TAKE_A_DEVICE = """.to {torch. .new_}{zeros ones empty full tensor} torch.{zeros ones empty full rand randn}_like
    torch.{as_tensor arange linspace eye rand randn randint randperm hann_window Generator}"""
_PARALLEL = "torch.nn.parallel.{,distributed.}DistributedDataParallel"
_EDITABLE_GRAPHS = Releases(since="1.6")


def _is_for_the_cpu() -> bool:
    if settings.device != "auto":
        return settings.device == "cpu"
    from .auto import lacks_a_gpu

    return lacks_a_gpu()


def _redirection(name: str, **fields: Any) -> Callable[[Plan], Patch]:
    record = patch(name, default=False, follows=settings.DEVICE_VARIABLE, **fields)
    return lambda plan: record(lambda: plan() if _is_for_the_cpu() else ())


def aliases(name: str, *owners: str) -> List[str]:
    """The paths at which this release has `name`. `find` would give the module, where one has the same name."""
    return [owner + "." + name for owner in owners if find(owner) and look_up(find(owner), name, None) is not None]


@_redirection(
    "device-tensors",
    errors=[
        *_NO_GPU,
        "Need to provide pin_memory allocator",
        "Pinned memory requires CUDA",
        "Could not run 'aten::_pin_memory' with arguments from the 'CUDA' backend",
        "Device type CUDA is not supported for torch.Generator()",
    ],
    fix="tensors, modules and generators that are asked for on CUDA, or in pinned memory, are made on the CPU",
    edit='choose `device = "cuda" if torch.cuda.is_available() else "cpu"` once, and use `.to(device)`',
    patterns=[
        Call(".cuda .pin_memory torch.cuda.{Float Double Half Long Int Short Char Byte Bool}Tensor"),
        Call(".to .type", argument=(1, "device"), equals=["cuda*", "torch.cuda.*"]),
        Call("torch.set_default_tensor_type", argument=(0, "t"), equals=["torch.cuda.*"]),
        Call(_TAKE_A_DEVICE, argument=(None, "device"), equals=["cuda*"]),
    ],
)
def patch_tensors() -> Iterator[Change]:
    from . import tensors as fixes
    from .classes import generator_class, legacy_classes
    from .scripts import compile_script

    for owner, names in fixes.FACTORIES.items():
        for name in names.split():
            yield Wrap(*aliases(name, owner), handler=fixes.create)
    yield Wrap("torch.Tensor.cuda", handler=fixes.tensor_cuda)
    yield Wrap("torch.Tensor.to", handler=fixes.move)
    yield Wrap("torch.Tensor.type", handler=fixes.tensor_type)
    yield Wrap("torch.Tensor.get_device", handler=fixes.get_device)
    yield Wrap("torch.Tensor.pin_memory", handler=fixes.pin_memory)
    packed = "torch.nn.utils.rnn.PackedSequence"
    storages = "torch.storage._StorageBase", "torch.storage.TypedStorage", "torch.storage._TypedStorage"
    for paths, handler in [
        (aliases("to", "torch.nn.Module", packed), fixes.move),
        (aliases("to", *storages), fixes.move_storage),
        (aliases("cuda", packed, *storages), fixes.stay),
        (aliases("pin_memory", *storages), fixes.pin_memory),
        (aliases("type", *storages), fixes.storage_type),
        (aliases("set_default_tensor_type", "torch"), fixes.set_default_tensor_type),
    ]:
        yield from (Wrap(path, handler=handler, inlined=True) for path in paths)
    for path, stand_in in legacy_classes(patch_tensors.fire):
        yield Supply(path, value=stand_in)
    yield Supply("torch.Generator", value=generator_class(patch_tensors.fire))
    if running(_EDITABLE_GRAPHS):
        # Below jit.script, which finds names by counting frames.
        for path in filter(find, ["torch._C._jit_script_compile", "torch.jit._recursive.create_script_module"]):
            yield Wrap(path, handler=partial(compile_script, patch_tensors.fire), counted=False)

    # Behind both `with torch.device(...)` and set_default_device.
    context = "torch.utils._device.DeviceContext.__init__"
    yield OnceImported("torch.utils._device", lambda: [Wrap(context, handler=fixes.move, inlined=True)])
    loader = "torch.utils.data.DataLoader.__init__"
    yield OnceImported("torch.utils.data", lambda: [Wrap(loader, handler=fixes.unpinned_loader, counted=False)])


@_redirection(
    "device-checkpoints",
    errors=["Attempting to deserialize object on a CUDA device", "Attempting to deserialize object on CUDA device"],
    fix="torch.load and jit.load put on the CPU what was saved from CUDA, or is mapped to it",
    edit='pass `map_location="cpu"`',
    patterns=[Call("torch.{,jit.}load", argument=(1, "map_location"), equals=["cuda*"])],
)
def checkpoints() -> Iterator[Change]:
    from .scripts import load_script
    from .tensors import move

    yield Wrap("torch.serialization.default_restore_location", handler=move, inlined=True)
    handler = partial(load_script, running(_EDITABLE_GRAPHS))
    yield Wrap("torch.jit.load", *aliases("load", "torch.jit._serialization"), handler=handler, inlined=True)


@_redirection(
    "device-runtime",
    errors=[
        "module 'torch._C' has no attribute '_cuda_",
        "Tried to instantiate dummy base class",
        "torch.cuda.Stream requires CUDA support",
        "NVTX functions not installed",
    ],
    fix="your code sees one GPU, whose streams, events and random state are the CPU's; libraries see none",
    edit="call torch.cuda's functions only `if torch.cuda.is_available()`",
    patterns=[
        Call("torch.cuda.{set_device current_device synchronize current_stream Stream Event}"),
        Call("torch.cuda.get_device_{name properties capability}"),
        CustomRule("gpu-assertion"),
        CustomRule("division-by-gpus"),
    ],
)
def patch_runtime() -> Iterator[Change]:
    from . import random, streams
    from . import runtime as fixes
    from .classes import stand_in

    for name, answers in fixes.PRESENCE.items():
        yield Wrap("torch.cuda." + name, handler=partial(fixes.by_caller, patch_runtime.fire, *answers), counted=False)
    for name, function in {**fixes.FUNCTIONS, **random.FUNCTIONS, **streams.FUNCTIONS}.items():
        paths = aliases(name, "torch.cuda", "torch.cuda.memory", "torch.cuda.random", "torch.cuda.graphs")
        yield Wrap(*paths, handler=partial(fixes.answer, patch_runtime.fire, function), counted=False)
    for name, function in fixes.MARKERS.items():
        paths = aliases(name, "torch.cuda.nvtx", "torch.cuda.profiler")
        yield Wrap(*paths, handler=partial(fixes.answer, patch_runtime.fire, function), counted=False)
    for name, kind in streams.CLASSES.items():
        paths = aliases(name, "torch.cuda", "torch.cuda.streams", "torch.cuda.graphs")
        if paths:
            yield Supply(*paths, value=stand_in(find(paths[0]), kind, kind, patch_runtime.fire))
    # A class, since torch.compile takes the function for a sign of a real stream, however it is wrapped.
    yield Supply("torch.cuda.stream", value=streams.StreamContext)
    yield Supply(*aliases("default_generators", "torch.cuda"), value=(find("torch.default_generator"),))
    yield Wrap("torch.cuda.device.__init__", handler=fixes.select_nothing, inlined=True)
    # What torch.compile turns `torch.cuda.synchronize` and `torch.cuda.device` into.
    yield Wrap(*aliases("synchronize", "torch.accelerator"), handler=fixes.compiled_synchronize)
    for name in "_exchange_device", "_maybe_exchange_device":
        yield Wrap(*aliases(name, "torch.cuda"), handler=lambda *call: -1, counted=False)
    yield Wrap(*aliases("__init__", "torch.autograd.profiler.emit_nvtx"), handler=fixes.emit_nothing)
    yield Wrap("torch.autograd.profiler.profile.__init__", handler=fixes.profile_the_cpu, inlined=True)
    yield Wrap("torch.Tensor.record_stream", handler=streams.record_stream)


@_redirection(
    "device-training",
    errors=[
        "`fused=True` requires all the params to be",
        "If capturable=True, params and state_steps must be",
        "No supported gpu backend found",
        "CUDAAccelerator` can not run on your system",
        "CUDAAccelerator can not run on your system",
        "GPUAccelerator can not run on your system",
        "But your machine only has: []",
    ],
    fix="CUDA's autocast runs in full precision, and GradScaler, fused optimizers and Lightning work on the CPU",
    edit='pass `enabled=`, `fused=` and `capturable=` `torch.cuda.is_available()`, and Lightning accelerator="auto"',
)
def patch_training() -> Iterator[Change]:
    from torchcompat.patches.torch.amp import autocasting, grad_scaler

    from . import training as fixes
    from .classes import stand_in

    for module, name in fixes.LIGHTNING.items():
        wrap = Wrap("{}.{}.__init__".format(module, name), handler=fixes.lightning)
        yield OnceImported(module, partial(list, [wrap]))
    if autocasting.ANY_DEVICE is not None:
        yield Wrap("torch.autocast.__init__", handler=fixes.autocast, inlined=True)
    elif autocasting.CUDA_ONLY is not None:
        yield Wrap("torch.cuda.amp.autocast.__init__", handler=fixes.cuda_autocast)
    if running(Releases(since="2.3")):
        yield Wrap("torch.amp.GradScaler.__init__", handler=fixes.scaler, inlined=True)
    else:  # torch's own scaler takes CUDA tensors only, so ours does the work.
        yield Wrap(grad_scaler.__name__ + ".GradScaler.__init__", handler=fixes.scaler)
        ours = grad_scaler.CudaGradScaler
        if find("torch.cuda.amp.GradScaler") not in (None, ours):
            paths = aliases("GradScaler", "torch.cuda.amp", "torch.cuda.amp.grad_scaler")
            yield Supply(*paths, value=stand_in(find(paths[0]), ours, ours, patch_training.fire))
    if running(Releases(since="1.12")):
        for name in fixes.optimizers():
            yield Wrap("torch.optim.{}.__init__".format(name), handler=fixes.optimizer, inlined=True)
        for name in "add_param_group", "__setstate__":
            yield Wrap("torch.optim.Optimizer." + name, handler=fixes.optimizer_groups, counted=False, inlined=True)


@_redirection(
    "device-distributed",
    errors=[
        "Distributed package doesn't have NCCL built in",
        "ProcessGroupNCCL is only supported with GPUs",
        "requires at least one CUDA device",
        "device_ids and output_device arguments only work with",
        "SyncBatchNorm layers only work with",
        "SyncBatchNorm expected input tensor to be on",
    ],
    fix="gloo takes NCCL's place, and DistributedDataParallel and SyncBatchNorm run on the CPU",
    edit='without a GPU, use the backend "gloo" and pass no `device_ids`',
    patterns=[
        Call("torch.distributed.init_process_group", argument=(0, "backend"), equals=["nccl"]),
        Call(_PARALLEL, argument=(1, "device_ids"), when="device_ids is not None"),
    ],
)
def patch_distributed() -> Iterator[Change]:
    from . import distributed as fixes
    from . import parallel
    from .classes import stand_in
    from .runtime import answer, by_caller

    for name, function in parallel.FUNCTIONS.items():
        paths = aliases(name, "torch.nn.parallel", "torch.nn.parallel." + name)
        yield Wrap(*paths, handler=partial(answer, patch_distributed.fire, function), counted=False)
    for name, function in parallel.STEPS.items():
        yield Supply("torch.nn.parallel._functions.{}.apply".format(name), value=staticmethod(function), counted=False)
    yield Wrap("torch.nn.DataParallel.forward", handler=parallel.unsplit_forward, inlined=True)
    if find("torch.nn.SyncBatchNorm"):
        from .batch_norm import forward

        yield Wrap("torch.nn.SyncBatchNorm.forward", handler=forward)
    if not find("torch.distributed.init_process_group"):
        return
    for name, handler in fixes.HANDLERS.items():
        paths = aliases(name, "torch.distributed", "torch.distributed.distributed_c10d")
        yield Wrap(*paths, handler=handler, inlined=True)
    handler = partial(by_caller, patch_distributed.fire, True, None)
    yield Wrap(*aliases("is_nccl_available", "torch.distributed"), handler=handler, counted=False)
    ddp = "torch.nn.parallel.DistributedDataParallel"
    if running(Releases(before="1.1")):  # Its own class takes CUDA modules only.
        ours = stand_in(find(ddp), fixes.first_cpu_parallel, find(ddp + "CPU"), patch_distributed.fire)
        yield Supply(ddp, "torch.nn.parallel.distributed.DistributedDataParallel", value=ours)
    else:
        yield Wrap(ddp + ".__init__", handler=fixes.without_devices, inlined=True)
        yield Wrap(*aliases("_passing_sync_batchnorm_handle", ddp), handler=lambda *call: None, counted=False)
