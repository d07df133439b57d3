import torch
import torch.nn.functional as F
from torch import nn

from tests.patches.torch.oracle import case
from tests.tensors import leaf, signal, with_gradients

DURATIONS = [[3, 0, 1], [2, 5, 0]]
STOPS = [[0, 0, 1], [0, 1, 1]]


@case("loss-dtypes", native=(2, 13))
def regression_on_integer_durations():
    results = []
    for loss in (F.l1_loss, F.mse_loss, F.smooth_l1_loss, nn.L1Loss(reduction="none"), nn.MSELoss(reduction="sum")):
        predicted = leaf(2, 3)
        results.append(with_gradients(loss(predicted, torch.IntTensor(DURATIONS)), predicted))
    return results


@case("loss-dtypes", native=(2, 13))
def half_prediction_and_a_target_beyond_half():
    predicted, target = signal(4).half().requires_grad_(), (2e5 * signal(4)).requires_grad_()
    return with_gradients(F.mse_loss(target=target, input=predicted) * 1e-6, predicted, target)


def stop_token_losses(dtype):
    logits, stops = leaf(2, 3), torch.tensor(STOPS).to(dtype)
    weights = torch.tensor([1, 2, 5]).to(dtype)
    total = nn.BCEWithLogitsLoss(pos_weight=weights)(logits, stops)
    return with_gradients(total + F.binary_cross_entropy(torch.sigmoid(logits), stops, weight=weights), logits)


@case("loss-dtypes", native=(2, 13), reference=lambda: stop_token_losses(torch.float))
def integer_stop_tokens_and_weights():
    return stop_token_losses(torch.long)
