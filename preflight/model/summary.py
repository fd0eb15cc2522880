"""The content of report.json. A field's name is its key there, and one that is None is left out."""

from dataclasses import dataclass, is_dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from preflight.message import Message, Option, Text
from preflight.model.findings import Severity
from preflight.model.wording import redact


class RowCounts(NamedTuple):
    total: int
    kept: int
    rejected: int
    unchecked: int
    empty_lines: int
    in_manifest: int
    dropped: int = 0  # The rejected rows that a review dropped.


class ScanCounts(NamedTuple):
    files: int
    cached: int
    seconds: float
    workers: int


class RuleCount(NamedTuple):
    severity: str
    rows: int
    files: int
    findings: int
    examples: list[str]

    @classmethod
    def of(cls, found: NDArray[Any], examples: list[str]) -> Self:
        """Count some rows of the table of findings."""
        rows = int((np.unique(found["row"]) >= 0).sum())
        files = int((np.unique(found["item"]) >= 0).sum())
        return cls(Severity(found["severity"].max()).label, rows, files, len(found), examples)


class Seen(NamedTuple):
    """The sizes, modes and formats of one role's items that decoded."""

    files: int
    sizes: dict[str, int]
    distinct_sizes: int
    width: list[int]  # The least, the median and the greatest.
    height: list[int]
    modes: dict[str, int]
    formats: dict[str, int]
    mean: list[float] | None = None  # For each channel.
    std: list[float] | None = None
    # Of volumes: the least, the median and the greatest of each number.
    spacing: list[list[float]] | None = None  # Between columns, rows and slices.
    range: list[list[float]] | None = None  # A volume's lowest and highest value.


class ImageBatches(NamedTuple):
    images: int
    full: int
    last: int


class Batches(NamedTuple):
    rows: int
    full: int
    last: int
    batch_bytes: int
    by_images: ImageBatches | None  # Where an image has several rows.


class Plan(NamedTuple):
    files: int
    decoded_bytes: int
    float32_bytes: int
    available_bytes: int
    largest_decoded_bytes: int
    largest_path: str
    batch_size: int | None
    batches: dict[str, Batches] | None


class ClassCount(NamedTuple):
    before: int
    after: int


class SampleField(NamedTuple):
    type: str
    shape: list[int]
    dtype: str | None
    range: list[float] | None


@dataclass(frozen=True)
class SlowSample:
    index: int
    seconds: float


class Failures(NamedTuple):
    """Samples that raise one kind of exception at one line."""

    cause: str
    samples: int
    examples: list[int]


class LoaderSummary(NamedTuple):
    workers: int
    best_workers: int
    epoch_seconds: float
    ram_bytes: int  # At most, for its workers and their prefetched batches.


class StepSummary(NamedTuple):
    batch_size: int
    peak_bytes: int  # Of the tensors alone.
    needed_bytes: int  # With the margin.
    gpu_bytes: int | None  # What the GPU has.
    largest_batch: int | None


class SampleSummary(NamedTuple):
    """What the samples of a Python dataset are like. The fields are those of most samples."""

    fields: dict[str, SampleField]
    samples_per_second: float
    slowest: list[SlowSample]
    failures: list[Failures]
    loader: LoaderSummary | None = None


class ObjectCounts(NamedTuple):
    total: int  # Faulty ones too.
    kept: int
    tiny_share: float | None  # Of the kept boxes.
    classes: dict[str, dict[str, ClassCount]]  # By split and class.


@dataclass(frozen=True, kw_only=True)
class Summary:
    schema_version: int = 1
    manifest: str
    root: str
    flags: list[Option]  # What was inferred.
    ok: bool
    rows: RowCounts
    scan: ScanCounts
    rules: dict[str, RuleCount]
    read_as: Text
    splits: dict[str, int]  # The rows of each, before cleaning.
    folds: list[int] | None = None  # The rows of each.
    unread: list[str]  # The paths behind unread-labels.
    may_stop: list[str]  # The rules whose warnings would stop a usual training run.
    accepted_risks: list[str]  # Rules that a review silenced: on such warnings, or on unread files.
    notices: list[Text]
    notes: list[Text]
    fix: Text | None = None  # How many of the findings an export with repairs would be rid of.
    seen: dict[str, Seen]  # By role, as is mask_values.
    sample: SampleSummary | None = None
    step: StepSummary | None = None
    plan: Plan
    mask_values: dict[str, dict[str, float]]
    classes: dict[str, dict[str, ClassCount]]  # By split and class.
    objects: ObjectCounts | None = None
    settings: dict[str, Any]
    versions: dict[str, str]
    skipped: dict[str, Text]
    outputs: list[str]


def plain(value: Any) -> Any:
    """Turn a summary, or a part of one, into what it will be after a trip through JSON."""
    if isinstance(value, str | Message):
        return redact(str(value))
    if isinstance(value, Summary):
        words = [word for option in value.flags for word in option.arguments()]
        value = _stated(vars(value)) | {"flags": words}
    elif is_dataclass(value):
        value = _stated(vars(value))
    elif hasattr(value, "_asdict"):
        value = _stated(value._asdict())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def _stated(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
