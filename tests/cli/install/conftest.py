import pytest

from .made_up import Environment, Index


@pytest.fixture
def index():
    server = Index()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def env(tmp_path, index):
    return Environment(tmp_path, index.url)
