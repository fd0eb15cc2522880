"""grid.png: the verdict, the flagged files and the sample, as one picture."""

from typing import NamedTuple

from PIL import Image, ImageDraw

from preflight.model.result import Result
from preflight.model.wording import counted
from preflight.outputs import gallery, sentences
from preflight.outputs.captions import Caption, captions
from preflight.outputs.colours import Colour, LegendKey, mask_legend, object_legend
from preflight.outputs.gallery import Strip, Tile
from preflight.outputs.lettering import fitted, text_width, write
from preflight.outputs.lookup import Lookup
from preflight.outputs.thumbnails import thumbnail

_COLUMNS, _COLUMNS_WITH_OBJECTS = 8, 6  # Boxes and their names need more room.
_FLAGGED_TILES, _LEGEND_KEYS = 24, 64
_GAP, _MARGIN, _INNER_WIDTH = 12, 20, 1108
_LETTER_WIDTH = 7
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


class _Tiles(NamedTuple):
    lookup: Lookup
    side: int
    words: dict[Tile, Caption]


def draw_grid(result: Result) -> Image.Image:
    summary, objects, lookup = result.summary, result.samples.objects, Lookup(result)
    flagged, sample = gallery.flagged(result, _FLAGGED_TILES), gallery.sample(result)
    columns = _COLUMNS_WITH_OBJECTS if objects else _COLUMNS
    side = (_INNER_WIDTH + _GAP) // columns - _GAP
    words = captions(lookup, flagged + sample, int(side / _LETTER_WIDTH))
    tiles = _Tiles(lookup, side, words)
    colour = _SEVERITY[sentences.worst_severity(summary)]
    bands = [_text_band(sentences.headline(summary), _LARGE, colour)]
    if result.sampled:
        bands.append(_text_band(str(sentences.sample_notice(summary)), _SMALL, _INK))
    if objects:
        bands.extend(_legend("objects:", object_legend(result, _LEGEND_KEYS)))
    if flagged:
        bands.append(_heading("Flagged", "examples of each rule; findings.csv lists them all"))
        bands.extend(_picture_band(tiles, line) for line in _lines(flagged, columns))
    if sample:
        kept = counted(summary.rows.kept, "row")
        bands.append(_heading("Kept", f"{len(sample):,} of {kept}, seed {result.seed}"))
        for role, shares in list(summary.mask_values.items())[:4]:
            bands.extend(_legend(f"{role} values:", mask_legend(shares, _LEGEND_KEYS)))
        bands.extend(_picture_band(tiles, line) for line in _lines(sample, columns))
    height = sum(band.height for band in bands) + 2 * _MARGIN - _GAP
    sheet = Image.new("RGB", (_INNER_WIDTH + 2 * _MARGIN, height), _PAPER)
    top = _MARGIN
    for band in bands:
        sheet.paste(band, (_MARGIN, top))
        top += band.height
    return sheet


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


def _legend(title: str, keys: list[LegendKey]) -> list[Image.Image]:
    bands = [_band(_LINE + 3)]
    write(bands[0], (0, 0), title, _SMALL, _INK)
    left = indent = text_width(title, _SMALL) + _GAP
    for key in keys:
        text = fitted(key.text, _SMALL, 260, keep_end=True)
        width = 16 + text_width(text, _SMALL)
        if left + width > _INNER_WIDTH:
            bands.append(_band(_LINE + 3))
            left = indent
        ImageDraw.Draw(bands[-1]).rectangle((left, 2, left + 11, 13), key.colour, _FAINT)
        write(bands[-1], (left + 16, 0), text, _SMALL, _FAINT)
        left += width + _GAP
    return [*bands, _band(_GAP - 3)]


def _lines(strips: list[Strip], columns: int) -> list[list[Strip]]:
    """Lay strips out in lines. None is broken, and a short one may fill an earlier gap."""
    lines: list[list[Strip]] = []
    for strip in strips:
        for line in lines[-2:]:
            if sum(len(placed.tiles) for placed in line) + len(strip.tiles) <= columns:
                line.append(strip)
                break
        else:
            lines.append([strip])
    return lines


def _picture_band(tiles: _Tiles, line: list[Strip]) -> Image.Image:
    """Draw a line of pictures, as tall as the tallest, so that wide images waste no room."""
    shown = [tile for strip in line for tile in strip.tiles]
    pictures = {tile: thumbnail(tiles.lookup, tile, tiles.side) for tile in shown}
    height = max([_LEAST_HEIGHT, *(picture.height for picture in pictures.values() if picture)])
    top = _BADGE if line[0].rule else 0
    lines = {tile: _caption_lines(tiles.words[tile], among_kept=not top) for tile in shown}
    band = _band(top + height + 4 + max(map(len, lines.values())) * _LINE + _GAP)
    left = 0
    for strip in line:
        # The files of a strip stand closer to each other than to their neighbours.
        step = tiles.side + 2
        if strip.rule:
            _draw_badge(band, strip, left, len(strip.tiles) * step - 2)
        for index, tile in enumerate(strip.tiles):
            start = left + index * step
            well = start, top, start + tiles.side, top + height
            _draw_tile(band, well, pictures[tile], tiles.words[tile].absence)
            for number, (text, colour) in enumerate(lines[tile]):
                text = fitted(text, _SMALL, tiles.side - 2, keep_end=not number)
                write(band, (start, top + height + 3 + number * _LINE), text, _SMALL, colour)
        left += len(strip.tiles) * (tiles.side + _GAP)
    return band


def _caption_lines(words: Caption, among_kept: bool) -> list[tuple[str, Colour]]:
    lines = [(words.name, _INK), (words.shape, _FAINT), (words.belongs, _FAINT)]
    if among_kept and words.rules:
        lines.append((f"! {words.rules}", _SEVERITY[words.severity]))
    return [line for line in lines if line[0]]


def _draw_badge(band: Image.Image, strip: Strip, left: int, width: int) -> None:
    band.paste(_SEVERITY[strip.severity], (left, 0, left + width, _BADGE))
    text = f"{strip.rule}: these and {strip.left_out:,} more" if strip.left_out else strip.rule
    write(band, (left + 6, 2), fitted(text, _SMALL, width - 8), _SMALL, _PAPER)
    # In words too, for those who cannot tell the colours apart.
    room = width - 6 - text_width(strip.severity, _SMALL)
    if room > text_width(text, _SMALL) + 10:
        write(band, (left + room, 2), strip.severity, _SMALL, (240, 226, 220))


def _draw_tile(
    band: Image.Image, well: tuple[int, int, int, int], picture: Image.Image | None, absence: str
) -> None:
    left, top, right, bottom = well
    band.paste(_WELL, well)
    width, height = picture.size if picture else (text_width(absence, _SMALL), _LINE)
    corner = (left + right - width) // 2, (top + bottom - height) // 2
    if picture:
        band.paste(picture, corner)
    else:
        write(band, corner, absence, _SMALL, _FAINT)
    # Without an edge, a white picture would pass for none.
    ImageDraw.Draw(band).rectangle((left, top, right - 1, bottom - 1), None, _EDGE)
