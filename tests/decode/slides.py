"""Small slides in each format, built from a picture."""

import io
import re
import struct

import numpy as np
import tifffile

from tests.decode.support import encode

TILE = 128
MPP = 0.5
_TILED = {"tile": (TILE, TILE), "compression": "jpeg", "photometric": "rgb"}


def _levels(image):
    return [np.asarray(image.reduce(factor)) for factor in (1, 2, 4)]


def generic(image, bigtiff=False, **options):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, bigtiff=bigtiff) as writer:
        for number, level in enumerate(_levels(image)):
            resolution = (1e4 / MPP / 2**number,) * 2
            writer.write(
                level,
                subfiletype=int(number > 0),
                resolution=resolution,
                resolutionunit="CENTIMETER",
                metadata=None,
                **_TILED | options,
            )
    return buffer.getvalue()


def bigtiff(image):
    return generic(image, bigtiff=True)


def svs(image):
    """As Aperio writes it: RGB in the JPEG tiles, a thumbnail second, and a label last."""
    buffer, levels = io.BytesIO(), _levels(image)
    plain = {"photometric": "rgb", "metadata": None}
    tiled = _TILED | plain | {"compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)}
    vendor = "Aperio Image Library v12\n"
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(levels[0], description=f"{vendor}JPEG/RGB Q=90|MPP = {MPP}", **tiled)
        writer.write(levels[2][::2, ::2], description=f"{vendor}thumbnail", **plain)
        for level in levels[1:]:
            writer.write(level, description=f"{vendor}level", **tiled)
        label = {"description": f"{vendor}label 60x60", "subfiletype": 1, "compression": "zlib"}
        writer.write(levels[0][:60, :60], **label, **plain)
    return buffer.getvalue()


def ome(image):
    buffer, levels = io.BytesIO(), _levels(image)
    with tifffile.TiffWriter(buffer, ome=True, bigtiff=True) as writer:
        writer.write(levels[0], subifds=2, metadata={"PhysicalSizeX": MPP}, **_TILED)
        for level in levels[1:]:
            writer.write(level, subfiletype=1, **_TILED)
    return buffer.getvalue()


def ndpi(image):
    """Each level is one JPEG with an index of its restart intervals; offsets have 64 bits."""
    content, link = bytearray(b"II*\0" + bytes(8)), 4

    def append(value):
        content.extend(bytes(len(content) % 2))
        content.extend(value)
        return len(content) - len(value)

    for factor in (1, 2, 4):
        level = image.reduce(factor)
        stream = encode(level, "JPEG", subsampling=0, restart_marker_blocks=TILE // 8)
        starts = [stream.index(b"\xff\xda") + 14]
        starts += [found.end() for found in re.finditer(rb"\xff[\xd0-\xd7]", stream)]
        resolution = append(struct.pack("<II", int(1e4 / MPP / factor), 1))
        tags = [
            (256, 4, 1, level.width),
            (257, 4, 1, level.height),
            (258, 3, 3, append(struct.pack("<3H", 8, 8, 8))),
            (259, 3, 1, 7),
            (262, 3, 1, 6),
            (271, 2, 10, append(b"Hamamatsu\0")),
            (273, 4, 1, append(stream)),
            (277, 3, 1, 3),
            (278, 4, 1, level.height),
            (279, 4, 1, len(stream)),
            (282, 5, 1, resolution),
            (283, 5, 1, resolution),
            (296, 3, 1, 3),
            (65420, 4, 1, 1),
            (65421, 11, 1, int.from_bytes(struct.pack("<f", 20 / factor), "little")),
            (65424, 9, 1, 0),
            (65426, 4, len(starts), append(struct.pack(f"<{len(starts)}I", *starts))),
        ]
        entries = b"".join(struct.pack("<HHII", *tag) for tag in tags)
        directory = append(struct.pack("<H", len(tags)) + entries + bytes(8 + 4 * len(tags)))
        struct.pack_into("<Q", content, link, directory)
        link = directory + 2 + len(entries)
    return bytes(content)


BUILDERS = {
    "generic.tiff": generic,
    "big.tiff": bigtiff,
    "aperio.svs": svs,
    "slide.ome.tif": ome,
    "hamamatsu.ndpi": ndpi,
}


def segment_span(content, name, level, index):
    with tifffile.TiffFile(io.BytesIO(content), name=name) as slide:
        page = slide.series[0].levels[level].keyframe
        return page.dataoffsets[index], page.databytecounts[index]


def mrxs(path, image):
    """A preview, and a folder with the tiles. Returns each level's (offset, length) in Data.dat."""
    folder = path.with_suffix("")
    folder.mkdir()
    path.write_bytes(encode(image.reduce(8), "JPEG"))
    across, down = image.width // TILE, image.height // TILE
    identity = "0123456789abcdef0123456789abcdef"
    sections = [
        f"[GENERAL]\nSLIDE_VERSION=01.03\nSLIDE_ID={identity}\nIMAGENUMBER_X={across}\n"
        f"IMAGENUMBER_Y={down}\nOBJECTIVE_MAGNIFICATION=20\nCameraImageDivisionsPerSide=1",
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data.dat",
        "[HIERARCHICAL]\nINDEXFILE=Index.dat\nHIER_COUNT=1\nNONHIER_COUNT=0\n"
        "HIER_0_NAME=Slide zoom level\nHIER_0_COUNT=2\n"
        "HIER_0_VAL_0_SECTION=LEVEL_0\nHIER_0_VAL_1_SECTION=LEVEL_1",
    ]
    index = bytearray(b"01.02" + identity.encode())
    root = len(index) + 8
    index += struct.pack("<4i", root, 0, 0, 0)
    data, spans = bytearray(), [[], []]
    for level in (0, 1):
        sections.append(
            f"[LEVEL_{level}]\nOVERLAP_X=0\nOVERLAP_Y=0\nIMAGE_FORMAT=JPEG\n"
            f"MICROMETER_PER_PIXEL_X={MPP * 2**level}\nMICROMETER_PER_PIXEL_Y={MPP * 2**level}\n"
            f"IMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={TILE}\nDIGITIZER_HEIGHT={TILE}\n"
            f"IMAGE_CONCAT_FACTOR={level}"
        )
        entries, step = [], 2**level
        for row in range(0, down, step):
            for column in range(0, across, step):
                box = [TILE * side for side in (column, row, column + step, row + step)]
                tile = encode(image.crop(box).reduce(step), "JPEG")
                entries.append(struct.pack("<4i", row * across + column, len(data), len(tile), 0))
                spans[level].append((len(data), len(tile)))
                data += tile
        struct.pack_into("<i", index, root + 4 * level, len(index))
        index += struct.pack("<4i", 0, len(index) + 8, len(entries), 0) + b"".join(entries)
    (folder / "Slidedat.ini").write_text("\n".join(sections) + "\n")
    (folder / "Index.dat").write_bytes(index)
    (folder / "Data.dat").write_bytes(data)
    return spans
