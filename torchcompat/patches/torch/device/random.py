"""CUDA's random state. Every draw now comes from the CPU's generator, so that is the one to seed and save."""

from typing import Any, Dict, Iterable

import torch

from torchcompat.engine.api import Function, by_name

from .names import about_device, check

#: The bytes in a GPU's state: a seed and perhaps an offset, alone or behind what older releases put first.
GPU_STATE_SIZES = {prefix + tail for prefix in (0, 800, 824000) for tail in (8, 16)}


def manual_seed(seed: Any) -> None:
    torch.default_generator.manual_seed(int(seed))


def seed() -> None:
    torch.default_generator.seed()


def set_rng_state(new_state: Any, device: Any = None) -> None:
    """A GPU's state means nothing to the CPU's generator, which keeps the state that the checkpoint has for it."""
    check(device)
    if not (torch.is_tensor(new_state) and new_state.dtype == torch.uint8 and new_state.numel() in GPU_STATE_SIZES):
        # 1.x reads a row of stacked states from the start of their storage, and can crash.
        torch.set_rng_state(new_state.clone() if torch.is_tensor(new_state) else new_state)


def set_rng_state_all(new_states: Iterable[Any]) -> None:
    for state in list(new_states)[:1]:
        set_rng_state(state)


FUNCTIONS: Dict[str, Function] = {
    **by_name(manual_seed, seed, set_rng_state, set_rng_state_all),
    "manual_seed_all": manual_seed,
    "seed_all": seed,
    "initial_seed": lambda: torch.initial_seed(),
    "get_rng_state": about_device(lambda: torch.get_rng_state()),
    "get_rng_state_all": lambda: [torch.get_rng_state()],
}
