"""A folder of images and YOLO label files that no data.yaml leads to."""

from collections.abc import Iterator
from contextlib import suppress

from preflight.decode.labels import parse_labels
from preflight.errors import PreflightError
from preflight.message import FilePath, Message
from preflight.model.dataset import Dataset
from preflight.model.issues import Issue
from preflight.model.observations import Failure
from preflight.model.vocabulary.files import CLASS_LISTS
from preflight.model.wording import shorten
from preflight.readers.pairing import Pairs, pair_by_stem
from preflight.readers.protocol import Input
from preflight.readers.tables.text_file import decoded
from preflight.readers.yolo.data_yaml import LARGEST_BYTES, DataYaml, parse_data_yaml
from preflight.readers.yolo.dataset import yolo_dataset
from preflight.readers.yolo.splits import label_folder
from preflight.readers.yolo.yaml_reader import yaml_files
from preflight.storage.file_index import FileIndex, folder_of, folders_above

_MOST_FOLDERS = 30


def detect(at: Input) -> Pairs | None:
    return pair_by_stem(at, ".txt", _is_yolo)


def read(pairs: Pairs, at: Input) -> Dataset:
    folder = at.folder
    assert folder is not None
    labelled = zip(pairs.images, pairs.labels, strict=True)
    homes = {folder_of(image): folder_of(label) for image, label in labelled if label}
    issues = list(_misplaced_labels(folder.index, homes))[:1]
    data = _declared(at, folder.index, set(homes.values()))
    return yolo_dataset(at, folder, pairs, pairs.splits(), data, issues, pairs.labels_folder())


def _is_yolo(path: str, content: bytes, is_beside: bool) -> bool:
    """Pixels are taken for a mistake only in a folder of labels."""
    for label in parse_labels(path, content).labels:
        if label.name.isdecimal() and len(label.values) >= 4:
            is_box_in_pixels = len(label.values) == 4 and not is_beside
            if max(label.values[:4]) < 2 or is_box_in_pixels:
                return True
    return False


def _misplaced_labels(index: FileIndex, homes: dict[str, str]) -> Iterator[Issue]:
    for top, home in homes.items():
        usual = label_folder(index, top)
        if usual != home:
            images, sought, found = (FilePath(shorten(each or ".")) for each in (top, usual, home))
            message = Message(
                "Ultralytics looks for the labels of ",
                images,
                " in ",
                sought,
                ", but they are in ",
                found,
                ", so it would learn only background.",
                remedy="Move them, or train on an export.",
            )
            yield Issue("annotation-risk", message)


def _declared(at: Input, index: FileIndex, homes: set[str]) -> DataYaml:
    """The classes of a YAML file whose paths lead nowhere, or else those of a list of classes."""
    for path, content in yaml_files(at):
        with suppress(PreflightError):
            return parse_data_yaml(path, content, at.options.encoding)
    above = {top for home in homes for top in folders_above(home)}
    tops = [top for top in at.files if top in above][:_MOST_FOLDERS]
    lists = []
    for path in (top + name for top in tops for name in at.files[top] if _lists_classes(name)):
        with suppress(Failure):
            text = decoded(shorten(path), index.content(path, LARGEST_BYTES), at.options.encoding)
            lists.append([line.strip() for line in text.splitlines() if line.strip()])
    # Labelling tools leave a list in each folder, and the longest is the latest.
    return DataYaml(names=max(lists, key=len, default=None) or None)


def _lists_classes(name: str) -> bool:
    return name in CLASS_LISTS or name.endswith(".names")
