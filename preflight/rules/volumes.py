"""Whether a volume and its mask lie at the same place."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from preflight.message import Message, Option, Text
from preflight.model.findings import Severity
from preflight.model.samples import Role
from preflight.model.settings import for_role
from preflight.model.volumes import Volume, volume_flags
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Hits, Outcome
from preflight.rules.rule import Phase, rule

Affine = NDArray[np.float64]

_TOLERANCE = np.full(4, 0.001)
# DICOM gives positions as rounded text. The last number is for the origin.
_SERIES_TOLERANCE = np.array([0.01, 0.01, 0.01, 0.1])
_MIRRORINGS = {
    "rows": (False, True, False),
    "columns": (True, False, False),
    "columns and rows": (True, True, False),
}
_FLIP = "Flip it when you load, unless your loader turns both to one orientation."
_RESAMPLE = "Resample the mask onto the image's grid or, if only its header is wrong, copy that."


@rule(
    "geometry-mismatch",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning=[
        "A volume and its mask agree in shape but not in spacing, orientation or origin. Only a "
        "warning for inferred masks beside a class, for NIfTI files with a ",
        Option("loader"),
        ", and for a mask that mirrors a DICOM series' rows or columns but lies at the same place.",
    ],
    why="Loaders that resample move the mask off its organ or refuse the pair, and the others "
    "may pair voxels that do not belong together.",
    remedy="Resample the masks onto their images' grids, or copy the images' headers.",
    stops_training=False,
)
def geometry_mismatch(data: Evidence) -> Iterator[Outcome]:
    image, facts = data.roles[0], data.facts
    judged = volume_flags(facts) & np.append(data.usable, False)
    shapes = facts.records[["width", "height", "frames"]]
    for role in data.roles_of("mask"):
        apart, mirrored = {}, {}
        for row in data.judged_pairs(role, judged).tolist():
            items = int(image.items[row]), int(role.items[row])
            volume, mask = (Volume.unpack(facts.volumes[item]) for item in items)
            if shapes[items[0]] != shapes[items[1]] or volume.affine is None or mask.affine is None:
                continue
            shape, affine = shapes[items[0]].item(), mask.affine
            if mask.runs_against(volume):
                affine = _flipped(affine, shape, (False, False, True))
            is_series = volume.is_series or mask.is_series
            tolerance = _SERIES_TOLERANCE if is_series else _TOLERANCE
            if _agree(affine, volume.affine, tolerance):
                continue
            axes = _mirrored_axes(affine, volume.affine, shape) if is_series else ""
            if axes:
                mirrored[row] = f"It lies where the series does, but its {axes} run the other way."
            else:
                difference = _difference(affine, volume.affine, tolerance)
                apart[row] = Message(f"{difference}.", remedy=_RESAMPLE)
        yield from pair_hits(data, role, apart)
        rows = np.fromiter(mirrored, np.int64)
        yield Hits(rows, list(mirrored.values()), role, default=Severity.WARNING, remedy=_FLIP)


def pair_hits(data: Evidence, role: Role, messages: Mapping[int, Text]) -> Iterator[Hits]:
    """Report rows, but only warn for an inferred role, or NIfTI that a loader may resample."""
    rows = np.fromiter(messages, np.int64)
    is_mild = np.full(len(rows), role.inferred and not role.is_only_label)
    for each in (data.roles[0], role):
        if for_role(data.settings.loader, each.name):
            is_mild |= data.facts.records["format"][each.items[rows]] == b"NIFTI"
    for part, default in ((rows[~is_mild], None), (rows[is_mild], Severity.WARNING)):
        yield Hits(part, [messages[row] for row in part.tolist()], role, default=default)


def _agree(one: Affine, other: Affine, tolerance: Affine) -> bool:
    return bool(np.isclose(one, other, rtol=0, atol=tolerance, equal_nan=True).all())


def _flipped(affine: Affine, shape: tuple[int, ...], flips: tuple[bool, ...]) -> Affine:
    axes = affine[:, :3]
    origin = affine[:, 3] + axes @ (np.subtract(shape, 1) * flips)
    return np.column_stack([axes * np.where(flips, -1, 1), origin])


def _mirrored_axes(mask: Affine, image: Affine, shape: tuple[int, ...]) -> str:
    """Name the axes that make the two agree when flipped. dcm2niix counts rows from the bottom."""
    for names, flips in _MIRRORINGS.items():
        if _agree(_flipped(mask, shape, flips), image, _SERIES_TOLERANCE):
            return names
    return ""


def _difference(mask: Affine, image: Affine, tolerance: Affine) -> str:
    def numbers(values: Affine, between: str) -> str:
        return between.join(f"{value + 0:.7g}" for value in values.round(4))

    spacing = np.linalg.norm(mask[:, :3], axis=0)
    wanted = np.linalg.norm(image[:, :3], axis=0)
    if not _agree(spacing, wanted, tolerance[:3]):
        spacings = numbers(spacing, " x "), numbers(wanted, " x ")
        return f"Its spacing is {spacings[0]}, but the image's is {spacings[1]}"
    if not _agree(mask[:, :3], image[:, :3], tolerance[:3]):
        codes = _axis_codes(mask), _axis_codes(image)
        if codes[0] == codes[1]:
            return "Its orientation is tilted against the image's"
        return f"Its orientation is {codes[0]}, but the image's is {codes[1]}"
    origins = numbers(mask[:, 3], ", "), numbers(image[:, 3], ", ")
    return f"Its origin is ({origins[0]}), but the image's is ({origins[1]})"


def _axis_codes(affine: Affine) -> str:
    """Say in three letters, such as RAS, where the axes point."""
    codes = ""
    for column, axis in enumerate(np.abs(affine[:, :3]).argmax(axis=0)):
        letters = "RAS" if affine[axis, column] > 0 else "LPI"
        codes += letters[axis]
    return codes


RULES = (geometry_mismatch,)
