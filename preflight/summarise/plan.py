"""The memory and the batches of the kept rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.items.locations import redact
from preflight.model.samples import NO_ITEM
from preflight.rules.batches import kept_by_split
from preflight.rules.evidence import Evidence


def _samples_and_bytes(records: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Per item, and 0 in a last place for NO_ITEM. Floats, since a header's claim can overflow."""
    samples = records["width"].astype(float) * records["height"] * records["channels"]
    dtypes, inverse = np.unique(records["dtype"], return_inverse=True)
    widths = np.array([np.dtype(name.decode()).itemsize if name else 0 for name in dtypes])
    return np.append(samples, 0), np.append(samples * widths[inverse], 0)


def make_plan(data: Evidence, available_bytes: int) -> dict[str, Any]:
    samples, sizes = _samples_and_bytes(data.facts.records)
    items = data.distinct(np.concatenate([role.items[data.kept] for role in data.roles]))
    largest = items[sizes[items].argmax()] if len(items) else NO_ITEM
    plan: dict[str, Any] = {
        "files": len(items),
        "decoded_bytes": int(sizes[items].sum()),
        "float32_bytes": int(samples[items].sum()) * 4,
        "available_bytes": available_bytes,
        "largest_decoded_bytes": int(sizes[largest]),
        "largest_path": redact(data.paths[largest]) if len(items) else "",
    }
    if batch_size := data.settings.batch_size:
        row_bytes = np.sum([sizes[role.items] for role in data.roles], axis=0)
        plan["batch_size"], plan["batches"] = batch_size, {}
        for name, rows in kept_by_split(data).items():
            count, images = int(rows.sum()), len(data.distinct(data.roles[0].items[rows]))
            entry: dict[str, Any] = {"rows": count, **_batches(count, batch_size)}
            entry["batch_bytes"] = int(row_bytes[rows].max(initial=0)) * batch_size
            if images < count:
                entry["by_images"] = {"images": images, **_batches(images, batch_size)}
            plan["batches"][name] = entry
    return plan


def _batches(count: int, batch_size: int) -> dict[str, int]:
    return {"full": count // batch_size, "last": count % batch_size}
