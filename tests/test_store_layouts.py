"""Stores as their usual writers lay them out."""

import gzip
import json

import numpy
import pyarrow.feather
import pytest

import preflight
from preflight.infer.object_cells import parse_boxes
from tests.readers.support import read
from tests.storage import packing
from tests.storage.packing import example, framed, jpeg, samples
from tests.support import save_picture
from tests.test_stores import errors


def write_records(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(framed(example({"image": jpeg(0)} | each)) for each in records))
    return path


def faults(dataset):
    return [(each.rule, each.path, each.row) for each in dataset.issues]


@pytest.mark.parametrize(
    ("shard", "feature", "first", "corners"),
    [
        ("a", "objects/bbox", [0.1, 0.2, 0.3, 0.4], [0.2, 0.1, 0.4, 0.3]),
        ("a.tfrecord-00000-of-00001", "faces/bbox", [0.1, 0.2, 0.3, 0.4], [0.2, 0.1, 0.4, 0.3]),
        ("a", "boxes", [0.1, 0.2, 0.3, 0.4], None),
        ("a", "objects/bbox", [0.5, 0.6, 0.3, 0.4], None),
        ("a", "objects/bbox", [10.0, 20.0, 30.0, 40.0], None),
    ],
)
def test_a_flat_list_holds_several_boxes(shard, feature, first, corners, tmp_path):
    record = {"num_boxes": 2, feature: [*first, 0.5, 0.5, 0.9, 0.9], "objects/label": [3, 4]}
    dataset = read(write_records(tmp_path / shard, [record]))
    one, other = parse_boxes(dataset.table.column(dataset.table.find_column(feature))[0])
    assert (one.values, other.values) == (corners or first, [0.5, 0.5, 0.9, 0.9])
    assert other.label == ("4" if corners and feature == "objects/bbox" else None)
    assert dataset.table.column(dataset.table.find_column("num_boxes")) == ["2"]


def test_one_bad_box_does_not_change_how_the_others_are_read(tmp_path):
    records = [{"objects/bbox": [0.1, 0.2, bottom, 0.4]} for bottom in (0.3, 1.5, 0.3)]
    dataset = read(write_records(tmp_path / "a", records))
    boxes = map(parse_boxes, dataset.table.column(dataset.table.find_column("objects/bbox")))
    assert [box.values for (box,) in boxes] == [[0.2, 0.1, 0.4, y] for y in (0.3, 1.5, 0.3)]


def test_eight_numbers_in_a_store_with_nested_lists_are_no_two_boxes(tmp_path):
    table = pyarrow.table({"image": [jpeg(0)], "bbox": [list(range(8))]})
    pyarrow.feather.write_feather(table, tmp_path / "a")
    assert json.loads(read(tmp_path / "a").table.column(3)[0]) == list(range(8))


def test_a_feature_of_another_type_rejects_its_record(tmp_path):
    records = [{"class": each} for each in (0, 1.0, 1, b"cat", 0)]
    assert faults(read(write_records(tmp_path / "a", records))) == [
        ("corrupt", "a::class/1", 1),
        ("corrupt", "a::class/3", 3),
    ]


def test_only_namesakes_must_be_compressed_alike(tmp_path):
    for name in ("train-0", "train-1", "train-2", "test-0"):
        compress = gzip.compress if name in ("train-0", "test-0") else None
        packing.tfrecord(tmp_path / f"{name}.tfrec", samples(1), compress)
    dataset = read(tmp_path)
    assert faults(dataset) == [("damaged-store", "train-0.tfrec", -1)] and not dataset.recipe


def test_a_described_set_needs_every_shard(tmp_path):
    for number in (0, 2):
        packing.arrow(tmp_path / f"data-0000{number}-of-00003.arrow", samples(1))
    assert not faults(read(tmp_path))
    (tmp_path / "dataset_info.json").write_text(json.dumps({}))
    assert faults(read(tmp_path)) == [("missing-file", "data-00001-of-00003.arrow", -1)]


def test_a_git_lfs_pointer_among_shards_is_named(tmp_path):
    packing.parquet(tmp_path / "a.parquet", samples(1))
    for name in ("b.parquet", "model.pt"):
        (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    (fault,) = read(tmp_path).issues
    assert fault.path == "b.parquet" and "git lfs pull" in str(fault.message)


def test_shards_beside_a_picture_are_said_to_be_unchecked(tmp_path):
    save_picture(tmp_path / "teaser.jpg", 0)
    packing.tar_of(tmp_path / "download.tar", [("teaser.jpg", jpeg(0))])
    numpy.save(tmp_path / "mean.npy", numpy.zeros((16, 16, 3)))
    assert not faults(read(tmp_path))
    packing.parquet(tmp_path / "train.parquet", samples(1))
    packing.tfrecord(tmp_path / "val-00000-of-00001", samples(1))
    numpy.save(tmp_path / "x.npy", numpy.zeros((2, 16, 16, 3)))
    assert sorted(faults(read(tmp_path))) == [
        ("unread-data", name, -1) for name in ("train.parquet", "val-00000-of-00001", "x.npy")
    ]


@pytest.mark.parametrize("label", [None, "class"])
def test_test_shards_may_lack_the_label(label, tmp_path):
    write_records(tmp_path / "test/00.tfrec", [{}, {}])
    write_records(tmp_path / "train/00.tfrec", [{"class": 1}, {}])
    dataset = read(tmp_path, label=label)
    assert dataset.samples.unlabelled_rows.tolist() == [0, 1]
    assert faults(dataset) == [("missing-file", "train/00.tfrec::class/1", 3)] * bool(label)


def test_only_the_named_label_tells_whether_a_test_set_has_any(tmp_path):
    write_records(tmp_path / "test-0", [{"target_size": 9}])
    write_records(tmp_path / "train-0", [{"species": 1}])
    dataset = read(tmp_path, label="species")
    assert not faults(dataset) and dataset.samples.unlabelled_rows.tolist() == [0]


def test_a_test_set_that_has_labels_needs_them_in_every_shard(tmp_path):
    write_records(tmp_path / "test-0", [{"label": 1}])
    write_records(tmp_path / "test-1", [{}])
    write_records(tmp_path / "train-0", [{"label": 1, "class_name": b"cat"}])
    dataset = read(tmp_path, label="label")
    assert faults(dataset) == [("missing-file", "test-1::label/0", 1)]
    assert not len(dataset.samples.unlabelled_rows)


def test_the_record_at_a_cut_is_not_also_missing_its_label(tmp_path):
    path = write_records(tmp_path / "a", [{"label": 0}, {"label": 1}])
    path.write_bytes(path.read_bytes()[:-900])
    assert read(path).samples.unlabelled_rows.tolist() == [1]


def test_an_array_of_masks_in_the_folder_gives_no_rows(tmp_path):
    for name in ("with_mask", "masks", "hr"):
        numpy.save(tmp_path / f"{name}.npy", numpy.zeros((2, 16, 16, 1), "u1"))
    dataset = read(tmp_path, target=["hr.npy"])
    assert dataset.table.column(0) == ["with_mask.npy"] * 2 and "'masks.npy'" in str(
        dataset.notes[0]
    )
    assert not read(tmp_path, target=["hr.npy"], mask=["masks.npy"]).notes


def test_an_array_that_may_be_one_picture_gets_a_hint_and_its_mask_is_no_class(tmp_path):
    pixels = numpy.random.default_rng(0).integers(0, 2, (16, 16), "u1")
    for name in "abc":
        numpy.savez(tmp_path / f"{name}.npz", image=pixels, label=pixels)
    report = preflight.check(tmp_path / "*.npz", grid=0)
    assert "'{file}::image'" in str(report.summary["notes"]) and not errors(report)
    assert "label/0" not in str(report.summary["classes"])


def test_splits_are_not_offered_as_the_pictures_of_one_row(tmp_path):
    numpy.savez(tmp_path / "a.npz", x_train=numpy.zeros((3, 9, 9)), x_test=numpy.zeros((2, 9, 9)))
    with pytest.raises(preflight.PreflightError, match="one split at a time"):
        read(tmp_path / "a.npz")


def test_raw_pixels_are_named_as_the_cause(tmp_path):
    path = write_records(tmp_path / "a", [{"image": bytes(range(256))}])
    with pytest.raises(preflight.PreflightError, match="Raw pixels"):
        read(path)
    assert "Raw pixels" in read(path, image=["image"]).notes[0]


def test_the_recipe_reads_the_views_that_polars_writes(tmp_path):
    pictures = pyarrow.array(list(map(jpeg, range(3))), pyarrow.binary_view())
    pyarrow.feather.write_feather(pyarrow.table({"image": pictures}), tmp_path / "a")
    names = {"store": str(tmp_path / "a"), "rows": {"index": [0, 2]}}
    exec(read(tmp_path / "a").recipe, names)
    assert names["records"]["image"].to_pylist() == [jpeg(0), jpeg(2)]


def test_an_unused_feature_of_another_type_keeps_its_record(tmp_path):
    path = write_records(tmp_path / "a", [{"age": each} for each in (30, 41.5, 52)])
    assert faults(read(path)) == [("loader-risk", "a::age/1", 1)]
    assert faults(read(path, label="age")) == [("corrupt", "a::age/1", 1)]


def boxes_by_corner(count):
    corners = {"xmin": 0.1, "ymin": 0.1, "xmax": 0.5, "ymax": 0.5}
    return {f"image/object/bbox/{name}": [value] * count for name, value in corners.items()}


@pytest.mark.parametrize(
    ("boxes", "feature"),
    [
        (boxes_by_corner(2), "image/object/class/label"),
        ({"objects/bbox": [0.1, 0.1, 0.5, 0.5] * 2}, "objects/label"),
        ({"boxes": [1.0, 1.0, 9.0, 9.0] * 2}, "classes"),
    ],
)
def test_each_box_needs_one_class(boxes, feature, tmp_path):
    records = [boxes | {feature: [1] * count} for count in (2, 1, 2, 3, 2)]
    assert faults(read(write_records(tmp_path / "a", records))) == [
        ("count-mismatch", f"a::{feature}/{n}", n) for n in (1, 3)
    ]


def test_a_label_of_the_picture_is_not_held_against_its_boxes(tmp_path):
    records = [{"boxes": [1.0, 1.0, 9.0, 9.0] * count, "label": 1} for count in (1, 1, 1, 2)]
    assert not faults(read(write_records(tmp_path / "a", records)))


@pytest.mark.parametrize("newer_is_cut", [True, False])
def test_the_last_member_of_a_name_counts(newer_is_cut, tmp_path):
    older, newer = (jpeg(1), jpeg(1)[:400]) if newer_is_cut else (jpeg(1)[:400], jpeg(1))
    members = [("1.jpg", older), ("2.jpg", jpeg(2)), ("1.jpg", newer)]
    packing.tar_of(tmp_path / "a.tar", members)
    report = preflight.check(tmp_path / "a.tar", grid=0)
    assert [path for _, path in errors(report)] == (["a.tar::1.jpg"] if newer_is_cut else [])
    names = {"store": tmp_path / "a.tar", "rows": {"path": ["1.jpg"]}}
    exec(read(tmp_path / "a.tar").recipe, names)
    assert list(names["records"]) == [newer]
    names["archive"].close()
    packing.tar_of(tmp_path / "a.tgz", members, "w:gz")
    assert faults(read(tmp_path / "a.tgz")) == [("unread-data", "a.tgz", -1)]
