"""The members of a tar as the samples of a WebDataset: those that share a key are one record."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from preflight.items.catalogue import Catalogue, RecordFault
from preflight.items.fields import LONGEST_TEXT, FieldTable, as_text
from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.observations import Observation

_NAME = re.compile(r"(?!__[^/]*__/)((?:.*/)?[^./]+)\.([^/]+)", re.DOTALL)
_WHOLE_NUMBERS = ("cls", "cls2", "class", "count", "index", "inx", "id")  # To webdataset's decode.
_NEVER_READ = ("pkl", "pickle", "pyd", "pth", "pt", "npy", "npz")
_LONGEST_JSON = 1 << 20
_RECIPE = """\
import pandas, posixpath, re, webdataset
keys = {re.sub(r"\\.[^/]*$", "", name) for name in rows["IMAGE"]}
records = webdataset.WebDataset(store, shardshuffle=False, handler=webdataset.warn_and_continue)
records = records.select(lambda each, keys=keys: posixpath.normpath(each["__key__"]) in keys)"""


class Grouping:
    """Told each member as it passes, since a compressed tar cannot go back for the labels."""

    def __init__(self) -> None:
        self._records: dict[str, int] = {}
        self._with_several: set[int] = set()
        self._endings: set[str] = set()
        self._table = FieldTable()
        self._faults: list[RecordFault] = []

    def add(self, name: str, size: int, read: Callable[[], bytes]) -> int:
        """The number of its record, or -1."""
        if self._table.is_full or not (parts := _NAME.fullmatch(name)):
            return -1
        key, ending = parts.groups()
        if key in self._records:
            self._with_several.add(self._records[key])
        record = self._records.setdefault(key, len(self._records))
        self._endings.add(ending)
        kind = ending.rpartition(".")[2].lower()
        most = _LONGEST_JSON if kind == "json" else LONGEST_TEXT
        if kind in IMAGE_EXTENSIONS or kind in _NEVER_READ or size > most:
            self._table.put_bytes(ending, record).holds_pictures = kind in IMAGE_EXTENSIONS
        elif len(content := read()) < size:
            self._table.put(ending, record, "")
        else:
            try:
                self._add_value(ending, kind, record, content)
            except (ValueError, RecursionError):
                what = "JSON" if kind == "json" else "a whole number"
                message = f"It is not {what}, so webdataset fails to decode it. Write it again."
                self._faults.append(RecordFault(record, name, Observation.CORRUPT, message))
        return record

    def _add_value(self, ending: str, kind: str, record: int, content: bytes) -> None:
        self._table.put(ending, record, "")
        if kind == "json" and isinstance(parsed := json.loads(content), dict):
            self._table.hide(ending)
            for name, value in parsed.items():
                is_short = not isinstance(value, list | dict) or len(str(value)) <= LONGEST_TEXT
                column = f"{ending}.{name}" if name in self._endings else name
                if is_short and not self._table.is_crowded(column):
                    self._table.put(column, record, "" if value is None else value)
        elif (text := as_text(content)) is None:
            self._table.put_bytes(ending, record, content)
        else:
            self._table.put(ending, record, text.strip())
            if kind in _WHOLE_NUMBERS:
                int(text)

    def describe(self, archive: Catalogue) -> Catalogue | None:
        """None for a plain tar. Nor do cat.1.jpg, cat.2.jpg and so on make one sample."""
        count = len(self._records)
        numbered = sum(bool(re.search(r"\d", ending)) for ending in self._endings)
        if 2 * len(self._with_several) <= count or numbered > max(count, 1) or self._table.is_full:
            return None
        return self.as_samples(archive)

    def as_samples(self, archive: Catalogue) -> Catalogue:
        return replace(
            archive,
            fields=self._table.fields(len(self._records)),
            keys=list(self._records),
            faults=[*archive.faults, *self._faults],
            recipe=_RECIPE,
        )


def as_samples(archive: Catalogue) -> Catalogue:
    """A tar whose samples hold nothing but their pictures looks like any other."""
    samples = Grouping()
    for name in archive.members:
        if name.rpartition(".")[2].lower() in IMAGE_EXTENSIONS:
            samples.add(name, 0, bytes)
    return samples.as_samples(archive)
