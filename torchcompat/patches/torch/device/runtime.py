"""What `torch.cuda` says about a GPU that is really the CPU."""

import os
from collections import defaultdict
from typing import Any, Callable, Dict, NamedTuple

import torch

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, argument, with_argument
from torchcompat.engine.callers import called_by_user
from torchcompat.source.paths import expand

from .names import about_device, check

#: The answer for the user's code, and the one for torch and installed libraries. Told of a GPU, those
#: would go on to call the driver from C++, where nothing can redirect them.
PRESENCE = {"is_available": (True, False), "device_count": (1, 0)}


def by_caller(fire: Callable[[], None], users: Any, others: Any, original: Function, args: Args, kwargs: Kwargs) -> Any:
    """With None for `others`, they get torch's own answer."""
    if args or kwargs:
        return DECLINED
    if called_by_user():
        fire()
        return users
    return DECLINED if others is None else others


def answer(fire: Callable[[], None], function: Function, original: Function, args: Args, kwargs: Kwargs) -> Any:
    if called_by_user():  # torch.manual_seed calls CUDA's too, and needs no rescue.
        fire()
    return function(*args, **kwargs)


def select_nothing(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """`torch.cuda.device` leaves CUDA alone when its index is negative."""
    check(argument(args, kwargs, 1, "device"))
    return original(args[0], -1)


def compiled_synchronize(original: Function, args: Args, kwargs: Kwargs) -> Any:
    device = argument(args, kwargs, 0, "device")
    return None if isinstance(device, torch.device) and device.type == "cuda" else DECLINED


def emit_nothing(original: Function, args: Args, kwargs: Kwargs) -> Any:
    args, kwargs = with_argument(args, kwargs, 1, "enabled", False)
    return original(*args, **kwargs)


def profile_the_cpu(original: Function, args: Args, kwargs: Kwargs) -> Any:
    return original(*args, **{**kwargs, "use_cuda": False}) if kwargs.get("use_cuda") else DECLINED


class Properties(NamedTuple):
    total_memory: int
    multi_processor_count: int
    name: str = "cpu"
    # Enough for code that demands mixed precision, and too little for code that picks FlashAttention.
    major: int = 7
    minor: int = 0
    is_integrated: int = 1
    is_multi_gpu_board: int = 0


def _properties() -> Properties:
    try:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, OSError, ValueError):  # Windows. Callers divide by it, so it cannot be zero.
        memory = 16 << 30
    return Properties(memory, os.cpu_count() or 1)


def _nothing(*args: Any, **kwargs: Any) -> None:
    """There is no driver to tell."""


def _each(names: str, function: Function) -> Dict[str, Function]:
    return dict.fromkeys(expand(names), function)


FUNCTIONS: Dict[str, Function] = {
    "current_device": lambda: 0,
    "get_device_properties": about_device(_properties),
    "get_device_name": about_device(lambda: _properties().name),
    "get_device_capability": about_device(lambda: (_properties().major, _properties().minor)),
    "is_bf16_supported": lambda including_emulation=True: True,
    "mem_get_info": about_device(lambda: (_properties().total_memory,) * 2),
    "memory_stats": about_device(lambda: defaultdict(int)),
    "memory_stats_as_nested_dict": about_device(dict),
    "memory_snapshot": lambda *args, **kwargs: [],
    **_each("memory_summary list_gpu_processes", lambda *args, **kwargs: "No CUDA memory is in use: this is the CPU."),
    **_each("can_device_access_peer is_current_stream_capturing is_tf32_supported", lambda *args, **kwargs: False),
    **_each("init empty_cache ipc_collect set_per_process_memory_fraction set_sync_debug_mode", _nothing),
    **_each("set_device synchronize reset_max_memory_{allocated cached}", about_device(_nothing)),
    **_each("reset_{peak accumulated}_memory_stats", about_device(_nothing)),
    **_each("{,max_}memory_{allocated cached reserved} device_memory_used memory_usage", about_device(int)),
    **_each("utilization temperature power_draw clock_rate", about_device(int)),
}

#: In `torch.cuda.nvtx` and `torch.cuda.profiler`.
MARKERS = {
    **_each("range_push range_pop range_start", lambda *args, **kwargs: 0),
    **_each("range_end mark start stop", _nothing),
}
