"""The check from start to end: read, scan, embed, judge, preview. Only this knows that order."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from preflight import fixing
from preflight.errors import PreflightError
from preflight.folds import check_foldable, make_folds
from preflight.message import Option
from preflight.model.dataset import Dataset
from preflight.model.repairs import Repaired
from preflight.model.result import Result
from preflight.model.review import Decision
from preflight.model.settings import Settings
from preflight.outputs import gallery, writing
from preflight.probing import Prober
from preflight.readers.decisions import match_decisions, read_decisions
from preflight.readers.folders.loader_habits import with_future_outputs
from preflight.readers.registry import read_dataset
from preflight.report import Report
from preflight.rules.engine import Verdict, judge
from preflight.rules.evidence import Evidence
from preflight.rules.registry import find_rule
from preflight.scanning import FileScan
from preflight.summarise import compose
from preflight.workers.backend import Backend
from preflight.workers.cache_file import cache_folder
from preflight.workers.catalogue_cache import CatalogueCache
from preflight.workers.launch import start_backend


class Scan(Protocol):
    """Has the workers gather the facts about a dataset: of its files, or of its Python samples."""

    dataset: Dataset  # Once it has run, with whatever the scan added.
    inputs: list[str]  # The files that were read, beside the items.
    manifest_item_count: int

    @property
    def paths(self) -> list[str]: ...

    @property
    def workers(self) -> int: ...

    @property
    def row_count(self) -> int | None:
        """Known once it has started, unless the dataset is a stream."""

    def started(self) -> AbstractContextManager[None]: ...

    def run(self, meanwhile: Callable[[], None], for_page: bool) -> Evidence: ...

    def with_previews(self, result: Result, for_page: bool) -> Result: ...

    def late_previews(self) -> Callable[[Result], Result] | None: ...


def run_pipeline(
    source: object,
    settings: Settings,
    backend: Backend,
    out: Path | None,
    inputs: Sequence[str],
    export: Path | None,
    started: float,
) -> Report:
    for name in settings.severities:
        find_rule(name)
    decisions = read_decisions(settings.reviewed, backend.storage.here())
    with closing(CatalogueCache(cache_folder(settings.cache))) as catalogues:
        backend.storage.lister = catalogues.catalogue
        dataset = read_dataset(source, settings, backend.storage, Prober(settings, backend))
        if out:
            dataset = with_future_outputs(dataset, out)
        scan = _scan_of(dataset, settings, backend)
    inputs = [*inputs, *settings.input_files, *scan.inputs]
    _refuse_what_cannot_be_written(scan, settings, inputs, out, export)

    def meanwhile() -> None:
        compose.versions(settings)
        if out:
            writing.warm_up()

    with scan.started():
        add_embeddings = _embedding_step(settings, scan)
        evidence = add_embeddings(scan.run(meanwhile, for_page=bool(out)))
        evidence = _reviewed(scan, evidence, decisions)
        verdict = judge(evidence)
        result = _result(scan, verdict, backend.available_bytes)
        plan = fixing.planner(scan.dataset, verdict)
        offer = fixing.offer(scan.dataset, verdict, plan)
        if out or not _is_command(settings):  # Or nobody can ask for a picture.
            result = scan.with_previews(result, for_page=bool(out))
    timed = result.summary.scan._replace(seconds=round(time.monotonic() - started, 2))
    result = replace(result, summary=replace(result.summary, scan=timed, fix=offer))

    def judge_again(repaired: Repaired) -> Result:
        again = judge(replace(evidence, repaired=repaired))
        return replace(_result(scan, again, backend.available_bytes), previews=result.previews)

    fixer = fixing.Fixer(verdict, plan, judge_again, _check_again)
    return Report(result, inputs, fixer, None if out else scan.late_previews())


def _is_command(settings: Settings) -> bool:
    return bool(settings.fail_on)


def _check_again(export: Path, settings: Settings) -> Result:
    with start_backend(settings) as backend:
        return run_pipeline(export, settings, backend, None, (), None, time.monotonic())._result


def _scan_of(dataset: Dataset, settings: Settings, backend: Backend) -> Scan:
    if dataset.python_source is None:
        return FileScan(dataset, settings, backend)
    from preflight.python_dataset import PythonScan  # Most runs need not wait for its imports.

    return PythonScan(dataset, settings, backend)


def _embedding_step(settings: Settings, scan: Scan) -> Callable[[Evidence], Evidence]:
    if settings.embed is None:
        return lambda evidence: evidence
    from preflight.embedding.step import prepare_embedding  # As above.

    return prepare_embedding(settings, scan.row_count)


def _refuse_what_cannot_be_written(
    scan: Scan, settings: Settings, inputs: Sequence[str], out: Path | None, export: Path | None
) -> None:
    """A scan may take hours, so this comes first."""
    dataset, is_sample = scan.dataset, bool(settings.sample)
    check_foldable(dataset.samples, settings)
    if out:
        folder = out / writing.SAMPLE_FOLDER if is_sample else out
        writing.check_writable(folder)
        cleaned, has_folds = dataset.cleaned_outputs(), bool(settings.folds)
        writing.check_inputs_safe(
            folder, cleaned, inputs, dataset.root, scan.paths, is_sample, has_folds
        )
    if export:
        from preflight.outputs.export.writing import check_exportable, refuse_sample

        refuse_sample(is_sample)
        check_exportable(export, dataset, scan.paths[: scan.manifest_item_count])
    needs_export = dataset.drops_objects_only_in_export and settings.drop == "object"
    # In Python, the export is asked for afterwards.
    if needs_export and _is_command(settings) and not export:
        raise PreflightError(
            Option("drop", "object"),
            " needs ",
            Option("export", "DIR"),
            " here. ",
            "Your label files are never rewritten, so the shortened ones go there.",
        )


def _reviewed(scan: Scan, evidence: Evidence, decisions: Sequence[Decision]) -> Evidence:
    review = match_decisions(
        decisions, scan.dataset.root, evidence.paths, evidence.facts, evidence.paths_outside_rows()
    )
    return replace(evidence, review=review)


def _result(scan: Scan, verdict: Verdict, available_bytes: int) -> Result:
    dataset, settings, facts = scan.dataset, verdict.evidence.settings, verdict.evidence.facts
    judged, folds = verdict.evidence, make_folds(verdict)
    return Result(
        dataset=dataset,
        samples=judged.samples,
        root=dataset.root,
        paths=judged.paths,
        manifest_item_count=scan.manifest_item_count,
        facts=facts,
        findings=verdict.findings,
        copy_clusters=verdict.copy_clusters,
        kept=judged.kept,
        kept_objects=judged.kept_objects,
        folds=folds,
        sampled=settings.sample is not None,
        shown_rows=gallery.draw_rows(judged.samples, judged.kept, settings.grid, settings.seed),
        seed=settings.seed,
        decisions=judged.review.standing,
        urgent_notes=verdict.urgent_notes,
        summary=compose.summarise(dataset, verdict, folds, scan.workers, available_bytes),
    )
