from importlib import metadata

import pytest

from preflight.workers import versions


@pytest.fixture
def installed_versions():
    def forget():
        versions._version.cache_clear()
        versions._metadata_folders.cache_clear()

    forget()
    yield versions.installed_versions
    forget()


def test_the_versions_are_those_that_importlib_finds(installed_versions):
    names = [*versions.DECODERS, "Jinja2", "charset-normalizer", "absent"]
    present = [name for name in names if any(metadata.distributions(name=name))]
    assert installed_versions(names) == {name: metadata.version(name) for name in present}


@pytest.mark.parametrize("folder", ["NumPy-9.1.dist-info", "numpy.egg-info", "numpy.dist-info"])
def test_the_first_on_the_path_wins(tmp_path, monkeypatch, installed_versions, folder):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "METADATA").write_text("Name: numpy\nVersion: 9.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert installed_versions(["numpy"]) == {"numpy": "9.1"}
