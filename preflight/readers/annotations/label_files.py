"""One YOLO or VOC label file for each row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import BinaryIO

import numpy as np

from preflight.decode.labels import LARGEST_BYTES, parse_labels
from preflight.errors import PreflightError
from preflight.infer.paths.placement import Placement
from preflight.infer.paths.spelling import row_paths
from preflight.infer.paths.templates import parse_template
from preflight.model.annotations import Annotations, LabelFile, ScanLabels
from preflight.model.dataset import Dataset, ExportFile
from preflight.model.facts import Facts
from preflight.model.objects import Conventions, Fault, ObjectList, Objects
from preflight.model.observations import Failure, Observation
from preflight.model.result import Result
from preflight.model.samples import Flags
from preflight.model.wording import shorten
from preflight.readers.annotations import yolo_objects
from preflight.readers.annotations.folder import Folder
from preflight.storage.locations import join
from preflight.storage.storage import Storage

_CONVENTIONS = {"YOLO": yolo_objects.CONVENTIONS, "VOC": Conventions(name="VOC", trusts_size=True)}
_IF_ABSENT = {
    "YOLO": "It is learned as background. Label it, or add an empty file if that is meant.",
    "VOC": "Loaders stop on that, so no cleaned image set lists it. Label it, or remove it.",
}
_PROBED = 100
_OF_THE_FILE = (Observation.UNREADABLE_FILE, Observation.DAMAGED_STORE)


@dataclass(frozen=True)
class LabelFiles(Annotations):
    paths: list[str]  # Per row, as an item is spelled; empty where no file is expected.
    storage: Storage
    format: str = ""  # Empty where the files are to tell.
    classes: Mapping[str, str] | None = None
    keypoints: tuple[int, int] | None = (
        None  # YOLO's kpt_shape; (0, 0) if it is known to have none.
    )
    faults: Sequence[Fault] = ()

    needs_export_to_drop = True

    def objects(self, checked: Flags, scan: ScanLabels) -> Objects:
        rows = [row for row in np.flatnonzero(checked).tolist() if self.paths[row]]
        items = {path: n for n, path in enumerate(dict.fromkeys(self.paths[row] for row in rows))}
        facts = scan(list(items))

        def files() -> Iterator[LabelFile]:
            present = (item for item in items.values() if item in facts.labels)
            return (LabelFile.unpack(facts.labels[item]) for item in present)

        format = self.format or _tell_format(files(), list(items))
        found = ObjectList()
        found.faults += self.faults
        sizes = np.full((len(self.paths), 2), np.nan)
        add: Callable[[int, str, LabelFile], None] = partial(_add_voc, found)
        conventions = _CONVENTIONS[format]
        if format == "YOLO":
            keypoints = self.keypoints or yolo_objects.infer_keypoints(files())
            conventions = replace(conventions, keypoints=keypoints)
            add = (yolo := yolo_objects.YoloObjects(found, keypoints, self.classes)).add
        for row in rows:
            item, name = items[self.paths[row]], shorten(self.paths[row])
            if item not in facts.labels:
                found.faults.append(_unread(facts, item, name, format)._replace(row=row))
                continue
            file = LabelFile.unpack(facts.labels[item])
            if file.format != format or file.problem:
                problem = file.problem or f"is a {file.format} file among {format} files"
                found.fault("bad-annotation", f"{name} {problem}.", row)
                continue
            if file.risk:
                found.fault("annotation-risk", f"{name} {file.risk}.", row)
            if file.size:
                sizes[row] = file.size
            add(row, name, file)
        if format == "YOLO":
            yolo.finish()
        return found.finish(
            conventions,
            declared_classes=self.classes,
            declared_sizes=sizes if format == "VOC" else None,
        )

    def export_files(self, result: Result) -> Iterator[ExportFile]:
        folder, dropped = Folder(result.root, self.storage), dropped_positions(result)
        rows = {self.paths[row]: row for row in np.flatnonzero(result.kept).tolist()}
        rows.pop("", None)
        present = self.storage.files_exist([folder.at(path) for path in rows])
        for (path, row), exists in zip(rows.items(), present, strict=True):
            if exists and row not in dropped:
                yield ExportFile(path)
        shortened = [path for path, row in rows.items() if row in dropped]
        for path, content in zip(shortened, folder.contents(shortened, LARGEST_BYTES), strict=True):
            if isinstance(content, Failure):
                raise PreflightError(f"Cannot read {shorten(path)} again. {content.message}")
            yield ExportFile(path, partial(_write_without, path, content, dropped[rows[path]]))


def named_label_files(dataset: Dataset, text: str, root: str, storage: Storage) -> LabelFiles:
    """Those of --annotations. What data.yaml declares still holds for them."""
    given = parse_template(text, dataset)
    placement = (
        Placement.as_written(given)
        if isinstance(given, int)
        else Placement(given, given.columns[0])
    )
    paths = row_paths(dataset, placement, root, storage)
    own = dataset.annotations
    dataset.used += paths
    dataset.labels_source = text
    dataset.flags = [] if "--annotations" in dataset.flags else dataset.flags
    if isinstance(own, LabelFiles) and own.paths == paths:
        return own
    locations = [join(root, path) for path in paths if path]
    batches = (locations[start : start + _PROBED] for start in range(0, len(locations), _PROBED))
    if not any(any(storage.files_exist(batch)) for batch in batches):
        tried = shorten(locations[0], 300) if locations else "blank"
        raise PreflightError(
            f"None of the label files that --annotations names exists. The first is {tried}. "
            "Its paths start from the same root as the images'."
        )
    if isinstance(own, LabelFiles):
        return replace(own, paths=paths, format="", faults=())
    return LabelFiles(paths, storage)


def orphans(paths: Sequence[str]) -> list[Fault]:
    message = "This label file has no image. Restore the image, or remove the file."
    return [Fault("orphan-annotation", message, path=path) for path in paths]


def dropped_positions(result: Result) -> dict[int, set[int]]:
    """For each kept row that lost objects, their places in its label file."""
    dropped: dict[int, set[int]] = {}
    objects = result.samples.objects
    if objects is not None and result.kept_objects is not None:
        for index in np.flatnonzero(~result.kept_objects & result.kept[objects.rows]):
            dropped.setdefault(int(objects.rows[index]), set()).add(int(objects.positions[index]))
    return dropped


def _tell_format(files: Iterator[LabelFile], paths: list[str]) -> str:
    formats = [file.format for file in islice(files, _PROBED)]
    by_name = "VOC" if paths and paths[0].lower().endswith(".xml") else "YOLO"
    return max(sorted(set(formats)), key=formats.count, default=by_name)


def _unread(facts: Facts, item: int, name: str, format: str) -> Fault:
    seen, message = next((seen, by[item]) for seen, by in facts.observed.items() if item in by)
    if seen == Observation.MISSING_FILE:
        return Fault("missing-annotation", f"There is no {name}. {_IF_ABSENT[format]}")
    rule = "bad-annotation" if seen in _OF_THE_FILE else seen.value
    return Fault(rule, f"{name} cannot be read. {message}")


def _add_voc(found: ObjectList, row: int, name: str, file: LabelFile) -> None:
    for label in file.labels:
        index = found.add(row, label.name or None, label.values or None)
        if label.problem:
            message = f"The object on line {label.line} of {name} {label.problem}."
            found.fault("bad-annotation", message, row, index)


def _write_without(
    path: str, content: bytes, positions: set[int], _: Result, handle: BinaryIO
) -> None:
    """Every other byte stays as it is."""
    start = 0
    for position, label in enumerate(parse_labels(path, content).labels):
        if position in positions:
            handle.write(content[start : label.start])
            start = label.end
    handle.write(content[start:])
