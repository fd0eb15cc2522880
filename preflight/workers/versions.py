"""The versions of everything that decides a verdict."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash

DECODERS = (
    *("imagecodecs", "nibabel", "numpy", "opencv-python", "opencv-python-headless"),
    *("opencv-contrib-python", "opencv-contrib-python-headless", "openslide-bin"),
    *("openslide-python", "pillow", "pillow-heif", "pydicom", "simplejpeg", "tifffile"),
    *("h5py", "hdf5plugin", "numcodecs", "zarr"),
    # pydicom's plugins decide whether it is a risk as a loader.
    *("pyjpegls", "pylibjpeg", "pylibjpeg-libjpeg", "pylibjpeg-openjpeg", "python-gdcm"),
)


def installed_versions(distributions: Iterable[str]) -> dict[str, str]:
    versions = {name: _version(name) for name in distributions}
    return {name: version for name, version in versions.items() if version}


@cache
def _version(distribution: str) -> str | None:
    """Read it from a folder's name where that gives it: importlib.metadata is slow to import."""
    installed = _metadata_folders()
    name = installed.get(_normalized(distribution), "")
    if name.endswith(".dist-info") and "-" in Path(name).stem:
        return Path(name).stem.partition("-")[2]
    # Without numpy's folder, or with an egg, packages are installed where a listing cannot see.
    if not name and "numpy" in installed and not _has_archives():
        return None
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return metadata.version(distribution)
    return None


def _has_archives() -> bool:
    return any(entry.endswith(".egg") or os.path.isfile(entry) for entry in sys.path)


@cache
def _metadata_folders() -> dict[str, str]:
    """By distribution, the name of its first folder of metadata on the search path."""
    found: dict[str, str] = {}
    for folder in sys.path:
        with suppress(OSError, ValueError):
            for name in os.listdir(folder or "."):
                stem, _, ending = name.rpartition(".")
                if ending in ("dist-info", "egg-info"):
                    found.setdefault(_normalized(stem.partition("-")[0]), name)
    return found


def _normalized(distribution: str) -> str:
    return distribution.lower().replace("-", "_").replace(".", "_")


@cache
def source_digest() -> str:
    """Hash preflight's source, since an install from Git changes under one version number."""
    digest = xxhash.xxh3_128()
    for folder, _, names in sorted(os.walk(Path(__file__).parents[1])):
        for name in sorted(names):
            if name.endswith(".py"):
                with open(os.path.join(folder, name), "rb", buffering=0) as source:
                    digest.update(source.read())
    return digest.hexdigest()
