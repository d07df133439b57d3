"""Who gets the declared release's meaning, and when nobody does."""

import pytest
import torch

import torchcompat
from tests.processes import passes, write
from tests.tensors import RELEASE, identical, signal

pytestmark = pytest.mark.filterwarnings("ignore")
# A release whose `//` differs from this one's, and then -7 // 2 there and here.
OTHER, THERE, HERE = ("2.13", -4, -3) if RELEASE < (1, 13) else ("1.2", -3, -4)


@pytest.fixture
def declare():
    yield torchcompat.written_for
    torchcompat.written_for(None)


def active():
    return [status.name for status in torchcompat.report() if (status.group, status.state) == ("written-for", "active")]


def test_only_the_users_code_changes_meaning(tmp_path):
    source = "def halve(x):\n    return x // 2\n"
    write(tmp_path / "site-packages" / "library.py", source)
    write(tmp_path / "model.py", source)
    passes(
        tmp_path,
        """
        import sys, torch, torchcompat
        sys.path.append("site-packages")
        import library, model

        x = torch.tensor(-7)
        assert (model.halve(x), x // 2, eval("x // 2"), library.halve(x)) == ({0}, {0}, {0}, {1})
        torchcompat.disable()
        assert model.halve(x) == {1}
        """.format(THERE, HERE),
        TORCHCOMPAT_WRITTEN_FOR=OTHER,
    )


def test_torch_and_the_standard_library_are_not_the_user():
    import statistics

    from torchcompat.engine.callers import is_users

    assert is_users(__file__) and is_users("<stdin>")
    assert not any(is_users(module.__file__) for module in (torch.nn.functional, statistics, torchcompat, pytest))


@pytest.mark.releases(since="2.0", reason="zero_grad leaves zeros anyway")
def test_an_explicit_argument_wins(declare):
    declare("1.2")
    layer = torch.nn.Linear(1, 1)
    layer(signal(1)).backward()
    layer.zero_grad(set_to_none=True)
    assert layer.weight.grad is None
    assert torch.div(torch.tensor(-7), 2, rounding_mode="floor") == -4
    grid = torch.nn.functional.affine_grid(torch.eye(2, 3)[None], (1, 1, 1, 2), align_corners=False)
    assert grid[0, 0, 0, 0] == -0.5


def test_declaring_the_running_release_or_none_wraps_nothing(declare):
    declare(OTHER)
    assert active()
    declare("{}.{}".format(*RELEASE))
    assert not active() and torch.tensor(-7) // 2 == HERE
    declare(None)
    torchcompat.enable("written-for")
    assert not active()


@pytest.mark.releases("1.6", reason="only 1.6 refuses")
def test_integer_division_stays_an_error_without_a_declaration():
    with pytest.raises(RuntimeError, match="Integer division"):
        torch.tensor(7) / 2


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
def test_compiling_and_scripting_work_under_a_declaration(declare):
    def step(x):
        warped = torch.nn.functional.grid_sample(x, x / 2 - 0.1, align_corners=True)
        return (1 - warped * 2.5) // 0.25 + torch.full((1,), 0.5) + 2 / x + (x > 0.5).float()

    declare("1.0")
    x = 0.1 * signal(1, 1, 1, 2).abs() + 0.01
    for convert in (lambda f: torch.compile(f, fullgraph=True, backend="eager"), torch.jit.script):
        assert identical(convert(step)(x), step(x))


@pytest.mark.releases(since="2.1", reason="needs torch.compile")
def test_zero_grad_inside_a_compiled_step(declare):
    layer = torch.nn.Linear(2, 1)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)

    def step(x):
        layer(x).backward()
        optimizer.zero_grad()
        cleared = layer.weight.grad.clone()
        layer.zero_grad()
        return cleared

    declare("1.2")
    assert torch.compile(step, backend="eager")(signal(2)).tolist() == [[0, 0]]


def firings(name, call):
    def count():
        return next(status.fired for status in torchcompat.report() if status.name == "written-for-" + name)

    before = count()
    eval(call, {"torch": torch, "n": torch.tensor([7, 2, -4]), "x": torch.tensor([1.0, 2.5])})
    return count() - before


@pytest.mark.parametrize(
    "name, same, changed",
    [
        ("floor-division", "n // 2; n.abs() // 3; -n.abs() // -3; x // 2; -x // 0.5", "n // 3; -x // 2; 1 // (x / 10)"),
        ("scalars", "n * 2; x * 2.5; n > 2.5; n < 3.5; n == 2.0; n <= 2.5", "n * 2.0; n < 2.5; n == 2.5; n > -4.5"),
    ],
)
def test_a_meaning_fires_only_where_the_result_changes(declare, name, same, changed):
    declare("2.13" if RELEASE < (1, 3) or (name == "floor-division" and RELEASE < (1, 13)) else "1.2")
    assert [call for call in same.split("; ") if firings(name, call)] == []
    assert [call for call in changed.split("; ") if firings(name, call) != 1] == []


def test_zero_grad_fires_only_if_there_is_a_gradient(declare):
    declare("2.13" if RELEASE < (2, 0) else "1.2")
    assert firings("zero-grad", "torch.nn.Linear(1, 1).zero_grad()") == 0
    assert firings("zero-grad", "[(m(x).backward(), m.zero_grad()) for m, x in [(torch.nn.Linear(2, 1), x)]]") == 1
