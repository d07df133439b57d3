import pytest

import torchcompat


@pytest.fixture(scope="module")
def mixed_dtypes():
    torchcompat.enable("mixed-dtypes")
    yield
    torchcompat.disable("mixed-dtypes")
