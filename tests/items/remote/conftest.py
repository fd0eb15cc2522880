import pytest

from tests.items.remote.web_server import serving


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path) as server:
        yield server
