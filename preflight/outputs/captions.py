"""What is written under a picture."""

from typing import NamedTuple

from preflight.model.result import Result
from preflight.model.samples import NO_ITEM
from preflight.model.wording import redact
from preflight.outputs.escaping import byte_size, last_part
from preflight.outputs.examples import row_name
from preflight.outputs.gallery import Tile, category


class Caption(NamedTuple):
    path: str
    name: str
    shape: str  # Size and mode.
    belongs: str  # Class and split; or the role, for the further files of a row.
    absence: str  # What stands in for the picture if there is none.


def caption(result: Result, tile: Tile) -> Caption:
    if tile.role:
        belongs = result.roles[tile.role].name
    elif tile.row < 0:
        belongs = "other manifest"
    else:
        names = (
            category(column, tile.row) for column in (result.samples.labels, result.samples.splits)
        )
        belongs = " · ".join(filter(None, names))
    if tile.item == NO_ITEM:
        place = row_name(result, tile.row)
        return Caption(place, place, "", belongs, "blank cell")
    path = redact(result.paths[tile.item])
    record = result.facts.records[tile.item]
    if record["width"]:
        shape = f"{record['width']}x{record['height']}"
        if mode := record["mode"].decode():
            shape += f" · {mode}"
        elif record["channels"]:
            shape += f" · {record['channels']} x {record['dtype'].decode()}"
    else:
        shape = byte_size(int(record["bytes"])) if record["found"] else ""
    absence = "no picture" if record["found"] else "no file"
    return Caption(path, last_part(path), shape, belongs, absence)
