"""What `ulimit` allows this process, and what to say when that is too little."""

from __future__ import annotations

import errno
import os
import sys

from preflight.errors import PreflightError
from preflight.message import Foreign, Message, Option

# With less, libraries abort or hang while they load, and no handler gets a word in.
_LEAST_KILOBYTES = {"-v": 400_000, "-d": 220_000}
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_EXHAUSTED_CODES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)
# Python gives these no type of their own.
_EXHAUSTED_WORDS = ("can't start new thread", "failed to map segment", "Failed to launch worker")


def _limits() -> dict[str, int]:
    """Return the limits that are set, by the flags and in the units of `ulimit`."""
    if sys.platform == "win32":
        return {}
    import resource

    kinds = {
        "-v": (resource.RLIMIT_AS, 1024),
        "-d": (resource.RLIMIT_DATA, 1024),
        "-u": (resource.RLIMIT_NPROC, 1),
        "-n": (resource.RLIMIT_NOFILE, 1),
    }
    limits = {}
    for flag, (kind, unit) in kinds.items():
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            limits[flag] = limit // unit
    return limits


def fit_into_limits() -> None:
    """Tune the command's own process to its limits. Call this before numpy is imported."""
    # OpenBLAS starts a thread for each core, and raises SIGINT if it may not.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    limits = _limits()
    for flag, least in _LEAST_KILOBYTES.items():
        if limits.get(flag, least) < least:
            raise PreflightError(
                f"'ulimit {flag} {limits[flag]}' leaves too little memory to load the image "
                "libraries.",
                remedy=f"Raise it to {least} or more.",
            )
    if sys.platform == "linux":
        _tune_glibc()


def _tune_glibc() -> None:
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # Other C libraries lack it.
        # Or the columns of a million rows would stay in the heap after their use.
        mallopt(_M_MMAP_THRESHOLD, 2 << 20)
        mallopt(_M_TRIM_THRESHOLD, 16 << 20)
        # Or each thread would keep what it has freed, and reserve 64 MB of `ulimit -v`.
        mallopt(_M_ARENA_MAX, 1)


def exhaustion_in(error: BaseException | None) -> BaseException | None:
    """Find the system's refusal of memory, a thread, a process or a file behind this error."""
    if (
        error is None
        or isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno in _EXHAUSTED_CODES)
        or any(words in str(error) for words in _EXHAUSTED_WORDS)
    ):
        return error
    return exhaustion_in(error.__context__)


def explain_exhaustion(error: BaseException) -> Message:
    limits = " ".join(f"{flag} {limit}" for flag, limit in _limits().items())
    current = f" (now: ulimit {limits})" if limits else ""
    cause = (str(error).strip() or "out of memory").splitlines()[-1].rstrip(".")
    return Message(
        "The system allows too little memory, or too few processes or open files (",
        Foreign(cause),
        ").",
        remedy=["Lower ", Option("workers"), f", or raise the limit{current}."],
    )
