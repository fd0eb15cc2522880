"""Judge the records of whole shards, and hold the rows that name those to the outcome."""

from dataclasses import replace

import numpy as np

from preflight.datasets.stores.whole_shards import RecordRows
from preflight.model.samples import Samples
from preflight.rules.engine import Judgement, judge
from preflight.rules.evidence import Evidence


def judge_records(data: Evidence, rows: RecordRows, samples: Samples) -> Judgement:
    """As judge does, it leaves in data.kept the rows that no rule rejected."""
    records = replace(data, samples=samples, dataset=rows)
    judgement = judge(records)
    found = judgement.findings.table["row"]
    found[found >= 0] = rows.owners[found[found >= 0]]
    data.kept = data.samples.checked.copy()
    np.logical_and.at(data.kept, rows.owners, records.kept)
    data.clusters = records.clusters
    return judgement
