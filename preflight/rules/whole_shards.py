"""Judge the records of whole shards, and hold the rows that name those to the outcome."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.samples import Samples
from preflight.readers.stores.whole_shards import RecordRows, renumbered
from preflight.rules.engine import Judgement, judge
from preflight.rules.evidence import Evidence


def judge_records(data: Evidence, rows: RecordRows, samples: Samples) -> Judgement:
    """As judge does, it leaves in data.kept the rows that no rule rejected."""
    records = replace(data, samples=samples, dataset=rows)
    judgement = judge(records)
    table = judgement.findings.table
    found = table["row"]
    found[found >= 0] = rows.owners[found[found >= 0]]
    judgement.findings = replace(judgement.findings, table=_without_repeats(table))
    if samples.objects is not None:
        settled = records.samples.objects
        objects = None if settled is None else renumbered(settled, rows.owners, rows.firsts)
        data.samples = replace(data.samples, objects=objects)
        data.dropped_objects = records.dropped_objects
    data.kept = data.samples.checked.copy()
    np.logical_and.at(data.kept, rows.owners, records.kept)
    data.clusters = records.clusters
    return judgement


def _without_repeats(table: NDArray[Any]) -> NDArray[Any]:
    """An image is judged again with each of its masks, but is reported once."""
    _, distinct = np.unique(table, return_index=True)
    table = table[np.sort(distinct)]
    # A bad object also rejects the image's further records, which are the same row here.
    subjects = table[["row", "item", "rule"]].tolist()
    on_object = (table["object"] >= 0).tolist()
    explained = set(compress(subjects, on_object))
    is_news = [subject not in explained for subject in subjects]
    return np.asarray(table[np.logical_or(on_object, is_news)])
