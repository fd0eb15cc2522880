"""Stores of arrays from the command to the outputs."""

import h5py
import numpy as np
import pytest
import zarr

import preflight
from tests.readers.support import read
from tests.storage import array_packing as packing
from tests.storage.packing import jpeg
from tests.support import write_csv
from tests.test_stores import errors, follow


def found(report):
    return sorted(zip(report.findings["rule"], report.findings["path"], strict=True))


def test_the_recipe_for_paired_arrays(tmp_path):
    large = packing.pictures(19, (64, 64))
    packing.bcolz(tmp_path / "hr.bc", large)
    packing.bcolz(tmp_path / "lr.bc", large[:18, ::4, ::4])
    printed, wrong = follow("Paired arrays", tmp_path)
    assert wrong == {("count-mismatch", "hr.bc")}
    assert "18 rows, but hr.bc has 19 records" in printed
    assert "pairs 2 with 3" in " ".join(printed.split())


@pytest.mark.parametrize("name", ["a.npy", "cut.npy", "a.npz", "a.h5", "3.zarr"])
def test_the_summarys_lines_read_the_kept_records(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = packing.pictures(4).astype("f4")
    values[1, 0, 0] = np.nan
    packing.WRITERS[name.replace("cut", "a")][0](file := tmp_path / name, values)
    if is_cut := name == "cut.npy":
        file.write_bytes(file.read_bytes()[:-9])
    report = preflight.check(name, error=["non-finite"])
    report.write(".")
    exec(report.summary["notes"][-1].partition("\n")[2], scope := {})
    assert np.array_equal(list(scope["records"]), values[[0, 2] if is_cut else [0, 2, 3]])


def test_features_get_no_content_warnings_and_fit_any_picture(tmp_path):
    features = np.zeros((6, 300), "f2")
    features[:, 0] = [1, 2, np.inf, 4, 5, 6]
    maps = np.arange(6.0).repeat(512 * 49).reshape(6, 512, 7, 7)
    np.savez(tmp_path / "a.npz", features=features, y=np.eye(2)[[0, 1] * 3])
    np.save(tmp_path / "maps.npy", maps)
    np.save(tmp_path / "x.npy", packing.pictures(6))
    assert read(tmp_path / "a.npz").table.column(2)[0] == "features/0"
    report = preflight.check(tmp_path / "x.npy", target=["a.npz::features", "maps.npy"])
    assert found(report) == [("non-finite", "a.npz::features/2")]
    assert found(preflight.check(tmp_path / "maps.npy")) == []


def test_an_unwritten_record_gets_one_finding_but_an_empty_zarr_mask_none(tmp_path):
    pictures = packing.pictures(6)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", pictures.shape, "u1", chunks=(2, 32, 40, 3))[:4] = pictures[:4]
    zarr.create_array(tmp_path / "masks.zarr", shape=(6, 32, 40), dtype="u1")
    report = preflight.check(tmp_path / "a.h5", mask="masks.zarr", ignore=["empty-mask"])
    assert found(report) == [("unwritten-chunk", f"a.h5::x/{n}") for n in (4, 5)]


def test_a_cut_array_of_labels_rejects_its_rows(tmp_path):
    np.save(tmp_path / "x.npy", packing.pictures(4))
    np.save(labels := tmp_path / "y.npy", np.array([0, 1, 0, 1]))
    labels.write_bytes(labels.read_bytes()[:-3])
    report = preflight.check(tmp_path / "x.npy", label="y.npy")
    assert errors(report) == [("damaged-store", "y.npy::3")]


def test_plain_files_of_any_type_are_images(tmp_path):
    kinds = ["?", "i1", ">u2", "i4", "u8", "f2", ">f8", "g", "c8"]
    for n, (kind, picture) in enumerate(zip(kinds, packing.pictures(9), strict=True)):
        values = (picture > 128 if kind == "?" else picture).astype(kind)
        np.save(tmp_path / f"{n}.npy", values.transpose(2, 0, 1) if n % 2 else values)
        np.save(tmp_path / f"mask{n}.npy", (picture[..., 0] > 128).astype(kind))
    write_csv(tmp_path / "a.csv", ["id"], [[n] for n in range(9)])
    roles = {"image": "{id}.npy", "mask": "mask{id}.npy"}
    report = preflight.check(tmp_path / "a.csv", size="40x32", mask_values="0-1", **roles)
    assert found(report) == []


def test_a_folder_of_single_arrays_is_no_folder_of_shards(tmp_path):
    for n, picture in enumerate(packing.pictures(2)):
        np.save(tmp_path / f"{n}.npy", picture.T if n else picture)
    with pytest.raises(preflight.PreflightError, match="no file with an image's extension"):
        read(tmp_path)
    np.save(tmp_path / "x.npy", packing.pictures(5))
    assert read(tmp_path).table.column(0) == ["x.npy"] * 5


def test_folder_stores_are_cached_and_spread(tmp_path):
    from distributed import Client

    from tests.storage.remote.web_server import serving

    packing.zarr(tmp_path / "a.zarr", packing.pictures(4))
    (tmp_path / "a.zarr/c/1/0/0/0").write_bytes(b"cut")
    with serving(tmp_path) as server:
        cold, warm = (preflight.check(f"{server.url}/a.zarr") for _ in range(2))
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=2, **local) as client:
        spread = preflight.check(tmp_path / "a.zarr", scheduler=client)
    lost = [("damaged-store", f"a.zarr::{n}") for n in (2, 3)]
    assert errors(cold) == errors(warm) == errors(spread) == lost
    assert warm.summary["scan"]["cached"] == 2


def test_a_pickled_array_is_named_whether_it_is_skipped_or_wanted(tmp_path):
    np.savez(file := tmp_path / "a.npz", x=packing.pictures(2), notes=np.array([{}, {}]))
    assert "'notes' is skipped. It holds pickled" in " ".join(map(str, read(file).notes))
    for role in ({"image": ["notes"]}, {"label": "notes"}):
        with pytest.raises(preflight.PreflightError, match="pickle"):
            read(file, **role)


@pytest.mark.parametrize("ending", ["zarr", "bc"])
def test_folder_stores_may_be_shards(ending, tmp_path):
    write = packing.zarr if ending == "zarr" else packing.bcolz
    for count, split in enumerate(["test", "train"], 1):
        write(tmp_path / f"{split}.{ending}", packing.pictures(count))
    for manifest in (tmp_path, tmp_path / f"*.{ending}"):
        assert read(manifest).table.column(0) == [f"test.{ending}", *[f"train.{ending}"] * 2]


def test_the_labels_of_another_split_are_no_column(tmp_path):
    pictures, file = packing.pictures(2), tmp_path / "a.npz"
    np.savez(file, val_x=pictures, val_labels=[0, 1], test_x=pictures, test_labels=[1, 0])
    assert read(file, image=["test_x"]).table.columns[2:] == ["test_x", "test_labels"]
    assert "val_labels" in read(file, image=["test_x"], label="val_labels").table.columns


def test_the_y_beside_an_x_is_the_label(tmp_path):
    np.savez(tmp_path / "a.npz", X_train=packing.pictures(3), y_train=[7, 7, 8])
    assert preflight.check(tmp_path / "a.npz").summary["classes"]["all"].keys() == {"7", "8"}


@pytest.mark.parametrize(
    ("classes", "axis", "dtype", "slices"),
    [(2, -1, "u1", 1), (3, 1, "f4", 1), (4, -1, "?", 9), (21, -1, "u1", 1), (7, 1, "u1", 9)],
)
def test_a_mask_may_have_a_channel_for_each_class(tmp_path, classes, axis, dtype, slices):
    images = packing.pictures(2 * slices)[..., 0].reshape(2, slices, 32, 40).squeeze()
    ids = np.broadcast_to(np.arange(40) * classes // 40, images.shape)
    masks = np.moveaxis(np.eye(classes, dtype=dtype)[ids], -1, axis)
    np.savez(file := tmp_path / "a.npz", images=images, masks=masks, cut=masks[:, :, 1:])
    options = {"image": "images", "mask": ["masks", "cut"], "mask_values": "0-1", "grid": 0}
    report = preflight.check(file, **options)
    assert found(report) == [("size-mismatch", f"a.npz::cut/{n}") for n in range(2)]


def test_thinner_slices_are_no_classes(tmp_path):
    images = packing.pictures(8)[None, ..., 0]
    thinner = (images > 99).repeat(5, axis=1)
    np.savez(
        tmp_path / "a.npz", images=images, masks=thinner, multi=thinner.reshape(1, 5, 8, 32, 40)
    )
    report = preflight.check(tmp_path / "a.npz", mask=["masks", "multi"], grid=0)
    assert found(report) == [("size-mismatch", "a.npz::masks/0")]


def test_multi_hot_labels_count_for_each_class(tmp_path):
    np.savez(tmp_path / "a.npz", x=packing.pictures(3), y=[[1, 0, 1], [0, 0, 0], [0, 0, 1]])
    report = preflight.check(tmp_path / "a.npz", classes=3)
    assert not errors(report) and "missing-label" not in dict(found(report))
    assert {name: each["after"] for name, each in report.summary["classes"]["all"].items()} == {
        "0": 1,
        "2": 2,
    }


@pytest.mark.parametrize("axis", [1, -1])
def test_a_flat_mask_fits_a_picture_of_many_bands(tmp_path, axis):
    images = packing.pictures(2)[..., [0, 1, 2] * 4]
    masks = (images[..., 0] > 99).astype("u1")
    np.savez(file := tmp_path / "a.npz", x=np.moveaxis(images, -1, axis), m=masks, cut=masks[:, 1:])
    report = preflight.check(file, image="x", mask=["m", "cut"], grid=0)
    assert found(report) == [("size-mismatch", f"a.npz::cut/{n}") for n in range(2)]


def test_padded_files_are_decoded(tmp_path):
    files = [jpeg(0), jpeg(1)[:-600], jpeg(2), b"<html>"]
    np.save(tmp_path / "a.npy", np.array([list(each.ljust(9000, b"\0")) for each in files], "u1"))
    assert preflight.check(tmp_path / "a.npy").kept == [0, 2]
    np.savez(tmp_path / "a.npz", x=np.load(tmp_path / "a.npy"), masks=packing.pictures(4))
    assert read(tmp_path / "a.npz").table.column(2)[0] == "x/0"


@pytest.mark.parametrize("dtype", ["f8", "?"])
def test_labels_may_lie_across(tmp_path, dtype):
    np.savez(tmp_path / "a.npz", x=packing.pictures(3), y=np.array([[0, 1, 1]], dtype))
    dataset = read(tmp_path / "a.npz", label="y")
    first, *others = dataset.table.column(dataset.table.find_column("y"))
    assert not dataset.issues and first != others[0] == others[1]


def test_a_single_record_keeps_its_list(tmp_path):
    np.savez(tmp_path / "a.npz", x=packing.pictures(1), box=[[1, 2, 9, 9]])
    assert read(tmp_path / "a.npz").table.column(3) == ["[1, 2, 9, 9]"]
    np.save(tmp_path / "a.npy", np.ones((1, 784), "u1"))
    assert len(read(tmp_path / "a.npy").table) == 1


def test_an_array_of_nearly_the_same_length_is_pointed_out(tmp_path):
    arrays = {"labels": range(5), "class_names": ["a", "b"], "test_ids": range(7)}
    np.savez(tmp_path / "a.npz", x=packing.pictures(6), **arrays)
    _, note = read(tmp_path / "a.npz").notes
    assert str(note).startswith("a.npz has 6 rows, but 'labels' has 5.")


def test_stores_that_give_no_rows_are_named(tmp_path):
    np.save(tmp_path / "X.npy", packing.pictures(2))
    np.save(tmp_path / "Y.npy", packing.pictures(2))
    np.save(tmp_path / "labels.npy", [0, 1])
    dataset = read(tmp_path)
    assert dataset.table.column(0) == ["X.npy"] * 2 and "'Y.npy', 'labels.npy'" in str(
        dataset.notes[0]
    )
    np.save(tmp_path / "Z.npy", packing.pictures(2))
    assert len(read(tmp_path).table) == 6


def test_named_labels_give_no_rows_beside_features(tmp_path):
    np.save(tmp_path / "X.npy", np.zeros((4, 20)))
    np.save(tmp_path / "y.npy", range(4))
    assert read(tmp_path / "*.npy", label="y.npy").table.column(0) == ["X.npy"] * 4


def test_labels_do_not_hide_a_broken_store(tmp_path):
    (tmp_path / "images.npy").touch()
    np.save(tmp_path / "labels.npy", range(4))
    with pytest.raises(preflight.PreflightError, match="has no bytes"):
        read(tmp_path)


def test_the_store_of_another_split_does_not_lack_the_named_array(tmp_path):
    for split in ("train", "test"):
        np.savez(tmp_path / f"{split}.npz", **{f"{split}_x": packing.pictures(2)})
    dataset = read(tmp_path, image=["train_x"])
    assert dataset.table.column(0) == ["train.npz"] * 2 and "'test.npz'" in str(dataset.notes[0])


def test_a_group_for_each_case_gets_the_hint_about_a_table(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["case0/image"] = file["case1/image"] = packing.pictures(2)
    with pytest.raises(preflight.PreflightError, match="list them in a table"):
        read(tmp_path / "a.h5")


def test_a_short_last_shard_is_no_single_picture(tmp_path):
    for n, count in enumerate([9, 3]):
        np.save(tmp_path / f"part-{n}.npy", packing.pictures(count)[..., 0])
    np.save(tmp_path / "part-2.npy", range(12))
    assert len(read(tmp_path).table) == 12


def test_a_row_past_the_labels_has_one_finding(tmp_path):
    np.savez(tmp_path / "a.npz", x=packing.pictures(3), y=[0, 0])
    assert found(preflight.check(tmp_path / "a.npz", label="y")) == [
        ("count-mismatch", "a.npz::y/2")
    ]


def test_the_labels_of_three_boxes_are_not_multi_hot(tmp_path):
    boxes = [[[1, 1, 9, 9], [2, 12, 19, 20], [20, 3, 30, 9]]] * 2
    np.savez(tmp_path / "a.npz", x=packing.pictures(2), boxes=boxes, labels=[[1, 1, 1], [0, 1, 0]])
    report = preflight.check(tmp_path / "a.npz", box_format="xyxy")
    assert report.summary["classes"]["all"].keys() == {"0", "1"}


def test_labels_that_were_never_written_are_no_class_0(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["images"] = packing.pictures(6)
        file.create_dataset("labels", (6,), "i4", chunks=(2,))[:4] = [0, 0, 1, 1]
        file.create_dataset("spare", (6,), "i4")
    with h5py.File(tmp_path / "y.h5", "w") as file:
        file.create_dataset("y", (6,), "i4")
    unwritten = [("unwritten-chunk", f"a.h5::labels/{n}") for n in (4, 5)]
    assert found(preflight.check(path, grid=0)) == unwritten
    partners = [(each.rule, each.path) for each in read(path, label="y.h5").issues]
    assert partners[2:] == [("unwritten-chunk", f"y.h5::y/{n}") for n in range(6)]


def test_zarr_labels_may_be_a_run_of_class_0(tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("images", data=packing.pictures(4))
    group.create_array("labels", data=np.array([0, 0, 1, 1]), chunks=(2,))
    assert not read(tmp_path / "a.zarr").issues


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_consolidated_metadata_must_be_current(version, tmp_path):
    group = zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=version)
    images = group.create_array("train/images", data=packing.pictures(2))
    zarr.consolidate_metadata(path)
    assert not read(path).issues
    images.append(packing.pictures(1))
    assert len(zarr.open_group(path)["train/images"][:]) == 2
    (fault,) = read(path).issues
    assert fault.rule == "damaged-store" and "'train/images'" in str(fault.message)


def test_the_rest_of_an_npy_that_was_saved_to_twice_is_named(tmp_path):
    for name, values in {"x.npy": packing.pictures(2), "one.npy": packing.pictures(1)[0]}.items():
        with (tmp_path / name).open("wb") as file:
            np.save(file, values)
            np.save(file, values)
    write_csv(tmp_path / "files.csv", ["path"], [["one.npy"]])
    write_csv(tmp_path / "records.csv", ["path"], [["x.npy::0"]])
    for manifest, store in {
        "x.npy": "x.npy",
        "files.csv": "one.npy",
        "records.csv": "x.npy",
    }.items():
        assert found(preflight.check(tmp_path / manifest, grid=0)) == [("unread-data", store)]


def test_records_beyond_the_header_of_an_npy_are_named(tmp_path):
    np.save(path := tmp_path / "x.npy", packing.pictures(2))
    path.write_bytes(path.read_bytes() + packing.pictures(1).tobytes())
    (fault,) = read(path).issues
    assert fault.rule == "unread-data" and "3,840 bytes follow" in str(fault.message)
