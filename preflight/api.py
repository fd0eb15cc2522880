"""The check from start to end. Only this module knows the order of the stages."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from preflight.items.folders import Store
from preflight.model.settings import Settings, parse_settings
from preflight.workers.backend import Backend, LocalBackend

if TYPE_CHECKING:
    import pandas as pd

    from preflight.intake import Intake
    from preflight.model.facts import Facts
    from preflight.model.result import Result
    from preflight.model.surroundings import Surroundings
    from preflight.report import Report
    from preflight.workers.pool import Pool

    _Manifest = str | os.PathLike[str] | pd.DataFrame
    _Texts = str | Sequence[str]
    _Size = str | Sequence[int]
    _Sizes = _Size | Sequence[_Size] | Mapping[str, _Size]
    _Loader = str | Callable[[str], object]


def check(
    manifest: _Manifest,
    *,
    root: str | os.PathLike[str] | None = None,
    image: _Texts | None = None,
    mask: _Texts | None = None,
    target: _Texts | None = None,
    scale: float | str = 1,
    size: _Sizes | None = None,
    min_size: _Sizes | None = None,
    max_size: _Sizes | None = None,
    mode: _Texts | Mapping[str, _Texts] | None = None,
    mask_values: str | Iterable[int | str] | None = None,
    loader: _Loader | Sequence[_Loader] | Mapping[str, _Loader] | None = None,
    label: str | None = None,
    split: str | None = None,
    group: str | None = None,
    against: _Manifest | Sequence[_Manifest] | None = None,
    against_image: _Texts | None = None,
    batch_size: int | str | None = None,
    error: _Texts | None = None,
    warn: _Texts | None = None,
    ignore: _Texts | None = None,
    grid: int | str = 64,
    seed: int | str = 0,
    sample: int | str | None = None,
    workers: int | str | None = None,
    timeout: float | str = 60,
    memory_limit: int | str | None = None,
    cache: bool | str | os.PathLike[str] = True,
    scheduler: Any = None,
    storage_options: Mapping[str, Any] | _Texts | None = None,
    git: bool = False,
    encoding: str | None = None,
    progress: bool = True,
) -> Report:
    """Check every file that a manifest names, and return the report. No output is written.

    The manifest is a file, a URL, a folder of images or a DataFrame. Each option takes the text of
    the flag with the same name (see `preflight check --help`) or the natural Python value, and a
    list where the flag repeats. Bad data gives findings; bad usage raises PreflightError.

        report = preflight.check("train.csv", image="images/{id}.jpg", size=(640, 480))
        report.cleaned
    """
    options = dict(locals())
    return run(options.pop("manifest"), parse_settings(options))


def run(
    source: _Manifest, settings: Settings, out: Path | None = None, inputs: Sequence[str] = ()
) -> Report:
    """With `out`, refuse before the scan a folder that Report.write would refuse after it."""
    started = time.monotonic()
    with start_backend(settings) as backend:
        # The workers are starting meanwhile, so the heavy imports wait until here.
        from preflight.intake import take_in
        from preflight.outputs import gallery, writing
        from preflight.rules.registry import find_rule
        from preflight.workers.cache import Cache, cache_folder
        from preflight.workers.pool import Pool

        for name in settings.severities:
            find_rule(name)
        intake = take_in(source, settings, backend.store)
        table, inputs = intake.table, [*inputs, *intake.inputs]
        if out:
            final = out / writing.SAMPLE_FOLDER if settings.sample else out
            writing.check_writable(final)
            writing.check_inputs_safe(
                final, intake.manifest.suffix, inputs, table.root, table.paths
            )
        with closing(Cache(cache_folder(settings.cache), intake.setup)) as cache:
            pool = Pool(backend, intake.setup, table, cache)
            facts, surroundings = _gather_facts(intake, settings, pool, backend.store, bool(out))
            result = _judge(
                intake, settings, facts, surroundings, pool.workers, backend.available_bytes
            )
            previews = pool.previews(gallery.items_to_preview(result), facts)

    from preflight.report import Report

    result.summary["scan"]["seconds"] = round(time.monotonic() - started, 2)
    return Report(replace(result, previews=previews), inputs)


def _gather_facts(
    intake: Intake, settings: Settings, pool: Pool, store: Store, writes: bool
) -> tuple[Facts, Surroundings]:
    from preflight.items.folder_survey import survey
    from preflight.items.git import Repository
    from preflight.outputs.gallery import likely_sample
    from preflight.outputs.progress import Progress

    table = intake.table
    repository = Repository(table.root) if settings.git else None
    surveyed = []

    def meanwhile() -> None:
        """What needs no facts is done beside the scan, since after it the workers' cores idle."""
        surveyed.append(survey(table.root, table.paths, intake.own_items, store))
        from preflight import report  # noqa: F401
        from preflight.summarise import compose

        compose.versions(intake)
        if writes:
            from preflight.outputs.grid import sheet  # noqa: F401
            from preflight.outputs.page import html

            html.compile_page()

    labels = intake.columns.labels
    shown = likely_sample(intake.roles, intake.checked, labels, settings.grid, settings.seed)
    with closing(Progress(len(table.paths), settings.progress)) as progress:
        facts = pool.scan(progress.update, shown, meanwhile)
    missing = facts.observed.get("missing-file", {})
    intake.require_files(missing)
    (surroundings,) = surveyed
    if repository:
        present = (item for item in range(intake.own_items) if item not in missing)
        surroundings.untracked, surroundings.outside_git = repository.untracked(
            table.paths, present
        )
    return facts, surroundings


def _judge(
    intake: Intake,
    settings: Settings,
    facts: Facts,
    surroundings: Surroundings,
    workers: int,
    available_bytes: int,
) -> Result:
    from preflight.model.result import Result
    from preflight.rules.engine import judge
    from preflight.rules.evidence import Evidence
    from preflight.summarise.compose import summarise

    data = Evidence(
        roles=intake.roles,
        paths=intake.table.paths,
        facts=facts,
        kept=intake.checked,
        settings=settings,
        columns=intake.columns,
        others=intake.others,
        surroundings=surroundings,
        manifest=intake.manifest,
    )
    judgement = judge(data)
    return Result(
        manifest=intake.manifest,
        root=intake.table.root,
        roles=intake.roles,
        path_columns=intake.path_columns,
        paths=data.paths,
        own_items=intake.own_items,
        facts=facts,
        findings=judgement.findings,
        copy_clusters=data.clusters.same_picture[:-1],
        checked=data.checked,
        kept=data.kept,
        sampled=settings.sample is not None,
        labels=intake.columns.labels,
        splits=intake.columns.splits,
        grid_size=settings.grid,
        seed=settings.seed,
        summary=summarise(intake, data, judgement, workers, available_bytes),
    )


def start_backend(settings: Settings) -> Backend:
    if settings.scheduler is None:
        return LocalBackend(settings.workers, Store(settings.storage_options))
    from preflight.workers.cluster.dask_backend import DaskBackend

    return DaskBackend(
        settings.scheduler, settings.workers, settings.timeout, settings.storage_options
    )
