"""Files on this machine's disks."""

import errno
import os
import stat
import time

from preflight.message import FilePath, Message
from preflight.model.observations import Failure, Observation
from preflight.storage.source import Source

# Without O_NONBLOCK, a file that became a pipe after its stat would block in open.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ}
_KINDS = {
    stat.S_IFDIR: "a folder",
    stat.S_IFIFO: "a pipe",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}
_AS_OPEN_DOES = os.access in os.supports_effective_ids
_FAST_BYTES_A_SECOND = 5e8
MISSING = Message("No such file.", remedy="Restore it, or correct the path.")


def stat_file(path: str) -> os.stat_result:
    """Return the status of a regular file. Refuse all else: opening a device can act on it."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise _explain(path, error) from error
    except ValueError as error:  # A NUL or a lone surrogate, which no file name holds.
        raise Failure(Observation.MISSING_FILE, MISSING) from error
    if not stat.S_ISREG(status.st_mode):
        raise not_a_file(_KINDS.get(stat.S_IFMT(status.st_mode), "something special"))
    return status


def not_a_file(kind: str) -> Failure:
    return Failure(
        Observation.UNREADABLE_FILE, f"This is {kind}, not a file.", remedy="Correct the path."
    )


def is_readable(path: str) -> bool:
    """Whether this user may read the file. That can change while its status stays the same."""
    return os.access(path, os.R_OK, effective_ids=_AS_OPEN_DOES)


def _explain(path: str, error: OSError) -> Failure:
    if error.errno == errno.ELOOP:
        return Failure(
            Observation.UNREADABLE_FILE, "A loop of links.", remedy="Point the link at a real file."
        )
    if error.errno in _ABSENT and os.path.islink(path):
        target = FilePath(os.readlink(path))
        return Failure(
            Observation.UNREADABLE_FILE,
            "A broken link to ",
            target,
            ".",
            remedy="Restore its target.",
        )
    if error.errno in _ABSENT:
        return Failure(Observation.MISSING_FILE, MISSING)
    if isinstance(error, PermissionError):
        return Failure(
            Observation.UNREADABLE_FILE,
            "No permission to read it.",
            remedy="Change its permissions.",
        )
    return _disk_failure(error)


def _disk_failure(error: OSError) -> Failure:
    return Failure(
        Observation.STORAGE_ERROR,
        f"The disk failed to give its bytes ({error.strerror}).",
        remedy="Check the disk and run again.",
    )


class LocalSource(Source):
    """A file on a disk. It is opened at the first read, since the cache may hold its facts."""

    _descriptor: int | None = None
    _is_readable = False
    waited = 0.0  # The seconds by which its first read took longer than on a fast disk.

    def __init__(self, path: str) -> None:
        self.name = path
        self.seen_at = time.time_ns()
        self.status = stat_file(path)
        self.size = self.status.st_size

    def is_readable(self) -> bool:
        self._is_readable = self._is_readable or is_readable(self.name)
        return self._is_readable

    def preload(self) -> None:
        """Read the whole file and close it, since its turn may never come."""
        try:
            self.read_all()
        finally:
            self.close()
        self._is_readable |= bool(self.size)

    def _fetch(self, offset: int, length: int) -> bytes:
        started = time.perf_counter()
        if self._descriptor is None:
            try:
                self._descriptor = os.open(self.name, _OPEN_FLAGS)
            except OSError as error:
                raise _explain(self.name, error) from error
        try:
            os.lseek(self._descriptor, offset, os.SEEK_SET)
            content = os.read(self._descriptor, length)
            while len(content) < length:
                more = os.read(self._descriptor, length - len(content))
                if not more:
                    break
                content += more
        except OSError as error:
            raise _disk_failure(error) from error
        if not self.waited:
            self.waited = time.perf_counter() - started - length / _FAST_BYTES_A_SECOND
        return content

    def local_path(self) -> str:
        return self.name

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
