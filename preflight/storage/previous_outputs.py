"""Tell what an earlier check wrote from the user's files of the same names."""

import json
from contextlib import suppress

from preflight.model.observations import Failure
from preflight.storage.listing import Listing
from preflight.storage.locations import join
from preflight.storage.storage import Storage

INDEX = "report.json"
EXPORT_RECORD = ".preflight-export.json"  # Marks the folder of an export.
_LARGEST_REPORT_BYTES = 64 << 20


def previous_outputs(folder: str, listing: Listing, storage: Storage) -> list[str]:
    """List the files in this folder that preflight's report.json names as its outputs."""
    return listed_outputs(folder, storage) if INDEX in listing.files else []


def listed_outputs(folder: str, storage: Storage) -> list[str]:
    with (
        suppress(Failure, ValueError, LookupError, TypeError, RecursionError),
        storage.open(join(folder, INDEX), _LARGEST_REPORT_BYTES) as source,
    ):
        report = json.loads(source.read_at(0, _LARGEST_REPORT_BYTES))
        if "schema_version" in report:
            return [name for name in report["outputs"] if isinstance(name, str)]
    return []
