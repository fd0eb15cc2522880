"""grid.png: the verdict, the flagged files and the sample, as one picture."""

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw

from preflight.model.result import Result
from preflight.model.wording import counted
from preflight.outputs import gallery, sentences
from preflight.outputs.captions import caption
from preflight.outputs.escaping import percent
from preflight.outputs.gallery import Strip, Tile
from preflight.outputs.grid.lettering import fitted, text_width, write
from preflight.outputs.thumbnails import Colour, legend_colour, thumbnail

_COLUMNS = 8
_FLAGGED_TILES = 24
_TILE = 128  # Half a preview, which JPEG decodes directly.
_GAP, _MARGIN = 12, 20
_INNER_WIDTH = _COLUMNS * (_TILE + _GAP) - _GAP
_BADGE, _LINE, _LEAST_HEIGHT = 20, 15, 64
_SMALL, _LARGE = 12, 19

_PAPER, _WELL, _INK, _FAINT = (255, 255, 255), (238, 240, 243), (28, 32, 38), (96, 104, 116)
_EDGE = (208, 213, 220)
_SEVERITY = {
    "error": (196, 40, 40),
    "unchecked": (112, 72, 190),
    "warning": (168, 104, 0),
    "ok": (24, 124, 64),
}


def draw_grid(result: Result) -> Image.Image:
    summary = result.summary
    colour = _SEVERITY[sentences.worst_severity(summary)]
    bands = [_text_band(sentences.headline(summary), _LARGE, colour)]
    if result.sampled:
        bands.append(_text_band(sentences.sample_notice(summary), _SMALL, _INK))
    if strips := gallery.flagged(result, _FLAGGED_TILES):
        bands.append(_heading("Flagged", "examples of each rule; findings.csv lists them all"))
        bands.extend(_picture_band(result, line) for line in _lines(strips))
    if strips := gallery.sample(result):
        kept = counted(summary.rows.kept, "row")
        bands.append(_heading("Kept", f"{len(strips):,} of {kept}, seed {result.seed}"))
        bands.extend(_legend(*item) for item in list(summary.mask_values.items())[:4])
        bands.extend(_picture_band(result, line) for line in _lines(strips))
    height = sum(band.height for band in bands) + 2 * _MARGIN - _GAP
    sheet = Image.new("RGB", (_INNER_WIDTH + 2 * _MARGIN, height), _PAPER)
    top = _MARGIN
    for band in bands:
        sheet.paste(band, (_MARGIN, top))
        top += band.height
    return sheet


def encode_png(sheet: Image.Image) -> bytes:
    """With one fixed filter, which is quicker than Pillow's search for the best on every line."""
    png = imagecodecs.PNG
    pixels = np.asarray(sheet)
    return bytes(
        imagecodecs.png_encode(pixels, level=1, strategy=png.STRATEGY.RLE, filter=png.FILTER.SUB)
    )


def _band(height: int) -> Image.Image:
    return Image.new("RGB", (_INNER_WIDTH, height), _PAPER)


def _text_band(text: str, size: int, colour: Colour) -> Image.Image:
    band = _band(size + _GAP + 2)
    write(band, (0, 0), fitted(text, size, _INNER_WIDTH), size, colour)
    return band


def _heading(title: str, remark: str) -> Image.Image:
    band = _band(44)
    ImageDraw.Draw(band).line((0, 3, _INNER_WIDTH, 3), _EDGE)
    write(band, (0, 11), title, _LARGE, _INK)
    write(band, (text_width(title, _LARGE) + _GAP, 18), remark, _SMALL, _FAINT)
    return band


def _legend(role: str, shares: dict[str, float]) -> Image.Image:
    band = _band(_LINE + _GAP)
    title = f"{role} values:"
    write(band, (0, 0), title, _SMALL, _INK)
    left = text_width(title, _SMALL) + _GAP
    largest = sorted(shares, key=lambda value: -shares[value])[:10]
    for value in filter(largest.__contains__, shares):
        if colour := legend_colour(value):
            # Id 0 is left clear in the overlays.
            fill = _PAPER if value == "0" else colour
            ImageDraw.Draw(band).rectangle((left, 2, left + 11, 13), fill, _FAINT)
            left += 16
        text = f"{value} ({percent(shares[value])})"
        write(band, (left, 0), text, _SMALL, _FAINT)
        left += text_width(text, _SMALL) + _GAP
    if len(shares) > len(largest):
        write(band, (left, 0), f"and {len(shares) - len(largest)} more", _SMALL, _FAINT)
    return band


def _lines(strips: list[Strip]) -> list[list[Strip]]:
    """Strips never break; a later one that is short enough fills the gap before a long one."""
    lines: list[list[Strip]] = []
    for strip in strips:
        for line in lines[-2:]:
            if sum(len(placed.tiles) for placed in line) + len(strip.tiles) <= _COLUMNS:
                line.append(strip)
                break
        else:
            lines.append([strip])
    return lines


def _picture_band(result: Result, line: list[Strip]) -> Image.Image:
    """One line of pictures, as tall as the tallest, so that wide images waste no room."""
    tiles = [tile for strip in line for tile in strip.tiles]
    pictures = {tile: thumbnail(result, tile, (_TILE, _TILE)) for tile in tiles}
    height = max([_LEAST_HEIGHT, *(picture.height for picture in pictures.values() if picture)])
    top = _BADGE if line[0].rule else 0
    caption_lines = 2 + any(caption(result, tile).belongs for tile in tiles)
    band = _band(top + height + 4 + caption_lines * _LINE + _GAP)
    left = 0
    for strip in line:
        # The files of a strip stand closer to each other than to their neighbours.
        step = _TILE + 2
        width = len(strip.tiles) * step - 2
        if strip.rule:
            _draw_badge(band, strip, left, width)
        for index, tile in enumerate(strip.tiles):
            _draw_tile(band, result, tile, pictures[tile], (left + index * step, top), height)
        left += len(strip.tiles) * (_TILE + _GAP)
    return band


def _draw_badge(band: Image.Image, strip: Strip, left: int, width: int) -> None:
    band.paste(_SEVERITY[strip.severity], (left, 0, left + width, _BADGE))
    text = f"{strip.rule}: these and {strip.left_out:,} more" if strip.left_out else strip.rule
    write(band, (left + 6, 2), fitted(text, _SMALL, width - 8), _SMALL, _PAPER)
    # In words too, for those who cannot tell the colours apart.
    room = width - 6 - text_width(strip.severity, _SMALL)
    if room > text_width(text, _SMALL) + 10:
        write(band, (left + room, 2), strip.severity, _SMALL, (240, 226, 220))


def _draw_tile(
    band: Image.Image,
    result: Result,
    tile: Tile,
    picture: Image.Image | None,
    corner: tuple[int, int],
    height: int,
) -> None:
    left, top = corner
    words = caption(result, tile)
    band.paste(_WELL, (left, top, left + _TILE, top + height))
    if picture:
        band.paste(
            picture, (left + (_TILE - picture.width) // 2, top + (height - picture.height) // 2)
        )
    else:
        inset = (_TILE - text_width(words.absence, _SMALL)) // 2
        write(band, (left + inset, top + (height - _LINE) // 2), words.absence, _SMALL, _FAINT)
    # Without an edge, a white picture would pass for none.
    ImageDraw.Draw(band).rectangle((left, top, left + _TILE - 1, top + height - 1), None, _EDGE)
    top += height + 3
    write(band, (left, top), fitted(words.name, _SMALL, _TILE - 4, keep_end=True), _SMALL, _INK)
    for text in filter(None, (words.shape, words.belongs)):
        top += _LINE
        write(band, (left, top), fitted(text, _SMALL, _TILE - 4), _SMALL, _FAINT)
