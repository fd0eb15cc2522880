"""What lies in or beside the stores is either checked or warned of."""

import zipfile

import h5py
import numpy as np
import pytest

import preflight
from tests.readers.support import read
from tests.storage import array_packing, packing
from tests.storage.array_packing import pictures
from tests.storage.packing import jpeg, samples
from tests.support import write_csv
from tests.test_array_stores import found
from tests.test_store_layouts import write_records


def warned(manifest, **named):
    return sorted({(issue.rule, issue.path) for issue in read(manifest, **named).issues})


@pytest.mark.parametrize("name", ["val.tfrecord", "val-00000-of-00001", "val.tar.gz"])
def test_an_empty_shard_of_another_ending_is_an_error(name, tmp_path):
    packing.tfrecord(tmp_path / "train.tfrec", samples(2))
    for empty in (name, "_SUCCESS", "notes.txt"):
        (tmp_path / empty).touch()
    assert warned(tmp_path) == [("empty-file", name)]


def test_shards_are_found_at_any_depth_and_folder_stores_by_any_name(tmp_path):
    (deep := tmp_path / "a/b/c/d/e/f/g").mkdir(parents=True)
    np.save(deep / "x.npy", pictures(1))
    array_packing.zarr(tmp_path / "train", pictures(1))
    array_packing.bcolz(tmp_path / "val", pictures(1))
    assert read(tmp_path).table.column(0) == ["train", "val", "a/b/c/d/e/f/g/x.npy"]


def test_what_gives_no_rows_beside_shards_is_warned_of(tmp_path):
    packing.tfrecord(tmp_path / "train.tfrec", samples(2))
    (tmp_path / "val.tar.zst").write_bytes(b"\x28\xb5\x2f\xfd" + bytes(99))
    members = {"test": "1.jpg", "more": "a.tfrec", "annotations": "a.json", "code": "train.py"}
    for archive, member in members.items():
        with zipfile.ZipFile(tmp_path / f"{archive}.zip", "w") as file:
            file.writestr(member, jpeg(0))
    assert warned(tmp_path) == [
        ("unread-data", "more.zip"),
        ("unread-data", "test.zip"),
        ("unread-data", "val.tar.zst"),
        ("unread-labels", "annotations.zip"),
    ]


def test_stores_of_labels_are_warned_of_until_they_are_named(tmp_path):
    np.save(tmp_path / "images.npy", pictures(6))
    np.save(tmp_path / "mean.npy", pictures(1)[0])
    np.save(tmp_path / "ids.npy", range(6))
    np.save(tmp_path / "classes.npy", ["cat", "dog"])
    np.save(tmp_path / "embeddings.npy", np.ones((6, 300)))
    assert warned(tmp_path) == []
    np.save(tmp_path / "animals.npy", [0, 1] * 3)
    np.save(tmp_path / "masks.npy", pictures(6)[..., 0])
    assert warned(tmp_path) == [("unread-labels", "animals.npy"), ("unread-labels", "masks.npy")]
    assert warned(tmp_path, label="animals.npy", mask=["masks.npy"]) == []


def test_single_pictures_beside_a_store_are_warned_of(tmp_path):
    np.save(tmp_path / "images.npy", pictures(6))
    for number, picture in enumerate(pictures(3)):
        np.save(tmp_path / f"{number}.npy", picture)
    assert warned(tmp_path) == [("unread-data", f"{number}.npy") for number in range(3)]


@pytest.mark.parametrize(
    ("arrays", "named", "rule"),
    [
        ({"masks": pictures(6), "labels": [0, 1] * 3, "classes": ["a", "b"]}, {}, None),
        ({"settings": np.array([{}])}, {}, None),
        ({"test_x": pictures(2), "test_y": [0, 1]}, {"image": ["train_x"]}, None),
        ({"right": pictures(6)}, {"image": ["train_x"], "target": ["right"]}, None),
        ({"right": pictures(6)}, {"image": ["train_x"]}, "unread-data"),
        ({"images": np.array([{}])}, {}, "unread-data"),
        ({"masks": pictures(6)}, {"image": ["train_x"]}, "unread-labels"),
        ({"masks": pictures(5)}, {}, "unread-labels"),
        ({"labels": [0] * 5}, {}, "unread-labels"),
        ({"labels": np.ones((6, 1000))}, {}, "unread-labels"),
        ({"labels": np.array([{}] * 6)}, {}, "unread-labels"),
    ],
)
def test_skipped_arrays_of_pictures_or_labels_are_warned_of(arrays, named, rule, tmp_path):
    np.savez(tmp_path / "a.npz", train_x=pictures(6), **arrays)
    assert warned(tmp_path / "a.npz", **named) == ([(rule, "a.npz")] if rule else [])


def test_a_store_gets_one_finding_for_all_that_is_skipped(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["left"] = file["right"] = pictures(2)
        file["more"] = h5py.ExternalLink("b.h5", "x")
    report = preflight.check(tmp_path / "a.h5", image="left", grid=0)
    assert found(report) == [("unread-data", "a.h5")]
    assert all(name in report.findings["message"][0] for name in ("'right'", "'more'"))


def test_the_masks_in_a_listed_shard_are_warned_of(tmp_path):
    write_records(tmp_path / "a.tfrec", [{"mask": jpeg(1)}])
    write_csv(tmp_path / "shards.csv", ["path"], [["a.tfrec"]])
    assert found(preflight.check(tmp_path / "shards.csv", grid=0)) == [("unread-labels", "a.tfrec")]


def test_a_hive_partition_is_a_column(tmp_path):
    for breed in ("sea%20lion", "__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / f"breed={breed}").mkdir()
        packing.parquet(folder / "part-0.parquet", samples(1))
    dataset = read(tmp_path)
    assert sorted(dataset.table.column(dataset.table.find_column("breed"))) == ["", "sea lion"]
