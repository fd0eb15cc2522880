"""The versions of everything that decides a verdict."""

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
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return metadata.version(distribution)
    return None


@cache
def source_digest() -> str:
    """Hash preflight's source, since an install from Git changes under one version number."""
    digest = xxhash.xxh3_128()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
