"""Stores of arrays, as containers."""

import io
import json
import sys
from contextlib import closing
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import zarr

from preflight.model.observations import Failure
from preflight.storage.finder import Finder
from preflight.storage.storage import Storage
from preflight.workers.catalogue_cache import CatalogueCache
from preflight.workers.stamps import Stamper
from tests.storage import array_packing as packing
from tests.storage.packing import jpeg
from tests.storage.remote.web_server import serving

VALUES = np.arange(5 * 3 * 8 * 9).reshape(5, 3, 8, 9).astype(">f4")


def outcomes(store, items, limit=1 << 30):
    """Per item: its source, or the rule of its failure."""
    found = []
    with closing(Finder({})) as finder:
        for item in items:
            try:
                container, name = finder.find(f"{store}::{item}")
                found.append(container.open(name, limit, lambda: None))
            except Failure as failure:
                found.append(failure.observation)
    return found


def verdicts(store, items):
    return [each if isinstance(each, str) else "" for each in outcomes(store, items)]


def catalogue(store):
    return Storage().catalogues([str(store)])[0]


@pytest.mark.parametrize("name", packing.WRITERS)
@pytest.mark.parametrize("limit", [1 << 30, 7000])
def test_records_come_as_written_in_any_order(name, limit, tmp_path):
    write, field = packing.WRITERS[name]
    write(tmp_path / name, VALUES)
    listed = catalogue(tmp_path / name)
    assert listed.fields[field].length == 5 and listed.fields[field].holds_pictures
    order = [4, 0, 1, 3, 2]
    items = [listed.item(field, n) for n in [*order, 5]]
    *records, beyond = outcomes(tmp_path / name, items, limit)
    assert np.array_equal([np.load(each.stream()) for each in records], VALUES[order])
    assert beyond == "missing-file"
    assert outcomes(tmp_path / name, items[:1], 1000) == ["over-limit"]


def test_records_come_from_the_web(tmp_path):
    for name, (write, _) in packing.WRITERS.items():
        write(tmp_path / name, VALUES)
    with serving(tmp_path) as server:
        for name, (_, field) in packing.WRITERS.items():
            store = f"{server.url}/{name}"
            (record,) = outcomes(store, [catalogue(store).item(field, 3)])
            assert np.array_equal(np.load(record.stream()), VALUES[3]), name


@pytest.mark.parametrize(
    ("name", "part", "lost"),
    [
        ("a.npy", "", [4]),
        ("fortran.npy", "", range(5)),
        ("a.npz", "", range(5)),
        ("a.h5", "", range(5)),
        ("2.zarr", "1.0.0.0", [2, 3]),
        ("3.zarr", "c/0/0/0/0", range(4)),
        ("a.bc", "data/__1.blp", [2, 3]),
    ],
)
def test_a_cut_costs_only_the_records_that_it_touches(name, part, lost, tmp_path):
    write, field = packing.WRITERS[name]
    write(tmp_path / name, VALUES)
    file = tmp_path / name / part
    file.write_bytes(file.read_bytes()[:-30])
    found = verdicts(tmp_path / name, [f"{field}/{n}" for n in range(5)])
    assert found == ["damaged-store" * (n in lost) for n in range(5)]


def test_a_changed_byte_costs_an_npz_all_of_that_array(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((5, 64, 64)), y=VALUES)
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[150_000] ^= 1
    (tmp_path / "a.npz").write_bytes(content)
    assert verdicts(tmp_path / "a.npz", ["x/0", "x/1", "y/0"]) == [*["damaged-store"] * 2, ""]


def test_only_what_was_never_written_is_unwritten(tmp_path):
    options = {"shape": (4, 8, 8), "chunks": (1, 4, 8), "dtype": "f4"}
    eager = {"write_empty_chunks": True}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for array in (
            file.create_dataset("x", **options),
            zarr.create_array(tmp_path / "3.zarr", shards=(4, 8, 8), config=eager, **options),
            zarr.create_array(tmp_path / "2.zarr", zarr_format=2, fill_value=np.nan, **options),
        ):
            array[0], array[1, :4], array[2] = 1, 1, 0
    for name, field in [("a.h5", "x"), ("3.zarr", ""), ("2.zarr", "")]:
        records = outcomes(tmp_path / name, [f"{field}/{n}" for n in range(4)])
        assert [each.is_unwritten for each in records] == [False, name == "a.h5", False, True]


def test_pickles_are_refused(tmp_path):
    objects = np.array([{}, {}], object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", x=objects)
    packing.bcolz(tmp_path / "a.bc", objects)
    packing.zarr(tmp_path / "a.zarr", VALUES, zarr_format=2)
    file = tmp_path / "a.zarr/.zarray"
    file.write_text(json.dumps({**json.loads(file.read_text()), "filters": [{"id": "pickle"}]}))
    for name in ("a.npy", "a.npz", "a.bc", "a.zarr"):
        assert "pickle" in str(catalogue(tmp_path / name).message)
        assert verdicts(tmp_path / name, ["x/0" if name == "a.npz" else 0]) == ["not-an-image"]


def test_nothing_outside_a_store_is_followed(tmp_path):
    packing.hdf5(tmp_path / "other.h5", VALUES)
    packing.hdf5(tmp_path / "a.h5", VALUES)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["link"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
        file["detour"], file["near"] = h5py.SoftLink("/link/x"), h5py.SoftLink("x")
        file["loop"] = h5py.SoftLink("/loop")
        file.create_dataset("raw", (2, 8, 8), "u1", external=[(str(tmp_path / "other.h5"), 0, 128)])
        layout = h5py.VirtualLayout(VALUES.shape, "f4")
        layout[:] = h5py.VirtualSource(str(tmp_path / "other.h5"), "x", VALUES.shape)
        file.create_virtual_dataset("virtual", layout)
    items = ["link/x/0", "detour/0", "raw/0", "virtual/0", "near/0", "loop/0"]
    assert verdicts(tmp_path / "a.h5", items) == [*["unreadable-file"] * 4, "", "missing-file"]
    assert set(catalogue(tmp_path / "a.h5").fields) == {"x", "near"}
    packing.zarr(tmp_path / "other.zarr", VALUES)
    zarr.create_group(tmp_path / "a.zarr")
    (tmp_path / "a.zarr/link").symlink_to(tmp_path / "other.zarr")
    found = verdicts(tmp_path / "a.zarr", ["link/0", "../other.zarr/0"])
    assert found == ["unreadable-file", "missing-file"]


def test_bytes_are_encoded_files_and_small_arrays_are_cells(tmp_path):
    content = jpeg(0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        varying = file.create_dataset("varying", (2,), h5py.vlen_dtype("u1"))
        varying[0] = np.frombuffer(content, "u1")
        file["fixed"], file["one.jpg"] = np.array([content] * 2), np.void(content)
        file["two.jpg"] = np.frombuffer(content, "u1")
        file["names"], file["hot"], file["column"] = ["a", "é"], np.eye(3)[[2, 0]], [[7], [8]]
    found = outcomes(tmp_path / "a.h5", ["varying/0", "fixed/1", "one.jpg", "two.jpg"])
    assert [each.read_all() for each in found] == [content] * 4
    fields = catalogue(tmp_path / "a.h5").fields
    values = [fields[name].values for name in ("names", "hot", "column")]
    assert values == [["a", "é"], [2, 0], [7, 8]] and fields["varying"].heads


def test_a_zip_of_npy_files_stays_an_archive(tmp_path):
    np.savez(buffer := io.BytesIO(), x=VALUES)
    (tmp_path / "a.zip").write_bytes(buffer.getvalue())
    assert catalogue(tmp_path / "a.zip").members == ["x.npy"]


@pytest.mark.parametrize(("name", "library"), [("a.h5", "h5py"), ("2.zarr", "zarr")])
def test_a_missing_library_is_named(name, library, tmp_path, monkeypatch):
    packing.WRITERS[name][0](tmp_path / name, VALUES)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, "preflight.storage.arrays.zarr_array", raising=False)
    failure = catalogue(tmp_path / name)
    assert failure.observation == "missing-codec" and "pip install" in str(failure.message)


@pytest.mark.parametrize(("name", "part"), [("2.zarr", "1.0.0.0"), ("a.bc", "data/__1.blp")])
def test_a_changed_chunk_changes_only_its_records_stamps(name, part, tmp_path):
    stamper = Stamper(SimpleNamespace(cacheable=True, loaders=()), True)

    def stamps():
        with closing(Finder({})) as finder:
            members = (finder.find(f"{tmp_path / name}::{n}") for n in range(5))
            return [stamper.stamp_all(store.files_of(item))[0] for store, item in members]

    packing.WRITERS[name][0](tmp_path / name, VALUES)
    before = stamps()
    (tmp_path / name / part).write_bytes(b"cut")
    assert [a != b for a, b in zip(before, stamps(), strict=True)] == [0, 0, 1, 1, 0]


def test_each_record_behind_an_absent_filter_is_missing_codec(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (2, 8, 8), "u1", compression=300, allow_unknown_filter=True)
    assert catalogue(tmp_path / "a.h5").fields["x"].length == 2
    assert verdicts(tmp_path / "a.h5", ["x/1"]) == ["missing-codec"]


def test_encoded_pictures_as_zarr_2_writes_them(tmp_path):
    store = tmp_path / "a.zarr"
    array = zarr.create_array(
        store, shape=(1,), dtype=zarr.dtype.VariableLengthBytes(), zarr_format=2
    )
    array[:] = np.array([jpeg(0)], object)
    stated = json.loads((store / ".zarray").read_text())
    (store / ".zarray").write_text(json.dumps(stated | {"fill_value": 0}))
    assert outcomes(store, [0])[0].read_all() == jpeg(0)


def test_a_file_of_many_arrays_is_listed_once_and_holds_few_open(tmp_path, monkeypatch):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update({f"case_{n}": np.bytes_(b"a") for n in range(1001)})
    monkeypatch.setattr("preflight.workers.stamps._is_settled", lambda *_: True)
    held = []
    with closing(Finder({})) as finder, closing(CatalogueCache(tmp_path / "cache")) as cache:
        store = finder.find(f"{path}::").container
        find = store._find
        store._find = lambda name: held.append(h5py.h5f.get_obj_count(store._file.id)) or find(name)
        first, second = (cache.catalogue(str(path), store) for _ in range(2))
    assert first.fields == second.fields and len(held) == 1001 and max(held) < 5
