from typing import Dict, List, Optional, Tuple

import torch
from torch import nn

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_fixed_weights, with_gradients


class Prenet(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, frames):
        return torch.sigmoid(self.layer(frames))

    def doubled(self, frames):
        return frames * 2


def prenet():
    return with_fixed_weights(Prenet())


def run(function):
    frames = leaf(2, 3)
    return with_gradients(function(frames), frames)


def squash(frames):
    return torch.tanh(frames) * 3


@case("jit-restored", native=(2, 13))
def script_is_real_and_sees_local_names():
    @torch.jit.script
    def inner(frames):
        return torch.tanh(frames)

    @torch.jit.script
    def outer(frames):
        return inner(frames) + frames

    class Cell(torch.jit.ScriptModule):
        @torch.jit.script_method
        def forward(self, frames):
            return outer(frames) * 2

    return run(outer), run(Cell()), "aten::add" in str(outer.graph)


@case("jit-restored", native=(2, 13))
def trace_save_and_load():
    torch.jit.save(torch.jit.trace(prenet(), torch.ones(2, 3)), "prenet.pt")
    loaded = torch.jit.load("prenet.pt", map_location="cpu")
    return run(loaded), isinstance(loaded, torch.jit.ScriptModule)


@case("jit-restored", native=(2, 13), since=(1, 4))
def interface_lets_a_stage_be_swapped():
    @torch.jit.interface
    class Stage(nn.Module):
        def forward(self, frames: torch.Tensor) -> torch.Tensor:
            pass

    class Pipeline(nn.Module):
        stage: Stage

        def __init__(self):
            super().__init__()
            self.stage = prenet()

        def forward(self, frames):
            return self.stage.forward(frames)

    pipeline = torch.jit.script(Pipeline())
    pipeline.stage = torch.jit.script(with_fixed_weights(Prenet(), scale=2))
    return run(pipeline)


@case("jit-script-modules", native=(2, 13))
def script_of_a_module():
    scripted = torch.jit.script(prenet())
    return run(scripted), sorted(scripted.state_dict())


@case("jit-api", native=(2, 13))
def trace_module():
    one = torch.jit.trace_module(prenet(), {"forward": torch.ones(2, 3)})
    two = torch.jit.trace_module(prenet(), {"forward": torch.ones(2, 3), "doubled": torch.ones(2, 3)})
    return run(one), isinstance(one, torch.jit.ScriptModule), run(two.doubled)


@case("jit-api", native=(2, 13))
def fork_in_python():
    def scale(frames, by):
        return frames * by

    return run(lambda frames: torch.jit.wait(torch.jit.fork(scale, frames, by=3)))


@case("jit-api", native=(2, 13))
def fork_in_scripted_code():
    branch = torch.jit.script(squash)

    @torch.jit.script
    def both(frames):
        future = torch.jit.fork(branch, frames)
        return torch.jit.wait(future) + frames

    return run(both)


@case("jit-api", native=(2, 13))
def is_scripting_tells_the_two_apart():
    def mode(frames):
        return frames + 1 if torch.jit.is_scripting() else frames - 1

    return mode(signal(2)), torch.jit.script(mode)(signal(2))


@case("jit-api", native=(2, 13))
def markers():
    class Marked(nn.Module):
        gain: torch.jit.Final[float]

        @torch.jit.unused
        def first(self, frames):
            return frames + 1

        @torch.jit.ignore
        def second(self, frames):
            return frames * 2

        @torch.jit.export
        def third(self, frames):
            return self.second(self.first(frames))

    return run(Marked().third)


@case("jit-api", native=(2, 13))
def script_if_tracing_keeps_control_flow():
    @torch.jit.script_if_tracing
    def rectify(frames):
        if bool(frames.sum() > 0):  # noqa: SIM108
            result = frames * 2
        else:
            result = frames * -3
        return result

    traced = torch.jit.trace(lambda frames: rectify(frames) + 1, torch.ones(2))
    return traced(torch.ones(2)), traced(-torch.ones(2)), rectify(-torch.ones(2))


@case("jit-api", native=(2, 13))
def isinstance_of_containers():
    questions = [
        ([signal(1)], List[torch.Tensor]),
        ([1], List[torch.Tensor]),
        ({"a": 1}, Dict[str, int]),
        ({"a": "b"}, Dict[str, int]),
        ((1, "a"), Tuple[int, str]),
        ((1,), Tuple[int, str]),
        (None, Optional[int]),
        (1.5, int),
    ]
    return [torch.jit.isinstance(value, kind) for value, kind in questions]


@case("jit-api", native=(2, 13))
def speed_hints():
    frozen = torch.jit.optimize_for_inference(torch.jit.script(prenet().eval()))
    torch.jit.set_fusion_strategy(torch.jit.set_fusion_strategy([("STATIC", 1)]))
    torch.jit.enable_onednn_fusion(False)
    with torch.jit.optimized_execution(False), torch.jit.strict_fusion():
        return frozen(signal(2, 3)).detach(), torch.jit.onednn_fusion_enabled()


@case("jit-api", native=(2, 13), since=(1, 7))
def freeze():
    return torch.jit.freeze(torch.jit.script(prenet().eval()))(signal(2, 3))
