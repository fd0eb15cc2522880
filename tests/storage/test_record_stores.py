"""The containers alone, without workers."""

import gzip
import io
import random
import sys
import tarfile
import zlib

import pytest

from fuzz import stores as fuzzer
from preflight.infer.picture_fields import items_of
from preflight.model.observations import Failure
from preflight.storage.catalogue import Access
from preflight.storage.finder import container_kind
from preflight.storage.local import LocalSource
from preflight.storage.source import MemorySource
from preflight.storage.storage import Storage
from preflight.storage.stream import Stream
from tests.storage import packing
from tests.storage.packing import example, framed, jpeg, samples

EVERY_PACKER = packing.PACKERS | packing.RARER_PACKERS


def catalogue_of(path):
    return Storage().catalogues([str(path)])[0]


def pictures_in(catalogue):
    name = "jpg" if catalogue.keys else "image"
    if not catalogue.fields:
        return list(catalogue.members)
    return items_of(catalogue, name, catalogue.fields[name].length)


def read(source, items, limit=1 << 30):
    """The bytes of each item, or the name of its rule."""
    container, outcomes = container_kind(source)(source), []
    for item in items:
        try:
            outcomes.append(container.open(item, limit, lambda: None).read_all())
        except Failure as failure:
            outcomes.append(failure.observation)
    return outcomes


class Counting(MemorySource):
    def __init__(self, content):
        self.name, self.size, self.whole, self.fetched = "shard", len(content), content, 0

    def _fetch(self, offset, length):
        self.fetched += length
        return self.whole[offset : offset + length]


@pytest.mark.parametrize("kind", EVERY_PACKER)
def test_a_store_is_known_by_its_content_and_read_in_any_order(kind, tmp_path):
    rows, path = samples(6), tmp_path / "train-00000-of-00001"
    EVERY_PACKER[kind](path, rows)
    catalogue = catalogue_of(path)
    assert catalogue.is_shard and not catalogue.damage
    assert (catalogue.access == Access.IN_ORDER) == kind.endswith(("z", "bz2"))
    items, order = pictures_in(catalogue), [4, 5, 0, 2, 2, 1, 3]
    assert read(LocalSource(str(path)), [items[n] for n in order]) == [rows[n][1] for n in order]
    assert read(LocalSource(str(path)), ["image/6", "other/0"]) == ["missing-file"] * 2
    if labels := catalogue.fields.get("label") or catalogue.fields.get("cls"):
        assert list(map(int, labels.values)) == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("kind", packing.PACKERS)
def test_a_worker_reads_a_shard_once(kind, tmp_path):
    rows = [
        (f"{n}.jpg", b"\xff\xd8\xff" + random.Random(n).randbytes(200_000), 0) for n in range(20)
    ]
    packing.PACKERS[kind](tmp_path / "shard", rows)
    source = Counting((tmp_path / "shard").read_bytes())
    assert read(source, pictures_in(catalogue_of(tmp_path / "shard"))) == [row[1] for row in rows]
    assert source.fetched < 1.2 * source.size
    if kind in ("tar", "wds.tar", "tfrec"):
        source.fetched = 0
        container_kind(source)(source).catalogue()
        assert source.fetched < 0.05 * source.size


@pytest.mark.parametrize("kind", ["wds.tar", "tfrec", "tfrec.gz", "tar.gz", "arrow"])
def test_no_cut_goes_unseen_or_gives_wrong_bytes(kind, tmp_path):
    rows, path = samples(4), tmp_path / f"a.{kind}"
    packing.PACKERS[kind](path, rows)
    items, content = pictures_in(catalogue_of(path)), path.read_bytes()
    for end in range(1, len(content.rstrip(b"\0")), 173):
        path.write_bytes(content[:end])
        catalogue = catalogue_of(path)
        assert isinstance(catalogue, Failure) or catalogue.damage, end
        if not isinstance(catalogue, Failure):
            for outcome, row in zip(read(LocalSource(str(path)), items), rows, strict=True):
                assert outcome in (row[1], "damaged-store"), end


def test_nothing_follows_a_record_that_fails_its_checksum():
    records = [framed(example({"image": jpeg(n)})) for n in range(4)]
    records[1] = records[1][:99] + b"?" + records[1][100:]
    outcomes = read(MemorySource(b"".join(records), "a"), ["image/3", "image/0", "image/1"])
    assert outcomes == ["damaged-store", jpeg(0), "damaged-store"]


def test_a_bad_gzip_checksum_costs_the_records_in_tensorflows_last_buffer():
    contents = [random.Random(n).randbytes(100_000) for n in range(7)]
    packed = [gzip.compress(framed(example({"image": each}))) for each in contents]
    items = [f"image/{n}" for n in range(7)]
    assert read(MemorySource(b"".join(packed), "a"), items) == contents
    whole = gzip.compress(gzip.decompress(b"".join(packed)))
    outcomes = read(MemorySource(whole[:-8] + bytes(4) + whole[-4:], "a"), items)
    assert outcomes == [*contents[:5], *["damaged-store"] * 2]


@pytest.mark.parametrize(
    ("spoil", "damage"),
    [
        (lambda packed: packed + bytes(600_000), ""),
        (lambda packed: packed + b"\n", ""),
        (lambda packed: packed + gzip.compress(b""), ""),
        (lambda packed: packed[:-8] + bytes(4) + packed[-4:], "fails its checksum"),
        (lambda packed: packed[:-4] + bytes(4), "fails its checksum"),
        (lambda packed: packed[:-1], "is cut"),
    ],
)
def test_the_end_of_a_gzipped_tar_costs_no_member(spoil, damage, tmp_path):
    rows, path = samples(3), tmp_path / "a.tar.gz"
    packing.tar(path, rows, "w:gz")
    path.write_bytes(spoil(path.read_bytes()))
    catalogue = catalogue_of(path)
    assert damage in str(catalogue.damage) and bool(damage) == bool(catalogue.damage)
    assert read(LocalSource(str(path)), catalogue.members) == [row[1] for row in rows]


@pytest.mark.parametrize(
    ("compress", "after", "count", "damage"),
    [
        (gzip.compress, None, 4, ""),
        (gzip.compress, bytes(100), 2, "stray bytes"),
        (zlib.compress, None, 2, ""),
        (zlib.compress, b"garbage", 2, ""),
    ],
)
def test_what_follows_a_compressed_tfrecord_counts_as_in_tensorflow(compress, after, count, damage):
    packed = compress(2 * framed(example({"image": jpeg(0)})))
    source = MemorySource(packed + (after or packed), "a")
    catalogue = container_kind(source)(source).catalogue()
    assert catalogue.fields["image"].length == count
    assert damage in str(catalogue.damage) and bool(damage) == bool(catalogue.damage)


def test_all_that_lies_before_the_damage_is_inflated():
    packer, plain = zlib.compressobj(wbits=31), random.Random(0).randbytes(400_000)
    packed = packer.compress(plain) + packer.flush(zlib.Z_FULL_FLUSH) + b"\xff" * 99
    stream = Stream(MemorySource(packed, "a"), lambda _: False)
    assert stream.read_at(0, 1 << 20) == plain and stream.fault == "does not inflate"


def test_a_bad_page_of_parquet_costs_only_its_row_group(tmp_path):
    rows, path = samples(6), tmp_path / "a.parquet"
    packing.parquet(path, rows, group=2)
    content = path.read_bytes()
    at = content.index(rows[2][1][900:920])
    path.write_bytes(content[:at] + b"???" + content[at + 3 :])
    outcomes = read(LocalSource(str(path)), [f"image/{n}" for n in range(6)])
    assert outcomes == [rows[0][1], rows[1][1], *["damaged-store"] * 2, rows[4][1], rows[5][1]]


def test_features_of_every_kind(tmp_path):
    features = {"n": -3, "f": 0.1, "boxes": [1.5, 2.0], "name": "é".encode(), "none": []}
    (tmp_path / "a").write_bytes(framed(example(features | {"image": jpeg(0, (400, 300))})))
    fields = catalogue_of(tmp_path / "a").fields
    assert {name: each.values[0] for name, each in fields.items() if each.is_plain} == {
        "n": -3,
        "f": 0.1,
        "boxes": [1.5, 2.0],
        "name": "é",
        "none": "",
    }


def test_what_inflates_past_the_limit_is_not_held(tmp_path):
    packing.tar_of(tmp_path / "a", [("big.png", bytes(3 << 20)), ("a.jpg", jpeg(0))], "w:gz")
    assert read(LocalSource(str(tmp_path / "a")), ["big.png", "a.jpg"], 1 << 20) == [
        "over-limit",
        jpeg(0),
    ]
    records = framed(example({"image": bytes(3 << 20)})) + framed(example({"image": jpeg(0)}))
    source = MemorySource(gzip.compress(records), "b")
    assert read(source, ["image/0", "image/1"], 1 << 20) == ["over-limit", jpeg(0)]


def test_links_stay_inside_the_tar(tmp_path):
    (tmp_path / "outside.jpg").write_bytes(jpeg(1))
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        header = tarfile.TarInfo("../x/a.jpg")
        header.size = len(jpeg(0))
        archive.addfile(header, io.BytesIO(jpeg(0)))
        for name, kind, target in [
            ("x/hard.jpg", tarfile.LNKTYPE, "x/a.jpg"),
            ("x/soft.jpg", tarfile.SYMTYPE, "a.jpg"),
            ("x/out.jpg", tarfile.SYMTYPE, str(tmp_path / "outside.jpg")),
            ("x/loop.jpg", tarfile.SYMTYPE, "loop.jpg"),
        ]:
            header = tarfile.TarInfo(name)
            header.type, header.linkname = kind, target
            archive.addfile(header)
    outcomes = read(LocalSource(str(tmp_path / "a.tar")), catalogue_of(tmp_path / "a.tar").members)
    assert outcomes == [*[jpeg(0)] * 3, *["unreadable-file"] * 2]


def test_dots_in_names_make_no_webdataset(tmp_path):
    names = [f"train/{pet}.{n}.jpg" for pet in ("cat", "dog") for n in range(5)]
    packing.tar_of(tmp_path / "a.tar", [(name, jpeg(0)) for name in names])
    assert not catalogue_of(tmp_path / "a.tar").fields


@pytest.mark.parametrize(("kind", "module"), [("tfrec", "google_crc32c"), ("arrow", "pyarrow")])
def test_a_missing_library_is_named(kind, module, tmp_path, monkeypatch):
    packing.PACKERS[kind](tmp_path / "a", samples(1))
    monkeypatch.setitem(sys.modules, module, None)
    failure = catalogue_of(tmp_path / "a")
    assert failure.observation == "missing-codec"
    assert f"pip install {module.replace('_', '-')}" in str(failure.message)


def test_a_short_run_of_the_fuzzer(tmp_path):
    specimens = fuzzer.specimens(tmp_path)
    outcomes = {fuzzer.try_one(random.Random(seed), specimens) for seed in range(300)}
    assert outcomes == {"refused", "damaged", "whole"}


@pytest.mark.parametrize("kind", ["tar", "tar.gz"])
def test_tars_that_were_joined_with_cat_are_seen(kind, tmp_path):
    packing.PACKERS[kind](path := tmp_path / "a", samples(2))
    assert not catalogue_of(path).unread
    path.write_bytes(path.read_bytes() * 2)
    assert "Another tar follows" in catalogue_of(path).unread[0].seen()


@pytest.mark.parametrize("zero_blocks", [2, 3, 126])
def test_a_joined_tar_is_seen_after_any_padding(zero_blocks, tmp_path):
    packing.tar_of(path := tmp_path / "a", [("a.jpg", b"?" * 512)])
    path.write_bytes((path.read_bytes()[:1024] + bytes(512 * zero_blocks)) * 2)
    assert "Another tar follows" in catalogue_of(path).unread[0].seen()
