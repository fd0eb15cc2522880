"""What is wrong with the entries of a COCO file, as far as its text alone can show."""

import math
from collections import Counter

import numpy as np

from preflight.message import FilePath, Message
from preflight.model.issues import BAD_CAPTION, NO_OBJECT, NO_ROW
from preflight.model.majority import over_half
from preflight.model.usual_loaders import Habit
from preflight.model.wording import counted, shorten
from preflight.readers.coco.entries import Entries, number_of, shown
from preflight.readers.habits import Habits, Instance


class Judge:
    """Adds its issues to the entries' objects."""

    def __init__(self, entries: Entries, habits: Habits, path: FilePath) -> None:
        self._entries, self._habits, self._path = entries, habits, path

    def judge(self) -> None:
        entries = self._entries
        self._judge_images()
        self._judge_ids()
        self._judge_traits()
        self._judge_mask_sizes()
        self._judge_turned_boxes()
        self._judge_captions()
        # Where most are bare, it is another task's file.
        if not over_half(len(entries.bare), len(entries.ids)):
            entries.problems += [(n, "has neither a bbox nor a category_id") for n in entries.bare]
        for number, problem in entries.problems:
            self._report("bad-annotation", number, problem)

    def _instance(self, number: int) -> Instance:
        entries = self._entries
        entry_id = entries.ids[number]
        name = (
            f"Entry {number} of annotations"
            if entry_id is None
            else f"Annotation {shown(entry_id)}"
        )
        return Instance(name, int(entries.rows[number]), entries.indices[number])

    def _report(self, rule: str, number: int, problem: str) -> None:
        """Report a problem of one annotation. One without an image is reported elsewhere."""
        name, row, index = self._instance(number)
        if row != NO_ROW:
            self._entries.found.add_issue(rule, Message(name, f" {problem}."), row, index)

    def _judge_captions(self) -> None:
        entries = self._entries
        for number, is_filled in entries.captions.items():
            if not is_filled:
                self._report(BAD_CAPTION, number, "has a blank caption")
        captioned = set(entries.rows[list(entries.captions)].tolist())
        if over_half(len(captioned), len(entries.file_names)):
            absent = Message("It has no caption.", remedy="Write one, or drop the image.")
            for row in sorted(set(range(len(entries.file_names))) - captioned):
                entries.found.add_issue(BAD_CAPTION, absent, row)

    def _judge_turned_boxes(self) -> None:
        """Report oriented boxes that fit no reading. Tools differ on the corner and the angle."""
        entries = self._entries
        sizes = entries.declared_sizes
        for number, box in entries.turned.items():
            x, y, width, height, angle = map(number_of, box)
            if math.isnan(x + y + width + height + angle):
                entries.problems.append((number, f"has the bbox {shown(box)}, which is not finite"))
            elif width <= 0 or height <= 0:
                self._report("empty-box", number, f"has the bbox {shown(box)}, which has no area")
            elif entries.rows[number] != NO_ROW:
                place, reach = np.array([x, y]), math.hypot(width, height)
                if (place < -reach).any() or (place > sizes[entries.rows[number]] + reach).any():
                    problem = f"has the bbox {shown(box)}, which lies outside its image"
                    self._report("outside-image", number, problem)

    def _judge_images(self) -> None:
        entries = self._entries
        counts = Counter(entries.image_ids)
        for row, entry_id in enumerate(entries.image_ids):
            if entry_id is None:
                entries.found.add_issue("bad-annotation", "Its entry in images has no id.", row)
            elif counts[entry_id] > 1:
                sharing = f"{counts[entry_id]} images have the id {shown(entry_id)}"
                message = f"{sharing}, so their objects mix."
                entries.found.add_issue("repeated-id", message, row)
        for habit, rows in entries.image_traits.items():
            images = (Instance(FilePath(shorten(entries.file_names[row])), row) for row in rows)
            self._habits.add_each(habit, images, len(rows), len(entries.file_names))

    def _judge_mask_sizes(self) -> None:
        entries = self._entries
        sizes = entries.declared_sizes
        for size, numbers in entries.mask_sizes.items():
            declared = sizes[entries.rows[numbers], ::-1]
            if size is None:
                is_wrong = np.ones(len(numbers), bool)
                stated = "no [height, width]"
            else:
                is_wrong = (np.abs(declared - size) > 0).any(axis=1)  # NaN never differs.
                stated = f"the size [{size[0]:g}, {size[1]:g}]"
            for place in np.flatnonzero(is_wrong).tolist():
                wanted = "its image has [{:g}, {:g}]".format(*declared[place])
                entries.problems.append((numbers[place], f"has a mask with {stated}, but {wanted}"))

    def _judge_ids(self) -> None:
        entries = self._entries
        by_id = entries.row_of_id
        totals = np.bincount(entries.images, minlength=len(entries.codes))
        by_text = {str(entry_id): entry_id for entry_id in by_id}
        for entry_id, code in entries.codes.items():
            if entry_id not in by_id and str(entry_id) in by_text:
                other = by_text[str(entry_id)]
                message = Message(
                    f"Its id is {shown(other)}, but its annotations have the image_id "
                    f"{shown(entry_id)}. One is text and one a number, "
                    "so loaders find no objects.",
                    remedy="Write both as numbers.",
                )
                entries.found.add_issue("bad-annotation", message, by_id[other])
            elif entry_id not in by_id:
                count = counted(int(totals[code]), "annotation")
                whose = "no image_id" if entry_id is None else f"the image_id {shown(entry_id)}"
                message = Message("No image in ", self._path, f" fits {count} with {whose}.")
                entries.found.add_issue("orphan-annotation", message)
        # Sorted hashes take a fifth of the memory of a set.
        hashes = np.sort(np.fromiter(map(hash, entries.ids), np.int64, len(entries.ids)))
        if None not in entries.ids and (hashes[1:] != hashes[:-1]).all():
            return
        counts = Counter(entries.ids)
        for number, entry_id in enumerate(entries.ids):
            if entry_id is None and entries.indices[number] != NO_OBJECT:
                self._report("bad-annotation", number, "has no id, on which pycocotools stops")
            elif entry_id is not None and counts[entry_id] > 1 and entries.rows[number] != NO_ROW:
                message = Message(
                    f"{counts[entry_id]} annotations have the id {shown(entry_id)}, "
                    "and pycocotools gives the last one for them all.",
                    remedy="Renumber them.",
                )
                entries.found.add_issue("repeated-id", message, int(entries.rows[number]))

    def _judge_traits(self) -> None:
        """Report what annotations lack or have. What most of them share is said once at most."""
        entries = self._entries
        total = len(entries.found)
        for trait, numbers in entries.odd_boxes.items():
            if not over_half(len(numbers), total):
                for number in numbers:
                    self._report("bad-annotation", number, f"{trait}, unlike most")
        for habit, numbers in entries.traits.items():
            is_for_boxes_only = habit == Habit.NO_OUTLINE and len(numbers) == total
            if not is_for_boxes_only:
                self._habits.add_each(habit, map(self._instance, numbers), len(numbers), total)
