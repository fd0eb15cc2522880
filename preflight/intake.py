"""From the manifests and the settings to the work for the scan."""

import os
import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, cast

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.columns import read_columns, read_groups
from preflight.infer.paths.layout import locate_files
from preflight.infer.paths.refusals import NoFilesFound
from preflight.message import Option
from preflight.model.dataset import Dataset
from preflight.model.job import LoaderSpec
from preflight.model.samples import Flags, Indices, Layout, PathColumn, Role, Samples
from preflight.model.settings import Settings, for_role
from preflight.model.vocabulary import case_of, is_like_masks
from preflight.model.wording import redact
from preflight.readers.annotations.folder import Folder
from preflight.readers.companions import find_companions, unread_labels
from preflight.readers.named import Named
from preflight.readers.opening import open_dataset
from preflight.readers.stores import faults
from preflight.readers.stores.numbered import locate_numbered
from preflight.readers.stores.whole_shards import RecordRows, record_rows, unfold
from preflight.rules.evidence import Other
from preflight.storage.git import Git
from preflight.storage.item_table import ItemTable
from preflight.storage.locations import is_url, join, parent, store_of
from preflight.storage.staged import WithIgnoredFiles, unlisted_staged
from preflight.storage.storage import Storage
from preflight.storage.system_paths import absolute
from preflight.workers.pool import LABEL_REQUEST, PREVIEW_REQUESTS
from preflight.workers.protocol import Request, Setup

_PATHS_SHOWN = 3


@dataclass(frozen=True)
class Intake:
    dataset: Dataset
    flags: list[str]
    samples: Samples
    others: list[Other]
    table: ItemTable
    manifest_item_count: int
    setup: Setup
    inputs: list[str]  # The manifests' own paths, which no output may replace.
    git: Git | None
    listed_items: int  # Those of --against included. The rest are only staged.
    staged: dict[int, str]  # See Surroundings.
    records: tuple[RecordRows, Samples] | None = None  # Where its cells name whole shards.

    def require_files(self, missing: Collection[int]) -> None:
        """A wrong root is said once, not once for each row."""
        self._require(self.dataset.name, range(self.manifest_item_count), missing, "--image")
        for other in self.others:
            items = np.unique(other.items[other.items >= 0]).tolist()
            self._require(other.name, items, missing, "--against-image")

    def _require(self, name: str, items: Any, missing: Collection[int], flag: str) -> None:
        if not items:
            raise PreflightError(f"No row of {name} names a file: the cells for {flag} are blank.")
        if all(item in missing for item in items):
            paths = (join(self.table.root, self.table.paths[f]) for f in items[:_PATHS_SHOWN])
            tried = "".join(f"\n  {redact(path)[:300]}" for path in paths)
            raise PreflightError(
                f"None of the files that {name} names exists. Paths tried:{tried}\n"
                f"Point --root at their folder, or describe their paths with {flag}."
                + "".join(f"\n{note}" for note in self.dataset.notes)
            )


def take_in(source: Any, settings: Settings, storage: Storage) -> Intake:
    read = partial(open_dataset, encoding=settings.encoding, storage=storage.here())
    locate = partial(
        _locate_in_clone if settings.staged else locate_files,
        root=settings.root,
        storage=storage,
    )
    typed = {"image": settings.image, "mask": settings.mask, "target": settings.target}
    dataset = read(source, named=Named(settings.root, label=settings.label, **typed))
    dataset, layout = locate_numbered(dataset, typed, locate, storage)
    if settings.annotations:
        from preflight.readers.annotations.label_files import named_label_files

        dataset.annotations = named_label_files(dataset, settings.annotations, layout.root, storage)
    _check_roles(settings, layout)
    path_columns = frozenset(index for column in layout.path_columns for index in column.columns)
    checked = choose_rows(len(dataset), settings)

    table = ItemTable(layout.root)
    requests = _requests(settings, layout)
    layout, unfolded = unfold(layout, checked, storage)
    roles = tuple(
        _add_role(table, column, request, checked)
        for column, request in zip(layout.path_columns, requests, strict=True)
    )
    samples = read_columns(dataset, settings, Samples(roles, checked, path_columns))
    samples = replace(samples, cases=_cases(layout))
    if samples.labels is None and samples.objects is None and not dataset.annotations:
        roles = tuple(replace(role, is_only_label=role.kind == "mask") for role in roles)
        samples = replace(samples, roles=roles)
    _add_unread_labels(dataset, layout, storage)
    records = None
    if not dataset.recipe and not (unfolded and unfolded.has_shards):
        dataset.store_faults += faults.of_named_stores(table.root, table.paths, storage)
    if unfolded:
        record_items = list(map(table.add, unfolded.paths, requests))
        records = record_rows(dataset, samples, unfolded, record_items, settings)
    manifest_item_count = len(table.paths)
    others, locations = [], [dataset.location, *(join(layout.root, p) for p in dataset.used)]
    for other in map(
        partial(read, named=Named(settings.root, settings.against_image)), settings.against
    ):
        theirs = locate(other, image=settings.against_image, mask=(), target=())
        items = _add_images(table, theirs, requests[0])
        others.append(Other(other.name, items, _group_names(other, settings.group)))
        locations += [other.location, *(join(theirs.root, path) for path in other.used)]
        dataset.notes.extend(other.notes)
    git_flag = Option("git" if settings.git else "staged", True)
    git = Git(table.root, git_flag) if settings.git or settings.staged else None
    listed_items = len(table.paths)
    staged = _add_staged(table, git, roles, requests) if git and settings.staged else {}
    table.seal()

    setup = Setup(
        root=table.root,
        requests=(*cast(list[Request], table.requests), *PREVIEW_REQUESTS, LABEL_REQUEST),
        timeout=settings.timeout,
        memory_limit=settings.memory_limit,
        caching=bool(settings.cache),
        storage_options=settings.storage_options,
    )
    inputs = [location for location in locations if location and not is_url(location)]
    return Intake(
        dataset,
        [*(layout.flags or dataset.flags), *_lenient_flags(layout, roles)],
        samples,
        others,
        table,
        manifest_item_count,
        setup,
        inputs,
        git,
        listed_items,
        staged,
        records,
    )


def _cases(layout: Layout) -> Indices | None:
    paths, top = layout.path_columns[0].paths, os.path.basename(layout.root)
    if not any("_0000." in path for path in paths):
        return None
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(case_of(f"{top}/{path}"), len(numbers)) for path in paths])


def _add_unread_labels(dataset: Dataset, layout: Layout, storage: Storage) -> None:
    if dataset.expects_masks and len(layout.path_columns) == 1:
        dataset.issues.append(dataset.expects_masks)
    prefix = dataset.folder_prefix
    if prefix is None or layout.root != dataset.root:
        return
    folder = Folder(join(layout.root, prefix) if prefix else layout.root, storage.here())
    images = {path.removeprefix(prefix) for path in layout.path_columns[0].paths}
    others = chain(dataset.used, *(column.paths for column in layout.path_columns[1:]))
    used = images.union(path.removeprefix(prefix) for path in others)
    said = tuple(f"/{issue.path}" for issue in dataset.issues)
    for issue in unread_labels(find_companions(folder, folder.tree(), images, used), prefix):
        if not f"/{issue.path}".endswith(said):
            dataset.issues.append(issue)


def _lenient_flags(layout: Layout, roles: tuple[Role, ...]) -> list[str]:
    """A role that the user names is judged more strictly than one that was inferred."""
    lenient = []
    for column, role in zip(layout.path_columns, roles, strict=True):
        if role.optional and not role.is_only_label:
            lenient += [f"{role.name}=empty-path", f"{role.name}=size-mismatch"]
        elif role.guessed and not all(column.paths):
            lenient.append(f"{role.name}=empty-path")
    return ["--warn", ",".join(lenient)] if lenient else []


def _locate_in_clone(dataset: Dataset, root: str | None, storage: Storage, **roles: Any) -> Layout:
    """Where the disk shows no images, the paths as written hold if Git ignores them."""
    locate = partial(locate_files, dataset, root=root, **roles)
    base = root or parent(dataset.location or "")
    if is_url(base):
        return locate(storage=storage)
    base = absolute(os.path.expanduser(base))
    try:
        if os.path.lexists(store_of(base)):
            layout = locate(storage=storage)
            first = layout.path_columns[0]
            # For want of images, inference takes the masks for them.
            if not (first.inferred and is_like_masks(dataset.columns[first.columns[0]])):
                return layout
    except NoFilesFound:
        pass
    try:
        return locate(storage=WithIgnoredFiles(Git(base, Option("staged", True)), base))
    except NoFilesFound as error:
        advice = "If Git ignores the images, only such a template can tell which files to skip."
        raise PreflightError(f"{error}\n{advice}") from None


def _check_roles(settings: Settings, layout: Layout) -> None:
    """An expectation that applies to no file would pass without a word."""
    present = {name for column in layout.path_columns for name in (column.name, column.kind)}
    stated: dict[str, Collection[str]] = {
        "--size": settings.size,
        "--min-size": settings.min_size,
        "--max-size": settings.max_size,
        "--mode": settings.mode,
        "--loader": settings.loader,
        "--mask-values": ["mask"] if settings.mask_values else [],
        "--scale": ["target"] if settings.scale != 1 else [],
    }
    for flag, roles in stated.items():
        for role in roles:
            if role not in present:
                hint = f"Name those files with --{role.rstrip('0123456789')}."
                raise PreflightError(f"{flag} is about the {role}, but the rows have none. {hint}")


def choose_rows(count: int, settings: Settings) -> Flags:
    if settings.sample is None or settings.sample >= count:
        return np.ones(count, bool)
    checked = np.zeros(count, bool)
    checked[random.Random(settings.seed).sample(range(count), settings.sample)] = True
    return checked


def _requests(settings: Settings, layout: Layout) -> list[Request]:
    specs = {role: tuple(map(_loader_spec, loaders)) for role, loaders in settings.loader.items()}
    return [
        Request(column.kind == "mask", for_role(specs, column.name) or ())
        for column in layout.path_columns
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
            f"The loader {name} cannot be sent to the workers: {error}. "
            "Make what it needs inside the function."
        ) from error


def loader_name(loader: str | Callable[[str], object]) -> str:
    return loader if isinstance(loader, str) else getattr(loader, "__name__", type(loader).__name__)


def _add_role(table: ItemTable, column: PathColumn, request: Request, checked: Flags) -> Role:
    paths = column.paths
    if not checked.all():
        paths = [
            path if chosen else "" for path, chosen in zip(paths, checked.tolist(), strict=True)
        ]
    return Role(
        column.name,
        column.kind,
        table.add(paths, request),
        column.inferred,
        column.optional,
        column.guessed,
        column.misspellings,
    )


def _add_images(table: ItemTable, layout: Layout, request: Request) -> Indices:
    rebase = partial(join, layout.root) if layout.root != table.root else None
    images = [column for column in layout.path_columns if column.kind == "image"]
    return np.concatenate([table.add(column.paths, request, rebase) for column in images])


def _add_staged(
    table: ItemTable, git: Git, roles: tuple[Role, ...], requests: list[Request]
) -> dict[int, str]:
    listed = (
        (table.paths[item], index)
        for index, role in enumerate(roles)
        for item in np.unique(role.items[role.items >= 0]).tolist()
    )
    root, staged = os.path.realpath(table.root), {}
    for place, index in list(unlisted_staged(git, listed)):
        path = os.path.relpath(place, root) if os.path.isdir(root) else place
        staged[int(table.add([path], requests[index])[0])] = roles[index].name
    return staged


def _group_names(dataset: Dataset, column: str | None) -> frozenset[str] | None:
    try:
        groups = read_groups(dataset, column)
    except PreflightError:
        return None
    return frozenset(groups.names) if groups else None
