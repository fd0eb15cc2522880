"""Small CT scans, as NIfTI files and as DICOM series."""

import nibabel
import numpy as np

from tests.decode.support import dicom
from tests.support import picture

# Of the series below: 0.5 mm between columns, 0.75 between rows and 2 between slices.
AFFINE = np.array([[-0.5, 0, 0, 10], [0, -0.75, 0, 20], [0, 0, 2, 5], [0, 0, 0, 1]])


def scan(seed, slices=5):
    """Shaped (slices, height, width), with air at the left."""
    planes = [picture(100 * seed + n, (40, 32)).convert("L") for n in range(slices)]
    volume = np.array(planes, np.int16) - 100
    volume[..., :4] = -1000
    return volume


def organ(slices=5, at=1):
    mask = np.zeros((slices, 32, 40), np.uint8)
    mask[at, 8:20, 10:24], mask[-1, 2:5, 2:5] = 1, 2
    return mask


def save_nifti(path, volume, affine=AFFINE, kind=nibabel.Nifti1Image):
    path.parent.mkdir(parents=True, exist_ok=True)
    kind(volume.T, affine).to_filename(path)
    return path


def save_slice(path, pixels, depth, series="1.2.3.4", **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    tags = {
        "SeriesInstanceUID": series,
        "ImagePositionPatient": [-10, -20, 5 + 2 * depth],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [0.75, 0.5],
    }
    path.write_bytes(dicom(pixels[None], **tags | more))


def save_series(folder, volume, depths=None, name="{}.dcm"):
    """The names run against the positions."""
    for index, depth in enumerate(depths or range(len(volume))):
        save_slice(folder / name.format(len(volume) - 1 - index), volume[index], depth)
    return folder
