"""Files beside the images that no reader took: captions, label files, tables and class lists."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.by_name import ImagesByName
from preflight.infer.join import Link, join_paths
from preflight.message import FilePath, Message, Option, Piece
from preflight.model.dataset import Dataset
from preflight.model.issues import UNREAD_LABELS, Issue
from preflight.model.majority import at_least_half, mostly, over_half
from preflight.model.table import Table
from preflight.model.vocabulary import (
    HUGGING_FACE_TABLES,
    id_likelihood,
    is_annotation_field,
    is_camera_file,
    is_description,
    is_like_labels,
    is_models_output,
    is_no_data,
    is_submission,
    is_usual_word,
    names_file,
    names_image,
    role_of,
    split_of,
)
from preflight.model.wording import counted, shorten
from preflight.readers.protocol import Folder
from preflight.readers.tables.delimited import read_delimited
from preflight.readers.tables.json_document import read_json
from preflight.readers.tables.text_file import TextFile
from preflight.storage.file_index import FileIndex, FilesByFolder, folder_of

_DECISIONS = re.compile(rb"(?:\xef\xbb\xbf)?path,decision,rule,digest\r?\n")  # A reviewed file.
_LIST_SUFFIX = re.compile(r"\.(csv|tsv|txt|lst|list|xml|ndjson|json\w?)")
_LABEL_SUFFIX = re.compile(
    r"\.(txt|json|geojson|xml|csv|tsv|ya?ml|mat|npy|pkl|pts|roi|nrrd|captions?|tags|labels?|gt|ann)"
)
# Text with any other ending may be labels too, but for code, documents and what programs keep.
_NO_LABEL_SUFFIX = re.compile(
    r"\.(py|ipynb|m|r|jl|js|ts|sh|bat|ps1|c|cc|cpp|h|java|cs|go|rs|md|rst|tex|rtf|html?|css|svg|pdf"
    r"|log|cache?|out|cfg|conf|config|ini|toml|ya?ml|data|url|bak|save|dvc|meta|import|md5|sha\d*"
    r"|wld|tfw|jgw|pgw|obj|ply|pcd)"
)
_ARRAY_SUFFIX = re.compile(r"\.(mat|npy|pkl|pickle)")
_BINARY_TABLE_SUFFIX = re.compile(r"\.(parquet|xlsx?)")
_FEW_IMAGES = 8
_BETWEEN_NAMES = re.compile(
    r"""[",;|<>\t\r\n]|(?<==)'|'(?=[\s/>,:\]])|(?<=\.\w{3})[ =:#]|(?<=\.\w{4})[ =:#]"""
)
_JSON_TEXT = re.compile(r'"([^"\\]{1,255})"')
_JSON_KEY = re.compile(r'"(\w{1,40})"\s*:')
_MOST_LISTS = 2000
_HEAD_BYTES = 1 << 16


@dataclass
class Companions:
    """Paths start from the folder."""

    images: ImagesByName
    sidecars: dict[str, list[str]] = field(default_factory=dict)  # The images that each is for.
    lists: list[str] = field(default_factory=list)  # Each names many images.
    bare_lists: set[str] = field(default_factory=set)  # Those of them that hold only names.
    unnamed: list[str] = field(default_factory=list)  # Labels that may go by position.
    descriptions: list[str] = field(default_factory=list)  # They hold for the whole set.
    others: list[str] = field(default_factory=list)  # Text that shows no tie to the images.


def find_companions(
    index: FileIndex,
    files: FilesByFolder,
    images: Collection[str],
    used: Container[str],
    set_aside: Collection[str] = (),
) -> Companions:
    """The label files of the pictures that were set aside are left out."""
    unused = [
        top + name for top, names in files.items() for name in names if top + name not in used
    ]
    found = Companions(ImagesByName(images if unused else ()))
    sidecars = dict(_sidecars(images, set_aside, list(filter(_may_be_labels, unused))))
    found.sidecars = {path: owners for path, owners in sidecars.items() if owners}
    unused = [path for path in unused if sidecars.get(path) != []]
    kinds = Counter((folder_of(path), _suffix(path)) for path in found.sidecars)
    texts = []
    for path in unused:
        name = posixpath.basename(path)
        # A lone 1.json may list all the images, although there is a 1.jpg.
        if path in found.sidecars and kinds[folder_of(path), _suffix(path)] > 1:
            continue
        if name in HUGGING_FACE_TABLES and _suffix(name) == ".parquet":  # Its head shows nothing.
            found.lists.append(path)
        elif _is_binary_labels(name):
            found.unnamed.append(path)
        elif not is_no_data(name) and (is_description(name) or _may_be_text(name)):
            texts.append(path)
    if texts:
        _sort_texts(found, index, texts, Counter(map(folder_of, images)))
    return found


def _sort_texts(
    found: Companions, index: FileIndex, texts: list[str], image_counts: Counter[str]
) -> None:
    """Their heads tell which are lists."""
    # Text files come by the thousand, so tables go first.
    texts.sort(key=lambda path: (not _has_list_suffix(path), _suffix(path) == ".txt"))
    for path, head in _heads(index, texts[:_MOST_LISTS]):
        if isinstance(head, bytes) and _lists_images(path, head, found.images):
            found.lists.append(path)
            found.sidecars.pop(path, None)
            if _holds_only_names(path, head, found.images):
                found.bare_lists.add(path)
        elif path in found.sidecars:
            continue
        elif is_description(posixpath.basename(path)):
            found.descriptions.append(path)
        elif _has_list_suffix(path):
            found.others.append(path)
            beside = image_counts[folder_of(path)] or image_counts.total()
            if isinstance(head, bytes) and (
                _may_label_by_position(path, head, beside) or _has_label_fields(head)
            ):
                found.unnamed.append(path)


def _heads(index: FileIndex, paths: list[str]) -> Iterator[tuple[str, object]]:
    """Yield each file's first bytes, or its failure. A reviewed file is no part of the data."""
    for path, head in zip(paths, index.contents(paths, _HEAD_BYTES), strict=True):
        is_reviewed = isinstance(head, bytes) and _DECISIONS.match(head)
        is_expected = _has_list_suffix(path) or is_description(posixpath.basename(path))
        if not is_reviewed and (is_expected or _is_text(head)):
            yield path, head


def _has_list_suffix(path: str) -> bool:
    return _LIST_SUFFIX.fullmatch(_suffix(path)) is not None


def _may_be_text(path: str) -> bool:
    return not names_file(path) and not _NO_LABEL_SUFFIX.fullmatch(_suffix(path))


def _is_text(head: object) -> bool:
    return isinstance(head, bytes) and bool(head.strip()) and b"\0" not in head


def _is_binary_labels(name: str) -> bool:
    """Whether its name alone says that it may hold labels. Its head would show nothing."""
    if _BINARY_TABLE_SUFFIX.fullmatch(_suffix(name)):
        return is_like_labels(name) or bool(split_of(name))
    return _ARRAY_SUFFIX.fullmatch(_suffix(name)) is not None and is_like_labels(name)


def _holds_only_names(path: str, head: bytes, images: ImagesByName) -> bool:
    table = as_table(path, _whole_lines(head))
    return table is not None and len(table.columns) == 1 and naming_column(table, path, images) == 0


def _whole_lines(head: bytes) -> bytes:
    return head[: head.rfind(b"\n") + 1] if len(head) == _HEAD_BYTES else head


def _may_label_by_position(path: str, head: bytes, image_count: int) -> bool:
    """Whether it has a line for each image or, if it is named like labels, for most of them."""
    line_count = head.strip().count(b"\n") + 1
    is_long = len(head) == _HEAD_BYTES or over_half(line_count, image_count)
    is_named = is_like_labels(posixpath.basename(path))
    return image_count > _FEW_IMAGES and (line_count == image_count or (is_long and is_named))


def _has_label_fields(head: bytes) -> bool:
    """Whether it is JSON that repeats keys such as `image_id` and `boxes`."""
    counts = Counter(_JSON_KEY.findall(head.decode("utf-8", "replace")))
    keys = [key for key, count in counts.items() if count > _FEW_IMAGES]
    return any(map(is_annotation_field, keys)) and any(id_likelihood(key) == 3 for key in keys)


def _may_be_labels(path: str) -> bool:
    if not names_image(path):
        return not is_no_data(posixpath.basename(path))
    role = role_of(path)
    if role is None:
        return False
    return role.kind == "mask" or (role.kind == "target" and role.is_sure)


def _sidecars(
    images: Collection[str], set_aside: Collection[str], others: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    """Yield each file that is named after pictures, with those of them that are not set aside.

    fold_1.csv is not for cat_1.jpg, unless most of those images have such a file.
    """
    rivals = set(set_aside).difference(others)
    joined = join_paths([*images, *sorted(rivals)], others)
    for own, group in groupby(joined, key=lambda link: link.series):
        # A random id may spell a role by chance, as x7GtA does.
        if names_image(f"_{own.extension}") and not any(map(role_of, own.marks)):
            continue
        links = list(group)
        owners = {series for link in links for series in link.images}
        is_regular = len(links) > 2 and any(
            at_least_half(len(links), len(series.files)) for series in owners
        )
        for link in links:
            if is_regular or _has_its_images_name(link):
                yield link.path, [path for path in link.image_paths if path not in rivals]


def _has_its_images_name(link: Link) -> bool:
    differing = set(link.series.tokens).symmetric_difference(link.images[0].tokens)
    return all(map(is_usual_word, differing))


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def _lists_images(path: str, head: bytes, images: ImagesByName) -> bool:
    names = set(file_names_in(head))
    if _suffix(path) == ".json":  # Its keys may be bare stems.
        texts = _JSON_TEXT.findall(head.decode("utf-8", "surrogateescape"))
        names.update(text for text in texts if not text.isdigit())
    # A note may mention one image. A JSON file may have room for only one in its head.
    least = 1 if len(head) == _HEAD_BYTES else min(2, images.count)
    # A file of an unknown kind may be a project's, which mentions a few too.
    is_expected = _has_list_suffix(path) or is_like_labels(posixpath.basename(path))
    if is_expected and sum(1 for name in names if images.named_by(name, path)) >= least:
        return True
    table = as_table(path, _whole_lines(head))
    return table is not None and naming_column(table, path, images) is not None


def file_names_in(content: bytes) -> Iterator[str]:
    return filter(names_image, _BETWEEN_NAMES.split(content.decode("utf-8", "surrogateescape")))


def as_table(path: str, content: bytes, encoding: str | None = None) -> Table | None:
    if not content.strip() or _suffix(path) == ".xml":
        return None
    try:
        if _suffix(path) == ".parquet":
            from preflight.readers.tables.parquet import ParquetTable

            return ParquetTable(path, None, ".parquet", content)
        text = TextFile(path, content, encoding)
        if _suffix(path) == ".json":
            return read_json(text, None, ".json")
        if content.lstrip().startswith(b"{"):
            return read_json(text, None, ".jsonl")
        return read_delimited(text, None, ".csv")
    except (PreflightError, ImportError):
        return None


def naming_column(table: Table, path: str, images: ImagesByName) -> int | None:
    """The column that names the most images, if that is over half of the rows or the images."""
    rows = list(table.cells(np.arange(min(len(table), 1000))))
    best, most = None, 0
    for index, name in islice(enumerate(table.columns), 50):
        cells = [row[index] for row in rows if images.named_by(row[index], path)]
        # Epochs, counts and classes are small numbers too.
        may_be_ids = id_likelihood(name) >= 2 or (
            len(table.columns) == 1 and over_half(len(set(cells)), len(cells))
        )
        if not may_be_ids and all(cell.strip().isdigit() for cell in cells):
            continue
        distinct = len(set(cells))
        is_enough = over_half(len(cells), len(rows)) or over_half(distinct, images.count)
        if is_enough and distinct > most:
            best, most = index, distinct
    return best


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
        for path, message in chain(_unread_lists(found, dataset), _unread_sidecars(found, folder))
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


def _unread_lists(found: Companions, dataset: Dataset) -> Iterator[tuple[str, Message]]:
    samples = dataset.samples
    has_partners = any(column.kind != "image" for column in dataset.path_columns)
    has_objects = samples.objects is not None or dataset.label_source
    if not (samples.labels or has_partners or has_objects or dataset.other_labels):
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
        is_table = _suffix(path) not in (".xml", ".json")
        advice = "Check it as the manifest, in a run of its own." if is_table else ""
        yield path, Message("It lists these images, and was not read.", remedy=advice)


def _label_sidecars(found: Companions, index: FileIndex) -> list[str]:
    """Of an ending that is not known, one file tells whether they hold numbers, as labels do."""
    paths = [path for path in found.sidecars if not is_camera_file(path)]
    examples = list({_suffix(path): path for path in paths}.values())
    known = [
        path for path in examples if names_image(path) or _LABEL_SUFFIX.fullmatch(_suffix(path))
    ]
    unknown = [path for path in examples if path not in known and _may_be_text(path)]
    texts = [path for path, head in _heads(index, unknown) if _holds_numbers(head)]
    suffixes = set(map(_suffix, [*known, *texts]))
    return [path for path in paths if _suffix(path) in suffixes]


def _holds_numbers(head: object) -> bool:
    words = head.replace(b",", b" ").split() if isinstance(head, bytes) else []
    return mostly(word.strip(b"-[](){};").replace(b".", b"").isdigit() for word in words)


def _unread_sidecars(found: Companions, folder: Folder) -> Iterator[tuple[str, Message]]:
    paths = _label_sidecars(found, folder.index)
    if len(paths) < min(2, found.images.count):  # As results.csv beside results.png.
        return
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[folder_of(path)].append(path)
    for top, sidecars in by_folder.items():
        advice: list[Piece] = []
        if names_image(sidecars[0]):
            advice = ["Name masks with ", Option("mask"), "."]
        elif _suffix(sidecars[0]) == ".xml":
            advice = ["Name Pascal VOC files with ", Option("annotations"), "."]
        elif _suffix(sidecars[0]) == ".txt":
            advice = [
                "If they are YOLO labels, name them with ",
                Option("annotations"),
                ". If they are captions, fill in the blank ones.",
            ]
        files = counted(len(sidecars), "file here is", "files here are")
        example = FilePath(shorten(posixpath.basename(sidecars[0])))
        seen = f"{files} named after an image and not read, such as "
        yield top.rstrip("/") or ".", Message(seen, example, ".", remedy=advice)
