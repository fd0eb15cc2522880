from contextlib import closing

import pytest

from preflight.storage.finder import container_kind
from preflight.workers.catalogue_cache import CatalogueCache
from tests.storage import packing
from tests.storage.test_record_stores import Counting


@pytest.mark.parametrize("kind", packing.PACKERS)
def test_an_unchanged_shard_is_listed_once(kind, tmp_path):
    packing.PACKERS[kind](tmp_path / "a", packing.samples(9))
    content = (tmp_path / "a").read_bytes()

    def listed(version):
        source = Counting(
            content if kind in ("parquet", "arrow") else content[: len(content) * 99 // 100]
        )
        source.version = version
        container = container_kind(source)(source)
        container.catalogue = lambda real=container.catalogue: calls.append(version) or real()
        with closing(CatalogueCache(tmp_path / "cache")) as cache:
            return cache.catalogue("https://example.org/a", container)

    calls = []
    cold, warm = listed("1"), listed("1")
    assert vars(warm) == {name: [] if each == () else each for name, each in vars(cold).items()}
    listed("2")
    assert calls == ["1", "2"]
