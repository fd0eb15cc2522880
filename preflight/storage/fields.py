"""Build a table of fields from records that may each have different ones."""

import re

from preflight.storage.catalogue import HEAD_LENGTH, HEADS, Field

LONGEST_TEXT = 1 << 16
_MOST_FIELDS = 512
_CONTROL_CODE = re.compile(rb"[\0-\x08\x0e-\x1f]")


def as_text(content: bytes) -> str | None:
    try:
        return None if _CONTROL_CODE.search(content) else content.decode()
    except UnicodeError:
        return None


class FieldTable:
    def __init__(self) -> None:
        self._fields: dict[str, Field] = {}
        self._hidden: set[str] = set()

    @property
    def is_full(self) -> bool:
        """Whether there are too many fields, as when each record has names of its own."""
        return len(self._fields) >= _MOST_FIELDS

    def is_crowded(self, name: str) -> bool:
        """Whether an optional field of this name should be left out, to save room."""
        return name not in self._fields and len(self._fields) >= _MOST_FIELDS // 2

    def put(self, name: str, record: int, value: object) -> Field:
        field = self._fields.get(name)
        if not field:
            field = Field(values=[], is_plain=True)
            if self.is_full:
                return field
            self._fields[name] = field
        _padded(field, record + 1)[record] = value
        return field

    def put_bytes(self, name: str, record: int, head: bytes = b"") -> Field:
        """Record that there is a value, which is too large or too binary for a cell."""
        field = self.put(name, record, "")
        field.is_plain = False
        if head and len(field.heads) < HEADS:
            field.heads.append(head[:HEAD_LENGTH])
        return field

    def hide(self, name: str) -> None:
        """Leave a field out of the result, because other fields hold all that it does."""
        self._hidden.add(name)

    def fields(self, count: int) -> dict[str, Field]:
        for field in self._fields.values():
            field.length = len(_padded(field, count))
        return {name: field for name, field in self._fields.items() if name not in self._hidden}


def _padded(field: Field, count: int) -> list[object]:
    assert field.values is not None
    field.values += [None] * (count - len(field.values))
    return field.values
