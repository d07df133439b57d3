import io

import pytest
import torch

from torchcompat.engine import settings
from torchcompat.patches.fallbacks.checkpoint_calls import _restricted

from ...tensors import RELEASE


@pytest.fixture(autouse=True)
def nothing_trusted(monkeypatch):
    monkeypatch.setattr(settings, "trusted", set())


@pytest.fixture
def restricted_load():
    """A plain torch.load where torch restricts it. Earlier releases run the same loader here, by hand."""
    if RELEASE == (1, 13):
        pytest.skip("this release discards a pickle_module, and never needs the restricted loader")

    def load(source):
        source = io.BytesIO(source) if isinstance(source, bytes) else source
        if hasattr(torch.serialization, "_default_to_weights_only"):
            return torch.load(source)
        return _restricted(torch.load, (source,), {}, weights_only=False)

    return load
