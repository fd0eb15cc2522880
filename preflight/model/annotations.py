"""Objects that are kept outside a table: in a COCO file, or in a label file for each image."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from preflight.model.dataset import ExportFile
    from preflight.model.facts import Facts
    from preflight.model.objects import Objects
    from preflight.model.result import Result
    from preflight.model.samples import Flags

# Has the workers read these label files. Item n of the facts is path n.
ScanLabels = Callable[[list[str]], "Facts"]


class Annotations(ABC):
    needs_export_to_drop = False  # No cleaned manifest can leave out one object of an image.

    @abstractmethod
    def objects(self, checked: Flags, scan: ScanLabels) -> Objects:
        """Those of the checked rows, at least."""

    def export_files(self, result: Result) -> Iterator[ExportFile]:
        """The label files of the kept rows."""
        return iter(())


class Label(NamedTuple):
    """One object, as its label file writes it."""

    name: str  # The class.
    values: list[float]
    problem: str  # Why it does not parse; it completes a sentence about the object.
    line: int
    start: int  # Its bytes in the file.
    end: int


class LabelFile(NamedTuple):
    format: str  # YOLO or VOC.
    labels: list[Label]
    size: tuple[float, float] | None = None
    problem: str = ""  # Why none of it can be read; it completes a sentence about the file.
    risk: str = ""  # Likewise, what some loader fails on.

    def pack(self) -> bytes:
        return json.dumps(self, separators=(",", ":")).encode()

    @classmethod
    def unpack(cls, packed: bytes) -> LabelFile:
        format, labels, *rest = json.loads(packed)
        return cls(format, list(map(Label._make, labels)), *rest)
