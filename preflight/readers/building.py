"""The steps that all readers end with: from a table to a Dataset, by the user's options."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.columns import read_columns
from preflight.infer.paths.known import NOTHING_KNOWN, Known
from preflight.message import FilePath, Message, Option
from preflight.model.dataset import Dataset
from preflight.model.issues import Issue
from preflight.model.samples import Indices, Layout, PathColumn
from preflight.model.settings import kind_of_role
from preflight.model.table import Table
from preflight.model.vocabulary.files import case_of
from preflight.readers.label_files import LabelFiles, named_label_files, with_label_files
from preflight.readers.numbered import locate_numbered
from preflight.readers.protocol import Folder, Input
from preflight.readers.sample_list import SampleList
from preflight.readers.table_edits import TableEditor
from preflight.readers.table_writer import TableWriter
from preflight.readers.tables.columns import ColumnTable
from preflight.storage.locations import INSIDE, is_url

LISTING_COLUMNS = ["path", "label", "split"]
ARCHIVE_COLUMNS = ["store", "index", *LISTING_COLUMNS]


def from_table(
    kind: str,
    table: Table,
    at: Input,
    known: Known = NOTHING_KNOWN,
    label_files: LabelFiles | None = None,
) -> Dataset:
    """What neither the reader knows nor the user states is inferred."""
    if not len(table):
        raise PreflightError(
            "There are no rows in ", FilePath(table.name), ".", remedy="List the images in it."
        )
    table, layout = locate_numbered(table, known, at.options, at.storage)
    path_columns = frozenset(index for column in layout.path_columns for index in column.columns)
    samples, column_issues = read_columns(table, at.options, path_columns, known)
    has_objects = samples.objects is not None or known.has_objects or at.options.annotations
    has_other_labels = bool(samples.labels or has_objects)
    roles = [
        replace(column, is_only_label=column.kind != "image" and not has_other_labels)
        for column in layout.path_columns
    ]
    dataset = Dataset(
        kind,
        table,
        layout.root,
        roles,
        replace(samples, cases=_cases(layout)),
        [TableWriter(TableEditor(table, roles, samples), known.prefix)],
        issues=[*table.issues, *_ragged_rows(table), *layout.issues, *column_issues],
        notes=table.notes,
        inferred=[*layout.inferred, *_lenient_options(roles, known)],
    )
    if at.options.annotations:
        label_files = named_label_files(dataset, at.options.annotations, label_files, at.storage)
        dataset = replace(dataset, labels_from=at.options.annotations)
    return with_label_files(dataset, label_files) if label_files else dataset


def from_sample_list(
    kind: str,
    at: Input,
    folder: Folder,
    rows: SampleList,
    known: Known,
    label_files: LabelFiles | None = None,
) -> Dataset:
    images = rows.paths
    archives = [folder.archive] * len(images) if folder.archive else None
    cells = [images, rows.labels, rows.splits]
    table = listing_table(at, cells, archives, rows.partners | rows.others)
    partners = [
        _partner_column(name, list(map(folder.item, paths)), table.columns.index(name))
        for name, paths in rows.partners.items()
    ]
    # URLs are followed only once the user names their column.
    has_urls = any("://" in image and is_url(image) for image in images)
    image = "{path}"
    templates = {}
    if folder.archive:
        in_archive = "{store}" + INSIDE
        image = in_archive + image
        templates[ARCHIVE_COLUMNS.index("path")] = image
        for partner in partners:
            templates[partner.columns[0]] = in_archive + "{" + partner.name + "}"
    known = replace(
        known,
        root=folder.root,
        image=None if has_urls else image,
        prefix=folder.prefix,
        is_listing=True,
        templates=templates,
        partners=partners,
    )
    dataset = from_table(kind, table, at, known, label_files)
    is_whole_folder = at.folder is not None and dataset.root == folder.root
    return replace(dataset, folder_prefix=folder.prefix if is_whole_folder else None)


def _partner_column(name: str, paths: list[str], column: int) -> PathColumn:
    kind = kind_of_role(name)
    return PathColumn(name, kind, paths, (column,), inferred=True, optional=False, guessed=True)


def listing_table(
    at: Input,
    cells: Sequence[Sequence[str]],
    archives: Sequence[str] | None,
    further: Mapping[str, Sequence[str]] | None = None,
) -> ColumnTable:
    """A row for each image. One in an archive also has that archive and its position there."""
    names, cells = list(further or ()), [*cells, *(further or {}).values()]
    if archives is None:
        return ColumnTable(at.name, at.location, LISTING_COLUMNS + names, cells)
    counts: dict[str, int] = {}
    positions = []
    for archive in archives:
        positions.append(str(counts.setdefault(archive, 0)))
        counts[archive] += 1
    return ColumnTable(at.name, at.location, ARCHIVE_COLUMNS + names, [archives, positions, *cells])


def _ragged_rows(table: Table) -> Iterator[Issue]:
    message = Message(
        f"More cells than the {len(table.columns)} of the header.",
        remedy="Put quotes around cells that hold the separator.",
    )
    return (Issue("ragged-row", message, row) for row in table.ragged_rows.tolist())


def _cases(layout: Layout) -> Indices | None:
    paths, top = layout.path_columns[0].paths, os.path.basename(layout.root)
    if not any("_0000." in path for path in paths):
        return None
    numbers: dict[str, int] = {}
    cases = [numbers.setdefault(case_of(f"{top}/{path}"), len(numbers)) for path in paths]
    return np.array(cases) if len(numbers) < len(set(paths)) else None


def _lenient_options(roles: Sequence[PathColumn], known: Known) -> list[Option]:
    """A role that the user names is judged more strictly than one that was inferred."""
    lenient = []
    # No option is offered for a folder's own partners, so there is nothing to soften.
    partner_paths = [partner.paths for partner in known.partners]
    for role in roles:
        if role.paths in partner_paths:
            continue
        if role.optional and not role.is_only_label and not known.is_listing:
            lenient += [f"{role.name}=empty-path", f"{role.name}=size-mismatch"]
        elif role.guessed and role.kind == "mask" and not all(role.paths):
            lenient.append(f"{role.name}=empty-path")
    return [Option("warn", ",".join(lenient))] if lenient else []
