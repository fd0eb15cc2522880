"""What report.json and the verdict say about boxes, polygons and runs."""

from collections.abc import Iterator

import numpy as np

from preflight.message import Message, Option, Text
from preflight.model.labelling import of_objects
from preflight.model.summary import ObjectCounts
from preflight.model.wording import counted
from preflight.rules.evidence import Evidence
from preflight.rules.readings import likely_causes
from preflight.summarise.counts import counts_by_class

_TINY = 0.01  # Of the image's longer side: 6 pixels at 640, less than a detector's finest stride.


def object_counts(data: Evidence) -> ObjectCounts | None:
    objects, kept = data.samples.objects, data.kept_objects
    if objects is None or kept is None:
        return None
    checked = np.append(data.samples.checked, not data.sampled)[objects.rows]
    boxed = kept & data.placement.measured
    boxes, sizes = data.placement.corners[boxed], data.placement.sizes[boxed]
    tiny = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) < _TINY * sizes.max(axis=1)
    return ObjectCounts(
        total=int(checked.sum()),
        kept=int(kept.sum()),
        tiny_share=float(tiny.mean()) if len(tiny) else None,
        classes=counts_by_class(data, of_objects(objects)),
    )


def object_notices(data: Evidence) -> Iterator[Text]:
    objects = data.samples.objects
    if objects is None:
        return
    yield from likely_causes(data)
    dropped = int(data.dropped_objects.sum())
    if not dropped:
        return
    if objects.conventions.name:
        yield Message(Option("drop", "object"), f" leaves out {counted(dropped, 'faulty object')}.")
        return
    in_rejected_rows = np.isin(objects.rows, objects.rows[data.dropped_objects])
    sound = int(in_rejected_rows.sum()) - dropped
    if sound:
        yield (
            "A cell is never rewritten, so the rejected rows take "
            f"{counted(sound, 'sound object')} with them."
        )
