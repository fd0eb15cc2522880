"""Evidence for the rules alone, without files."""

import numpy as np

from preflight.model.samples import Role, Samples
from preflight.model.settings import parse_settings
from preflight.readers.tables.columns import ColumnTable
from preflight.rules.evidence import Evidence


def evidence(facts, options=None, objects=None):
    """One row for each item."""
    count = len(facts.records)
    roles = (Role("image", "image", np.arange(count)),)
    samples = Samples(roles, np.ones(count, bool), objects=objects)
    paths = list(map(str, range(count)))
    table = ColumnTable("train.csv", None, ["path"], [paths])
    return Evidence(samples, paths, facts, table, parse_settings(options or {}))
