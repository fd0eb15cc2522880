"""One COCO file: its images, and its annotations as objects."""

import codecs
import re
from functools import partial
from typing import BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Text
from preflight.model.issues import NO_OBJECT
from preflight.model.objects import Conventions, Objects
from preflight.model.repairs import Edits
from preflight.model.samples import Flags
from preflight.model.usual_loaders import Habit
from preflight.readers.coco.edits import edit_annotation, edit_image
from preflight.readers.coco.entries import NO_NAME, Entries
from preflight.readers.coco.faults import Judge
from preflight.readers.coco.json_text import BOM, JsonText
from preflight.readers.file_per_set.protocol import AnnotationFile
from preflight.readers.habits import Habits
from preflight.readers.tables.text_file import decoded

CONVENTIONS = Conventions("xywh", name="COCO", trusts_size=True)
_SIGN = re.compile(r'"(?:images|annotations)"\s*:\s*\[')
_BLOCK = 1 << 20


class CocoFile(AnnotationFile):
    def __init__(self, name: str, text: str, encoding: str | None = None) -> None:
        """Take the file as Latin-1 text, which has a character for each byte."""
        self._is_utf8 = _is_utf8(text)
        if not self._is_utf8:
            text = decoded(name, text.encode("latin-1"), encoding).encode().decode("latin-1")
        self.has_other_task = False
        self.name = name
        self.file_names: list[str] = []
        self.notes: list[Text] = []
        self._path = FilePath(name)
        self._json = JsonText(name, text)

    def read(self) -> bool:
        """Parse the file. Return False if it is JSON of another kind."""
        entries = Entries()
        readers = {
            "images": entries.read_images,
            "annotations": entries.read_annotations,
            "categories": entries.read_categories,
        }
        if not _SIGN.search(self._json.text) or not self._json.read(readers):
            return False
        self.file_names = entries.file_names
        if self.file_names.count(NO_NAME) == len(self.file_names):
            if entries.classes is None:
                return False
            raise PreflightError(self._path, " is COCO, but lists no image with a file_name.")
        habits = Habits(entries.found.issues, self.notes, within=self._path)
        Judge(entries, habits, self._path).judge()
        self._judge_form(entries, habits)
        self._rows, self._indices = entries.rows, np.asarray(entries.indices)
        self.objects = self._objects(entries)
        return True

    def write(self, rows: Flags, objects: Flags | None, edits: Edits, handle: BinaryIO) -> None:
        """Write the file with only these images and, of their annotations, these objects."""
        kept = np.append(rows, False)[self._rows]
        if objects is not None:
            kept &= np.append(objects, True)[self._indices]
        edited = np.flatnonzero(kept & np.isin(self._rows, list(edits))).tolist()
        changes = {
            "images": {row: partial(edit_image, edit=edits[row]) for row in edits if rows[row]},
            "annotations": {n: partial(edit_annotation, edit=edits[self._rows[n]]) for n in edited},
        }
        self._json.write({"images": rows, "annotations": kept}, changes, handle)

    def _objects(self, entries: Entries) -> Objects:
        is_object, ids = self._indices != NO_OBJECT, entries.ids
        if len(ids) and not is_object.any():
            self.has_other_task = True
            self.notes.append(
                Message("The annotations of ", self._path, " hold no box or outline to check.")
            )
        return entries.found.finish(
            CONVENTIONS,
            rows=self._rows[is_object],
            ids=ids if is_object.all() else [ids[n] for n in np.flatnonzero(is_object)],
            declared_classes=entries.classes,
            declared_sizes=entries.declared_sizes,
        )

    def _judge_form(self, entries: Entries, habits: Habits) -> None:
        if entries.has_category_without_id:
            habits.add(Habit.CATEGORY_WITHOUT_ID, self._path)
        if self._json.text.startswith(BOM):
            habits.add(Habit.MARKED_JSON, self._path)
        lacks_classes = entries.classes is None and len(entries.found)
        if lacks_classes and "categories" not in self._json.not_lists:
            habits.add(Habit.NO_CATEGORIES, self._path)
        if not self._is_utf8:
            habits.add(Habit.NOT_UTF8, self._path)
        for key in self._json.not_lists:
            habits.add(Habit.NOT_A_LIST, Message("In ", self._path, f", {key}"))


def _is_utf8(text: str) -> bool:
    """Whether the bytes are UTF-8. They are decoded in blocks, which halves the peak memory."""
    if "\0" in text[:4]:  # UTF-16 or UTF-32.
        return False
    if text.isascii():
        return True
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(text), _BLOCK):
            decoder.decode(text[start : start + _BLOCK].encode("latin-1"))
    except UnicodeDecodeError:
        return False
    return True
