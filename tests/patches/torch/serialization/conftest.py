import io

import pytest
import torch

from tests.tensors import RELEASE
from torchcompat.engine import settings
from torchcompat.patches.torch.serialization import restricted
from torchcompat.patches.torch.serialization.calls import _without_discarding


@pytest.fixture(autouse=True)
def nothing_trusted(monkeypatch):
    monkeypatch.setattr(settings, "trusted", set())


@pytest.fixture
def restricted_load():
    """A plain torch.load where torch restricts it. Earlier releases run the same loader here, by hand."""

    def load(source):
        source = io.BytesIO(source) if isinstance(source, bytes) else source
        if hasattr(torch.serialization, "_default_to_weights_only"):
            return torch.load(source)
        reader = _without_discarding if RELEASE == (1, 13) else torch.load
        return restricted.load(reader, (source,), {}, weights_only=False)

    return load
