"""From a dataset of files to the evidence about it: list the distinct items, and scan them."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.columns import read_groups
from preflight.message import FilePath, Foreign, Message, Option, Piece
from preflight.model.dataset import Dataset
from preflight.model.directory_scan import GitStatus
from preflight.model.facts import Facts
from preflight.model.issues import UNREAD_DATA, Issue
from preflight.model.job import LoaderSpec
from preflight.model.observations import REMARKS, Observation
from preflight.model.result import Result
from preflight.model.samples import Flags, PathColumn, Role, choose_rows
from preflight.model.settings import Settings, for_role, kind_of_role, loader_name
from preflight.model.volumes import shown_slices
from preflight.model.wording import redact
from preflight.outputs.progress import progress_bar
from preflight.previews import likely_shown, with_late_previews, with_previews
from preflight.probing import Prober
from preflight.readers.registry import read_dataset
from preflight.readers.stores import faults
from preflight.readers.stores.whole_shards import records_of, unfold
from preflight.rules.evidence import Evidence, OtherManifest
from preflight.storage.folder_survey import survey
from preflight.storage.git import Git
from preflight.storage.item_table import ItemTable
from preflight.storage.locations import INSIDE, is_url, join
from preflight.storage.staged import unlisted_staged
from preflight.workers.backend import Backend
from preflight.workers.cache import Cache
from preflight.workers.cache_file import cache_folder
from preflight.workers.pool import PLAIN_REQUESTS, Pool, setup_for
from preflight.workers.protocol import Request

_PATHS_SHOWN = 3
_FAILURES = frozenset(Observation) - REMARKS - {Observation.LOADER_ONLY}


class FileScan:
    """The items are those of the dataset, then those of --against, then the staged ones."""

    def __init__(self, dataset: Dataset, settings: Settings, backend: Backend) -> None:
        if settings.model is not None:
            raise PreflightError(
                Option("model"), " is for your own dataset, and this is a manifest."
            )
        if settings.repeat > 1:
            raise PreflightError(
                Option("repeat"), " is for your own dataset, and this is a manifest."
            )
        _refuse_absent_roles(settings, dataset.path_columns)
        self.dataset, self._settings, self._backend = dataset, settings, backend
        self._items = ItemTable(dataset.root, PLAIN_REQUESTS)
        self._requests = _requests(settings, dataset.path_columns)
        self._issues = list(dataset.issues)
        self._add_rows()
        self.manifest_item_count = len(self._items.paths)

        self.inputs = _inputs(dataset)
        self._others = list(map(self._add_other_manifest, settings.against))
        self._listed_count = len(self._items.paths)
        self._git = None
        if settings.git or settings.staged:
            self._git = Git(dataset.root, Option("git" if settings.git else "staged", True))
        self._staged = self._add_staged(self._git) if self._git and settings.staged else {}
        self._items.seal()
        self._setup = setup_for(self._items, settings)

    @property
    def paths(self) -> list[str]:
        return self._items.paths

    @property
    def workers(self) -> int:
        return self._pool.workers

    @property
    def row_count(self) -> int:
        return len(self.dataset.table)

    def _add_rows(self) -> None:
        dataset, items, storage = self.dataset, self._items, self._backend.storage
        checked = choose_rows(len(dataset.table), self._settings.sample, self._settings.seed)
        columns, unfolded = unfold(dataset, checked, storage)
        roles = [
            Role.of(column, items.add(_checked_paths(column, checked), request))
            for column, request in zip(columns, self._requests, strict=True)
        ]
        self._samples = replace(dataset.samples, roles=tuple(roles), checked=checked)
        if not dataset.recipe and not (unfolded and unfolded.has_shards):
            self._issues += faults.of_named_stores(dataset.root, items.paths, storage)
        self._unfolded = unfolded
        self._record_items = (
            list(map(items.add, unfolded.paths, self._requests)) if unfolded else []
        )

    def _add_other_manifest(self, source: object) -> OtherManifest:
        settings = self._settings
        options = Settings(
            root=settings.root,
            image=settings.against_image,
            encoding=settings.encoding,
            staged=settings.staged,
        )
        other = read_dataset(
            source, options, self._backend.storage, Prober(settings, self._backend)
        )
        if not other.path_columns:
            raise PreflightError(Option("against"), " takes a manifest, a folder or a DataFrame.")
        rebase = partial(join, other.root) if other.root != self.dataset.root else None
        _, unfolded = unfold(other, np.ones(len(other.table), bool), self._backend.storage)
        paths = unfolded.paths if unfolded else [column.paths for column in other.path_columns]
        items = [
            self._items.add(pictures, self._requests[0], rebase)
            for column, pictures in zip(other.path_columns, paths, strict=True)
            if column.kind == "image"
        ]
        self.inputs += _inputs(other)
        self.dataset = replace(self.dataset, notes=[*self.dataset.notes, *other.table.notes])
        # These are about whole shards, which give no rows or not all of their records.
        of_shards = [issue for issue in other.issues if issue.row < 0]
        if unfolded:
            of_shards += [issue for issue in unfolded.issues if INSIDE not in issue.path]
        for issue in of_shards:
            if issue.rule in _FAILURES:
                message = Message("It belongs to ", FilePath(other.name), ". ", issue.message)
                self._issues.append(Issue(UNREAD_DATA, message, path=issue.path))
        return OtherManifest(other.name, np.concatenate(items), _group_names(other, settings.group))

    def _add_staged(self, git: Git) -> dict[int, str]:
        """Add the staged images that no row lists. Each gets the role of the files beside it."""
        roles = self._samples.roles
        listed = (
            (self.paths[item], index)
            for index, role in enumerate(roles)
            for item in np.unique(role.items[role.items >= 0]).tolist()
        )
        root, staged = os.path.realpath(self.dataset.root), {}
        for place, index in list(unlisted_staged(git, listed)):
            path = os.path.relpath(place, root) if os.path.isdir(root) else place
            staged[int(self._items.add([path], self._requests[index])[0])] = roles[index].name
        return staged

    @contextmanager
    def started(self) -> Iterator[None]:
        with closing(Cache(cache_folder(self._settings.cache), self._setup)) as cache:
            self._pool = Pool(self._backend, self._setup, self._items, cache)
            yield

    def run(self, meanwhile: Callable[[], None], for_page: bool) -> Evidence:
        """Scan every item, and call `meanwhile` during the scan so that no core waits for it."""
        settings, storage, samples = self._settings, self._backend.storage, self._samples
        if self.dataset.label_source:
            objects = self.dataset.label_source.objects(samples.checked, self._scan_labels)
            samples = replace(samples, objects=objects)
        listed = self.paths[: self._listed_count] if self._staged else self.paths
        if self.dataset.set_aside:
            listed = [*listed, *self.dataset.set_aside]
        surveys = []

        def beside_the_scan() -> None:
            surveys.append(survey(self.dataset.root, listed, self.manifest_item_count, storage))
            storage.forget()
            meanwhile()

        shown = likely_shown(samples, settings, for_page)
        with progress_bar(len(self.paths), settings.progress) as on_progress:
            facts = self._pool.scan(on_progress, shown, beside_the_scan)
        facts.shown_slices = shown_slices(samples.roles, facts)
        (directories,) = surveys
        missing = facts.observed.get(Observation.MISSING_FILE, {})
        git_status = self._ask_git(self._git, missing) if self._git else GitStatus()
        self._require_files(missing)
        issues = [*self._issues, *self._staged_issues(facts)]
        table, records = self.dataset.table, None
        if self._unfolded:
            records = records_of(table, samples, issues, self._unfolded, self._record_items)
        return Evidence(
            samples,
            self.paths,
            facts,
            table,
            settings,
            others=self._others,
            directories=directories,
            git=git_status,
            issues=issues,
            records=records,
        )

    def with_previews(self, result: Result, for_page: bool) -> Result:
        return with_previews(result, self._pool, for_page)

    def late_previews(self) -> Callable[[Result], Result] | None:
        """What adds the page's pictures once the workers have gone."""
        return partial(
            with_late_previews, settings=self._settings, setup=self._setup, table=self._items
        )

    def _scan_labels(self, paths: list[str]) -> Facts:
        with progress_bar(len(paths), self._settings.progress) as on_progress:
            return self._pool.scan_labels(paths, on_progress)

    def _ask_git(self, git: Git, missing: dict[int, Message]) -> GitStatus:
        """With --staged, absent files that Git ignores are skipped, and no longer missing."""
        status, count = GitStatus(), self.manifest_item_count
        if self._settings.git:
            present = (item for item in range(count) if item not in missing)
            status.untracked, status.outside_git = git.untracked(self.paths, present)
        if self._settings.staged:
            skipped = git.absent_and_ignored(self.paths, missing)
            # Under a pattern such as *.jpg, a wrong root would skip every file.
            if len(skipped) < count or not git.tracks_namesakes(self.paths):
                status.skipped = skipped
            for item in status.skipped:
                del missing[item]
        return status

    def _staged_issues(self, facts: Facts) -> Iterator[Issue]:
        """A staged image in no row must decode. Nothing else is expected of it."""
        for item, role in self._staged.items():
            for observation, messages in facts.observed.items():
                if observation in _FAILURES and item in messages:
                    message = Message("Staged, in no checked row. ", messages[item])
                    yield Issue(observation.value, message, path=self.paths[item], role=role)

    def _require_files(self, missing: Collection[int]) -> None:
        """A wrong root is said once, and not once for each row."""
        self._require(self.dataset.name, range(self.manifest_item_count), missing, Option("image"))
        for other in self._others:
            items = np.unique(other.items[other.items >= 0]).tolist()
            self._require(other.name, items, missing, Option("against_image"))

    def _require(
        self, name: str, items: Sequence[int], missing: Collection[int], option: Option
    ) -> None:
        if not items:
            raise PreflightError(
                "No row of ", FilePath(name), " names a file: the cells for ", option, " are blank."
            )
        if not all(item in missing for item in items):
            return
        lines: list[Piece] = []
        for item in items[:_PATHS_SHOWN]:
            lines += ["\n  ", FilePath(redact(join(self.dataset.root, self.paths[item]))[:300])]
        lines += ["\nPoint ", Option("root"), " at their folder, or describe their paths with "]
        lines += [option, "."]
        for note in self.dataset.notes:
            lines += ["\n", Message.of(note).whole()]
        raise PreflightError(
            "None of the files that ", FilePath(name), " names exists. Paths tried:", *lines
        )


def _inputs(dataset: Dataset) -> list[str]:
    """The files that were read for a dataset, beside its items. No output may replace them."""
    locations = [dataset.table.location, *(join(dataset.root, path) for path in dataset.used)]
    return [location for location in locations if location and not is_url(location)]


def _checked_paths(column: PathColumn, checked: Flags) -> Sequence[str]:
    if checked.all():
        return column.paths
    rows = zip(column.paths, checked.tolist(), strict=True)
    return [path if is_checked else "" for path, is_checked in rows]


def _refuse_absent_roles(settings: Settings, columns: Sequence[PathColumn]) -> None:
    """Refuse an option about a role that no row has, since it would pass without a word."""
    present = {name for column in columns for name in (column.name, column.kind)}
    for option, role in settings.expected_roles():
        if role not in present:
            raise PreflightError(
                Option(option),
                f" is about the {role}, but the rows have none.",
                remedy=["Name those files with ", Option(kind_of_role(role)), "."],
            )


def _requests(settings: Settings, columns: Sequence[PathColumn]) -> list[Request]:
    specs = {role: tuple(map(_loader_spec, loaders)) for role, loaders in settings.loader.items()}
    return [
        Request(
            each.kind == "mask",
            for_role(specs, each.name) or (),
            # A file must be one item in all these roles, as it is without a model.
            for_model=each.kind != "mask" and bool(settings.embed_model),
        )
        for each in columns
    ]


def _loader_spec(loader: str | Callable[[str], object]) -> LoaderSpec:
    if isinstance(loader, str):
        return LoaderSpec(loader)
    import cloudpickle

    name = loader_name(loader)
    try:
        return LoaderSpec(name, cloudpickle.dumps(loader))
    except Exception as error:  # Pickling runs the user's own code, which may raise anything.
        raise PreflightError(
            f"The loader {name} cannot be sent to the workers: ",
            Foreign(str(error)),
            ".",
            remedy="Make what it needs inside the function.",
        ) from error


def _group_names(dataset: Dataset, column: str | None) -> frozenset[str] | None:
    try:
        groups = read_groups(dataset.table, column)
    except PreflightError:
        return None
    return frozenset(groups.names) if groups else None
