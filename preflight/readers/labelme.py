"""LabelMe: a JSON file of shapes for each image."""

import json
import math
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from preflight.decode.labels import LARGEST_BYTES
from preflight.errors import PreflightError
from preflight.message import FilePath, Message
from preflight.model.dataset import Dataset, ExportFile, Kept, Writer
from preflight.model.issues import BAD_ANNOTATION
from preflight.model.objects import Conventions, ObjectList, Objects
from preflight.model.observations import Failure
from preflight.model.table import Move
from preflight.model.wording import shorten
from preflight.readers.annotated import annotated_dataset
from preflight.readers.label_files import orphans
from preflight.readers.pairing import Pairs, pair_by_stem
from preflight.readers.protocol import Folder, Input
from preflight.storage.file_index import folder_of

# The editor turns a photo by its EXIF tag before anything is drawn on it.
_CONVENTIONS = Conventions(name="LabelMe", applies_exif=True)
_LEAST_POINTS = {"point": 1, "points": 1, "line": 2, "linestrip": 2, "circle": 2}
_NOT_A_SHAPE = (TypeError, ValueError, LookupError, OverflowError, AttributeError)


def detect(at: Input) -> Pairs | None:
    return pair_by_stem(at, ".json", lambda path, content, _: _document(content) is not None)


def read(pairs: Pairs, at: Input) -> Dataset:
    assert at.folder is not None
    dataset = annotated_dataset(
        "LabelMe",
        at,
        at.folder,
        pairs.images,
        pairs.splits(),
        _objects(pairs, at.folder),
        labels_from=pairs.labels_folder(),
        labels=pairs.classes(),
    )
    return replace(
        dataset,
        writers=[*dataset.writers, _ShapeFiles(at.folder, pairs)],
        used=[*dataset.used, *map(at.folder.item, pairs.present)],
        drops_objects_only_in_export=True,
    )


def _document(content: bytes | Failure) -> dict[str, Any] | None:
    try:
        document = json.loads(content) if isinstance(content, bytes) else None
    except (ValueError, RecursionError):
        return None
    is_labelme = isinstance(document, dict) and isinstance(document.get("shapes"), list)
    return document if is_labelme else None


def _objects(pairs: Pairs, folder: Folder) -> Objects:
    found = ObjectList()
    found.issues += orphans(sorted(map(folder.item, pairs.present.difference(pairs.labels))))
    sizes = np.full((len(pairs.images), 2), np.nan)
    for row, path in enumerate(pairs.labels):
        if path and path not in pairs.present:
            absent = Message("There is no ", FilePath(shorten(path)), ".", remedy="Label it.")
            found.add_issue("missing-annotation", absent, row)
    rows = [row for row, path in enumerate(pairs.labels) if path in pairs.present]
    contents = folder.index.contents([pairs.labels[row] for row in rows], LARGEST_BYTES)
    for row, content in zip(rows, contents, strict=True):
        path, document = pairs.labels[row], _document(content)
        if document is None:
            problem = Message(
                FilePath(shorten(path)), " is not a whole LabelMe file of at most 64 MB."
            )
            found.add_issue(BAD_ANNOTATION, problem, row)
            continue
        stated = [document.get("imageWidth"), document.get("imageHeight")]
        if all(isinstance(side, int) and 0 < side < 1 << 32 for side in stated):
            sizes[row] = stated
        if not document.get("imageData"):
            _check_image_path(found, row, path, document.get("imagePath"), pairs.images[row])
        for shape in document["shapes"]:
            _add_shape(found, row, path, shape)
    return found.finish(_CONVENTIONS, declared_sizes=sizes)


def _check_image_path(found: ObjectList, row: int, path: str, written: object, image: str) -> None:
    """Unless the file holds the picture itself, loaders and converters open that path."""
    leads_to = posixpath.normpath(posixpath.join(folder_of(path), str(written).replace("\\", "/")))
    if leads_to != image:
        message = Message(
            FilePath(shorten(path)),
            " has the imagePath ",
            FilePath(shorten(str(written))),
            ", which does not lead to this image. LabelMe and its converters open that path.",
            remedy="Correct imagePath.",
        )
        found.add_issue("annotation-risk", message, row)


def _add_shape(found: ObjectList, row: int, path: str, shape: Any) -> None:
    try:
        label = str(shape["label"])
        kind = shape.get("shape_type") or "polygon"
        points = np.array(shape["points"], float).reshape(len(shape["points"]), 2)
        if kind in _LEAST_POINTS and (
            len(points) < _LEAST_POINTS[kind] or not np.isfinite(points).all()
        ):
            raise ValueError(kind)
        if kind in ("rectangle", "mask"):  # It may have been drawn from any corner.
            found.add(row, label, [*points.min(axis=0), *points.max(axis=0)])
        elif kind == "circle":
            radius = math.dist(points[0], points[1])
            found.add(row, label, [*(points[0] - radius), *(points[0] + radius)])
        elif kind in _LEAST_POINTS:  # Points and lines have no area to judge.
            found.add(row, label)
        else:
            found.add(row, label, polygons=[points.ravel().tolist()])
    except _NOT_A_SHAPE:
        message = Message("A shape in ", FilePath(shorten(path)), " lacks its label or its points.")
        found.add_issue(BAD_ANNOTATION, message, row, found.add(row))


@dataclass(frozen=True)
class _ShapeFiles(Writer):
    folder: Folder
    pairs: Pairs

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        for row in np.flatnonzero(kept.rows).tolist():
            path = self.pairs.labels[row]
            if row in kept.dropped_positions:
                content = self._without(path, kept.dropped_positions[row])
                yield ExportFile.holding(self.folder.item(path), content)
            elif path in self.pairs.present:
                yield ExportFile(self.folder.item(path))

    def _without(self, path: str, dropped: set[int]) -> bytes:
        (content,) = self.folder.index.contents([path], LARGEST_BYTES)
        document = _document(content)
        if document is None:
            name = FilePath(shorten(path))
            raise PreflightError(name, " has changed.", remedy="Check the dataset again.")
        document["shapes"] = [s for n, s in enumerate(document["shapes"]) if n not in dropped]
        return json.dumps(document, indent=2).encode()
