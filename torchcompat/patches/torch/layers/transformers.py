"""torch's transformers around a repository's own parts, which were written before `is_causal`.

From 2.0 torch passes that hint on, reads `self_attn.batch_first` of the first layer, and turns bool masks into floats.
Such parts get the call that they were written for, with the masks as they were given. A hint without its mask is left
to torch, since dropping it would change the result.
"""

import inspect
from functools import lru_cache
from typing import Any, Callable, Dict

from torchcompat.engine.api import DECLINED, Args, Function, Handler, Kwargs, Releases, running

#: 2.0 has changed only the encoder's call of its layers.
_CHANGED_ALL = running(Releases(since="2.1"))


@lru_cache(maxsize=256)
def _refuses(function: Function, keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: False})
    except TypeError:
        return True
    except ValueError:  # Compiled code has no signature.
        pass
    return False


def _predates(module: Any, keyword: str) -> bool:
    function = getattr(module, "forward", None)
    return callable(function) and _refuses(getattr(function, "__func__", function), keyword)


def _is_old_stack(layers: Any, keyword: str) -> bool:
    if _CHANGED_ALL and len(layers) and not hasattr(getattr(layers[0], "self_attn", None), "batch_first"):
        return True
    return any(_predates(layer, keyword) for layer in layers)


def _handler(forward: Callable[..., Any]) -> Handler:
    """A call that does not fit is a mistake for torch to name."""
    signature = inspect.signature(forward)

    def handle(original: Function, args: Args, kwargs: Kwargs) -> Any:
        try:
            signature.bind(*args, **kwargs)
        except TypeError:
            return DECLINED
        return forward(*args, **kwargs)

    return handle


def _encode(self: Any, src: Any, mask: Any = None, src_key_padding_mask: Any = None, is_causal: Any = None) -> Any:
    if (is_causal and mask is None) or not _is_old_stack(self.layers, "is_causal"):
        return DECLINED
    for layer in self.layers:
        src = layer(src, src_mask=mask, src_key_padding_mask=src_key_padding_mask)
    return src if self.norm is None else self.norm(src)


def _decode(
    self: Any, tgt: Any, memory: Any, tgt_mask: Any = None, memory_mask: Any = None, tgt_key_padding_mask: Any = None,
    memory_key_padding_mask: Any = None, tgt_is_causal: Any = None, memory_is_causal: Any = False,
) -> Any:  # fmt: skip
    lacks_a_mask = (tgt_is_causal and tgt_mask is None) or (memory_is_causal and memory_mask is None)
    if lacks_a_mask or not _is_old_stack(self.layers, "tgt_is_causal"):
        return DECLINED
    for layer in self.layers:
        tgt = layer(
            tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )  # fmt: skip
    return tgt if self.norm is None else self.norm(tgt)


def _translate(
    self: Any, src: Any, tgt: Any, src_mask: Any = None, tgt_mask: Any = None, memory_mask: Any = None,
    src_key_padding_mask: Any = None, tgt_key_padding_mask: Any = None, memory_key_padding_mask: Any = None,
    src_is_causal: Any = None, tgt_is_causal: Any = None, memory_is_causal: Any = False,
) -> Any:  # fmt: skip
    hints = (src_is_causal, src_mask), (tgt_is_causal, tgt_mask), (memory_is_causal, memory_mask)
    is_old = _predates(self.encoder, "is_causal") or _predates(self.decoder, "tgt_is_causal")
    if not is_old or any(hint and mask is None for hint, mask in hints):
        return DECLINED
    memory = self.encoder(src, mask=src_mask, src_key_padding_mask=src_key_padding_mask)
    return self.decoder(
        tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
        memory_key_padding_mask=memory_key_padding_mask,
    )  # fmt: skip


HANDLERS: Dict[str, Handler] = {"TransformerEncoder": _handler(_encode)}
if _CHANGED_ALL:
    HANDLERS.update(TransformerDecoder=_handler(_decode), Transformer=_handler(_translate))
