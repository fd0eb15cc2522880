import pytest

from tests.storage.remote.web_server import serving


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path) as server:
        yield server
