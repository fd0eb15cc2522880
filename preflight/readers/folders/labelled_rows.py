"""The rows of a folder once its tables are read, without the pictures that are no part of it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, compress

from preflight.infer.file_names import (
    classes_in_names,
    texts_in_names,
    with_classes_of_names,
)
from preflight.infer.outsiders import among_code, find_outsiders
from preflight.infer.pixels import Pixels
from preflight.infer.split_folders import with_training_split
from preflight.readers.companions import Companions, find_companions
from preflight.readers.folders.captions import CAPTION
from preflight.readers.folders.folds import without_later_folds
from preflight.readers.folders.image_tree import ImageTree
from preflight.readers.folders.second_look import second_look
from preflight.readers.folders.table_labels import TableLabels, apply_tables
from preflight.readers.folders.tables import read_tables
from preflight.readers.protocol import Folder, Input
from preflight.readers.sample_list import SampleList
from preflight.storage.file_index import folder_of


@dataclass
class LabelledRows:
    tree: ImageTree
    rows: SampleList
    labels: TableLabels = field(default_factory=TableLabels)
    outsiders: list[str] = field(default_factory=list)
    has_classes_in_names: bool = False
    has_text_in_names: bool = False


def labelled_rows(at: Input, folder: Folder, tree: ImageTree) -> LabelledRows:
    rows, pictures = tree.rows(), set(at.pictures)
    companions = find_companions(folder.index, at.files, rows.paths, pictures)
    tables = without_later_folds(read_tables(at, folder, companions))
    tables = second_look(at, folder, rows, companions, tables)
    labels = apply_tables(rows, tables, pictures)
    outsiders = _outsiders(at, tree, rows, labels, companions)
    if outsiders:  # Without them, other folders may be the classes.
        tree = ImageTree(at, folder, outsiders)
        rows = tree.rows()
        labels = apply_tables(rows, tables, pictures)
    tops = list(map(folder_of, rows.paths))
    labelled = set(compress(tops, _label_counts(rows, labels, companions)))
    homes = {top: tree.home_of(top) for top in labelled}
    rows.splits = with_training_split(rows.splits, list(map(homes.get, tops)))
    found = LabelledRows(tree, rows, labels, sorted(outsiders))
    if not (labelled or companions.unnamed):
        _read_names(found, at.pixels)
    elif not labels.sources:
        rows.labels = with_classes_of_names(rows.paths, rows.labels, rows.splits)
    return found


def _read_names(found: LabelledRows, pixels: Pixels) -> None:
    rows = found.rows
    classes = classes_in_names(rows.paths, rows.splits)
    if classes:
        rows.labels, found.has_classes_in_names = classes, True
        return
    texts = texts_in_names(rows.paths, pixels)
    if any(texts):
        rows.others[CAPTION], found.has_text_in_names = texts, True


def _label_counts(rows: SampleList, labels: TableLabels, companions: Companions) -> list[int]:
    """Per row, how many classes, partners, label files and tables it has."""
    listed_in = (set(table.images) for table in labels.tables)
    files = Counter(chain(*companions.sidecars.values(), *listed_in))
    cells = zip(rows.paths, rows.labels, *rows.partners.values(), strict=True)
    return [files[path] + sum(map(bool, others)) for path, *others in cells]


def _outsiders(
    at: Input, tree: ImageTree, rows: SampleList, labels: TableLabels, companions: Companions
) -> set[str]:
    counts = _label_counts(rows, labels, companions)
    loaded: set[str] = set()
    if any(rows.labels) and not labels.sources and not all(counts):
        loaded = set(filter(tree.is_among_classes, set(map(folder_of, rows.paths))))
    outsiders = find_outsiders(rows.paths, rows.splits, counts, at.pixels, loaded)
    # The name of a folder of code is no class, so only other labels count there.
    other_counts = (count - bool(label) for count, label in zip(counts, rows.labels, strict=True))
    bare = [path for path, count in zip(rows.paths, other_counts, strict=True) if not count]
    outsiders |= among_code(bare, len(rows), at.files)
    # Whoever reads a table opens the files that it names, even copies.
    return outsiders.difference(*(table.images for table in labels.tables))
