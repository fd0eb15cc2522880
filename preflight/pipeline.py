"""The check from start to end. Only this module knows the order of the stages."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from preflight.errors import PreflightError
from preflight.intake import Intake, take_in
from preflight.model.facts import Facts
from preflight.model.observations import Observation
from preflight.model.python_dataset import NO_FILES, is_python_dataset
from preflight.model.result import Result
from preflight.model.review import Review
from preflight.model.settings import Settings
from preflight.model.surroundings import Surroundings
from preflight.model.volumes import shown_slices
from preflight.outputs import gallery, writing
from preflight.outputs.progress import progress_bar
from preflight.previews import with_late_previews, with_previews
from preflight.readers.decisions import match_decisions, paths_outside_rows, read_decisions
from preflight.report import Report
from preflight.rules.engine import judge
from preflight.rules.evidence import Evidence
from preflight.rules.registry import find_rule
from preflight.rules.whole_shards import judge_records
from preflight.storage.folder_survey import survey
from preflight.storage.storage import Storage
from preflight.summarise import compose
from preflight.workers.backend import Backend
from preflight.workers.cache import Cache, cache_folder
from preflight.workers.catalogue_cache import CatalogueCache
from preflight.workers.pool import Pool


def run_stages(
    source: Any,
    settings: Settings,
    backend: Backend,
    out: Path | None,
    inputs: Sequence[str],
    export: Path | None,
    started: float,
) -> Report:
    for name in settings.severities:
        find_rule(name)
    inputs = [*inputs, *settings.input_files]
    if is_python_dataset(source):
        return Report(
            _timed(_check_own_dataset(source, settings, backend, out, export), started),
            inputs,
            None,
        )
    if settings.repeat > 1:
        raise PreflightError("--repeat is for your own dataset, and this is a manifest.")
    decisions = read_decisions(settings.reviewed, backend.storage.here())
    with closing(CatalogueCache(cache_folder(settings.cache))) as catalogues:
        backend.storage.lister = catalogues.catalogue
        intake = take_in(source, settings, backend.storage)
    table, inputs = intake.table, [*inputs, *intake.inputs]
    if out:
        final = out / writing.SAMPLE_FOLDER if settings.sample else out
        writing.check_writable(final)
        writing.check_inputs_safe(
            final,
            intake.dataset.cleaned_outputs(),
            inputs,
            table.root,
            table.paths,
            bool(settings.sample),
        )
    _check_drop(intake, settings, export)
    if export:
        from preflight.outputs.export.writing import check_exportable, refuse_sample

        refuse_sample(bool(settings.sample))

        check_exportable(
            export,
            intake.dataset,
            intake.samples,
            table.root,
            table.paths[: intake.manifest_item_count],
        )
    with closing(Cache(cache_folder(settings.cache), intake.setup)) as cache:
        pool = Pool(backend, intake.setup, table, cache)
        intake = _with_objects(intake, settings, pool)
        facts, surroundings = _gather_facts(intake, settings, pool, backend.storage, bool(out))
        other_paths = paths_outside_rows(intake.dataset, intake.samples, surroundings)
        review = match_decisions(decisions, table.root, table.paths, facts, other_paths)
        result = _judge(
            intake, settings, facts, surroundings, review, pool.workers, backend.available_bytes
        )
        result = with_previews(result, pool, for_page=bool(out))
    late = partial(with_late_previews, settings=settings, setup=intake.setup, table=table)
    return Report(_timed(result, started), inputs, None if out else late)


def _timed(result: Result, started: float) -> Result:
    scan = replace(result.summary.scan, seconds=round(time.monotonic() - started, 2))
    return replace(result, summary=replace(result.summary, scan=scan))


def _check_own_dataset(
    source: object, settings: Settings, backend: Backend, out: Path | None, export: Path | None
) -> Result:
    from preflight import python_dataset as own_dataset

    if export:
        raise PreflightError(NO_FILES)
    decisions = read_decisions(settings.reviewed, backend.storage.here())
    if out:
        writing.check_writable(out / writing.SAMPLE_FOLDER if settings.sample else out)
    with own_dataset.start(source, settings, backend) as run:
        intake, facts = run.scan()
        review = match_decisions(decisions, intake.table.root, intake.table.paths, facts, [])
        workers, available = run.pool.workers, backend.available_bytes
        result = _judge(intake, run.settings, facts, Surroundings(), review, workers, available)
        return run.illustrated(result)


def _check_drop(intake: Intake, settings: Settings, export: Path | None) -> None:
    annotations = intake.dataset.annotations
    is_command = bool(settings.fail_on)  # In Python, the export is asked for afterwards.
    needs_export = annotations and annotations.needs_export_to_drop and settings.drop == "object"
    if needs_export and is_command and not export:
        raise PreflightError(
            "--drop object needs --export DIR here. Your label files are never rewritten, "
            "so the shortened ones go there."
        )


def _with_objects(intake: Intake, settings: Settings, pool: Pool) -> Intake:
    def scan(paths: list[str]) -> Facts:
        with progress_bar(len(paths), settings.progress) as on_progress:
            return pool.scan_labels(paths, on_progress)

    if not (annotations := intake.dataset.annotations):
        return intake
    objects = annotations.objects(intake.samples.checked, scan)
    return replace(intake, samples=replace(intake.samples, objects=objects))


def _gather_facts(
    intake: Intake, settings: Settings, pool: Pool, storage: Storage, writes: bool
) -> tuple[Facts, Surroundings]:
    table = intake.table
    listed = table.paths[: intake.listed_items] if intake.staged else table.paths
    surveyed = []

    def meanwhile() -> None:
        """What needs no facts is done beside the scan, since after it the workers' cores idle."""
        surveyed.append(survey(table.root, listed, intake.manifest_item_count, storage))
        storage.forget()
        compose.versions(intake)
        if writes:
            writing.warm_up()

    shown = gallery.likely_sample(intake.samples, settings.grid, settings.seed)
    with progress_bar(len(table.paths), settings.progress) as on_progress:
        facts = pool.scan(on_progress, shown, meanwhile, for_page=writes)
    facts.shown_slices = shown_slices(intake.samples.roles, facts)
    missing = facts.observed.get(Observation.MISSING_FILE, {})
    (surroundings,) = surveyed
    surroundings.staged = intake.staged
    if intake.git and settings.git:
        present = (item for item in range(intake.manifest_item_count) if item not in missing)
        surroundings.untracked, surroundings.outside_git = intake.git.untracked(
            table.paths, present
        )
    if intake.git and settings.staged:
        skipped = intake.git.absent_and_ignored(table.paths, missing)
        # Under a pattern such as *.jpg, a wrong root would skip every file.
        is_astray = len(skipped) == intake.manifest_item_count and intake.git.tracks_namesakes(
            table.paths
        )
        surroundings.skipped = [] if is_astray else skipped
        for item in surroundings.skipped:
            del missing[item]
    intake.require_files(missing)
    return facts, surroundings


def _judge(
    intake: Intake,
    settings: Settings,
    facts: Facts,
    surroundings: Surroundings,
    review: Review,
    workers: int,
    available_bytes: int,
) -> Result:
    samples, paths = intake.samples, intake.table.paths
    data = Evidence(
        samples, paths, facts, settings, intake.others, surroundings, intake.dataset, review
    )
    judgement = judge_records(data, *intake.records) if intake.records else judge(data)
    return Result(
        dataset=intake.dataset,
        samples=data.samples,
        root=intake.table.root,
        paths=paths,
        manifest_item_count=intake.manifest_item_count,
        facts=facts,
        findings=judgement.findings,
        copy_clusters=data.clusters.same_picture[:-1],
        kept=data.kept,
        kept_objects=data.kept_objects,
        sampled=settings.sample is not None,
        shown_rows=gallery.draw_rows(samples, data.kept, settings.grid, settings.seed),
        seed=settings.seed,
        decisions=review.standing,
        urgent_notes=judgement.urgent_notes,
        summary=compose.summarise(intake, data, judgement, workers, available_bytes),
    )
