"""The memory and the batches of the kept rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.findings import Severity
from preflight.model.rows import NO_FILE, Flags
from preflight.rules.base import DatasetHit, Outcome, Phase, Skipped, rule
from preflight.rules.columns import are_folds
from preflight.rules.dataset import Dataset
from preflight.rules.labels import NO_SPLIT, natural_order
from preflight.rules.shapes import size_keys
from preflight.rules.wording import counted, quoted
from preflight.storage.locations import redact


def _kept_by_split(data: Dataset) -> dict[str, Flags]:
    splits = data.split_codes()
    rows = {name: data.kept & (splits.codes == code) for code, name in enumerate(splits.names)}
    if not data.columns.splits or not are_folds(splits):
        unassigned = data.kept & (splits.codes < 0)
        return rows | ({NO_SPLIT: unassigned} if unassigned.any() else {})
    folds = {}
    for name in sorted(rows.keys() - {"-1"}, key=natural_order):  # Fold -1 is always trained on.
        folds[f"{name}/train"], folds[f"{name}/val"] = data.kept & ~rows[name], rows[name]
    return folds


def _samples_and_bytes(records: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Per file, and 0 in a last place for NO_FILE. Floats, since a header's claim can overflow."""
    samples = records["width"].astype(float) * records["height"] * records["channels"]
    dtypes, inverse = np.unique(records["dtype"], return_inverse=True)
    widths = np.array([np.dtype(name.decode()).itemsize if name else 0 for name in dtypes])
    return np.append(samples, 0), np.append(samples * widths[inverse], 0)


def make_plan(data: Dataset, available_bytes: int) -> dict[str, Any]:
    samples, sizes = _samples_and_bytes(data.facts.records)
    files = data.distinct(np.concatenate([role.files[data.kept] for role in data.roles]))
    largest = files[sizes[files].argmax()] if len(files) else NO_FILE
    plan: dict[str, Any] = {
        "files": len(files),
        "decoded_bytes": int(sizes[files].sum()),
        "float32_bytes": int(samples[files].sum()) * 4,
        "available_bytes": available_bytes,
        "largest_decoded_bytes": int(sizes[largest]),
        "largest_path": redact(data.paths[largest]) if len(files) else "",
    }
    if batch_size := data.settings.batch_size:
        row_bytes = np.sum([sizes[role.files] for role in data.roles], axis=0)
        plan["batch_size"], plan["batches"] = batch_size, {}
        for name, rows in _kept_by_split(data).items():
            count, images = int(rows.sum()), len(data.distinct(data.roles[0].files[rows]))
            entry: dict[str, Any] = {"rows": count, **_batches(count, batch_size)}
            entry["batch_bytes"] = int(row_bytes[rows].max(initial=0)) * batch_size
            if images < count:
                entry["by_images"] = {"images": images, **_batches(images, batch_size)}
            plan["batches"][name] = entry
    return plan


def _batches(count: int, batch_size: int) -> dict[str, int]:
    return {"full": count // batch_size, "last": count % batch_size}


@rule(
    "ragged-batch",
    Severity.WARNING,
    Phase.DATASET,
    meaning="With --batch-size: the kept files of a role differ in shape.",
    why="Arrays of different shapes cannot be stacked, so the default collate function raises.",
    remedy="Resize, crop or pad to one shape, and convert to one mode, before batching.",
)
def ragged_batch(data: Dataset) -> Iterator[Outcome]:
    if not data.settings.batch_size:
        yield Skipped("needs --batch-size")
        return
    records = data.facts.records
    for role in data.roles:
        files = data.whole_files(role)
        if data.settings.batch_size == 1 or not len(files) or data.is_ignored("ragged-batch", role):
            continue
        sizes, channels = size_keys(records, files), records["channels"][files]
        if len(differing := files[(sizes != sizes[0]) | (channels != channels[0])]):
            shapes = (
                f"{data.size_text(f)}x{records['channels'][f]}" for f in (files[0], differing[0])
            )
            yield DatasetHit(
                f"The {role.name} files differ in shape, such as {' and '.join(shapes)}, so they "
                "cannot be stacked. Bring them to one shape when you load."
            )


@rule(
    "last-batch",
    Severity.WARNING,
    Phase.DATASET,
    meaning="With --batch-size: the last batch of a split holds one row.",
    why="Batch normalisation fails on a single row, at the very end of the first epoch.",
    remedy="Pass drop_last=True to the data loader, or change the batch size.",
)
def last_batch(data: Dataset) -> Iterator[Outcome]:
    batch_size = data.settings.batch_size
    if not batch_size or data.sampled:
        yield Skipped("a sample has other batches" if batch_size else "needs --batch-size")
        return
    for name, rows in _kept_by_split(data).items():
        if (count := int(rows.sum())) % batch_size == 1:
            where = f" of {quoted([name])}" if data.columns.splits else ""
            yield DatasetHit(
                f"In batches of {batch_size}, the last batch of the {counted(count, 'row')}{where} "
                "holds one row. Drop it, or change the batch size."
            )


RULES = (ragged_batch, last_batch)
