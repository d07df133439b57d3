"""Faults that only a GPU shows. `--device cpu` hides every one of them."""

from functools import partial
from typing import Iterator

from torchcompat.engine.api import Call, Change, Wrap, find, patch

#: Each collective, and the position of the argument that it writes to.
_COLLECTIVES = {
    "broadcast all_reduce reduce scatter all_gather all_gather_into_tensor all_gather_single _all_gather_base": 0,
    "reduce_scatter reduce_scatter_tensor reduce_scatter_single _reduce_scatter_base all_to_all all_to_all_single": 0,
    "gather": 1,
}


# Most multi-resolution STFT losses leave it there. Up to 1.6 a window shorter than n_fft was copied.
@patch(
    "stft-window",
    errors=["input and window must be on the same device"],
    fix="a window that was left on the CPU follows the signal of stft and istft",
    edit="pass window.to(x.device), or make the window a buffer of the module",
    since="1.7",
)
def stft_window() -> Iterator[Change]:
    from .devices import window_beside_signal

    for name in ("stft", "istft"):
        yield Wrap("torch.functional." + name, "torch." + name, handler=window_beside_signal)


# https://github.com/pytorch/pytorch/issues/94907
@patch(
    "collectives-contiguous",
    errors=["Tensors must be contiguous", "Tensors must be non-overlapping and dense"],
    fix="NCCL's collectives take tensors that are not contiguous, and write their result back",
    edit="make the tensor contiguous where it is created, as in torch.qr(w)[0].contiguous()",
    patterns=[Call("torch.distributed.broadcast", when="a tensor on a GPU is not contiguous, as those of `qr` are")],
)
def collectives() -> Iterator[Change]:
    from .devices import through_contiguous_copies

    for names, written in _COLLECTIVES.items():
        for name in names.split():
            homes = [home + name for home in ("torch.distributed.distributed_c10d.", "torch.distributed.")]
            if find(homes[0]):
                yield Wrap(*filter(find, homes), handler=partial(through_contiguous_copies, written))


# https://github.com/pytorch/pytorch/issues/80809
@patch(
    "adam-steps",
    errors=["state_steps should not be CUDA tensors"],
    fix="Adam and AdamW resume from a checkpoint that was loaded onto the GPU",
    edit='load the checkpoint with map_location="cpu", or use torch 1.12.1',
    since="1.12",
    before="1.12.1",
)
def adam_steps() -> Iterator[Change]:
    from .devices import count_steps_on_the_cpu

    for name in ("adam", "adamw"):
        yield Wrap("torch.optim.{0}.{0}".format(name), handler=count_steps_on_the_cpu)


# https://github.com/rhasspy/piper/issues/291
@patch(
    "jit-gpu-too-new",
    errors=["invalid value for --gpu-architecture"],
    fix="scripted code runs unfused on a GPU that is newer than this build's CUDA",
    edit="install a torch built for a newer CUDA, or call torch._C._jit_override_can_fuse_on_gpu(False)",
    since="1.7",
    probed=True,
)
def jit_gpu_too_new() -> Iterator[Change]:
    from .fusers import Unfused, can_fail

    cuda = find("torch.version.cuda")
    if can_fail(str(find("torch.__version__")), cuda):
        yield Unfused(cuda)
