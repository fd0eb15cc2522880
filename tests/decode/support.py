"""Examine bytes in this process, and build the everyday formats."""

import io
import struct
import zlib

import numpy as np

from preflight.decode.examine import examine
from preflight.model.job import Job
from preflight.storage.local import LocalSource
from preflight.storage.source import Source

DAMAGE = {"truncated", "corrupt", "garbled"}
REJECTED = DAMAGE | {"empty-file", "not-an-image", "loader-failed"}


class MemorySource(Source):
    def __init__(self, content, name):
        self.name, self.size, self._bytes = name, len(content), bytes(content)
        self.reads = []

    def _fetch(self, offset, length):
        self.reads.append((offset, length))
        return self._bytes[offset : offset + length]

    def local_path(self):
        raise AssertionError("Only OpenSlide and named loaders may ask for a path.")

    def close(self):
        pass


class RecordingHeartbeat:
    def __init__(self, cores=1):
        self.stages, self.fractions, self.samples = [], [], []
        self.cores = lambda: cores
        self.beats = 0

    def beat(self):
        self.beats += 1

    def enter(self, stage):
        self.stages.append(stage)

    def advance(self, fraction):
        self.fractions.append(fraction)

    def expect(self, samples):
        self.samples.append(samples)


def job(**options):
    return Job(**{"heartbeat": RecordingHeartbeat(), "memory_limit": 1 << 30, **options})


def look(content, name, **options):
    return examine(MemorySource(content, name), job(**options))


def look_at(path, **options):
    source = LocalSource(str(path))
    try:
        return examine(source, job(**options))
    finally:
        source.close()


def rules(decoded):
    return {rule for rule, _ in decoded.observed}


def message(decoded):
    ((_, text),) = decoded.observed
    return str(text)


def counts(decoded):
    values = decoded.mask_values
    return dict(zip(values.values.tolist(), values.counts.tolist(), strict=True))


def true_counts(ids):
    return dict(zip(*(part.tolist() for part in np.unique(ids, return_counts=True)), strict=True))


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def encode(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def tiff(array, **options):
    import tifffile

    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.asarray(array), **options)
    return buffer.getvalue()


def overwrite(content, offset, replacement):
    return content[:offset] + replacement + content[offset + len(replacement) :]


def chunk(kind, content=b""):
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I4s", len(content), kind) + content + struct.pack(">I", checksum)


def png(width, height, packed, depth=8, colour=2, interlaced=False, before=b"", after=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    body = before + chunk(b"IDAT", packed) + after
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + body + chunk(b"IEND")


def png_rows(samples, depth=8, interlaced=False):
    """Unfiltered rows of samples shaped (h, w) or (h, w, c)."""
    adam7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
    rows = []
    for x, y, across, down in [*adam7, (0, 1, 1, 2)] if interlaced else [(0, 0, 1, 1)]:
        for row in samples[y::down, x::across]:
            if depth < 8:
                row = np.packbits(np.unpackbits(row.reshape(-1, 1), axis=1)[:, -depth:])
            if row.size:
                rows.append(b"\0" + row.astype(">u2" if depth == 16 else "u1").tobytes())
    return b"".join(rows)


def dicom(frames, syntax="1.2.840.10008.1.2.1", packed=None, **tags):
    """Frames shaped (n, h, w) or (n, h, w, 3), stored as they are or as the packed streams."""
    import pydicom
    from pydicom.encaps import encapsulate

    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = "1.2.840.10008.5.1.4.1.1.7", "1.2.3"
    dataset.PatientName, dataset.PatientID = "SECRET^NAME", "SECRET-ID"
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = frames.shape[:3]
    dataset.SamplesPerPixel = 3 if frames.ndim == 4 else 1
    dataset.PhotometricInterpretation = "RGB" if frames.ndim == 4 else "MONOCHROME2"
    if frames.ndim == 4:
        dataset.PlanarConfiguration = 0
    dataset.BitsAllocated = dataset.BitsStored = 8 * frames.itemsize
    dataset.HighBit, dataset.PixelRepresentation = 8 * frames.itemsize - 1, frames.dtype.kind == "i"
    dataset.update(tags)
    content = encapsulate(packed) if packed else frames.tobytes()
    dataset.add_new("PixelData", "OB" if packed or frames.itemsize == 1 else "OW", content)
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
