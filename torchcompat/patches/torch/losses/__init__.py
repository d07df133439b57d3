"""Losses whose prediction, target and weights differ in dtype."""

from typing import Iterator

from torchcompat.engine.api import Call, Change, Releases, Wrap, find, patch, running

# The modules in torch.nn call these, so they are covered too.
_EVERYWHERE = """binary_cross_entropy binary_cross_entropy_with_logits gaussian_nll_loss hinge_embedding_loss huber_loss
    kl_div l1_loss mse_loss multilabel_soft_margin_loss smooth_l1_loss soft_margin_loss"""
LOSSES = {
    **dict.fromkeys(_EVERYWHERE.split(), Releases()),
    **dict.fromkeys(("cosine_embedding_loss", "margin_ranking_loss", "poisson_nll_loss"), Releases(before="2.1")),
}


@patch(
    "loss-dtypes",
    errors=[
        "Expected object of scalar type Float but got scalar type Int for argument #2 'target'",
        "Found dtype Int but expected Float",
        "result type Float can't be cast to the desired output type Long",
    ],
    fix="regression and binary losses widen the dtypes that this torch refuses, forward or backward",
    edit="cast the target to the prediction's dtype: target.to(prediction.dtype)",
    patterns=[
        Call("torch.nn.functional.binary_cross_entropy{,_with_logits}", argument=(1, "target"), holds="long byte bool"),
        Call("torch.nn.functional.mse_loss", argument=(1, "target"), holds="long", when="it is differentiated"),
    ],
)
def loss_dtypes() -> Iterator[Change]:
    from torchcompat.patches.torch.widening import widen_if_refused

    for name, releases in LOSSES.items():
        path = "torch.nn.functional." + name
        if find(path) and running(releases):
            yield Wrap(path, handler=widen_if_refused)
