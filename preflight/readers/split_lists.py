"""Lists such as train.txt and val_labels.csv, which put a labelled set's images into splits."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from preflight.infer.by_name import ImagesByName
from preflight.model.vocabulary import is_models_output, split_in_path, split_of
from preflight.readers.companions import as_table, naming_column
from preflight.storage.file_index import FileIndex, FilesByFolder, folder_of, stem_of
from preflight.storage.source import MAX_WHOLE_BYTES

_MOST_LISTS = 16


def find_split_lists(files: FilesByFolder, label_files: Container[str]) -> list[str]:
    """The nearest folder's come first. VOC and KITTI read their ImageSets themselves."""
    paths = [
        top + name
        for top in sorted(files, key=len)
        if "imagesets/" not in top.lower()
        for name in files[top]
        if name.endswith((".txt", ".csv")) and top + name not in label_files and split_of(name)
    ]
    return [path for path in paths if not is_models_output(path)][:_MOST_LISTS]


def listed_splits(
    index: FileIndex, paths: Sequence[str], images: Sequence[str]
) -> dict[str, list[str]]:
    """The splits of each listed image. A folder that is no training set keeps its own."""
    by_name = ImagesByName(images if paths else ())
    splits: defaultdict[str, list[str]] = defaultdict(list)
    home = None
    for path, content in zip(paths, index.contents(paths, MAX_WHOLE_BYTES), strict=True):
        # Lists in other folders are other folds, or older ones.
        if home not in (None, folder_of(path)) or not isinstance(content, bytes):
            continue
        split = split_of(stem_of(path))
        for image in set(_named_images(path, content, by_name)):
            if split_in_path(folder_of(image)) in ("", "train") and split not in splits[image]:
                splits[image].append(split)
                home = folder_of(path)
    return {image: own for image, own in splits.items() if own}


def _named_images(path: str, content: bytes, images: ImagesByName) -> Iterator[str]:
    table = as_table(path, content)
    column = None if table is None else naming_column(table, path, images)
    if table is not None and column is not None:
        for cell in table.column(column):
            named = images.named_by(cell, path)
            # KITTI numbers its test images from 0 again, and val.txt is not about those.
            yield from [each for each in named if split_in_path(each) != "test"] or named
