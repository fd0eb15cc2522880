"""The vectors of earlier runs, by the model and by what it was shown."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import xxhash

from preflight.model.embeddings import Vectors
from preflight.workers.cache_file import CacheFile

_KEYS_AT_ONCE = 500


class VectorCache:
    """Keeps them in the cache. No path is in the key, so a moved file keeps its vector."""

    def __init__(self, folder: Path | None, model_digest: bytes) -> None:
        self._cache = CacheFile(folder)
        self._model_digest = model_digest

    def look_up(self, model_inputs: Iterable[bytes]) -> Iterator[Vectors | None]:
        all_keys = map(self._key, model_inputs)
        while True:
            keys = list(islice(all_keys, _KEYS_AT_ONCE))
            if not keys:
                return
            found = self._cache.read(set(keys))
            old = {key: stored.content for key, stored in found.items() if not stored.is_recent}
            self._cache.write(old)
            for key in keys:
                yield np.frombuffer(found[key].content, "<f4") if key in found else None

    def save(self, model_inputs: Sequence[bytes], vectors: Vectors) -> None:
        contents = (vector.astype("<f4").tobytes() for vector in vectors)
        self._cache.write(dict(zip(map(self._key, model_inputs), contents, strict=True)))

    def close(self) -> None:
        self._cache.close()

    def _key(self, model_input: bytes) -> bytes:
        return b"vector " + xxhash.xxh3_128_digest(self._model_digest + model_input)
