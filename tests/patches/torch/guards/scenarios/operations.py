"""Functions, methods and modules that take indices, class targets or probabilities."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torchcompat
from tests.tensors import RELEASE, identical, signal

from . import refused, scenario, unguarded


def lookups(device):
    """Calls that take three indices into something of size 4."""
    x, rows = signal(4, 3).to(device), signal(3, 3, phase=1).to(device)
    starts = torch.tensor([0, 2], device=device)
    scores = x.t().log_softmax(1)
    calls = {
        "F.embedding": lambda i: F.embedding(i, x),
        "F.embedding, max_norm": lambda i: F.embedding(weight=x.clone(), input=i, max_norm=0.5),
        "torch.embedding": lambda i: torch.embedding(x, i),
        "Embedding": lambda i: nn.Embedding.from_pretrained(x)(i),
        "F.embedding_bag": lambda i: F.embedding_bag(i, x, starts),
        "F.embedding_bag, rows": lambda i: F.embedding_bag(i.view(1, 3), x, mode="max"),
        "torch.embedding_bag": lambda i: torch.embedding_bag(x, i, starts)[0],
        "nll_loss": lambda i: F.nll_loss(scores, i),
        "cross_entropy": lambda i: F.cross_entropy(input=scores, target=i, reduction="none"),
        "CrossEntropyLoss": lambda i: nn.CrossEntropyLoss()(x.view(1, 4, 3), i.view(1, 3)),
        "NLLLoss, images": lambda i: nn.NLLLoss()(x.view(1, 4, 3, 1), i.view(1, 3, 1)),
        "MultiMarginLoss": lambda i: nn.MultiMarginLoss()(scores, i),
        "one_hot": lambda i: F.one_hot(i, num_classes=4),
        "take": lambda i: torch.take(x[:, 0], i),
        "take, method": lambda i: x[:, 0].take(index=i),
        "put_": lambda i: x[:, 0].clone().put_(i, rows[0]),
        "take_along_dim": lambda i: torch.take_along_dim(x, i.view(1, 3), dim=0),
        "take_along_dim, flat": lambda i: x[:, 0].take_along_dim(i),
    }
    if hasattr(F, "linear_cross_entropy"):
        calls["linear_cross_entropy"] = lambda i: F.linear_cross_entropy(rows, x, i)
    if not hasattr(F, "one_hot"):
        del calls["one_hot"]
    arguments = {
        "index_select": lambda i: (0, i),
        "index_add": lambda i: (0, i, rows),
        "index_copy": lambda i: (-2, i, rows),
        "index_fill": lambda i: (0, i, 2.0),
        "index_reduce": lambda i: (0, i, rows, "amax"),
        "index_put": lambda i: ((i,), rows),
        "gather": lambda i: (0, i.view(1, 3)),
        "scatter": lambda i: (0, i.view(1, 3), rows[:1]),
        "scatter_add": lambda i: (0, i.view(1, 3), rows[:1]),
        "scatter_reduce": lambda i: (0, i.view(1, 3), rows[:1], "sum"),
    }
    if RELEASE < (1, 12):  # In 1.11 this name is another function, which takes no source.
        del arguments["scatter_reduce"]
    for name, given in arguments.items():
        for owner, spelling in [(torch, name), (torch.Tensor, name), (torch.Tensor, name + "_")]:
            if hasattr(owner, spelling):
                calls[owner.__name__ + "." + spelling] = lambda i, owner=owner, spelling=spelling, given=given: getattr(
                    owner, spelling
                )(x.clone(), *given(i))
    calls["gather, keywords"] = lambda i: torch.gather(input=x, index=i.view(1, 3), dim=0)
    calls["scatter_, keywords"] = lambda i: x.clone().scatter_(dim=0, index=i.view(1, 3), value=1.0)
    return calls


def bare_result(call, index):
    with unguarded():
        try:
            return call(index)
        except (IndexError, RuntimeError):
            return None


@scenario
def every_spelling_refuses_what_the_release_cannot_do_and_nothing_else(device):
    on_cpu = lookups("cpu")
    for name, call in lookups(device).items():
        good = torch.tensor([0, 3, 1], device=device)
        assert identical(call(good), bare_result(call, good)), name
        for value in (4, -1, -4, -5):
            index = torch.tensor([2, value, 1])  # No row twice: on a GPU, either write might win.
            # Old releases let these read or write outside the tensor, even on the CPU.
            unsafe = RELEASE < (1, 9) and any(word in name for word in ("index_add", "entropy", "max_norm"))
            unsafe = unsafe or (RELEASE < (1, 12) and "bag" in name)
            expected = None if unsafe else bare_result(on_cpu[name], index)
            try:
                if expected is None:
                    refused(lambda: call(index.to(device)), " {} at position [".format(value), " to 3.")  # noqa: B023
                else:
                    assert torch.allclose(call(index.to(device)).cpu(), expected)
            except BaseException as error:
                raise AssertionError("{} with {}".format(name, value)) from error


@scenario
def a_refused_write_leaves_the_tensor_alone(device):
    x = torch.zeros(4, device=device)
    refused(lambda: x.index_fill_(0, torch.tensor([0, 4], device=device), 1))
    refused(lambda: x.scatter_(0, torch.tensor([0, 4], device=device), 1))
    assert x.tolist() == [0, 0, 0, 0]


@scenario
def class_targets_mind_ignore_index(device):
    scores, targets = signal(3, 4).to(device), lambda *values: torch.tensor(values, device=device)
    expected = F.cross_entropy(scores[:2], targets(0, 3))
    assert identical(F.cross_entropy(scores, targets(0, 3, -100)), expected)
    assert identical(F.cross_entropy(scores, targets(0, 3, 255), None, None, 255), expected)
    loss = nn.CrossEntropyLoss(ignore_index=255)
    assert identical(loss(scores, targets(0, 3, 255)), expected)
    texts = "target -100 at position [1]", "4 classes (ignore_index is 255)", "Module: CrossEntropyLoss"
    refused(lambda: loss(scores, targets(255, -100, 0)), *texts)
    if RELEASE >= (1, 10):
        assert torch.isfinite(F.cross_entropy(scores, 9 * scores))
        refused(lambda: F.cross_entropy(scores[0], targets(4)[0]), "target 4 is out of range for 4 classes")


@scenario
def padded_targets(device):
    scores, targets = signal(2, 3).to(device), lambda *rows: torch.tensor(rows, device=device)
    assert F.multilabel_margin_loss(scores, targets([2, -1, 0], [0, 1, -1])) > 0
    refused(lambda: nn.MultiLabelMarginLoss()(scores, targets([2, -1, 0], [3, 1, -1])), "target 3 at position [1, 0]")
    frames = signal(6, 2, 3).log_softmax(2).to(device)
    assert F.ctc_loss(frames, targets([1, 2], [2, 99]), (6, 6), (2, 1)) > 0
    refused(lambda: nn.CTCLoss()(frames, targets([1, 2], [2, 99]), (6, 6), (2, 2)), "target 99 at position [1, 1]")
    refused(lambda: F.ctc_loss(frames, targets(1, 2, 3), targets(6, 6), targets(2, 1)), "target 3 at position [2]")


@scenario
def bag_offsets(device):
    bag, ids = nn.EmbeddingBag(4, 2).to(device), torch.tensor([0, 1, 2], device=device)
    refused(lambda: bag(ids, torch.tensor([0, 7, 2], device=device)), "offset 7 at position [1]", "EmbeddingBag")


@scenario
def probabilities(device):
    def bce(score, target, device=device):
        return nn.BCELoss()(torch.tensor([0.5, score], device=device), torch.tensor([1.0, target], device=device))

    assert torch.isfinite(bce(0, 0) + bce(1, 1))
    for value in (1.5, -0.25, float("nan"), float("inf")):
        refused(lambda: bce(value, 1), "input {} at position [1]".format(value), "0 to 1", "BCELoss")  # noqa: B023
        expected = bare_result(lambda value: bce(0.25, value, "cpu"), value)
        if expected is None:
            refused(lambda: bce(0.25, value), "target {} at position [1]".format(value))  # noqa: B023
        else:
            assert "{:.4f}".format(float(bce(0.25, value))) == "{:.4f}".format(float(expected))


@scenario
def empty_indices_and_scalars(device):
    x, nothing = signal(4, 3).to(device), torch.zeros(0, dtype=torch.long, device=device)
    assert F.embedding(nothing, x).shape == x.index_select(0, nothing).shape == x[nothing].shape == (0, 3)
    assert x[0, 0].index_select(0, nothing.new_zeros(1)).item() == x[0, 0].item()
    refused(lambda: x[:0].index_select(0, nothing.new_zeros(1)), "no value is valid")


@scenario
def other_mistakes_keep_torchs_own_error():
    x, index = signal(4, 3), torch.tensor([9])
    for call in (
        lambda: x.index_select(5, index),
        lambda: x.index_select(0, index.float()),
        lambda: x.gather(0),
        lambda: F.embedding([9], x),
        lambda: x[index, index, index],
        lambda: x[index.float()],
        lambda: x[len(x)],
    ):
        with unguarded(), pytest.raises(Exception) as bare:
            call()
        with pytest.raises(bare.type) as guarded:
            call()
        assert str(guarded.value).splitlines()[0] == str(bare.value).splitlines()[0]


@scenario
def subclasses_are_checked_unless_they_index_in_their_own_way():
    class Tagged(torch.Tensor):
        pass

    class Cyclic(torch.Tensor):
        def __getitem__(self, index):
            return index % 4

    index = torch.tensor([5])
    refused(lambda: torch.Tensor._make_subclass(Tagged, signal(4))[index], "index 5")
    refused(lambda: nn.Parameter(signal(4))[torch.Tensor._make_subclass(Tagged, index)], "index 5")
    assert torch.Tensor._make_subclass(Cyclic, signal(4))[index].tolist() == [1]


@scenario
def one_check_a_call_and_only_refusals_count():
    from torchcompat.patches.torch.guards import ranges

    def fired():
        return sum(status.fired for status in torchcompat.report() if status.group == "guards")

    x, index, reads, before = signal(4, 4), torch.tensor([0, 1, 2, 3]), [], fired()
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(ranges, "_on_host", lambda verdicts, real=ranges._on_host: reads.append(1) or real(verdicts))
        F.embedding(index, x, max_norm=1.0)
        F.cross_entropy(x, index)
        F.binary_cross_entropy(x.sigmoid(), x.sigmoid())
        x[index, index] += 1
        x[len(index) - 1, :2] = 0
    assert (len(reads), fired()) == (4, before)
    refused(lambda: x[index + 1])
    assert fired() == before + 1
