"""Say which of a folder's label files and lists no reader took."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from preflight.message import FilePath, Message, Option, Piece
from preflight.model.dataset import Dataset
from preflight.model.issues import UNREAD_LABELS, Issue
from preflight.model.vocabulary.files import is_camera_file, is_submission, names_image
from preflight.model.vocabulary.folders import is_by_product, is_models_output
from preflight.model.vocabulary.splits import split_of
from preflight.model.wording import counted, shorten
from preflight.readers.companions import (
    Companions,
    find_companions,
    heads,
    holds_numbers,
    may_be_text,
)
from preflight.readers.protocol import Folder
from preflight.storage.file_index import FileIndex, FilesByFolder, folder_of, lower_suffix

_LABEL_SUFFIX = re.compile(
    r"\.(txt|json|geojson|xml|csv|tsv|ya?ml|mat|npy|pkl|pts|roi|nrrd|captions?|tags|labels?|gt|ann)"
)


def with_unread_labels(dataset: Dataset, folder: Folder, files: FilesByFolder) -> Dataset:
    """Add an issue for each list, and for each folder of label files, that nothing read."""
    first, *others = (column.paths for column in dataset.path_columns)
    images = {path.removeprefix(folder.prefix) for path in first}
    read = chain(dataset.used, *others, (issue.path for issue in dataset.issues))
    used = images.union(path.removeprefix(folder.prefix) for path in read)
    set_aside = [path.removeprefix(folder.prefix) for path in dataset.set_aside]
    found = find_companions(folder.index, files, images, used, set_aside)
    # A reader's paths start from its dataset's root, which may lie below the folder.
    reported_endings = tuple(
        f"/{issue.path}" for issue in dataset.issues if issue.rule == UNREAD_LABELS
    )
    unread = [
        Issue(UNREAD_LABELS, message, path=folder.item(path))
        for path, message in chain(
            _unread_lists(found, dataset), _unread_sidecars(found, folder, _has_labels(dataset))
        )
        if not f"/{path}".endswith(reported_endings)
    ]
    notes = [
        Message(FilePath(shorten(path)), " was taken for a model's output, and not read.")
        for path in filter(is_models_output, found.lists)
    ]
    described: defaultdict[str, list[str]] = defaultdict(list)
    for path, owners in found.sidecars.items():
        described[folder.item(folder_of(path).rstrip("/") or ".")] += map(folder.item, owners)
    return replace(
        dataset,
        issues=[*dataset.issues, *unread],
        notes=[*dataset.notes, *notes[:1]],
        images_of_unread=described,
    )


def _has_labels(dataset: Dataset) -> bool:
    samples = dataset.samples
    has_partners = any(column.kind != "image" for column in dataset.path_columns)
    has_objects = samples.objects is not None or dataset.label_source
    return bool(samples.labels or has_partners or has_objects or dataset.other_labels)


def _unread_lists(found: Companions, dataset: Dataset) -> Iterator[tuple[str, Message]]:
    samples = dataset.samples
    if not _has_labels(dataset):
        for path in found.unnamed:
            remedy = "Give a table with a column of file names as the manifest."
            yield path, Message("It may hold the labels, and was not read.", remedy=remedy)
    has_splits = samples.splits is not None and len(samples.splits.names) > 1
    splits = set(map(split_of, samples.splits.names)) if samples.splits else set()
    for path in found.lists:
        # Bare names say at most which split they are in.
        is_heeded = split_of(posixpath.basename(path)) in {"", *splits} or has_splits
        if path in found.bare_lists and is_heeded:
            continue
        if is_submission(path) or is_models_output(path):
            continue
        is_table = lower_suffix(path) not in (".xml", ".json")
        advice = "Check it as the manifest, in a run of its own." if is_table else ""
        yield path, Message("It lists these images, and was not read.", remedy=advice)


def _label_sidecars(found: Companions, index: FileIndex, has_labels: bool) -> list[str]:
    """Of an ending that is not known, one file tells whether they hold numbers, as labels do.

    In a set with no labels, a folder of their own is enough. Editors keep theirs beside the images.
    """
    paths = [path for path in found.sidecars if not is_camera_file(path)]
    examples = list({lower_suffix(path): path for path in paths}.values())
    known = [
        path
        for path in examples
        if names_image(path)
        or _LABEL_SUFFIX.fullmatch(lower_suffix(path))
        or (not has_labels and _lies_apart(path, found.sidecars[path][0]))
    ]
    unknown = [path for path in examples if path not in known and may_be_text(path)]
    texts = [path for path, head in heads(index, unknown) if holds_numbers(head)]
    suffixes = set(map(lower_suffix, [*known, *texts]))
    return [path for path in paths if lower_suffix(path) in suffixes]


def _lies_apart(path: str, image: str) -> bool:
    return folder_of(path) != folder_of(image) and not is_by_product(folder_of(path))


def _unread_sidecars(
    found: Companions, folder: Folder, has_labels: bool
) -> Iterator[tuple[str, Message]]:
    paths = _label_sidecars(found, folder.index, has_labels)
    if len(paths) < min(2, found.images.count):  # As results.csv beside results.png.
        return
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[folder_of(path)].append(path)
    for top, sidecars in by_folder.items():
        advice: list[Piece] = []
        if names_image(sidecars[0]):
            advice = ["Name masks with ", Option("mask"), "."]
        elif lower_suffix(sidecars[0]) == ".xml":
            advice = ["Name Pascal VOC files with ", Option("annotations"), "."]
        elif lower_suffix(sidecars[0]) == ".txt":
            advice = [
                "If they are YOLO labels, name them with ",
                Option("annotations"),
                ". If they are captions, fill in the blank ones.",
            ]
        files = counted(len(sidecars), "file here is", "files here are")
        example = FilePath(shorten(posixpath.basename(sidecars[0])))
        seen = f"{files} named after an image and not read, such as "
        yield top.rstrip("/") or ".", Message(seen, example, ".", remedy=advice)
