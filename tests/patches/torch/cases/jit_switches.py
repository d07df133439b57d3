import torch

from tests.patches.torch.oracle import case


def round_trip(name, first, second):
    """What the setter returns, leaving out the initial value, which differs by release."""
    setter = getattr(torch._C, name)
    initial = setter(first)
    answers = [setter(second), setter(first)]
    if initial is not None:
        setter(initial)
    return answers


@case("jit-switches", native=(1, 13))
def setters_that_return_the_previous_setting():
    return [
        round_trip("_jit_set_autocast_mode", False, True),
        round_trip("_jit_set_profiling_executor", False, True),
        round_trip("_jit_set_num_profiled_runs", 3, 2),
        round_trip("_jit_set_fusion_strategy", [("STATIC", 1)], [("DYNAMIC", 4), ("STATIC", 2)]),
        round_trip("_jit_set_texpr_reductions_enabled", True, False),
        round_trip("_jit_set_llga_enabled", False, False),
    ]


@case("jit-switches", native=(1, 13))
def getters_follow_their_setters():
    answers = []
    for setter, getter in [
        ("_jit_override_can_fuse_on_cpu", "_jit_can_fuse_on_cpu"),
        ("_jit_set_texpr_fuser_enabled", "_jit_texpr_fuser_enabled"),
        ("_jit_set_texpr_dynamic_shape_enabled", "_jit_texpr_dynamic_shape_enabled"),
    ]:
        write, read = getattr(torch._C, setter), getattr(torch._C, getter)
        initial = read()
        answers.append([write(False), read(), write(True), read(), write(initial)])
    return answers
