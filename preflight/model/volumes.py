"""What a volume has beyond a picture: a place in space, and a slice that stands for it."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.model.facts import Facts
from preflight.model.samples import Role

_HEAD = struct.Struct("<I?I")


class Volume(NamedTuple):
    shown: int  # The slice with the most mask, or else a middle one.
    # From (column, row, slice, 1) to millimetres right, forward and up, in three rows.
    affine: NDArray[np.float64] | None = None
    is_series: bool = False  # Its slices are files, which a loader may stack from either end.
    first_axis: int = 0  # The length of an array's, which may count classes and not slices.

    def pack(self) -> bytes:
        affine = b"" if self.affine is None else self.affine.astype("<f8").tobytes()
        return _HEAD.pack(self.shown, self.is_series, self.first_axis) + affine

    @classmethod
    def unpack(cls, packed: bytes) -> Volume:
        shown, is_series, first_axis = _HEAD.unpack_from(packed)
        numbers = np.frombuffer(packed, "<f8", offset=_HEAD.size)
        return cls(shown, numbers.reshape(3, 4) if len(numbers) else None, is_series, first_axis)

    def runs_against(self, other: Volume) -> bool:
        """Whether one is a series whose first slice is the other's last."""
        if self.affine is None or other.affine is None or not (self.is_series or other.is_series):
            return False
        return bool(self.affine[:, 2] @ other.affine[:, 2] < 0)


def volume_flags(facts: Facts) -> NDArray[np.bool_]:
    """Per item, and False in a last place for NO_ITEM."""
    flags = np.zeros(len(facts.records) + 1, bool)
    flags[list(facts.volumes)] = True
    return flags


def shown_slices(roles: Sequence[Role], facts: Facts) -> dict[int, int]:
    """By item. The volumes of a row all show the slice that its first mask chose."""
    if not facts.volumes:
        return {}
    flags, counts = volume_flags(facts), facts.records["frames"]
    volumes = {item: Volume.unpack(facts.volumes[item]) for item in facts.volumes}
    shown = {item: volume.shown for item, volume in volumes.items()}
    # A stack that is no volume shows only its first frame, so its row's volumes must follow.
    frames = np.pad(counts, (0, 1))  # The last place takes NO_ITEM.
    for stack, role in permutations(roles, 2):
        follows = flags[role.items] & ~flags[stack.items]
        follows &= frames[role.items] == frames[stack.items]
        shown.update(dict.fromkeys(role.items[follows].tolist(), 0))
    leader = next((role for role in roles if role.kind == "mask"), roles[0])
    for role in roles:
        rows = np.flatnonzero(flags[leader.items] & flags[role.items])[::-1]
        for lead, item in zip(leader.items[rows].tolist(), role.items[rows].tolist(), strict=True):
            if counts[lead] == counts[item]:
                chosen, last = shown[lead], int(counts[item]) - 1
                shown[item] = last - chosen if volumes[item].runs_against(volumes[lead]) else chosen
    return shown
