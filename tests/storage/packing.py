"""Pack (name, bytes, label) samples into each kind of record store."""

import gzip
import io
import struct
import tarfile
import zlib

import google_crc32c
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import picture


def jpeg(seed, size=(96, 72)):
    buffer = io.BytesIO()
    picture(seed, size).save(buffer, "JPEG")
    return buffer.getvalue()


def samples(count, first=0):
    return [(f"{n:03}.jpg", jpeg(n), n % 2) for n in range(first, first + count)]


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def sized(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(value):
    values = value if isinstance(value, list) else [value]
    if all(isinstance(each, bytes) for each in values):
        return sized(1, b"".join(sized(1, each) for each in values))
    if isinstance(values[0], float):
        return sized(2, sized(1, struct.pack(f"<{len(values)}f", *values)))
    return sized(3, sized(1, b"".join(map(varint, values))))


def example(features):
    entries = (sized(1, name.encode()) + sized(2, feature(each)) for name, each in features.items())
    return sized(1, b"".join(sized(1, entry) for entry in entries))


def framed(data):
    def checksum(content):
        crc = google_crc32c.value(content)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    length = struct.pack("<Q", len(data))
    return length + checksum(length) + data + checksum(data)


def tfrecord(path, rows, compress=None):
    records = (framed(example({"image": content, "label": label})) for _, content, label in rows)
    if compress:
        path.write_bytes(compress(b"".join(records)))
    else:
        with path.open("wb") as file:
            file.writelines(records)


def tar_of(path, members, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))


def tar(path, rows, mode="w"):
    tar_of(path, ((f"{label}/{name}", content) for name, content, label in rows), mode)


def webdataset(path, rows, mode="w"):
    pairs = (
        ((name, content), (name.rpartition(".")[0] + ".cls", b"%d" % label))
        for name, content, label in rows
    )
    tar_of(path, (member for pair in pairs for member in pair), mode)


def table(rows):
    records = [{"image": {"bytes": c, "path": name}, "label": label} for name, c, label in rows]
    return pa.Table.from_pylist(records)


def groups(rows, size):
    rows = iter(rows)
    while group := [row for _, row in zip(range(size), rows, strict=False)]:
        yield table(group)


def parquet(path, rows, group=100):
    with pq.ParquetWriter(path, table(samples(1)).schema, write_page_checksum=True) as writer:
        for each in groups(rows, group):
            writer.write_table(each)


def arrow(path, rows, group=100, new=pa.ipc.new_stream):
    with new(str(path), table(samples(1)).schema) as writer:
        for each in groups(rows, group):
            writer.write_table(each)


# By the ending of the file's name.
PACKERS = {
    "tar": tar,
    "tar.gz": lambda path, rows: tar(path, rows, "w:gz"),
    "wds.tar": webdataset,
    "tfrec": tfrecord,
    "tfrec.gz": lambda path, rows: tfrecord(path, rows, gzip.compress),
    "parquet": parquet,
    "arrow": arrow,
}
RARER_PACKERS = {
    "tar.xz": lambda path, rows: tar(path, rows, "w:xz"),
    "wds.tar.bz2": lambda path, rows: webdataset(path, rows, "w:bz2"),
    "tfrec.z": lambda path, rows: tfrecord(path, rows, zlib.compress),
    "feather": lambda path, rows: arrow(path, rows, 2, pa.ipc.new_file),
}
