"""A folder of images, also inside an archive, with the tables and captions that lie in it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from preflight.infer.paths.known import Known
from preflight.message import Message, Text
from preflight.model.dataset import Dataset, Writer
from preflight.model.issues import Issue
from preflight.model.samples import Categories
from preflight.model.usual_loaders import LayoutKind
from preflight.model.vocabulary.splits import split_of
from preflight.model.vocabulary.words import only_says_pictures
from preflight.model.wording import counted, listed
from preflight.readers.building import from_sample_list
from preflight.readers.folders import loader_habits
from preflight.readers.folders.captions import (
    CAPTION,
    CaptionFiles,
    caption_issues,
    find_caption_files,
)
from preflight.readers.folders.image_tree import ImageTree
from preflight.readers.folders.labelled_rows import LabelledRows, labelled_rows
from preflight.readers.folders.table_labels import TableLabels
from preflight.readers.folders.tables import without_column_options
from preflight.readers.other_pictures import set_aside
from preflight.readers.protocol import Folder, Input
from preflight.readers.sample_list import SampleList
from preflight.readers.stores_beside_pictures import unchecked_stores
from preflight.storage.file_index import folder_of

KIND = "a folder of images"


def detect(at: Input) -> ImageTree | None:
    if at.folder is None:
        return None
    tree = ImageTree(at, at.folder)
    return tree if tree.pictures else None


def read(tree: ImageTree, at: Input) -> Dataset:
    folder = at.folder
    assert folder is not None
    reads_labels = not (at.options.files_only or at.options.root or at.options.image)
    found = labelled_rows(at, folder, tree) if reads_labels else LabelledRows(tree, tree.rows())
    tree, rows, labels = found.tree, found.rows, found.labels
    tree.expect_partners(rows)
    caption_files = None
    if reads_labels and not at.options.annotations:
        caption_files = find_caption_files(folder, at.files, rows.paths)
    issues = [*tree.issues(), *labels.issues(any(rows.labels) or bool(rows.partners))]
    issues += _read_captions(rows, caption_files)
    if CAPTION in rows.others and not labels.sources and _differ_only_in_numbers(rows.labels):
        rows.labels = [""] * len(rows)
    if not (at.options.mask or at.options.target):
        issues += _unpaired(rows)
    if not at.options.files_only:
        issues += _outside_the_rows(at, folder, tree, rows)

    dataset = set_aside(at, found.outsiders).added_to(_dataset_of(at, folder, rows, labels))
    writers: list[Writer] = [*dataset.writers, *labels.tables]
    used = [*dataset.used, *(item for table in labels.tables for item in table.items)]
    sources = [_source("values", labels.value_tables), _source("captions", labels.caption_tables)]
    if found.has_text_in_names:
        sources.append("captions from file names")
    if caption_files:
        writers.append(caption_files)
        used += map(folder.item, filter(None, caption_files.paths))
        sources.append("captions from text files")
    unlabelled = [
        row
        for row, label in enumerate(rows.labels if dataset.samples.labels else ())
        if not label and _needs_no_label(row, found)
    ]
    samples = replace(dataset.samples, unlabelled_rows=np.array(unlabelled, np.int64))
    if samples.labels and found.has_classes_in_names:
        in_names = replace(samples.labels, are_folders=False, are_file_names=True)
        samples = replace(samples, labels=in_names)
    has_only_folders = not (labels.tables or rows.partners or at.options.annotations)
    if samples.labels and samples.labels.are_folders and has_only_folders:
        samples = replace(samples, layout=LayoutKind.CLASS_FOLDERS)
        habits = loader_habits.of_class_tree(folder, at.files, rows)
    else:
        habits = loader_habits.of_tables(folder, labels.tables)
    issues += habits.issues
    notes = [*tree.notes(), *labels.notes(), *_unlisted(rows, labels), *habits.notes]
    return replace(
        dataset,
        samples=samples,
        writers=writers,
        used=used,
        set_aside=[*dataset.set_aside, *map(folder.item, tree.partners.set_aside)],
        other_labels="; ".join(filter(None, sources)),
        issues=[*dataset.issues, *issues],
        notes=[*dataset.notes, *notes],
        loader_folders=[folder.index.root] if folder.index.location.is_on_disk else [],
    )


def _differ_only_in_numbers(folders: list[str]) -> bool:
    """Captioned images are often stored by page or by shard, which are no classes."""
    return len({re.sub(r"\d+", "0", name) for name in set(folders) if name}) == 1


def _source(kind: str, tables: list[str]) -> str:
    return f"{kind} from {listed(tables, 2)}" if tables else ""


def _read_captions(rows: SampleList, files: CaptionFiles | None) -> Iterator[Issue]:
    problems = files.read(rows.other_column(CAPTION)) if files else {}
    if CAPTION in rows.others:
        yield from caption_issues(rows.paths, rows.others[CAPTION], problems)


def _unpaired(rows: SampleList) -> Iterator[Issue]:
    """Where under half of a folder has masks, their absence may be meant, so it only warns."""
    role = next((name for name in ("mask", "target") if name in rows.partners), None)
    if role is None:
        return
    partners = rows.partners[role]
    places = list(zip(map(folder_of, rows.paths), rows.splits, strict=True))
    paired = set(compress(places, partners))
    message = Message(
        f"It has no {role}, while others in its folder have one.",
        remedy="Add it, or move the image.",
    )
    for row, (place, path) in enumerate(zip(places, partners, strict=True)):
        if not path and place in paired:
            yield Issue("missing-label", message, row, role="image")


def _outside_the_rows(
    at: Input, folder: Folder, tree: ImageTree, rows: SampleList
) -> Iterator[Issue]:
    # No loader of class folders reads anything but a disk.
    if folder.index.location.is_on_disk and any(rows.labels):
        yield from tree.strays()
    if not folder.archive:
        files = [top + name for top, names in at.files.items() for name in names]
        yield from unchecked_stores(folder.index.root, files, len(rows), at.here)


def _dataset_of(at: Input, folder: Folder, rows: SampleList, labels: TableLabels) -> Dataset:
    options = at.options
    plain = without_column_options(options)
    if any(without_column_options(each.options) != each.options for each in labels.tables):
        options = replace(plain, group="group" if "group" in rows.others else None)
    # `images/` is only a part of its dataset, whose masks may lie beside it.
    location = folder.index.location
    seeks_masks = location.is_on_disk and only_says_pictures(location.name)
    known = Known(
        has_objects=labels.objects is not None,
        seeks_masks=seeks_masks and not (rows.partners or options.files_only),
    )
    dataset = from_sample_list(KIND, replace(at, options=options), folder, rows, known)
    has_coordinates = any(table.may_hold_places for table in labels.tables)
    samples = replace(dataset.samples, has_other_coordinates=has_coordinates)
    if labels.sources and samples.labels and not options.label:
        samples = replace(samples, labels=_as_in_tables(samples.labels, labels.sources))
    if labels.objects is not None and not options.annotations:
        in_tables = (each.dataset.samples.object_columns for each in labels.tables)
        columns = next(filter(None, in_tables), None)
        samples = replace(
            samples, objects=labels.objects, object_columns=columns, needs_objects=True
        )
    sources = [table.path for table in labels.tables if table.path not in labels.caption_tables]
    return replace(dataset, samples=samples, labels_from=dataset.labels_from or listed(sources, 3))


def _as_in_tables(labels: Categories, sources: list[Categories]) -> Categories:
    """The tables know which cells hold several tags."""
    tags = {
        name: parts
        for each in sources
        for name, parts in zip(each.names, each.parts or (), strict=False)
    }
    parts = [tags.get(name, (name,)) for name in labels.names] if tags else None
    return replace(sources[0], names=labels.names, codes=labels.codes, parts=parts, respelled={})


def _needs_no_label(row: int, found: LabelledRows) -> bool:
    """Where tables give the labels, only a blank cell in one of them is a missing label."""
    rows = found.rows
    if found.labels.sources:
        return row not in found.labels.labelled_rows
    if found.has_classes_in_names:
        return split_of(rows.splits[row]) == "test"
    has_other_label = any(cells[row] for name, cells in rows.others.items() if name != "group")
    return has_other_label or found.tree.needs_no_label(rows.paths[row], rows.splits[row])


def _unlisted(rows: SampleList, labels: TableLabels) -> Iterator[Text]:
    if not labels.sources:
        return
    listed_rows = {row for table in labels.tables for row in table.rows.tolist()}
    folders = {folder_of(rows.paths[row]) for row in labels.labelled_rows}
    count = sum(
        row not in listed_rows and folder_of(path) in folders for row, path in enumerate(rows.paths)
    )
    if count:
        yield f"No table names {counted(count, 'image')}, so cleaned.csv has no label for them."
