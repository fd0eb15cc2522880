"""A YOLO set, however it was found, and its cleaned YAML file and lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import numpy as np

from preflight.message import Message, Option, Text
from preflight.model.dataset import Dataset, ExportFile, Kept, Write, Writer
from preflight.model.issues import Issue
from preflight.model.repairs import NO_EDIT
from preflight.model.splits import VALIDATION_FOLD
from preflight.model.table import Move
from preflight.model.usual_loaders import LayoutKind
from preflight.model.vocabulary.files import CLASS_LISTS
from preflight.model.vocabulary.splits import split_of
from preflight.model.vocabulary.words import SPLIT_WORDS, SPLITS
from preflight.model.wording import redact
from preflight.readers.annotated import annotated_dataset, write_lines
from preflight.readers.label_files import LabelFiles, orphans
from preflight.readers.pairing import Pairs, template_options
from preflight.readers.protocol import Folder, Input
from preflight.readers.yolo.data_yaml import DataYaml
from preflight.readers.yolo.splits import label_path
from preflight.readers.yolo_objects import NO_KEYPOINTS
from preflight.storage.locations import join

_NOT_LABELS = {*CLASS_LISTS, *(f"{n}.txt" for n in (*SPLIT_WORDS, "trainval", "license", "labels"))}
_OTHER = "other"  # The list of the images that belong to none of Ultralytics' three splits.


def yolo_dataset(
    at: Input,
    folder: Folder,
    pairs: Pairs,
    splits: list[str],
    data: DataYaml,
    issues: Sequence[Issue],
    labels_from: str,
) -> Dataset:
    strays = [folder.item(path) for path in sorted(pairs.present.difference(pairs.labels))]
    strays = list(filter(_may_be_label, strays))
    classes = None if data.names is None else {str(n): name for n, name in enumerate(data.names)}
    label_files = LabelFiles(
        list(map(folder.item, pairs.labels)),
        at.here,
        "YOLO",
        classes,
        data.keypoints,
        [*issues, *orphans(strays)],
        export_places=[folder.item(label_path(image)) for image in pairs.images],
    )
    dataset = annotated_dataset(
        "YOLO", at, folder, pairs.images, splits, label_files, labels_from=labels_from
    )
    lists = _lists(pairs, splits)
    val_is_a_fold = bool(at.options.folds) and "train" in lists and _lacks_val(lists, pairs.images)
    if val_is_a_fold:
        lists["val"] = lists["train"]
    writer = _YamlAndLists(dataset.root, folder.prefix, pairs.images, lists, data, val_is_a_fold)
    return replace(
        dataset,
        samples=replace(dataset.samples, layout=LayoutKind.YOLO),
        writers=[writer, *dataset.writers],
        used=[*dataset.used, *strays],
        is_known_by_root=True,
        inferred=dataset.inferred or template_options(at, folder, pairs, splits, ".txt"),
    )


def _lacks_val(lists: dict[str, list[int]], images: list[str]) -> bool:
    """Ultralytics requires `val`, so people who have none give it the training images."""
    training = {images[row] for row in lists["train"]}
    return all(images[row] in training for row in lists.get("val", ()))


def _lists(pairs: Pairs, splits: list[str]) -> dict[str, list[int]]:
    """The rows of each list. No two splits share one."""
    names: dict[str, str] = {}
    # The plainest names choose first, so that `val` wins over `holdout`, and both over none.
    for split in sorted(set(splits), key=lambda s: (s.lower() not in SPLIT_WORDS, not s, s)):
        kind = split_of(split) or "train"
        names[split] = _OTHER if kind in names.values() else kind
    has_labels = any(pairs.labels)
    lists: dict[str, list[int]] = {}
    for row, split in enumerate(splits):
        if names[split] == "test" or pairs.labels[row] or not has_labels:
            lists.setdefault(names[split], []).append(row)
    return lists


@dataclass(frozen=True)
class _YamlAndLists(Writer):
    root: str
    prefix: str
    images: list[str]
    lists: dict[str, list[int]]
    data: DataYaml
    val_is_a_fold: bool  # Both lists hold all the training rows, until the folds part them.

    def outputs(self) -> dict[str, Write]:
        return self._files(is_export=False)

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        yield ExportFile(self.prefix + "data.yaml", self._write_yaml)
        for name, write in self._files(is_export=True).items():
            yield ExportFile(self.prefix + name, write)

    def notices(self, kept: Kept) -> Iterator[Text]:
        filled = self._filled_lists(kept)
        if "train" not in filled:
            yield "No training image is left, so cleaned.yaml has no train."
        elif "val" not in filled:
            yield Message(
                "There is no validation split, so cleaned.yaml has no val, which Ultralytics "
                "requires.",
                remedy=["Set a fifth of the images aside as one: ", Option("folds", 5)],
            )
        elif self.val_is_a_fold:
            yield "There is no validation split, so val in cleaned.yaml is fold 0."
        if _OTHER in filled:
            yield "cleaned.other.txt lists the images of no split of cleaned.yaml."

    def _filled_lists(self, kept: Kept) -> list[str]:
        return [name for name in self.lists if self._kept_rows(name, kept)]

    def _kept_rows(self, name: str, kept: Kept) -> list[int]:
        is_listed = kept.rows
        if self.val_is_a_fold and kept.folds is not None and name in ("train", "val"):
            is_in_val = kept.folds == VALIDATION_FOLD
            is_listed = is_listed & (is_in_val if name == "val" else ~is_in_val)
        return [row for row in self.lists[name] if is_listed[row]]

    def _files(self, is_export: bool) -> dict[str, Write]:
        files: dict[str, Write] = {"cleaned.yaml": self._write_yaml}
        for split in self.lists:
            files[f"cleaned.{split}.txt"] = partial(self._write_list, split, is_export)
        return files

    def _write_list(self, name: str, is_export: bool, kept: Kept, handle: BinaryIO) -> None:
        # Only an export has the label files that lost an object.
        shortened = () if is_export else kept.dropped_positions
        rows = [row for row in self._kept_rows(name, kept) if row not in shortened]
        images = (kept.edits.get(row, NO_EDIT).path(self.images[row]) for row in rows)
        if is_export:
            write_lines((f"./{image}" for image in images), handle)
        else:
            write_lines((redact(join(self.root, self.prefix + image)) for image in images), handle)

    def _write_yaml(self, kept: Kept, handle: BinaryIO) -> None:
        import yaml

        filled = self._filled_lists(kept)
        lists = {split: f"cleaned.{split}.txt" for split in SPLITS if split in filled}
        names = self.data.names or _numbered_classes(kept)
        document = {**lists, "names": dict(enumerate(names)), **self.data.passed_on}
        if kept.objects is not None and kept.objects.conventions.keypoints != NO_KEYPOINTS:
            document.setdefault("kpt_shape", list(kept.objects.conventions.keypoints))
        handle.write(
            yaml.safe_dump(document, sort_keys=False, allow_unicode=True, encoding="utf-8")
        )


def _may_be_label(path: str) -> bool:
    name = path.rpartition("/")[2].rpartition(":")[2].lower()
    return name not in _NOT_LABELS and not name.startswith(("readme", "cleaned."))


def _numbered_classes(kept: Kept) -> list[str]:
    objects = kept.objects
    assert objects is not None
    codes = np.unique(objects.classes[kept.kept_objects])
    written = (objects.written_classes[code] for code in codes if code >= 0)
    last = max((int(text) for text in written if text.isdecimal() and len(text) < 6), default=0)
    return list(map(str, range(last + 1)))
