"""transformers. Only its checkpoints are patched: `torchcompat install` keeps the library at the author's release."""

from typing import Iterator

from torchcompat.engine.api import Change, Library, OnceImported, Wrap, patch

LIBRARY = Library()


@patch(
    "transformers-buffers",
    since="4.30",
    errors=['.attn.masked_bias"', '.position_ids"'],
    fix="load_state_dict skips the constant attn.bias, attn.masked_bias and position_ids that models once saved",
    edit="delete those keys from the checkpoint before you load it",
)
def buffers() -> Iterator[Change]:
    def plan() -> Iterator[Change]:
        from .constants import skip_constants

        yield Wrap("torch.nn.Module.load_state_dict", handler=skip_constants, plain=True)

    yield OnceImported("transformers.modeling_utils", plan)
