"""Tell a TIFF's pages apart: the picture, its smaller levels, further frames, and extras."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tifffile import TiffFile, TiffPage

from preflight.decode.failure import corrupt
from preflight.decode.reading import MAX_FRAMES, Reading
from preflight.decode.tiff.directories import Directories

_REDUCED, _TRANSPARENCY = 1, 4
_NDPI_MAGNIFICATION = 65421
_MOST_PAGES = 4 * MAX_FRAMES
_MICROMETRES = {2: 25_400, 3: 10_000}  # In an inch and in a centimetre, by ResolutionUnit.
_COARSEST_MPP = 50  # Anything coarser is a printer's resolution, not a microscope's.
_OME_UNITS = {"µm": 1.0, "um": 1.0, "nm": 1e-3, "mm": 1e3}
_NUMBER = r"(\d+(?:\.\d*)?(?:[eE][-+]?\d{1,2})?)"


class PageEntry(NamedTuple):
    offset: int
    number: int  # In the main chain, from 0.
    is_child: bool  # It hangs below that page, in a SubIFD.
    width: int
    height: int
    samples: int
    tile: int  # Its longer side, or 0 for strips.
    flags: int
    is_extra: bool  # It says that it is a label, an overview of the glass, or the like.


@dataclass
class TiffLayout:
    levels: list[PageEntry]  # The picture first.
    others: list[PageEntry]  # Further frames, channels and planes, and their levels.
    extras: list[PageEntry]  # Labels and thumbnails, which training does not read.
    is_slide: bool
    frames: int
    channel_pages: int = 1  # So many pages hold the channels of one frame.


def read_layout(reading: Reading, tiff: TiffFile, directories: Directories) -> TiffLayout:
    entries: list[PageEntry] = []
    for number, page in directories.pages():
        is_child = bool(entries) and entries[-1].number == number
        entries.append(_entry(number, is_child, page))
        if number >= MAX_FRAMES or len(entries) > _MOST_PAGES:
            reading.count_frames(MAX_FRAMES + 1)
    first = tiff.pages.first
    base = entries[0]
    if base.flags & _REDUCED or base.is_extra or first.is_scn or first.is_bif:
        base = max(entries, key=lambda entry: entry.width * entry.height)
    levels = [base]
    for entry in sorted(entries, key=lambda entry: -entry.width):
        if entry.width < levels[-1].width and _is_level(entry, base):
            levels.append(entry)
    is_slide = first.is_svs or first.is_ndpi or (len(levels) > 1 and base.tile > 0)
    layout = TiffLayout(levels, [], [], is_slide, 1)
    sizes = {(level.width, level.height) for level in levels}
    for entry in entries:
        if entry not in levels:
            _place(layout, entry, sizes)
    channels = _stated_channels(first.description) if base.samples == 1 else 1
    if channels > 1 and layout.frames % channels == 0:
        layout.frames, layout.channel_pages = layout.frames // channels, channels
    return layout


def _stated_channels(description: str) -> int:
    """The number of channels that ImageJ's, OME's or tifffile's metadata gives, or else 1."""
    found = re.search(r'(?s)(?:\AImageJ=.*\nchannels=|\sSizeC=")(\d{1,6})', description)
    if found:
        return int(found[1])
    shaped = re.match(r'\{"shape": \[([\d, ]{1,99})\].*"axes": "([A-Z]+)"', description)
    if not shaped:
        return 1
    sizes = dict(zip(shaped[2], re.findall(r"\d+", shaped[1]), strict=False))
    return int(sizes.get("C", 1))


def _entry(number: int, is_child: bool, page: TiffPage) -> PageEntry:
    numbers = [page.imagewidth, page.imagelength, page.samplesperpixel, page.subfiletype]
    numbers += (page.tilewidth, page.tilelength, page.tiledepth, page.imagedepth)
    numbers += (page.rowsperstrip, page.compression, page.photometric, page.planarconfig)
    if not all(isinstance(value, int) and 0 <= value < 1 << 32 for value in numbers):
        raise corrupt("One of its TIFF directories holds impossible values")
    magnification = page.tags.valueof(_NDPI_MAGNIFICATION) if page.is_ndpi else None
    is_extra = isinstance(magnification, float) and magnification < 0
    is_extra |= bool(re.match(r"(Aperio.*\n)?(label|macro)\b", page.description, re.IGNORECASE))
    # An NDPI level is one JPEG strip, which tifffile shows as tiles only if it is indexed.
    tile = max(page.tilewidth, page.tilelength, page.is_ndpi and not is_extra)
    width, height, samples, flags = map(int, numbers[:4])
    return PageEntry(
        offset=page.offset,
        number=number,
        is_child=is_child,
        width=width,
        height=height,
        samples=samples,
        tile=tile,
        flags=flags,
        is_extra=is_extra,
    )


def _is_level(entry: PageEntry, base: PageEntry) -> bool:
    if entry.is_extra or entry.flags & _TRANSPARENCY or entry.samples != base.samples:
        return False
    if entry.is_child:
        is_marked = entry.number == base.number and bool(base.tile or entry.flags & _REDUCED)
    else:  # A page in strips beside tiled ones is a thumbnail.
        is_marked = bool(entry.tile if base.tile else entry.flags & _REDUCED)
    return is_marked and entry.width > 0 and _has_shape_of(entry, base)


def _has_shape_of(entry: PageEntry, base: PageEntry) -> bool:
    # Some scanners round every level up to whole tiles.
    tile = entry.tile
    padded = tile > 1 and entry.width % tile == 0 and entry.height % tile == 0
    slack = tile if padded else 2
    misfit = abs(entry.width * base.height - entry.height * base.width)
    return 0 < entry.height <= base.height and misfit <= slack * max(base.width, base.height)


def _place(layout: TiffLayout, entry: PageEntry, level_sizes: set[tuple[int, int]]) -> None:
    like_a_level = (entry.width, entry.height) in level_sizes
    is_empty = not (entry.width and entry.height)
    is_lesser = entry.is_child or is_empty or bool(entry.flags & (_REDUCED | _TRANSPARENCY))
    if layout.is_slide:
        base = layout.levels[0]
        like_a_level &= bool(entry.tile) == bool(base.tile)
        is_lesser = not entry.tile
    if entry.is_extra or (is_lesser and not like_a_level):
        layout.extras.append(entry)
        return
    layout.others.append(entry)
    if not (layout.is_slide or is_lesser):
        layout.frames += 1


def micrometres_per_pixel(page: TiffPage) -> float:
    """The width of a pixel in micrometres, or 0 if the file does not say."""
    text = page.description
    aperio = re.search(rf"\|MPP = {_NUMBER}", text)
    if aperio:
        return float(aperio[1])
    ome = re.search(rf'PhysicalSizeX="{_NUMBER}"', text)
    if ome:
        unit = re.search(r'PhysicalSizeXUnit="([^"]*)"', text)
        return float(ome[1]) * _OME_UNITS.get(unit[1] if unit else "µm", 0)
    match page.tags.valueof(282), page.tags.valueof(296, 2):
        case (int(pixels), int(units)), int(code) if pixels > 0:
            mpp = _MICROMETRES.get(code, 0) * units / pixels
            return mpp if 0 < mpp < _COARSEST_MPP else 0.0
    return 0.0
