"""Tell a TIFF's pages apart: the picture, its smaller levels, further frames, and extras."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from tifffile import TiffFile, TiffPage

from preflight.scan.formats.failure import corrupt
from preflight.scan.formats.reading import MAX_FRAMES, Reading
from preflight.scan.formats.tiff_directories import Directories

_REDUCED, _TRANSPARENCY = 1, 4
_NDPI_MAGNIFICATION = 65421
_MOST_PAGES = 4 * MAX_FRAMES
_MICROMETRES = {2: 25_400, 3: 10_000}  # In an inch and in a centimetre, by ResolutionUnit.
_COARSEST_MPP = 50  # Anything coarser is a printer's resolution, not a microscope's.
_OME_UNITS = {"µm": 1.0, "um": 1.0, "nm": 1e-3, "mm": 1e3}
_NUMBER = r"(\d+(?:\.\d*)?(?:[eE][-+]?\d{1,2})?)"


class Entry(NamedTuple):
    offset: int
    number: int  # In the main chain, from 0.
    width: int
    height: int
    samples: int
    tile: int  # Its longer side, or 0 for strips.
    flags: int
    is_aside: bool  # It says that it is a label, an overview of the glass, or the like.


@dataclass
class Layout:
    levels: list[Entry]  # The picture first.
    others: list[Entry]  # Further frames, channels and planes, and their levels.
    extras: list[Entry]  # Labels and thumbnails, which training does not read.
    is_slide: bool
    frames: int


def read_layout(reading: Reading, tiff: TiffFile, directories: Directories) -> Layout:
    entries = []
    for number, page in directories.pages():
        entries.append(_entry(number, page))
        if number >= MAX_FRAMES or len(entries) > _MOST_PAGES:
            reading.count_frames(MAX_FRAMES + 1)
    first = tiff.pages.first
    base = entries[0]
    if base.flags & _REDUCED or base.is_aside or first.is_scn or first.is_bif:
        base = max(entries, key=lambda entry: entry.width * entry.height)
    levels = [base]
    for entry in sorted(entries, key=lambda entry: -entry.width):
        if entry.width < levels[-1].width and _is_level(entry, base):
            levels.append(entry)
    is_slide = first.is_svs or first.is_ndpi or (len(levels) > 1 and base.tile > 0)
    layout = Layout(levels, [], [], is_slide, 1)
    sizes = {(level.width, level.height) for level in levels}
    for entry in entries:
        if entry not in levels:
            _place(layout, entry, sizes)
    return layout


def _entry(number: int, page: TiffPage) -> Entry:
    numbers = (page.imagewidth, page.imagelength, page.samplesperpixel, page.subfiletype)
    numbers += (page.tilewidth, page.tilelength, page.tiledepth, page.imagedepth)
    numbers += (page.rowsperstrip, page.compression, page.photometric, page.planarconfig)
    if not all(isinstance(value, int) and 0 <= value < 1 << 32 for value in numbers):
        raise corrupt("One of its TIFF directories holds impossible values")
    magnification = page.tags.valueof(_NDPI_MAGNIFICATION) if page.is_ndpi else None
    is_aside = isinstance(magnification, float) and magnification < 0
    is_aside |= bool(re.match(r"(Aperio.*\n)?(label|macro)\b", page.description, re.IGNORECASE))
    # An NDPI level is one JPEG strip, which tifffile shows as tiles only if it is indexed.
    tile = max(page.tilewidth, page.tilelength, page.is_ndpi and not is_aside)
    width, height, samples, flags = map(int, numbers[:4])
    return Entry(page.offset, number, width, height, samples, tile, flags, is_aside)


def _is_level(entry: Entry, base: Entry) -> bool:
    if entry.is_aside or entry.flags & _TRANSPARENCY or entry.samples != base.samples:
        return False
    marked = entry.flags & _REDUCED or entry.number == base.number
    if not (entry.tile if base.tile else marked) or not (entry.width and entry.height):
        # Writers store the smallest levels of a tiled picture in strips at times.
        return bool(marked) and entry.number == base.number and _has_shape_of(entry, base, 0)
    return _has_shape_of(entry, base, entry.tile)


def _has_shape_of(entry: Entry, base: Entry, tile: int) -> bool:
    # Some scanners round every level up to whole tiles.
    padded = tile > 1 and entry.width % tile == 0 and entry.height % tile == 0
    slack = tile if padded else 2
    misfit = abs(entry.width * base.height - entry.height * base.width)
    return 0 < entry.height <= base.height and misfit <= slack * max(base.width, base.height)


def _place(layout: Layout, entry: Entry, level_sizes: set[tuple[int, int]]) -> None:
    like_a_level = (entry.width, entry.height) in level_sizes
    is_lesser = entry.flags & (_REDUCED | _TRANSPARENCY) or not (entry.width and entry.height)
    if layout.is_slide:
        base = layout.levels[0]
        like_a_level &= bool(entry.tile) == bool(base.tile)
        is_lesser = not entry.tile
    if entry.is_aside or (is_lesser and not like_a_level):
        layout.extras.append(entry)
        return
    layout.others.append(entry)
    previous = layout.others[-2] if len(layout.others) > 1 else layout.levels[0]
    if not (layout.is_slide or is_lesser) and entry.number != previous.number:
        layout.frames += 1


def micrometres_per_pixel(page: TiffPage) -> float:
    """Or 0 where the file does not say."""
    text = page.description
    if found := re.search(rf"\|MPP = {_NUMBER}", text):
        return float(found[1])
    if found := re.search(rf'PhysicalSizeX="{_NUMBER}"', text):
        unit = re.search(r'PhysicalSizeXUnit="([^"]*)"', text)
        return float(found[1]) * _OME_UNITS.get(unit[1] if unit else "µm", 0)
    match page.tags.valueof(282), page.tags.valueof(296, 2):
        case (int(pixels), int(units)), int(unit) if pixels > 0:
            mpp = _MICROMETRES.get(unit, 0) * units / pixels
            return mpp if 0 < mpp < _COARSEST_MPP else 0.0
    return 0.0
