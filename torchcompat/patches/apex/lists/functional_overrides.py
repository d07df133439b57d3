"""The ops of `torch.nn.functional`."""

import torch.nn.functional

from torchcompat.source.paths import expand

MODULE = torch.nn.functional
FP16_FUNCS = list(expand("conv{,_transpose}{1 2 3}d conv_tbc linear"))
_IN_FLOAT = """
    interpolate grid_sample softplus softmin {,log_}softmax gelu {layer group local_response}_norm normalize
    cosine_similarity cross_entropy kl_div binary_cross_entropy_with_logits
    {poisson_nll cosine_embedding hinge_embedding l1 mse margin_ranking multilabel_margin multilabel_soft_margin}_loss
    {multi_margin nll smooth_l1 soft_margin triplet_margin ctc}_loss
"""
FP32_FUNCS = list(expand(_IN_FLOAT))
BANNED_FUNCS = [("binary_cross_entropy", "It needs float32. Use binary_cross_entropy_with_logits.")]
