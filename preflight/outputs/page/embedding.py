"""Pictures as data URLs, within a budget of bytes."""

import base64
import io
from typing import NamedTuple

from markupsafe import Markup

from preflight.outputs.gallery import Strip, Tile, is_mask
from preflight.outputs.lookup import Lookup
from preflight.outputs.thumbnails import is_png, thumbnail

_TINY_PIXELS = 72


class Picture(NamedTuple):
    url: Markup
    tiny: bool  # To be enlarged with hard pixels.


class Embedder:
    """Each picture gets an equal share of the budget, and shrinks until it fits."""

    def __init__(self, lookup: Lookup, strips: list[Strip], edge: int, total_bytes: int) -> None:
        self._lookup = lookup
        self._result = result = lookup.result
        self._edge = edge
        tiles = sum(tile.item in result.previews for strip in strips for tile in strip.tiles)
        self._share = total_bytes * 3 // 4 // max(tiles, 1)  # Base64 adds a third.

    def picture(self, tile: Tile) -> Picture | None:
        content = self._result.previews.get(tile.item)
        if not content:
            return None
        if (
            is_mask(self._result, tile)
            or self._lookup.scene(tile.item)
            or len(content) > self._share
        ):
            content = self._encoded(tile)
        kind = "png" if is_png(content) else "jpeg"
        url = Markup(f"data:image/{kind};base64,{base64.b64encode(content).decode()}")
        record = self._result.facts.records[tile.item]
        return Picture(url, 0 < max(record["width"], record["height"]) <= _TINY_PIXELS)

    def _encoded(self, tile: Tile) -> bytes:
        edge = self._edge
        while True:
            picture = thumbnail(self._lookup, tile, edge)
            assert picture is not None
            buffer = io.BytesIO()
            picture.save(buffer, "JPEG", quality=80)
            if buffer.tell() <= self._share or edge <= 16:
                return buffer.getvalue()
            edge = edge * 3 // 4
