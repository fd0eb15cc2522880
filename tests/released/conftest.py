import pytest

from tests.released.datasets import make_paired_set, running_servers


@pytest.fixture(scope="package")
def servers():
    pytest.importorskip("distributed")
    pytest.importorskip("aiohttp")
    with running_servers() as addresses:
        yield addresses


@pytest.fixture
def paired(tmp_path):
    make_paired_set(tmp_path)
    return tmp_path
