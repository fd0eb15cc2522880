"""The members of a zip."""

import io
import struct
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from preflight.items.container import Container, damaged
from preflight.items.locations import INSIDE, member_name
from preflight.items.source import BLOCK_BYTES, MemorySource, Source
from preflight.model.observations import Failure, Observation

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LOCAL_HEADER = struct.Struct("<26x2H")  # It ends with the lengths of the name and the extras.


class ZipArchive(Container):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with self._reading("The zip is cut or broken, so none of its members can be read"):
            self._zip = zipfile.ZipFile(source.stream())
        entries = sorted(self._zip.infolist(), key=lambda entry: entry.header_offset)
        self._entries = {
            _name(entry): entry for entry in entries if not entry.filename.endswith(("/", "\\"))
        }

    @staticmethod
    def recognises(head: bytes, suffix: str) -> bool:
        return head.startswith((b"PK\x03\x04", b"PK\x05\x06")) or suffix == ".zip"

    def members(self) -> Collection[str]:
        return self._entries

    def open(self, member: str, memory_limit: int, on_progress: Callable[[], None]) -> Source:
        if not (entry := self._entries.get(member)):
            message = "The zip has no such member. Restore it, or correct the path."
            raise Failure(Observation.MISSING_FILE, message)
        if entry.flag_bits & _ENCRYPTED:
            raise Failure(Observation.UNREADABLE_FILE, "It needs a password. Unpack the zip first.")
        # Decoders seek, and a compressed member cannot, so it is held whole.
        in_place = entry.compress_type == zipfile.ZIP_STORED and entry.file_size > BLOCK_BYTES
        if not in_place and entry.file_size > memory_limit:
            raise Failure(
                Observation.OVER_LIMIT,
                f"It inflates to {entry.file_size / 1e6:,.0f} MB, more than may be held in memory. "
                "Unpack the zip, or raise --memory-limit.",
            )
        content = io.BytesIO()
        with self._reading("Its bytes in the zip are damaged"), self._zip.open(entry) as reader:
            while block := reader.read(BLOCK_BYTES):  # The checksum is compared at the end.
                content.write(b"" if in_place else block)
                on_progress()
        name = self.source.name + INSIDE + member
        if not in_place:
            return MemorySource(content.getvalue(), name)
        lengths = _LOCAL_HEADER.unpack(self.source.read_at(entry.header_offset, _LOCAL_HEADER.size))
        start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
        return _Stretch(self.source, start, entry.file_size, name)

    @contextmanager
    def _reading(self, damage: str) -> Iterator[None]:
        try:
            yield
        except (Failure, MemoryError):
            raise
        except NotImplementedError as error:
            message = "Python does not read this zip's compression, such as Deflate64. Unpack it."
            raise Failure(Observation.MISSING_CODEC, message) from error
        except Exception as error:  # zipfile passes on whatever its decompressors raise.
            raise damaged(damage) from error


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without the mark for it, which zipfile takes for cp437."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return member_name(name)


class _Stretch(Source):
    def __init__(self, whole: Source, start: int, size: int, name: str) -> None:
        self.name, self.size = name, size
        self._whole, self._start = whole, start

    def _fetch(self, offset: int, length: int) -> bytes:
        return self._whole.read_at(self._start + offset, length)
