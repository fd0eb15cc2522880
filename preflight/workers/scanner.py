"""Inside a worker: turn a batch of paths into facts."""

from __future__ import annotations

import os
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from preflight.decode.canvas import shrink_factor
from preflight.decode.examine import examine
from preflight.decode.failure import reason
from preflight.decode.labels import examine_labels
from preflight.decode.loaders.named import make_loader
from preflight.measure.model_input import encode_model_input
from preflight.measure.previews import encode_preview
from preflight.measure.signatures import Measurer
from preflight.message import Foreign, Message
from preflight.model.facts import RECORD
from preflight.model.job import LARGE_SIDE, PREVIEW_SIDE, Decoded, Job, Loader, LoaderSpec, Stage
from preflight.model.observations import UNCACHEABLE, Failure, Observation
from preflight.model.previews import LEAST_SIDE, SMALL_MARK
from preflight.storage.container import Member
from preflight.storage.finder import Finder
from preflight.storage.local import LocalSource
from preflight.storage.locations import is_url, join, join_all
from preflight.storage.overlap import IN_FLIGHT
from preflight.storage.series import series_instead
from preflight.storage.source import BLOCK_BYTES, Source
from preflight.storage.storage import Storage
from preflight.workers.import_time import call_with_untimed_imports
from preflight.workers.protocol import (
    OUT_OF_MEMORY,
    Answer,
    Batch,
    Extras,
    Loaded,
    Request,
    Setup,
    SharedHeartbeat,
    Task,
    is_custom,
)
from preflight.workers.python_dataset.results import LoaderResults
from preflight.workers.stamps import Stamper

_WORTH_A_PREVIEW_SECONDS = 1.0  # Such a file is not decoded a second time.
_MOUNT_BATCH_SECONDS = 1.0  # Each batch begins with a wait that nothing overlaps.
_NO_RECORD = np.zeros(1, RECORD)[0].item()
_TURN_SECONDS, _TURN_FILES = 0.008, 64
_EARLY_BYTES = 256 << 10

Item = Source | Member | Failure


@dataclass(slots=True)
class _File:
    """One item of a batch, on its way through the steps: find, examine and measure."""

    position: int
    job: Job
    item: Item | None  # Until it is examined.
    can_wait: bool = False  # Set by each step: the next file may take it before this one goes on.
    stamp: bytes = b""  # Empty if the facts must not be cached.
    record: tuple[Any, ...] = _NO_RECORD
    decoded: Decoded | None = None  # None where the cached facts still hold.
    was_slow: bool = False
    results: Loaded | None = None
    needs_restart: bool = False


class Scanner:
    """Reads, decodes and measures the files of one batch after another."""

    def __init__(self, setup: Setup, heartbeat: SharedHeartbeat) -> None:
        self._setup = setup
        self._heartbeat = heartbeat
        specs = dict.fromkeys(spec for request in setup.requests for spec in request.loaders)
        self._results = LoaderResults()
        self._loaders = {spec: self._make_loader(spec) for spec in specs}
        self._finder = Finder(setup.storage_options, setup.timeout, heartbeat.beat)
        self._storage = Storage(setup.storage_options, setup.timeout)
        self._stampers = [Stamper(request, setup.caching) for request in setup.requests]

    def _make_loader(self, spec: LoaderSpec) -> Loader:
        loader = make_loader(spec)
        if not is_custom(spec):
            return loader
        load = partial(call_with_untimed_imports, loader.load, self._heartbeat)
        return Loader(loader.name, partial(self._results.call, loader.name, load))

    def _make_job(self, request: Request, memory: int) -> Job:
        return Job(
            self._heartbeat,
            memory,
            is_mask=request.is_mask,
            loaders=tuple(self._loaders[spec] for spec in request.loaders),
            preview_only=request.preview_only,
            is_labels=request.is_labels,
            preview_side=LEAST_SIDE if request.small_preview else PREVIEW_SIDE,
            for_model=request.for_model,
        )

    def scan(self, task: Task) -> Answer:
        """Return the facts of the batch's first files: as many as it can start in its time."""
        batch, heartbeat = task.batch, self._heartbeat
        measurer = Measurer()
        records, stamps, unchanged, extras = [], [], [], {}
        loaded, needs_restart = {}, False
        with closing(self._examine_all(task)) as files:
            for file in _in_turns(files, _TURN_FILES):
                position, job, decoded = file.position, file.job, file.decoded
                heartbeat.begin(position, Stage.MEASURE)
                if file.results:
                    loaded[position] = file.results
                needs_restart = file.needs_restart
                records.append(file.record)
                stamps.append(file.stamp)
                measurer.add(None if job.is_mask or job.preview_only else decoded)
                if decoded is None:
                    unchanged.append(position)
                    continue
                wants_full = file.was_slow or job.is_shown
                is_flagged = batch.preview_flagged and bool(decoded.observed)
                wants_small = is_flagged or batch.paths[position] in batch.shown_small
                preview = _preview(decoded, job, wants_full, wants_small)
                model_input = encode_model_input(decoded) if job.for_model else b""
                if preview or model_input or _has_extras(decoded):
                    extras[position] = _extras(decoded, preview, model_input)
                file.decoded = decoded = None  # Free the pixels before the next file's arrive.
        heartbeat.begin(0, Stage.MEASURE)
        table = np.array(records, RECORD)
        return Answer(0, stamps, table, measurer.take(), extras, unchanged, loaded, needs_restart)

    def _examine_all(self, task: Task) -> Generator[_File]:
        batch = task.batch
        locations = list(join_all(self._setup.root, batch.paths))
        if any(map(is_url, locations)):
            self._heartbeat.enter(Stage.IMPORT)
            _ = self._finder.remote

        def is_overdue() -> bool:
            elapsed = time.monotonic() - started
            if elapsed <= batch.seconds:
                return False
            return elapsed > _MOUNT_BATCH_SECONDS or not self._finder.is_slow

        started = last_done = time.monotonic()
        with closing(self._find_all(task, locations, is_overdue)) as files:
            # A turn that takes all that was read ahead would wait for the next file.
            most = IN_FLIGHT // 2 if self._finder.is_slow else _TURN_FILES
            for file in _in_turns(files, most):
                # The finder keeps the time for the other files, and for all on a slow disk.
                if file.can_wait and file.position and not self._finder.is_slow and is_overdue():
                    return
                self._heartbeat.begin(file.position, Stage.READ)
                self._examine(file, batch)
                now = time.monotonic()
                file.was_slow, last_done = now - last_done > _WORTH_A_PREVIEW_SECONDS, now
                file.can_wait = True
                if self._loaders:
                    file.results = self._results.take(file.decoded)
                    if file.results:
                        file.needs_restart = self._results.needs_restart(task.memory)
                yield file
                if file.needs_restart:
                    return

    def _find_all(
        self, task: Task, locations: list[str], is_overdue: Callable[[], bool]
    ) -> Generator[_File]:
        batch = task.batch
        jobs = [self._make_job(request, task.memory) for request in self._setup.requests]

        def is_current(position: int, source: Source) -> bool:
            stamper = self._stampers[batch.requests[position]]
            return stamper.stamp(source) == (batch.stamps[position], True)

        items = self._finder.find_all(locations, batch.stamps, is_overdue, is_current)
        with closing(items):
            for position, request in enumerate(batch.requests):
                self._heartbeat.begin(position, Stage.READ)
                file = _File(position, _job_at(position, batch, jobs[request]), next(items, None))
                if file.item is None:
                    return
                if position not in batch.stamps:
                    file.can_wait = self._read_early(file.item)
                yield file

    def _read_early(self, item: Item) -> bool:
        """Read a small file now, so that it can wait for its turn."""
        if type(item) is not LocalSource or item.size > _EARLY_BYTES:
            return False
        if self._loaders:
            return False
        with suppress(Failure):  # The next read raises it again.
            item.preload()
        return True

    def _as_series(self, failure: Failure, path: str) -> Source:
        """Raise the failure, unless the path names a series of files."""
        location = join(self._setup.root, path)
        series = series_instead(failure, location, self._storage, self._finder)
        if not series:
            raise failure
        return series

    def _examine(self, file: _File, batch: Batch) -> None:
        """Give the file its facts, unless the cached ones still hold."""
        item, file.item = file.item, None
        assert item is not None
        stamper = self._stampers[batch.requests[file.position]]
        known = batch.stamps.get(file.position)
        try:
            if isinstance(item, Failure):
                item = self._as_series(item, batch.paths[file.position])
            if isinstance(item, Member):
                file.stamp, settled = stamper.stamp_all(item.container.files_of(item.name))
            else:
                file.stamp, settled = stamper.stamp(item)
            if settled and file.stamp == known:
                return
            if isinstance(item, Member):
                item = item.container.open(item.name, file.job.memory_limit, self._heartbeat.beat)
            self._read(file, item, settled, known)
        except Failure as failure:
            file.stamp = b""
            file.decoded = Decoded(observed=[(failure.observation, failure.message)])
        finally:
            if isinstance(item, Source):
                item.close()

    def _read(self, file: _File, source: Source, settled: bool, known: bytes | None) -> None:
        job, stamp, beat = file.job, file.stamp, self._heartbeat.beat
        if stamp and known and known.startswith(stamp) and known == stamp + source.digest(beat):
            file.stamp = stamp if settled else known
            return
        is_small = source.size <= BLOCK_BYTES
        if is_small:
            source.read_all()
        self._heartbeat.enter(Stage.DECODE if is_small else Stage.STREAM)
        decoded = _examine_safely(source, job)
        if source.failure:  # Whatever the decoder made of it, it says nothing of the pixels.
            raise source.failure
        self._heartbeat.enter(Stage.READ)
        # The user may accept a garbled picture, and then its copies are sought too.
        is_viewable = decoded.whole or Observation.GARBLED in dict(decoded.observed)
        needs_digest = (is_small or is_viewable) and not job.preview_only
        digest = source.digest(beat) if needs_digest else b""
        if not _is_cacheable(decoded):
            file.stamp = b""
        elif stamp and not settled:
            file.stamp = stamp + digest if digest else b""
        file.record, file.decoded = _record(decoded, source.size, digest), decoded


def _in_turns(files: Iterable[_File], most: int) -> Iterator[_File]:
    """Let one step work on several files before the next step gets them.

    A processor's caches hold the code of one step, but not that of all. So small files take a third
    less time in this way. A turn is so short that little can pile up in it.
    """
    waiting: list[_File] = []
    turn_ends = time.monotonic() + _TURN_SECONDS
    for file in files:
        waiting.append(file)
        if not file.can_wait or len(waiting) == most or time.monotonic() > turn_ends:
            yield from waiting
            waiting = []
            turn_ends = time.monotonic() + _TURN_SECONDS
    yield from waiting


def _job_at(position: int, batch: Batch, job: Job) -> Job:
    path = batch.paths[position]
    if batch.slices:
        job = replace(job, shown_slice=batch.slices.get(path))
    if path in batch.shown:
        job = replace(job, is_shown=True)
    if batch.repairs:
        job = replace(job, repair=batch.repairs[position])
    return job


def _examine_safely(source: Source, job: Job) -> Decoded:
    try:
        if job.repair:
            from preflight.decode.rewrite import rewrite  # Most runs need not import Pillow.

            return rewrite(source, job.repair, job.heartbeat)
        return examine_labels(source) if job.is_labels else examine(source, job)
    except MemoryError as error:  # Its words tell a GPU's memory from the worker's limit.
        message = OUT_OF_MEMORY
        if str(error):
            message = Message("Memory ran out (", Foreign(reason(error)), "). ", OUT_OF_MEMORY)
        return Decoded(observed=[(Observation.OVER_LIMIT, message)])
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
        message = Message(
            f"preflight itself failed on this file ({type(error).__name__} at {place}). "
            "The file may be fine.",
            remedy="Please report this.",
        )
        return Decoded(observed=[(Observation.INTERNAL_ERROR, message)])


def _record(decoded: Decoded, size: int, digest: bytes) -> tuple[Any, ...]:
    shape = (decoded.width, decoded.height, decoded.channels, decoded.frames, decoded.levels)
    if not decoded.whole:  # A damaged header can claim anything.
        shape = tuple(int(n) if 0 <= n < 1 << 32 else 0 for n in shape)  # type: ignore[assignment]
    names = (decoded.format, decoded.mode, decoded.dtype)
    traits = (decoded.whole, decoded.orientation, decoded.quirks)
    return (*shape, decoded.mpp, size, *names, digest, True, *traits)


def _is_cacheable(decoded: Decoded) -> bool:
    return not decoded.observed or UNCACHEABLE.isdisjoint(dict(decoded.observed))


def _preview(decoded: Decoded, job: Job, wants_full: bool, wants_small: bool) -> bytes:
    """Return the preview that goes with the facts, which is empty for most files."""
    if job.preview_only:
        preview = _encoded(decoded, job, small=job.preview_side < PREVIEW_SIDE)
        if not preview and decoded.width and _is_cacheable(decoded):
            return SMALL_MARK  # No later run need try again.
        return preview
    if not (wants_full or wants_small):
        return b""
    if decoded.volume:  # Its row's mask chooses the slice.
        return b""
    if job.is_mask and not job.is_shown and shrink_factor(decoded.width, decoded.height) > 1:
        return b""  # It was shrunk in the quick way, which loses thin lines.
    # A full preview that comes with the facts must be the very one that a second decode would give.
    is_same = decoded.fits_preview or min(decoded.width, decoded.height) >= LARGE_SIDE
    if wants_full and is_same:
        return _encoded(decoded, job, small=False)
    if wants_small:
        side = 0 if decoded.reduced is None else max(decoded.reduced.shape[:2])
        if is_same or side >= LEAST_SIDE:
            return _encoded(decoded, job, small=True)
    return b""


def _encoded(decoded: Decoded, job: Job, small: bool) -> bytes:
    content = encode_preview(decoded, job.is_mask, small)
    if not content:
        return b""
    return content + SMALL_MARK if small else content


def _has_extras(decoded: Decoded) -> bool:
    return bool(
        decoded.observed
        or decoded.level_sizes
        or decoded.mask_values
        or decoded.labels
        or decoded.volume
    )


def _extras(decoded: Decoded, preview: bytes, model_input: bytes) -> Extras:
    return Extras(
        observed=decoded.observed,
        level_sizes=np.array(decoded.level_sizes, "<u4").tobytes(),
        mask_values=decoded.mask_values.pack() if decoded.mask_values else b"",
        preview=preview,
        labels=decoded.labels,
        volume=decoded.volume,
        damage=decoded.damage.pack(),
        model_input=model_input,
    )
