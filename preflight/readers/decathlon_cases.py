"""The cases that a Medical Decathlon, MONAI or nnU-Net JSON file describes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from preflight.model.labelling import whole_number
from preflight.model.majority import spread
from preflight.model.vocabulary.files import names_file, split_extension
from preflight.model.vocabulary.splits import split_of
from preflight.storage.file_index import FileIndex

Document = dict[str, Any]

BY_NAME = "dataset"  # Under this key, nnU-Net takes a mapping of cases in place of its folders.
MOST_CHANNELS = 256
_OWN_LISTS = ("training", "validation", "testing")  # Other formats say train and val.
_NNUNET_FOLDERS = {"train": ("imagesTr", "labelsTr"), "test": ("imagesTs", "labelsTs")}
_CHANNEL = re.compile(r"(.+)_([0-9]{4})", re.DOTALL)
_CASES_PROBED = 50


@dataclass(frozen=True)
class Case:
    """Its paths start from the JSON file's folder."""

    split: str
    images: list[str]
    masks: list[str] = field(default_factory=list)
    label: str = ""  # Its class, where the task is to classify.
    fold: str = ""
    list_key: str = ""  # Of the list that holds it. Empty if a folder does.
    name: str = ""  # nnU-Net's identifier.
    unread_keys: tuple[str, ...] = ()


def is_nnunet(document: Document) -> bool:
    """Whether it has the form of nnU-Net v2, in which folders hold the cases."""
    has_channels = "channel_names" in document or "modality" in document
    return isinstance(document.get("file_ending"), str) and has_channels


def channel_count(document: Document) -> int:
    channels = document.get("channel_names", document.get("modality"))
    return min(len(channels), MOST_CHANNELS) if isinstance(channels, dict) else 0


def listed_cases(document: Document) -> list[Case]:
    """One case for every entry of the lists, even for an entry that names no image."""
    lists = {
        key: entries
        for key, entries in document.items()
        if isinstance(entries, list) and split_of(key)
    }
    own = (entry for key in _OWN_LISTS for entry in lists.get(key, ()))
    if not any(isinstance(entry, dict) and _files(entry.get("image")) for entry in own):
        return []
    return [_listed_case(key, entry) for key, entries in lists.items() for entry in entries]


def _listed_case(key: str, entry: Any) -> Case:
    if not isinstance(entry, dict):
        entry = {"image": entry}
    label, fold = entry.get("label"), entry.get("fold")
    masks = _files(label) if _names_files(label) else []
    unread = [name for name in entry if name not in ("image", "label")]
    has_boxes = "box" in entry  # Then the labels are those of the boxes.
    has_class = not (masks or has_boxes or label is None)
    return Case(
        split=split_of(key),
        images=_files(entry.get("image")),
        masks=masks,
        label=(label if isinstance(label, str) else json.dumps(label)) if has_class else "",
        fold=str(fold).removesuffix(".0") if isinstance(fold, int | float | str) else "",
        list_key=key,
        unread_keys=tuple(name for name in unread if name == "box" or _names_files(entry[name])),
    )


def _files(value: Any) -> list[str]:
    paths = value if isinstance(value, list) else [value]
    return paths if all(isinstance(path, str) and path.strip() for path in paths) else []


def _names_files(value: Any) -> bool:
    return any(names_file(path) or "/" in path for path in _files(value))


def with_channel_files(
    cases: list[Case], document: Document, index: FileIndex, home: str
) -> list[Case] | None:
    """nnU-Net v1 lists `a.nii.gz` and means `a_0000.nii.gz` and so on. None for other lists."""
    count = channel_count(document)
    if not count or any(len(case.images) > 1 for case in cases):
        return None
    probed = spread(cases, _CASES_PROBED)
    written = [home + path.removeprefix("./") for case in probed for path in case.images]
    first_channels = [_channel_files(path, 1)[0] for path in written]
    if index.count_files(first_channels) <= index.count_files(written):
        return None
    return [
        replace(case, images=_channel_files(case.images[0], count)) if case.images else case
        for case in cases
    ]


def _channel_files(path: str, count: int) -> list[str]:
    stem, extension = split_extension(path)
    return [f"{stem}_{channel:04d}{extension}" for channel in range(count)]


def nnunet_cases(document: Document, index: FileIndex, home: str) -> list[Case]:
    by_name = document.get(BY_NAME)
    tests = list(_folder_cases(document, index, home, "test"))
    if not isinstance(by_name, dict):
        return [*_folder_cases(document, index, home, "train"), *tests]
    entries = {name: each if isinstance(each, dict) else {} for name, each in by_name.items()}
    training = [
        Case("train", _files(entry.get("images")), _files(entry.get("label")), name=name)
        for name, entry in entries.items()
    ]
    return [*training, *tests]


def _folder_cases(document: Document, index: FileIndex, home: str, split: str) -> Iterator[Case]:
    ending = document["file_ending"]
    images, masks = _NNUNET_FOLDERS[split]

    def stems(folder: str) -> list[str]:
        listing = index.listing(home + folder)
        names = [name for name in (listing.files if listing else ()) if name[0] != "."]
        return [name.removesuffix(ending) for name in names if name.endswith(ending)]

    channels: dict[str, set[int]] = {}
    for stem in stems(images):
        match = _CHANNEL.fullmatch(stem)
        name, channel = (match[1], int(match[2])) if match else (stem, 0)
        channels.setdefault(name, set()).add(channel)
    labelled = set(stems(masks))
    # nnU-Net passes over a mask with no image, unless the count then falls short.
    if split == "train" and channels and len(channels) != document.get("numTraining"):
        channels = {name: set() for name in labelled} | channels
    declared = set(range(channel_count(document)))
    for name in sorted(channels):
        numbers = sorted(declared | channels[name])
        paths = [f"{images}/{name}_{number:04d}{ending}" for number in numbers]
        has_mask = split == "train" or name in labelled
        yield Case(split, paths, [f"{masks}/{name}{ending}"] if has_mask else [], name=name)


def declared_ids(document: Document) -> list[int]:
    """The Decathlon maps ids to names. nnU-Net v2 maps a name to an id, or to a region's ids."""
    labels = document.get("labels")
    if not isinstance(labels, dict):
        return []
    ids = list(map(whole_number, labels))
    if None in ids:
        regions = [value if isinstance(value, list) else [value] for value in labels.values()]
        ids = [whole_number(str(each)) for region in regions for each in region]
    return sorted({0, *filter(None, ids)}) if ids and None not in ids else []
