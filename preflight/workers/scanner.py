"""Inside a worker: turn a batch of paths into facts."""

from __future__ import annotations

import os
import sys
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from preflight.decode.examine import examine
from preflight.decode.loaders.named import make_loader
from preflight.items.local import LocalSource, stat_file
from preflight.items.locations import is_url, join_all
from preflight.items.source import BLOCK_BYTES, Source
from preflight.measure.previews import encode_preview
from preflight.measure.signatures import Measurer
from preflight.model.facts import RECORD
from preflight.model.job import LARGE_SIDE, Decoded, Job, Loader, LoaderSpec, Stage
from preflight.model.observations import UNCACHEABLE, Failure, Observation
from preflight.workers.import_time import call_with_untimed_imports
from preflight.workers.protocol import (
    OUT_OF_MEMORY,
    Answer,
    Batch,
    Extras,
    Heartbeat,
    Setup,
    Task,
    is_custom,
)
from preflight.workers.stamps import Stamper

if TYPE_CHECKING:
    from preflight.items.remote.connection import Connections

_SLOW_SECONDS = 1.0
_NO_RECORD = np.zeros(1, RECORD)[0].item()

# The record, the stamp, and the facts; these are None where the cached ones still hold.
_Outcome = tuple[tuple[Any, ...], bytes, Decoded | None]


class Scanner:
    def __init__(self, setup: Setup, heartbeat: Heartbeat) -> None:
        self._setup = setup
        self._heartbeat = heartbeat
        specs = dict.fromkeys(spec for request in setup.requests for spec in request.loaders)
        if any(map(is_custom, specs)):
            sys.path.insert(0, os.getcwd())
            sys.dont_write_bytecode = True  # No __pycache__ appears in the user's folder.
        self._loaders = {spec: self._make_loader(spec) for spec in specs}
        self._stampers = [Stamper(request, setup.caching) for request in setup.requests]

    def _make_loader(self, spec: LoaderSpec) -> Loader:
        loader = make_loader(spec)
        if not is_custom(spec):
            return loader
        return Loader(loader.name, partial(call_with_untimed_imports, loader.load, self._heartbeat))

    def scan(self, task: Task) -> Answer:
        batch, heartbeat = task.batch, self._heartbeat
        jobs = [
            Job(
                heartbeat,
                task.memory,
                is_mask,
                tuple(map(self._loaders.__getitem__, specs)),
                preview,
            )
            for is_mask, specs, preview in self._setup.requests
        ]
        measurer = Measurer()
        records, stamps, unchanged, extras = [], [], [], {}
        started = time.monotonic()
        deadline = started + batch.seconds
        with closing(self._places(batch)) as places:
            for position, request in enumerate(batch.requests):
                heartbeat.begin(position, Stage.READ)
                job, known = jobs[request], batch.stamps.get(position)
                record, stamp, decoded = self._outcome(places, job, self._stampers[request], known)
                heartbeat.enter(Stage.MEASURE)
                now = time.monotonic()
                records.append(record)
                stamps.append(stamp)
                measurer.add(None if job.is_mask or job.preview_only else decoded)
                if decoded is None:
                    unchanged.append(position)
                else:
                    keen = now - started > _SLOW_SECONDS or batch.paths[position] in batch.shown
                    if rest := _extras(decoded, job, keen):
                        extras[position] = rest
                decoded, started = None, now  # Free the pixels before the next file's arrive.
                if now > deadline:
                    break
        heartbeat.begin(0, Stage.MEASURE)
        return Answer(0, stamps, np.array(records, RECORD), measurer.take(), extras, unchanged)

    def _places(self, batch: Batch) -> Generator[str | Source | Failure]:
        """For each file its local path, or what came of asking the store for it."""
        locations = list(join_all(self._setup.root, batch.paths))
        if not any(map(is_url, locations)):
            return (location for location in locations)
        self._heartbeat.enter(Stage.IMPORT)
        from preflight.items.remote.access import read_ahead

        return read_ahead(locations, batch.stamps, self._connections, self._heartbeat.beat)

    @cached_property
    def _connections(self) -> Connections:
        from preflight.items.remote.connection import Connections

        return Connections(self._setup.storage_options, self._setup.timeout)

    def _outcome(
        self,
        places: Iterator[str | Source | Failure],
        job: Job,
        stamper: Stamper,
        known: bytes | None,
    ) -> _Outcome:
        place = next(places)
        try:
            if isinstance(place, Failure):
                raise place
            if isinstance(place, str):
                status = stat_file(place)
                stamp, settled = stamper.local(place, status)
                if settled and stamp == known:
                    return _NO_RECORD, stamp, None
                source: Source = LocalSource(place, status)
            else:
                source, stamp, settled = place, stamper.remote(place.version), True
            try:
                return self._read(source, job, stamp, settled, known)
            finally:
                source.close()
        except Failure as failure:
            return _NO_RECORD, b"", Decoded(observed=[(failure.observation, failure.message)])

    def _read(
        self, source: Source, job: Job, stamp: bytes, settled: bool, known: bytes | None
    ) -> _Outcome:
        beat = self._heartbeat.beat
        if stamp and known and known.startswith(stamp):
            if settled and known == stamp:
                return _NO_RECORD, stamp, None
            if known == stamp + source.digest(beat):
                return _NO_RECORD, stamp if settled else known, None
        # The first bytes arrive in this stage, so that a silent disk is not blamed on a decoder.
        small = source.size <= BLOCK_BYTES
        if small:
            source.read_all()
        else:
            source.read_at(0, 1)
        self._heartbeat.enter(Stage.DECODE)
        decoded = _examine_safely(source, job)
        if source.failure:  # Whatever the decoder made of it, it says nothing of the pixels.
            raise source.failure
        self._heartbeat.enter(Stage.READ)
        digest = source.digest(beat) if (small or decoded.whole) and not job.preview_only else b""
        if decoded.observed and any(
            observation in UNCACHEABLE for observation, _ in decoded.observed
        ):
            stamp = b""
        elif stamp and not settled:
            stamp = stamp + digest if digest else b""
        return _record(decoded, source.size, digest), stamp, decoded


def _examine_safely(source: Source, job: Job) -> Decoded:
    try:
        return examine(source, job)
    except MemoryError:
        return Decoded(observed=[(Observation.OVER_LIMIT, OUT_OF_MEMORY)])
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
        message = (
            f"preflight itself failed on this file ({type(error).__name__} at {place}). "
            "The file may be fine. Please report this."
        )
        return Decoded(observed=[(Observation.INTERNAL_ERROR, message)])


def _record(decoded: Decoded, size: int, digest: bytes) -> tuple[Any, ...]:
    shape = (decoded.width, decoded.height, decoded.channels, decoded.frames, decoded.levels)
    if not decoded.whole:  # A damaged header can claim anything.
        shape = tuple(int(n) if 0 <= n < 1 << 32 else 0 for n in shape)  # type: ignore[assignment]
    names = (decoded.format, decoded.mode, decoded.dtype)
    return (*shape, decoded.mpp, size, *names, digest, True, decoded.whole)


def _extras(decoded: Decoded, job: Job, keen_on_preview: bool) -> Extras | None:
    # A preview that comes with the facts must be the very one that a second decode would give.
    wanted = job.preview_only or (
        keen_on_preview
        and (decoded.fits_preview or min(decoded.width, decoded.height) >= LARGE_SIDE)
    )
    if not (wanted or decoded.observed or decoded.level_sizes or decoded.mask_values):
        return None
    return Extras(
        decoded.observed,
        np.array(decoded.level_sizes, "<u4").tobytes(),
        decoded.mask_values.pack() if decoded.mask_values else b"",
        (wanted and encode_preview(decoded, job.is_mask)) or b"",
    )
