import pytest
import torch

from tests.tensors import numbers
from torchcompat.ops import l1_loss


@pytest.mark.parametrize("target_dtype", [torch.int32, torch.float, torch.double])
def test_half_prediction_is_widened_to_meet_its_target(target_dtype):
    predicted = torch.tensor([1.0, 2.0]).half().requires_grad_()
    loss = l1_loss(predicted, torch.tensor([200001, 0]).to(target_dtype))
    loss.backward()
    assert loss.dtype == (torch.double if target_dtype == torch.double else torch.float)
    assert (loss.item(), numbers(predicted.grad), predicted.grad.dtype) == (100001, [-0.5, 0.5], torch.half)


@pytest.mark.parametrize("dtype, result", [(torch.half, torch.half), (torch.long, torch.float)])
def test_one_dtype(dtype, result):
    loss = l1_loss(torch.tensor([1, 5]).to(dtype), torch.tensor([2, 2]).to(dtype), reduction="none")
    assert (loss.dtype, numbers(loss)) == (result, [1, 3])


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="target must be a tensor, not list"):
        l1_loss(torch.ones(1), [1])
    with pytest.raises(ValueError, match="meen"):
        l1_loss(torch.ones(1), torch.ones(1), reduction="meen")
