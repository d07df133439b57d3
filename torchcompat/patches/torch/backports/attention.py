"""Scaled dot-product attention from matrix products."""

import enum
import math
from contextlib import contextmanager
from typing import Any, Iterator, Optional, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from torchcompat.engine.api import DECLINED, Args, Function, Kwargs, Releases, running

HAS_SCALE = running(Releases(since="2.1"))
# Before 1.2, comparisons give uint8.
MASK_DTYPE = torch.bool if running(Releases(since="1.2")) else torch.uint8


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Optional[Tensor] = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: Optional[float] = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(scale * query @ key.T + mask) @ value`. A query that may attend to nothing gives zeros."""
    if is_causal and attn_mask is not None:
        raise RuntimeError("pass attn_mask or is_causal=True, not both")
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError("query, key and value must have the same dtype")
    if enable_gqa:
        key, value = _for_each_head(key, query), _for_each_head(value, query)
    dtype = query.dtype
    if dtype != torch.float64:  # Scores overflow half.
        query, key, value = query.float(), key.float(), value.float()
    scores = torch.matmul(query * (query.size(-1) ** -0.5 if scale is None else scale), key.transpose(-1, -2))
    if is_causal:
        attn_mask = scores.new_ones(scores.shape[-2:]).tril() > 0
    if attn_mask is None:
        weights = F.softmax(scores, -1)
    else:
        scores = scores + _as_bias(attn_mask, scores).expand_as(scores)
        blind = scores.detach().max(-1, keepdim=True)[0] == -math.inf
        weights = F.softmax(scores.masked_fill(blind, 0), -1).masked_fill(blind, 0)
    return torch.matmul(F.dropout(weights, dropout_p) if dropout_p else weights, value).to(dtype)


def honour_newer_options(original: Function, args: Args, kwargs: Kwargs) -> Any:
    """Express `scale` and `enable_gqa` by the inputs, so that torch's fast kernels still run."""
    if "enable_gqa" not in kwargs and (HAS_SCALE or "scale" not in kwargs):
        return DECLINED

    def attend(query: Tensor, key: Tensor, value: Tensor, *rest: Any, enable_gqa: bool = False, **options: Any) -> Any:
        if enable_gqa:
            key, value = _for_each_head(key, query), _for_each_head(value, query)
        scale = None if HAS_SCALE else options.pop("scale", None)
        if scale is not None:
            query = query * (scale * math.sqrt(query.size(-1)))
        return original(query, key, value, *rest, **options)

    return attend(*args, **kwargs)


class SDPBackend(enum.Enum):
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3


@contextmanager
def sdp_kernel(
    enable_flash: bool = True, enable_math: bool = True, enable_mem_efficient: bool = True, enable_cudnn: bool = True
) -> Iterator[None]:
    """The choice of a kernel is a speed hint, and is ignored."""
    yield


@contextmanager
def sdpa_kernel(backends: Any, set_priority: bool = False) -> Iterator[None]:
    """The choice of a kernel is a speed hint, and is ignored."""
    yield


def drop_unknown_kernels(known: Sequence[str], original: Function, args: Args, kwargs: Kwargs) -> Any:
    unknown = {"enable_mem_efficient", "enable_cudnn"}.intersection(kwargs).difference(known)
    if not unknown:
        return DECLINED
    # The caller may have allowed only a kernel that this release lacks.
    options = {name: value for name, value in kwargs.items() if name not in unknown}
    return original(*args[:1], **{**options, "enable_math": True})


def _for_each_head(shared: Tensor, query: Tensor) -> Tensor:
    heads, groups = query.size(-3), shared.size(-3)
    if heads % groups:
        raise RuntimeError("{} query heads cannot share {} key and value heads evenly".format(heads, groups))
    sources = torch.tensor([head * groups // heads for head in range(heads)], device=shared.device)
    return shared.index_select(shared.dim() - 3, sources)


def _as_bias(mask: Tensor, scores: Tensor) -> Tensor:
    if mask.is_floating_point():
        return mask.to(scores.dtype)
    if mask.dtype != MASK_DTYPE:
        raise RuntimeError("attn_mask must be boolean or floating point, not {}".format(mask.dtype))
    return scores.new_zeros(mask.shape).masked_fill(mask == 0, -math.inf)
