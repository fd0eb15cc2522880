"""Bytes from earlier runs, by key, in SQLite. Whatever goes wrong here only costs time."""

import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import xxhash

from preflight.storage.locations import is_url
from preflight.workers.versions import source_digest

LIMIT_BYTES = 2_000_000_000
_FILE_NAME = "facts-1.sqlite"
_PAGE_BYTES = 8192
_BUSY_SECONDS = 0.5
_MOST_FAILURES = 3
_CHECKSUM_BYTES = 8
_ROWS_AT_ONCE = 100  # A statement for each row takes twice as long.


class Stored(NamedTuple):
    content: bytes
    is_recent: bool  # Used today already. Writing it again keeps it from being the first to go.


def cache_folder(choice: bool | str) -> Path | None:
    if isinstance(choice, str):
        return Path(choice).expanduser()
    if not choice:
        return None
    folder = os.environ.get("PREFLIGHT_CACHE_DIR")
    if folder:
        return Path(folder).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("image-preflight", appauthor=False)


def location_key(location: str) -> bytes:
    key = location.encode("utf-8", "surrogatepass")
    # A URL may hold a credential, which must not rest on the disk.
    return xxhash.xxh3_128_digest(key) if is_url(location) else key


class CacheFile:
    """It is safe for threads. Without a folder, it holds nothing."""

    def __init__(self, folder: Path | None, limit: int = LIMIT_BYTES) -> None:
        self._limit = limit
        self._today = int(time.time() // 86400)
        self._lock = threading.Lock()
        self._failures = 0
        self._database: sqlite3.Connection | None = None
        if folder:
            # It starts each checksum, so that an entry from other code counts as damaged.
            self._seed = xxhash.xxh3_64_intdigest(source_digest().encode())
            self._path = folder / _FILE_NAME
            for _ in range(2):  # A broken file is removed on the first try.
                if not self._database:
                    with self._guarded():
                        self._open()

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, check_same_thread=False)
        try:
            # Entries carry checksums, so a power cut needs no fsync to be harmless.
            # Not WAL, whose shared memory does not reach the other hosts of a network home.
            # Not WITHOUT ROWID, which gives each entry of over 2 KB a whole page of its own.
            database.executescript(f"""
                PRAGMA page_size = {_PAGE_BYTES};
                PRAGMA journal_mode = TRUNCATE;
                PRAGMA synchronous = OFF;
                PRAGMA max_page_count = {self._limit // _PAGE_BYTES};
                DROP TABLE IF EXISTS facts;  -- That of earlier releases.
                CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used INTEGER, entry BLOB);
            """)
            self._make_room(database)
        except sqlite3.Error:
            database.close()
            raise
        self._database = database

    def _make_room(self, database: sqlite3.Connection) -> None:
        """Near the limit, drop the half that was used longest ago."""
        pages, free = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count")
        )
        if (pages - free) * _PAGE_BYTES > 0.8 * self._limit:
            with database:
                database.execute(
                    "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY used "
                    "LIMIT (SELECT count(*) / 2 + 1 FROM entries))"
                )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError) as error:
            self._failures += 1
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY and self._failures >= _MOST_FAILURES:
                self._disconnect()  # Or every batch would wait for the lock again.
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._disconnect()
                for ending in ("", "-journal"):
                    with suppress(OSError):
                        os.unlink(f"{self._path}{ending}")

    @property
    def is_open(self) -> bool:
        return self._database is not None

    def read(self, keys: Collection[bytes]) -> dict[bytes, Stored]:
        found: dict[bytes, Stored] = {}
        with self._lock, self._guarded():
            if not (self._database and keys):
                return found
            # Files come in the order of their names, so one step shows that a batch is all new.
            any_between = "SELECT 1 FROM entries WHERE key BETWEEN ? AND ? LIMIT 1"
            if not self._database.execute(any_between, (min(keys), max(keys))).fetchall():
                return found
            marks = ",".join("?" * len(keys))
            query = f"SELECT key, used, entry FROM entries WHERE key IN ({marks})"
            for key, used, entry in self._database.execute(query, list(keys)).fetchall():
                # A damaged file may return anything.
                if isinstance(key, bytes) and isinstance(entry, bytes):
                    content = entry[_CHECKSUM_BYTES:]
                    if entry[:_CHECKSUM_BYTES] == xxhash.xxh3_64_digest(key + content, self._seed):
                        found[key] = Stored(content, used == self._today)
        return found

    def write(self, contents: Mapping[bytes, bytes]) -> None:
        with self._lock, self._guarded():
            # A full or read-only cache is still good for reading.
            if not (self._database and contents) or self._failures >= _MOST_FAILURES:
                return
            cells: list[bytearray] = []  # For bytes, sqlite3 would first look for an adapter.
            for key, content in contents.items():
                checksum = xxhash.xxh3_64_digest(key + content, self._seed)
                cells += bytearray(key), bytearray(checksum + content)
            with self._database:
                for start in range(0, len(cells), 2 * _ROWS_AT_ONCE):
                    some = cells[start : start + 2 * _ROWS_AT_ONCE]
                    rows = ",".join([f"(?, {self._today}, ?)"] * (len(some) // 2))
                    self._database.execute(f"REPLACE INTO entries VALUES {rows}", some)
            self._failures = 0

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        database, self._database = self._database, None
        if database:
            with suppress(sqlite3.Error):
                database.close()
