"""Turn and scale the pictures of a row together, and with them its objects."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from preflight.message import Text
from preflight.model.geometry import frames, is_sideways
from preflight.model.repairs import SHRINKING
from preflight.model.samples import NO_ITEM, Flags, Role
from preflight.model.transform import UPRIGHT, Size, Transform, turned_size
from preflight.rules.pairs import mismatched_rows
from preflight.rules.repairs.draft import HAS_UNREAD_LABELS, NO_PLAIN_PICTURE, Draft
from preflight.rules.rows import wrongly_sized_rows

_RULES = ("exif-rotation", "size-mismatch", SHRINKING)
_EITHER_WAY = "Its labels may have been drawn on the stored or on the turned picture."
_OTHER_PROPORTIONS = "A mask of other proportions may have been cropped, padded or stretched."
_SHARED = "It shares a file with a row that needs another repair."
_OTHER_COORDINATES = "The table has coordinates that no repair moves, so they would no longer fit."
_MOST_STRETCH = 1.1
OTHER_SIZE = "Its labels state another size, so they may belong to another picture."
UNSURE_FORMAT = "The format of its objects is not certain."


class _Framing(NamedTuple):
    orientation: int
    size: Size


class _Left(Exception):
    """The row stays as it is. Its one argument is the reason."""


def plan_framing(draft: Draft) -> None:
    planner = _Planner(draft)
    wanted: dict[int, dict[int, _Framing]] = {}  # By row and item.
    reasons: dict[int, Text] = {}
    for row in planner.rows_in_question():
        try:
            wanted[row] = planner.framings(row)
        except _Left as left:
            reasons[row] = left.args[0]
    reasons |= dict.fromkeys(_disagreeing(wanted), _SHARED)
    for row, reason in _with_their_sharers(draft, reasons).items():
        wanted.pop(row, None)
        for role in draft.data.roles:
            for rule in _RULES:
                if rule != SHRINKING or planner.is_too_large[row]:
                    draft.leave(rule, int(role.items[row]), reason)
    for row, framings in wanted.items():
        planner.record(row, framings)


def _disagreeing(wanted: dict[int, dict[int, _Framing]]) -> Iterable[int]:
    first: dict[int, _Framing] = {}
    for row, framings in wanted.items():
        if any(first.setdefault(item, each) != each for item, each in framings.items()):
            yield row


def _with_their_sharers(draft: Draft, reasons: dict[int, Text]) -> dict[int, Text]:
    """A file that stays for one row stays for all, and so do their other files."""
    pending, seen_items = list(reasons), {NO_ITEM}
    while pending:
        row = pending.pop()
        items = {int(role.items[row]) for role in draft.data.roles} - seen_items
        seen_items |= items
        for role in draft.data.roles:
            for other in (each for item in items for each in draft.rows_of(role, item).tolist()):
                if other not in reasons:
                    reasons[other] = _SHARED
                    pending.append(other)
    return reasons


class _Planner:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._data = draft, draft.data
        self._records = draft.data.facts.records
        self._image = draft.data.roles[0]

    def _size(self, item: int) -> Size:
        return int(self._records["width"][item]), int(self._records["height"][item])

    def _tag(self, item: int) -> int:
        return int(self._records["orientation"][item]) or UPRIGHT

    def _rows_with(self, items: Flags, roles: Iterable[Role]) -> Flags:
        flags = np.append(items & self._data.usable, False)  # The last place takes NO_ITEM.
        rows = np.zeros(len(self._data.kept), bool)
        for role in roles:
            rows |= flags[role.items]
        return rows

    @cached_property
    def is_too_large(self) -> Flags:
        longest = np.maximum(self._records["width"], self._records["height"])
        is_large = longest > (self._draft.max_side or np.inf)
        return self._rows_with(is_large, self._data.roles_of("image"))

    def rows_in_question(self) -> list[int]:
        """Those that need a change, and those that share a file with one."""
        data = self._data
        heeded = [role for role in data.roles if not data.is_ignored("exif-rotation", role)]
        chosen = self.is_too_large | self._rows_with(self._records["orientation"] > 1, heeded)
        for role in data.roles_of("mask"):
            if not data.is_ignored("size-mismatch", role):
                chosen[mismatched_rows(data, role)] = True
        items = np.zeros(len(self._records) + 1, bool)
        for role in data.roles:
            items[role.items[chosen]] = True
        sharing = self._rows_with(items[:-1], data.roles)
        return np.flatnonzero(sharing & self._rows_with(data.usable, [self._image])).tolist()

    def framings(self, row: int) -> dict[int, _Framing]:
        data, image = self._data, int(self._image.items[row])
        cells = [(role, int(role.items[row])) for role in data.roles]
        cells = [(role, item) for role, item in cells if item >= 0 and data.usable[item]]
        if not all(self._draft.is_editable(item) for _, item in cells):
            raise _Left(NO_PLAIN_PICTURE)
        longest = max(max(self._size(item)) for role, item in cells if role.kind == "image")
        factor = min((self._draft.max_side or longest) / longest, 1)
        upright = turned_size(self._size(image), self._tag(image))
        size = _scaled(upright, (factor, factor))
        if _Framing(self._tag(image), size) != (UPRIGHT, upright):
            self._require_labels_to_follow(row)
        framings = {}
        for role, item in cells:
            orientation = self._tag(item)
            if role.kind != "image":
                orientation = self._partners_turn(role, image, item)
            own = turned_size(self._size(item), orientation)
            if role.kind == "mask" and not data.is_ignored("size-mismatch", role):
                framings[item] = _Framing(orientation, size)
            else:
                factors = size[0] / upright[0], size[1] / upright[1]
                framings[item] = _Framing(orientation, _scaled(own, factors))
        return framings

    def _require_labels_to_follow(self, row: int) -> None:
        objects = self._data.samples.objects
        if self._draft.has_unread_labels[self._image.items[row]]:
            raise _Left(HAS_UNREAD_LABELS)
        if self._data.samples.has_other_coordinates:
            raise _Left(_OTHER_COORDINATES)
        if self._is_wrongly_sized[row]:
            raise _Left(OTHER_SIZE)
        if objects is not None and len(objects.of_row(row)):
            if objects.guesses.doubts:
                raise _Left(UNSURE_FORMAT)
            self._objects_turn(row)

    @cached_property
    def _is_wrongly_sized(self) -> Flags:
        return np.isin(np.arange(len(self._data.kept)), wrongly_sized_rows(self._data))

    def _fitting_turns(self, image: int, item: int) -> set[int]:
        """The turns after which a partner has the proportions of its upright image."""
        upright = turned_size(self._size(image), self._tag(image))
        tag = self._tag(item)
        turns = {tag} if tag == self._tag(image) else {tag, self._tag(image)}
        return {each for each in turns if _are_alike(turned_size(self._size(item), each), upright)}

    def _partners_turn(self, role: Role, image: int, item: int) -> int:
        fitting = self._fitting_turns(image, item)
        if len(fitting) == 1:
            return fitting.pop()
        if not fitting and role.kind == "mask":
            raise _Left(_OTHER_PROPORTIONS)
        if not fitting:  # Such a target shows something else, so it obeys only its own tag.
            return self._tag(item)
        if self._tag(item) != UPRIGHT:
            raise _Left(_EITHER_WAY)
        return UPRIGHT if _by_habit(self._partners_habits[role.name]) else self._tag(image)

    @cached_property
    def _partners_habits(self) -> dict[str, set[bool]]:
        """By role, for the files whose proportions tell: whether they fit the turned image."""
        habits: dict[str, set[bool]] = {}
        is_usable = np.append(self._data.usable, False)
        for role in self._data.roles[1:]:
            rows = self._data.judged_pairs(role, is_usable)
            pairs = np.column_stack([self._image.items[rows], role.items[rows]])
            tags = self._records["orientation"][pairs]
            untagged = pairs[(tags[:, 0] > 1) & (tags[:, 1] <= 1)].tolist()
            fitting = (self._fitting_turns(*pair) for pair in untagged)
            habits[role.name] = {turns == {UPRIGHT} for turns in fitting if len(turns) == 1}
        return habits

    @cached_property
    def _object_frames(self) -> tuple[Flags, Flags, set[bool]]:
        """Per row: whether its objects lie on the turned image, and whether anything shows that."""
        objects, records = self._data.placement.objects, self._records[self._image.items]
        turned = frames(objects, records).turned
        is_known = turned | objects.conventions.applies_exif
        if objects.declared_sizes is not None:
            is_oblong = is_sideways(records) & (records["width"] != records["height"])
            is_known |= is_oblong & ~np.isnan(objects.declared_sizes).any(axis=1)
        return turned, is_known, set(turned[is_known].tolist())

    def _objects_turn(self, row: int) -> int:
        tag, objects = self._tag(self._image.items[row]), self._data.samples.objects
        if tag == UPRIGHT or objects is None:
            return tag
        turned, is_known, habits = self._object_frames
        if is_known[row] or not len(objects.of_row(row)):
            return UPRIGHT if turned[row] else tag
        return UPRIGHT if _by_habit(habits) else tag

    def record(self, row: int, framings: dict[int, _Framing]) -> None:
        draft, image = self._draft, int(self._image.items[row])
        upright = turned_size(self._size(image), self._tag(image))
        size = framings[image].size
        if framings[image] != (UPRIGHT, upright):
            turn = self._objects_turn(row)
            draft.edit_row(row, transform=Transform(turned_size(upright, turn), turn, size))
        for role in self._data.roles:
            item = int(role.items[row])
            if item in framings and draft.file(item).size is None:
                self._record_file(role, item, framings[item], image, size != upright)

    def _record_file(
        self, role: Role, item: int, framing: _Framing, image: int, shrinks: bool
    ) -> None:
        draft = self._draft
        own = turned_size(self._size(item), framing.orientation)
        resizing = "resized from {}x{} to {}x{}".format(*own, *framing.size)
        if role.kind == "mask" and self._size(item) != self._size(image):
            upright = turned_size(self._size(image), self._tag(image))
            if own != upright:
                draft.did("size-mismatch", resizing, item)
            else:  # It was drawn on the turned image, so turning that is its repair.
                draft.did("size-mismatch", "its image was stored upright", item)
        if framing == (UPRIGHT, self._size(item)) and self._tag(item) == UPRIGHT:
            return
        if self._tag(item) != UPRIGHT:
            draft.did("exif-rotation", "stored upright", item)
        elif framing.orientation != UPRIGHT:
            draft.did("exif-rotation", "turned with its image", item)
        if shrinks and own != framing.size:
            draft.did(SHRINKING, resizing, item)
        # Depths and floats may mark absent values, which must not spread.
        is_photo = role.kind == "image" and self._records["dtype"][item] == b"uint16"
        holds_values = role.kind == "mask" or not (draft.is_shallow[item] or is_photo)
        draft.edit_file(item, **framing._asdict(), holds_values=holds_values)


def _by_habit(were_turned: set[bool]) -> bool:
    """Whether labels lie on the turned picture, going by those of the set that show it."""
    if len(were_turned) > 1:
        raise _Left(_EITHER_WAY)
    return any(were_turned)


def _scaled(size: Size, factors: tuple[float, float]) -> Size:
    return max(round(size[0] * factors[0]), 1), max(round(size[1] * factors[1]), 1)


def _are_alike(one: Size, other: Size) -> bool:
    """Whether two sizes have the same proportions, but for rounding the smaller to whole pixels."""
    least, most = sorted((one[0] * other[1], one[1] * other[0]))
    return most - least < max(*one, *other) and most <= _MOST_STRETCH * least and min(one) > 1
