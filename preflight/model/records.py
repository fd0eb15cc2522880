"""A table whose rows hold several pictures each, as a whole shard does."""

from collections.abc import Sequence
from typing import NamedTuple

from preflight.model.issues import Issue
from preflight.model.samples import Indices, Samples
from preflight.model.table import Table


class Records(NamedTuple):
    """The same dataset with a row for each picture."""

    table: Table
    samples: Samples
    issues: Sequence[Issue]
    owners: Indices  # Per picture, its row in the user's table.
    firsts: Indices  # Per row of the user's table, its first picture.
