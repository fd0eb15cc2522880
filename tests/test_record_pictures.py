"""Records that hold several pictures, or only the path of one."""

import io

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from PIL import Image

import preflight
from tests.storage import packing
from tests.storage.packing import example, framed, jpeg
from tests.support import messages, write_csv
from tests.test_array_stores import found
from tests.test_store_layouts import boxes_by_corner
from tests.test_stores import errors


def write_pages(path, records):
    if path.suffix == ".tfrec":
        path.write_bytes(b"".join(framed(example({"pages": pages})) for pages in records))
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.table({"pages": records}), path)
    else:
        structs = [[{"bytes": page, "path": "a.jpg"} for page in pages] for pages in records]
        pyarrow.feather.write_feather(pyarrow.table({"pages": structs}), path)
    return path


@pytest.mark.parametrize("name", ["a.tfrec", "a.parquet", "a.arrow"])
def test_every_picture_of_a_record_is_checked(name, tmp_path):
    records = [
        [jpeg(0), jpeg(0), jpeg(1)],
        [jpeg(2), jpeg(3), jpeg(4)[:-500]],
        [jpeg(5)],
        [jpeg(6), jpeg(7, (50, 50))],
    ]
    report = preflight.check(write_pages(tmp_path / name, records), size="96x72")
    bad = [("truncated", f"{name}::pages[2]/1"), ("wrong-size", f"{name}::pages[1]/3")]
    assert found(report) == bad and report.kept == [0, 2]
    report.write(tmp_path / "out")
    again = preflight.check(tmp_path / "out/cleaned.csv", root=tmp_path, grid=0)
    assert again.ok and again.summary["scan"]["cached"] == 4
    write_csv(tmp_path / "shards.csv", ["path"], [[name]])
    assert errors(preflight.check(tmp_path / "shards.csv", size="96x72", grid=0)) == bad


@pytest.mark.parametrize("other", ["a.tfrec", "a.parquet", "a.arrow", "shards.csv"])
def test_every_picture_of_a_record_in_another_manifest_is_compared(other, tmp_path):
    (tmp_path / "test").mkdir()
    store = "a.tfrec" if other == "shards.csv" else other
    write_pages(tmp_path / "test" / store, [[jpeg(0), jpeg(1)], [jpeg(2)]])
    write_csv(tmp_path / "test/shards.csv", ["path"], [[store]])
    train = write_pages(tmp_path / "train.tfrec", [[jpeg(5)], [jpeg(1)]])
    report = preflight.check(train, against=tmp_path / "test" / other)
    assert found(report) == [("split-leak", "train.tfrec::pages/1")]


def test_a_cut_shard_that_another_manifest_lists_is_named(tmp_path):
    store = write_pages(tmp_path / "a.tfrec", [[jpeg(0)], [jpeg(1)]])
    store.write_bytes(store.read_bytes()[:-500])
    write_csv(tmp_path / "shards.csv", ["path"], [[store.name]])
    train = write_pages(tmp_path / "train.tfrec", [[jpeg(5)]])
    report = preflight.check(train, against=tmp_path / "shards.csv")
    assert ("unread-data", "a.tfrec") in found(report)


@pytest.mark.parametrize(
    "nest",
    [
        lambda content: {"photo": content, "camera": 1},
        lambda content: {"left": {"bytes": content, "path": "a.jpg"}},
        lambda content: [[content]],
    ],
)
@pytest.mark.parametrize("manifest", ["a.parquet", "a.arrow", "paths.parquet", "shards.csv"])
def test_nested_pictures_that_nothing_declares_are_named_as_unread(manifest, nest, tmp_path):
    nested = {"views": [nest(jpeg(1)[:-500])], "sounds": [nest(b"RIFF")]}
    table = pyarrow.table({"image": [jpeg(0)], **nested})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    pyarrow.feather.write_feather(table, tmp_path / "a.arrow")
    write_csv(tmp_path / "shards.csv", ["path"], [["a.parquet"]])
    (tmp_path / "0.jpg").write_bytes(jpeg(0))
    paths = pyarrow.table({"path": ["0.jpg"], **nested})
    pyarrow.parquet.write_table(paths, tmp_path / "paths.parquet")
    (message,) = messages(preflight.check(tmp_path / manifest), "unread-data")
    assert message.startswith("'views' is not checked.")


def mask(left):
    picture = Image.new("L", (96, 72))
    picture.paste(1, (left, 9, left + 20, 40))
    picture.save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def test_each_mask_of_an_image_is_checked_and_its_boxes_count_once(tmp_path):
    records = [
        {"image/encoded": jpeg(n), "image/object/mask": [mask(n), mask(n + 30)]}
        | boxes_by_corner(2)
        | {"image/object/bbox/ymax": [0.5, 0.9]}
        for n in range(5)
    ]
    records[1]["image/object/mask"][1] = mask(0)[:60]
    records[2]["image/encoded"] = jpeg(2)[:-500]
    records[3]["image/object/bbox/xmax"] = [0.5, 0.1]
    (tmp_path / "a").write_bytes(b"".join(framed(example(each)) for each in records))
    report = preflight.check(tmp_path / "a", mask="image/object/mask")
    assert found(report) == [
        ("empty-box", "a::image/encoded/3"),
        ("truncated", "a::image/encoded/2"),
        ("truncated", "a::image/object/mask[1]/1"),
    ]
    assert report.kept == [0, 4] and report.summary["objects"]["total"] == 10
    report.write(tmp_path / "out")


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_row_without_bytes_is_checked_from_its_path(kind, tmp_path):
    (tmp_path / "whole.jpg").write_bytes(jpeg(1))
    (tmp_path / "cut.jpg").write_bytes(jpeg(2)[:-500])
    paths = [(name, None, 0) for name in ("whole.jpg", "cut.jpg", "gone.jpg", None)]
    packing.PACKERS[kind](store := tmp_path / f"a.{kind}", [("0.jpg", jpeg(0), 0), *paths])
    report = preflight.check(store)
    assert report.kept == [0, 1]
    assert errors(report) == [
        ("missing-file", f"a.{kind}::image/4"),
        ("missing-file", "gone.jpg"),
        ("truncated", "cut.jpg"),
    ]


def test_a_shard_of_paths_alone_counts_among_the_others(tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "1.jpg").write_bytes(jpeg(1))
    packing.parquet(folder / "a.parquet", [("0.jpg", jpeg(0), 0)])
    table = packing.table([("1.jpg", None, 0), ("", b"", 0)])[:1]
    pyarrow.parquet.write_table(table, folder / "b.parquet")
    report = preflight.check(tmp_path / "*/*.parquet", grid=0)
    assert report.ok and report.kept == [0, 1]
