import pytest


@pytest.fixture(autouse=True)
def empty_current_folder(tmp_path_factory, monkeypatch):
    """Inference also looks in the current folder, and the repository's holds sample images."""
    monkeypatch.chdir(tmp_path_factory.mktemp("current"))
