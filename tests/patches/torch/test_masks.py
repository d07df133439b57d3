"""Masks: what stays an error, what keeps its result, and torch's tools."""

import pytest
import torch

import torchcompat
from tests.processes import passes
from tests.tensors import RELEASE, identical, signal

pytestmark = pytest.mark.filterwarnings("ignore")


def byte(*values):
    return torch.tensor(values, dtype=torch.uint8)


@pytest.mark.releases(since="1.2", reason="torch itself may abort the process")
@pytest.mark.parametrize("mask", [byte(7, 0), byte(1, 0, 1)])
def test_what_was_never_a_mask_for_this_tensor_still_raises(mask):
    with pytest.raises(RuntimeError):
        signal(2).masked_fill(mask, 0)


def test_comparisons_of_other_shapes_do_not_subtract():
    with pytest.raises(RuntimeError, match="size"):
        (signal(2) > 0) - (signal(3) > 0)
    with pytest.raises(TypeError):
        (signal(2) > 0) - "one"


@pytest.mark.releases(since="1.2", reason="`~` is logical")
def test_inverted_mask_keeps_selecting_everything_where_torch_takes_it():
    mask, x, y = ~byte(1, 0), signal(2), signal(2)
    assert identical(x[mask], x) and identical(torch.where(mask, x, -x), x)
    x[mask] = torch.tensor([5.0, 6.0])
    y[None][[0], mask] = 4.0
    assert (x.tolist(), y.tolist()) == ([5, 6], [4, 4])
    assert torch.zeros(2).index_put((mask,), torch.tensor(1.0), True).tolist() == [1, 1]


@pytest.mark.releases(since="1.3", reason="needs type promotion")
def test_comparison_beside_a_float_widens():
    mask = torch.tensor([1.0, 0.0]) > 0
    with pytest.raises(RuntimeError):
        0.5 - mask
    assert identical(torch.ones(2).double() - mask, torch.tensor([0.0, 1.0]).double())


def test_tensors_are_not_mistaken_for_sequences():
    assert torch.tensor([torch.tensor(1.0), torch.tensor(2.0)]).tolist() == [1, 2]


def test_working_calls_fire_nothing():
    before, x = torchcompat.report(), signal(3)
    x[x > 0] = 1 - x.argmax().item()
    x -= -x.masked_fill(x > 0, 2)
    assert torchcompat.report() == before


def todays_code(x):
    y = 1 - x
    y -= -x.masked_fill(x > 0, 2.0)
    y[0] = torch.sub(x, y).neg()[1]
    return y - torch.topk(x, 1)[0] * torch.argmax(x, 0).float()


def old_code(x):
    padding = 1 - (x > 0)
    y = torch.masked_fill(x, ~padding, 3.0).masked_fill(padding, 2.0) - (x > 0.5).argmax()
    y[(x > 0.9).byte()] = 0
    return y


def compiled(function, backend):
    return torch.compile(function, fullgraph=True, backend=backend)


TOOLS = {
    "script": ((1, 2), todays_code, torch.jit.script),
    "trace": ((1, 2), todays_code, lambda f: torch.jit.trace(f, -signal(4))),
    "compile": ((2, 1), todays_code, lambda f: compiled(f, "eager")),
    "trace old code": ((1, 3), old_code, lambda f: torch.jit.trace(f, -signal(4))),
    "compile old code": ((2, 1), old_code, lambda f: compiled(f, "aot_eager")),
}


@pytest.mark.parametrize("tool", [name for name, (since, _, _) in TOOLS.items() if since <= RELEASE])
def test_wrapped_operators_go_through_torchs_tools(tool):
    _, function, convert = TOOLS[tool]
    assert identical(convert(function)(signal(4)), function(signal(4)))


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
def test_attention_still_scripts_and_compiles():
    attention, x, padding = torch.nn.MultiheadAttention(4, 2), signal(3, 1, 4), signal(1, 3) < 0
    want = attention(x, x, x, key_padding_mask=padding)[0]
    for converted in (torch.jit.script(attention), compiled(attention, "eager")):
        assert torch.allclose(converted(x, x, x, key_padding_mask=padding)[0], want)


@pytest.mark.releases(since="1.8", reason="needs fx")
def test_fx_records_the_functions():
    from torch.fx import symbolic_trace

    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.sub(1 - x, torch.neg(x)) - torch.argmax(x)

    assert identical(symbolic_trace(Model())(signal(3)), Model()(signal(3)))


@pytest.mark.releases(since="1.8", reason="needs subclasses to propagate")
def test_subclass_survives_wrapped_operators():
    class Frames(torch.Tensor):
        pass

    x = signal(3).as_subclass(Frames)
    assert {type(result) for result in (x - 1, 1 - x, -x, 1 - (x > 0), signal(3) - x)} == {Frames}


@pytest.mark.releases("1.13", reason="the release known to rank one bool")
def test_topk_of_one_truth_value_stays_bool():
    assert torch.tensor(True).topk(1)[0].dtype == torch.bool


@pytest.mark.releases(since="1.2", reason="comparisons are uint8")
def test_one_minus_a_comparison_is_a_plain_bool_tensor():
    x = torch.tensor([1.0, -1.0, 2.0])
    mask = 1 - (x > 0)
    assert (type(mask), mask.dtype, x[~torch.cat([mask])].tolist()) == (torch.Tensor, torch.bool, [1, 2])
    traced = torch.jit.trace(lambda x: x * (~(1 - (x > 0))).float(), x)
    assert traced(-x).tolist() == [0, 1, 0]


NEGATIVE = """
    keep - drop; keep - 1; keep - 1.0; 0 - keep; -1 - keep; 256 - keep; keep - keep.byte() * 2; drop.byte() - keep
    keep - torch.tensor(1); torch.sub(keep, drop); keep.sub(other=drop); torch.rsub(drop, keep); torch.rsub(keep, 0)
    torch.sub(keep, keep, alpha=2); torch.rsub(keep, 1, alpha=2); torch.sub(keep, drop, out=byte())
    keep.sub_(drop); keep.__isub__(1); keep.sub_(-1); keep.sub_(torch.ones(3)); byte(0, 0, 0).sub_(keep)
    -keep; keep.neg(); torch.neg(keep); -(1 - keep); (1 - keep) - 1
"""


@pytest.mark.releases(since="1.2", reason="torch itself wraps round")
@pytest.mark.parametrize("call", [call.strip() for line in NEGATIVE.strip().splitlines() for call in line.split(";")])
def test_what_a_mask_cannot_hold_keeps_torchs_error(call):
    keep = torch.tensor([True, False, True])
    with pytest.raises(RuntimeError, match="(?i)bool"):
        eval(call, {"torch": torch, "byte": byte, "keep": keep, "drop": ~keep})
    assert keep.tolist() == [True, False, True]


@pytest.mark.releases(since="1.2", reason="torch itself wraps round")
def test_difference_of_masks_is_not_traced_for_the_values_that_it_happens_to_have():
    with pytest.raises(RuntimeError, match="(?i)bool"):
        torch.jit.trace(lambda x: (x > 0) - (x < 0), torch.ones(2))


@pytest.mark.releases(before="1.1", reason="torch has bool")
def test_conversion_that_may_mean_bool_or_bytes_is_refused_only_in_a_program_that_uses_bool(tmp_path):
    program = """
        import pytest, torch, torchcompat

        x, dtype = torch.tensor([0.5, 3]), torch.uint8
        assert x.to(dtype).tolist() == [0, 3]
        made = [
            torch.tensor([0.5], dtype=torch.bool),
            torch.as_tensor(x[:1].numpy(), dtype=torch.bool),
            x.new_tensor([256], dtype=torch.bool),
            torch.full((1,), 0.5, dtype=torch.bool),
            torch.full_like(x[:1], 2, dtype=torch.bool),
            x.new_full((1,), fill_value=0.5, dtype=torch.bool),
        ]
        assert torch.cat(made).tolist() == [1] * 6
        dtype = torch.bool
        with pytest.raises(RuntimeError, match="x != 0"):
            x.to(dtype)
        assert torch.ones(1).to(dtype).tolist() == [1]
        for convert in (x.to, x.type_as):
            with pytest.raises(RuntimeError, match="x != 0"):
                convert(made[0])
        assert x.type_as(torch.ones(1, dtype=torch.bool)).tolist() == [1, 1]
        """
    passes(tmp_path, program)


def test_rescued_selection_from_a_transposed_tensor_has_the_right_gradient():
    x = signal(2, 2).requires_grad_()
    x.t().masked_select(~byte(0, 0, 0, 0).view(2, 2)).backward(torch.arange(4.0))
    assert x.grad.tolist() == [[0, 2], [1, 3]]
