"""Files beside the images that no reader took: captions, label files, tables and class lists."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from preflight.infer.by_name import ImagesByName
from preflight.infer.join import Link, join_paths
from preflight.model.majority import at_least_half, mostly, over_half
from preflight.model.vocabulary.columns import id_likelihood, is_annotation_field
from preflight.model.vocabulary.files import (
    HUGGING_FACE_TABLES,
    is_description,
    is_like_labels,
    is_no_data,
    names_file,
    names_image,
)
from preflight.model.vocabulary.folders import is_models_output
from preflight.model.vocabulary.roles import is_usual_word, role_of
from preflight.model.vocabulary.splits import split_of
from preflight.model.vocabulary.words import says_images, words
from preflight.readers.file_lists import WORKBOOK, as_table, file_names_in, naming_column
from preflight.storage.file_index import FileIndex, FilesByFolder, folder_of, lower_suffix

_DECISIONS = re.compile(rb"(?:\xef\xbb\xbf)?path,decision,rule,digest\r?\n")  # A reviewed file.
_LIST_SUFFIX = re.compile(r"\.(csv|tsv|txt|lst|list|xml|ndjson|json\w?)")
# Text with any other ending may be labels too, but for code, documents and what programs keep.
_NO_LABEL_SUFFIX = re.compile(
    r"\.(py|ipynb|m|r|jl|js|ts|sh|bat|ps1|c|cc|cpp|h|java|cs|go|rs|md|rst|tex|rtf|html?|css|svg|pdf"
    r"|log|cache?|out|cfg|conf|config|ini|toml|ya?ml|data|url|bak|backup|orig|save|dvc|meta|import|md5|sha\d*"
    r"|wld|tfw|jgw|pgw|obj|ply|pcd)"
)
_UNOPENED_SUFFIX = re.compile(r"\.(mat|npy|pkl|pickle|zip|ya?ml)")
_BINARY_TABLE_SUFFIX = re.compile(r"\.(parquet|xlsx?|ods)")
_FEW_IMAGES = 8
_MOST_SURPLUS = 0.15
_FRACTION = re.compile(rb"\d\.\d")
_JSON_TEXT = re.compile(r'"([^"\\]{1,255})"')
_JSON_KEY = re.compile(r'"(\w{1,40})"\s*:')
_MOST_LISTS = 2000
_HEAD_BYTES = 1 << 16
_MOST_WORKBOOKS, _LARGEST_WORKBOOK_BYTES = 8, 1 << 20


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
    aside_folders = set(map(folder_of, set_aside))
    tops = {top for top in aside_folders if says_images(posixpath.basename(top.rstrip("/")))}
    copies = {path for path in set_aside if folder_of(path) in tops}
    candidates = [path for path in unused if path not in copies and _may_be_labels(path)]
    sidecars = dict(_sidecars(images, set_aside, candidates))
    found.sidecars = {path: owners for path, owners in sidecars.items() if owners}
    unused = [path for path in unused if sidecars.get(path) != []]
    kinds = Counter((folder_of(path), lower_suffix(path)) for path in found.sidecars)
    texts, workbooks = [], []
    for path in unused:
        name = posixpath.basename(path)
        # A lone 1.json may list all the images, although there is a 1.jpg.
        if path in found.sidecars and kinds[folder_of(path), lower_suffix(path)] > 1:
            continue
        if name in HUGGING_FACE_TABLES and lower_suffix(name) == ".parquet":
            found.lists.append(path)  # Its head shows nothing.
        elif lower_suffix(name) == WORKBOOK and not is_no_data(name):
            workbooks.append(path)
        elif _is_binary_labels(name):
            found.unnamed.append(path)
        elif not is_no_data(name) and (is_description(name) or may_be_text(name)):
            texts.append(path)
    if texts:
        _sort_texts(found, index, texts, Counter(map(folder_of, images)))
    _sort_workbooks(found, index, workbooks)
    return found


def _sort_workbooks(found: Companions, index: FileIndex, paths: list[str]) -> None:
    """A workbook shows nothing until it is read whole, so only a few small ones are."""
    tried = paths[:_MOST_WORKBOOKS]
    contents = dict(zip(tried, index.contents(tried, _LARGEST_WORKBOOK_BYTES), strict=True))
    for path in paths:
        content = contents.get(path)
        table = as_table(path, content) if isinstance(content, bytes) else None
        has_row_for_each = table is not None and len(table) == found.images.count > _FEW_IMAGES
        if table is not None and naming_column(table, path, found.images) is not None:
            found.lists.append(path)
        elif has_row_for_each or _is_binary_labels(posixpath.basename(path)):
            found.unnamed.append(path)


def _sort_texts(
    found: Companions, index: FileIndex, texts: list[str], image_counts: Counter[str]
) -> None:
    """Their heads tell which are lists."""
    # Text files come by the thousand, so tables go first.
    texts.sort(key=lambda path: (not _has_list_suffix(path), lower_suffix(path) == ".txt"))
    for path, head in heads(index, texts[:_MOST_LISTS]):
        if isinstance(head, bytes) and _lists_images(path, head, found.images):
            found.lists.append(path)
            found.sidecars.pop(path, None)
            if _holds_only_names(path, head, found.images):
                found.bare_lists.add(path)
        elif path in found.sidecars:
            continue
        elif is_description(posixpath.basename(path)):
            found.descriptions.append(path)
        elif _has_list_suffix(path) or holds_numbers(head):
            found.others.append(path)
            beside = image_counts[folder_of(path)] or image_counts.total()
            if isinstance(head, bytes) and (
                _may_label_by_position(path, head, beside) or _has_label_fields(head)
            ):
                found.unnamed.append(path)


def heads(index: FileIndex, paths: list[str]) -> Iterator[tuple[str, object]]:
    """Yield each file's first bytes, or its failure. A reviewed file is no part of the data."""
    for path, head in zip(paths, index.contents(paths, _HEAD_BYTES), strict=True):
        is_reviewed = isinstance(head, bytes) and _DECISIONS.match(head)
        is_expected = _has_list_suffix(path) or is_description(posixpath.basename(path))
        if not is_reviewed and (is_expected or _is_text(head)):
            yield path, head


def _has_list_suffix(path: str) -> bool:
    return _LIST_SUFFIX.fullmatch(lower_suffix(path)) is not None


def may_be_text(path: str) -> bool:
    return not names_file(path) and not _NO_LABEL_SUFFIX.fullmatch(lower_suffix(path))


def _is_text(head: object) -> bool:
    return isinstance(head, bytes) and bool(head.strip()) and b"\0" not in head


def holds_numbers(head: object) -> bool:
    cells = head.replace(b",", b" ").split() if isinstance(head, bytes) else []
    return mostly(cell.strip(b"-[](){};").replace(b".", b"").isdigit() for cell in cells)


def _is_binary_labels(name: str) -> bool:
    """Whether its name alone says that it may hold labels. Its head would show nothing."""
    if _BINARY_TABLE_SUFFIX.fullmatch(lower_suffix(name)):
        return is_like_labels(name) or bool(split_of(name))
    is_named = is_like_labels(name) or "y" in words(name)
    return is_named and _UNOPENED_SUFFIX.fullmatch(lower_suffix(name)) is not None


def _holds_only_names(path: str, head: bytes, images: ImagesByName) -> bool:
    table = as_table(path, _whole_lines(head))
    return table is not None and len(table.columns) == 1 and naming_column(table, path, images) == 0


def _whole_lines(head: bytes) -> bytes:
    return head[: head.rfind(b"\n") + 1] if len(head) == _HEAD_BYTES else head


def _may_label_by_position(path: str, head: bytes, image_count: int) -> bool:
    """Whether it has about one entry for each image or, if named like labels, for most of them.

    A table that is too long to count needs no such name, unless it is a log.
    """
    text = head.strip()
    line_count = len(text.splitlines() if b"\n" in text else text.replace(b",", b" ").split())
    is_long = len(head) == _HEAD_BYTES or over_half(line_count, image_count)
    # It may have a header, and some of its images may be absent.
    is_near = abs(line_count - image_count) <= _MOST_SURPLUS * image_count
    # Losses and version numbers have fractions, and their files are of any length.
    is_log = over_half(len(_FRACTION.findall(head)), line_count)
    is_one_for_each = line_count - image_count in (0, 1) or (is_near and not is_log)
    is_long_table = lower_suffix(path) in (".csv", ".tsv") and len(head) == _HEAD_BYTES
    is_named = (is_long_table and not is_log) or is_like_labels(posixpath.basename(path))
    return image_count > _FEW_IMAGES and (is_one_for_each or (is_long and is_named))


def _has_label_fields(head: bytes) -> bool:
    """Whether it is JSON that repeats keys such as `image_id` and `boxes`."""
    counts = Counter(_JSON_KEY.findall(head.decode("utf-8", "replace")))
    keys = [key for key, count in counts.items() if count > _FEW_IMAGES]
    return any(map(is_annotation_field, keys)) and any(id_likelihood(key) == 3 for key in keys)


def _may_be_labels(path: str) -> bool:
    if not names_image(path):
        return not is_no_data(posixpath.basename(path))
    role = role_of(path)
    if role is None or is_models_output(path):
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


def _lists_images(path: str, head: bytes, images: ImagesByName) -> bool:
    names = set(file_names_in(head))
    if lower_suffix(path) == ".json":  # Its keys may be bare stems.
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
