"""Add the embeddings to the evidence. What can be refused is refused before the scan."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from preflight.embedding.network import Network, load_network
from preflight.embedding.vector_cache import VectorCache
from preflight.errors import PreflightError
from preflight.message import Option
from preflight.model.embeddings import Embeddings, Vectors
from preflight.model.samples import NO_ITEM, Flags, Indices
from preflight.model.settings import Settings
from preflight.model.wording import counted
from preflight.outputs.progress import progress_bar
from preflight.rules.evidence import Evidence
from preflight.workers.cache_file import cache_folder


def prepare_embedding(settings: Settings, row_count: int | None) -> Callable[[Evidence], Evidence]:
    """Return the step to take after the scan. The rows of a stream cannot be counted yet."""
    if settings.embed_model:
        return partial(with_computed_vectors, load_network(settings.embed_model))
    if row_count is not None:
        _require_one_for_each_row(settings.embed, row_count)
    return partial(_with_given_vectors, settings.embed)


def _require_one_for_each_row(vectors: Vectors, row_count: int) -> None:
    if len(vectors) != row_count:
        raise PreflightError(
            Option("embed"),
            f" has {counted(len(vectors), 'vector')}, and there are {counted(row_count, 'row')}.",
            remedy="Give a vector for each row, in order, with NaN where a file does not load.",
        )


def _with_given_vectors(vectors: Vectors, data: Evidence) -> Evidence:
    row_items = data.roles[0].items
    if data.settings.sample:  # A stream was not followed to its end.
        vectors = vectors[: len(row_items)]
    _require_one_for_each_row(vectors, len(row_items))
    rows = np.flatnonzero((row_items != NO_ITEM) & _are_finite(vectors))
    items, firsts = np.unique(row_items[rows], return_index=True)
    return replace(data, embeddings=Embeddings(items, vectors[rows[firsts]]))


def with_computed_vectors(network: Network, data: Evidence) -> Evidence:
    samples = data.records.samples if data.records else data.samples
    items = data.distinct(samples.roles[0].items)
    items = items[data.usable[items] & np.isin(items, list(data.facts.model_inputs))]
    vectors = _vectors_of(items, network, data)
    is_finite = _are_finite(vectors)
    return replace(data, embeddings=Embeddings(items[is_finite], vectors[is_finite]))


def _vectors_of(items: Indices, network: Network, data: Evidence) -> Vectors:
    model_inputs, settings = data.facts.model_inputs, data.settings
    vectors = np.empty((len(items), network.width), np.float32)
    with closing(VectorCache(cache_folder(settings.cache), network.digest)) as cache:
        missing = []
        for position, vector in enumerate(cache.look_up(model_inputs[item] for item in items)):
            if vector is None:
                missing.append(position)
            else:
                vectors[position] = vector
        with progress_bar(len(missing), settings.progress, "embeddings") as on_progress:
            done = 0
            while done < len(missing):
                batch = missing[done : done + network.batch_size]
                pictures = [model_inputs[item] for item in items[batch].tolist()]
                vectors[batch] = network.embed(pictures)
                cache.save(pictures, vectors[batch])  # At once, so that Ctrl-C loses nothing.
                done += len(batch)
                on_progress(done, 0)
    return vectors


def _are_finite(vectors: Vectors) -> Flags:
    return np.asarray(np.isfinite(vectors).all(axis=1))
