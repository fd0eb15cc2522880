"""Write stores of arrays."""

import io
import json

import imagecodecs
import numpy as np
from PIL import Image

from tests.storage.packing import jpeg


def pictures(count, size=(40, 32)):
    return np.stack([np.asarray(Image.open(io.BytesIO(jpeg(n, size)))) for n in range(count)])


def bcolz_files(values, chunk):
    files = {
        "meta/sizes": json.dumps({"shape": values.shape}).encode(),
        "meta/storage": json.dumps({"dtype": str(values.dtype), "chunklen": chunk}).encode(),
    }
    for number, start in enumerate(range(0, len(values), chunk)):
        packed = imagecodecs.blosc_encode(values[start : start + chunk].tobytes())
        files[f"data/__{number}.blp"] = b"blpk".ljust(16, b"\0") + packed
    return files


def bcolz(path, values, chunk=2):
    for name, content in bcolz_files(values, chunk).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)


def hdf5(path, values, **options):
    import h5py

    with h5py.File(path, "a") as file:
        file.create_dataset("x", data=values, **options)


def zarr(path, values, **options):
    import zarr

    zarr.create_array(path, data=values, **{"chunks": (2, *values.shape[1:]), **options})


# Each with the name of its array.
WRITERS = {
    "a.npy": (np.save, ""),
    "fortran.npy": (lambda path, values: np.save(path, np.asfortranarray(values)), ""),
    "a.npz": (lambda path, values: np.savez_compressed(path, x=values), "x"),
    "a.h5": (lambda path, values: hdf5(path, values, compression="gzip"), "x"),
    "2.zarr": (lambda path, values: zarr(path, values, zarr_format=2), ""),
    "3.zarr": (lambda path, values: zarr(path, values, shards=(4, *values.shape[1:])), ""),
    "a.bc": (bcolz, ""),
}
