"""Where a folder shows no labels at first, more is made of its tables and text files."""

from collections import Counter
from dataclasses import replace

from preflight.infer.by_name import ImagesByName
from preflight.infer.object_columns import spell_columns
from preflight.model.dataset import Dataset
from preflight.readers.companions import Companions
from preflight.readers.folders.numbered_lines import read_numbered_lines
from preflight.readers.folders.other_columns import OtherColumns
from preflight.readers.folders.points import with_points
from preflight.readers.folders.sidecars import read_sidecars
from preflight.readers.folders.tables import FolderTable, read_table
from preflight.readers.protocol import Folder, Input
from preflight.readers.sample_list import SampleList

_FEWEST_TEXTS, _ROWS_OF_A_CLASS = 50, 5


def second_look(
    at: Input, folder: Folder, rows: SampleList, companions: Companions, tables: list[FolderTable]
) -> list[FolderTable]:
    if any(rows.labels):
        return tables
    if not (tables or rows.partners):
        read = read_sidecars if companions.sidecars else read_numbered_lines
        tables = read(at, folder, companions, rows.paths)
    tables = _with_texts(at, tables)
    # A table that names the masks too is the set's manifest, and no mere description.
    if not rows.partners or any(table.partners for table in tables):
        tables = _with_classes_and_points(at, folder, rows, companions, tables)
    return [table for table in tables if table.is_understood]


def _with_classes_and_points(
    at: Input, folder: Folder, rows: SampleList, companions: Companions, tables: list[FolderTable]
) -> list[FolderTable]:
    if not any(table.dataset.samples.labels for table in tables):
        tables = [_with_likely_classes(at, folder, table, companions.images) for table in tables]
    if any(table.dataset.samples.objects for table in tables):
        return tables
    return with_points(tables, set(rows.paths), at.pixels)


def _with_likely_classes(
    at: Input, folder: Folder, table: FolderTable, images: ImagesByName
) -> FolderTable:
    """Beside other labels, such a column may only name a file's source."""
    columns = table.other_columns
    if len(columns.unexplained) != 1 or not columns.like_classes or at.options.label:
        return table
    cells = table.dataset.table
    label = spell_columns(cells, tuple(columns.like_classes))
    stated = replace(at, options=replace(at.options, label=label))
    again = read_table(stated, folder, table.path, cells, images)
    if again is None:
        return table
    return replace(table, dataset=again.dataset, other_columns=again.other_columns)


def _has_file_and_one_more(dataset: Dataset) -> bool:
    return len(dataset.table.columns) == 2 and list(dataset.samples.path_columns) == [0]


def _with_texts(at: Input, tables: list[FolderTable]) -> list[FolderTable]:
    """The words in pictures of text repeat now and then, and are no classes for that."""
    lists = [each for each in tables if _has_file_and_one_more(each.dataset)]
    with_classes = [each for each in lists if each.dataset.samples.labels]
    if at.options.label or not with_classes:
        return tables
    counts = Counter(cell for each in lists for cell in each.dataset.table.column(1))
    are_rare = len(counts) > _FEWEST_TEXTS and counts.total() < _ROWS_OF_A_CLASS * len(counts)
    if not (are_rare and at.pixels.are_strips(with_classes[0].images)):
        return tables

    def without_classes(table: FolderTable) -> FolderTable:
        dataset = replace(table.dataset, samples=replace(table.dataset.samples, labels=None))
        return replace(table, dataset=dataset, other_columns=OtherColumns(caption=1))

    return [without_classes(each) if each in with_classes else each for each in tables]
