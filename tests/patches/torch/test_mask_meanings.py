"""A program that needs a mask rescue gets torch 1.1's `~` and sums, or stops. Each test starts as a new program."""

import pytest
import torch

import torchcompat
from tests.processes import passes, write
from tests.tensors import RELEASE

from .test_gpu import GPUS, on_a_gpu

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.releases(since="1.2", reason="the old meanings are torch's own"),
]
START = "x = torch.tensor([1.0, -2, 3]); keep = x > 0; valid = keep.byte()\n"
RESCUES = [
    "1 - keep",
    "keep.topk(1)",
    "x.masked_fill(~valid, 0)",
    "x.masked_select(~valid)",
    "x[None].clone().masked_fill_((~valid).expand(1, 3), 0)",
    "x[None].masked_fill((~valid).repeat(1, 1), 0)",
    "keep.clone().__iand__(valid)",
    *(["keep.argmax()"] if RELEASE >= (1, 3) else []),
    *(["keep | ~valid"] if RELEASE < (1, 5) else []),
    *(["x.clone()[~valid] = 0"] if RELEASE >= (1, 10) else []),
    *(["x.masked_fill(valid, 0)", "x.masked_scatter(valid, x)"] if RELEASE >= (2, 1) else []),
]


def result_of(*lines):
    names = {"torch": torch}
    exec(START + "\n".join(lines[:-1]), names)
    return eval(lines[-1], names).tolist()


@pytest.fixture
def declare():
    yield torchcompat.written_for
    torchcompat.written_for(None)


@pytest.mark.parametrize("rescue", RESCUES)
def test_rescue_turns_the_old_meanings_on(rescue):
    assert result_of(rescue, "torch.cat([x[~valid], (keep + keep).float()])") == [-2, 2, 0, 2]


@pytest.mark.parametrize("earlier", ["w = (~valid).float()", "keep + keep", "keep.clone().add_(keep)"])
@pytest.mark.parametrize("rescue", RESCUES)
def test_rescue_after_a_new_meaning_stops(earlier, rescue):
    with pytest.raises(RuntimeError, match="<string>:2, .*--written-for 1.1"):
        result_of(earlier, rescue, "x")


def test_program_without_a_rescue_keeps_its_bits():
    assert result_of("torch.cat([~valid, ~valid, (keep + keep).byte()])") == [254, 255, 254] * 2 + [1, 0, 1]


@pytest.mark.parametrize(
    "attempt, handler, is_a_fallback",
    [
        ("pad = 1 - keep", "pad = ~keep", True),
        ("pad = (1 - keep).float()", "pad = keep == 0", True),
        ("x.masked_fill_(1 - keep, 0)", "x.masked_fill_(torch.logical_not(keep), 0)", True),
        ("pad = keep - keep", "pad = keep.float() - keep.float()", True),
        ("pad = 1 - keep", "pad = torch.zeros_like(keep)", False),
        ("pad = 1 - keep", "pad = len(x) - 1", False),
    ],
)
def test_own_fallback_for_a_subtraction_is_no_rescue(tmp_path, attempt, handler, is_a_fallback):
    path, names = tmp_path / "model.py", {"torch": torch}
    path.write_text(
        START + "try:\n    {}\nexcept RuntimeError:\n    {}\ntotal = keep + keep\n".format(attempt, handler)
    )
    exec(compile(path.read_text(), str(path), "exec"), names)
    assert names["total"].tolist() == ([True, False, True] if is_a_fallback else [2, 0, 2])


def test_scaled_sum_counts():
    assert result_of("1 - keep", "torch.add(keep, 2, ~keep)") == [1, 2, 1]


@pytest.mark.parametrize("earlier", ["torch.add(keep, 2, ~keep)", "keep.add(~keep, alpha=2)"])
def test_scaled_sum_has_two_meanings_even_if_the_masks_never_meet(earlier):
    with pytest.raises(RuntimeError, match="--written-for 1.1"):
        result_of(earlier, "1 - keep")


def test_subtraction_inside_torch_turns_nothing_on():
    assert result_of("torch.nn.functional.multilabel_soft_margin_loss(x[None], keep[None])", "~valid")[0] == 254


def test_sum_of_masks_that_never_meet_has_one_meaning():
    assert result_of("keep + ~keep", "1 - keep") == [False, True, False]


@pytest.mark.parametrize("given", ["padding", "padding[:]", "padding.clone()"])
def test_mask_that_was_given_to_the_fill_is_mended_for_later_use(given):
    lines = "padding = ~valid", "given = " + given, "x.masked_fill(given, 0)"
    assert result_of(*lines, "torch.cat([x[padding], x[given]])") == [-2, -2]


@pytest.mark.releases(since="2.1", reason="torch takes this mask")
def test_mask_computed_from_an_inverted_one_stops():
    with pytest.raises(RuntimeError, match="--written-for 1.1"):
        result_of("x.masked_fill((~valid[:, None]).all(1), 0)")


def test_inverted_mask_of_unknown_origin_stops(declare):
    with pytest.raises(RuntimeError, match="another process.*--written-for 1.1"):
        result_of("x.masked_fill(255 - valid, 0)")
    declare("1.1")
    assert result_of("x.masked_fill(255 - valid, 0)") == [1, 0, 3]


def test_bytes_that_are_no_mask_are_not_given_either_meaning():
    with pytest.raises(RuntimeError, match="values above 1"):
        result_of("1 - keep", "~(valid * 7)")


def test_counts_fill_and_a_view_refuses_them():
    assert result_of("1 - keep", "x.masked_fill(keep + keep, 0)") == [0, -2, 0]
    with pytest.raises(RuntimeError, match="cannot hold a count"):
        result_of("keep[:2] += keep[:2]", "x")


def test_declaration_that_the_stop_names_gives_the_old_numbers(declare):
    result_of("~valid")
    declare("1.1")
    assert result_of("w = (~valid).float()", "x.masked_fill(~valid, 0) + w") == [1, 1, 3]


def test_later_release_that_took_the_call_keeps_its_own_meanings(declare):
    declare("1.8")
    assert result_of("~valid", "x.masked_fill(valid, 0)", "~valid") == [254, 255, 254]
    with pytest.raises(RuntimeError, match="--written-for 1.1"):
        result_of("1 - keep")


@pytest.mark.releases("1.6", "2.16", reason="one old and one new release will do")
def test_each_package_has_its_own_meanings(tmp_path):
    write(tmp_path / "site-packages" / "modern.py", "def flip(bits):\n    return ~bits\n")
    write(tmp_path / "site-packages" / "old.py", "def voiced(x, m):\n    return x.masked_fill(~m, 0)[~m]\n")
    write(tmp_path / "site-packages" / "late.py", "def pad(keep):\n    return ~keep.byte(), 1 - keep\n")
    program = """
        import sys, pytest, torch, torchcompat
        sys.path.append("site-packages")
        import late, modern, old

        x, valid = torch.tensor([1.0, 2]), torch.tensor([1, 0], dtype=torch.uint8)
        assert modern.flip(valid).tolist() == [254, 255]
        assert (1 - (x > 1)).tolist() == [True, False]
        assert ((~valid).tolist(), modern.flip(valid).tolist()) == ([0, 1], [254, 255])
        assert old.voiced(x, valid).tolist() == [0]
        with pytest.raises(RuntimeError, match="--written-for 1.1 --own late"):
            late.pad(x > 1)
        """
    passes(tmp_path, program)


@pytest.mark.releases(since="1.3", ci="1.6 2.13")
def test_workers_belong_to_the_program(tmp_path):
    program = """
        import pytest, torch, torchcompat
        from torch.utils.data import DataLoader

        def padding(_):
            return (~torch.tensor([1, 0], dtype=torch.uint8)).tolist()

        def load(start):
            return list(DataLoader([0], collate_fn=padding, num_workers=1, multiprocessing_context=start))

        if __name__ == "__main__":
            for start in ("fork", "spawn", "forkserver"):
                assert load(start) == [[254, 255]]
                with pytest.raises(RuntimeError, match="worker.*--written-for 1.1"):
                    1 - (torch.ones(1) > 0)
                torchcompat.disable(), torchcompat.enable()
            1 - (torch.ones(1) > 0)
            assert load("fork") == load("spawn") == [[0, 1]]
        """
    passes(tmp_path, program)


@pytest.mark.releases(since="2.16", reason="needs a recent torch.compile")
@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_compiled_code_follows(backend):
    def step(x, valid):
        return x.masked_fill(~valid, 0) + (~valid).float() + ((x > 0) + (x > 2))

    torch._dynamo.reset()
    x = torch.tensor([1.0, -2, 3])
    assert torch.compile(step, backend=backend, fullgraph=True)(x, (x > 0).byte()).tolist() == [2, 1, 5]


@pytest.mark.parametrize("gpu", GPUS)
def test_on_a_gpu(gpu, tmp_path):
    program = """
        x = torch.arange(3.0, device="cuda")
        keep = x > 0
        valid = keep.byte()
        for late in ("x.masked_fill(~valid, 0)", "1 - keep"):
            earlier = ~valid
            with pytest.raises(RuntimeError, match="--written-for 1.1"):
                eval(late)
            torchcompat.disable(), torchcompat.enable()
        assert (keep + ~keep).dtype == torch.bool
        with pytest.raises(RuntimeError, match="--written-for 1.1"):
            1 - keep
        torchcompat.disable(), torchcompat.enable()

        padding = ~valid
        filled = x.masked_fill(padding[None][0], 9)
        inverted, counts = ~valid, keep + keep
        assert (counts.dtype, (1 - keep).dtype, filled.device.type) == (torch.uint8, torch.bool, "cuda")
        assert next(each.fired for each in torchcompat.report() if each.name == "mask-meanings") == 2
        if REAL:
            assert [each.tolist() for each in (filled, padding, inverted)] == [[9, 1, 2], [1, 0, 0], [1, 0, 0]]
            assert counts.tolist() == [0, 2, 2]
            with pytest.raises(RuntimeError, match="(?i)bool"):
                keep - 1
        """
    passes(tmp_path, on_a_gpu(program))
