"""Paths and URLs as text."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_url(location: str) -> bool:
    return "://" in location and _URL.match(location) is not None


def is_web(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


def join(root: str, path: str) -> str:
    """Where a manifest's path points. An absolute path or a URL ignores the root."""
    if is_url(path):
        return path
    if not is_url(root):
        return os.path.join(root, path)
    if is_web(root):
        from urllib.parse import quote

        base, mark, query = root.partition("?")
        return _join_url(base, quote(path, errors="surrogateescape")) + mark + query
    return _join_url(root, path)


def join_all(root: str, paths: Iterable[str]) -> Iterator[str]:
    """As join, which costs as much as a stat, but quicker for plain relative paths."""
    prefix = "" if is_url(root) else os.path.join(root, "")
    for path in paths:
        is_plain = prefix and ":" not in path and not path.startswith(("/", "\\"))
        yield prefix + path if is_plain else join(root, path)


def _join_url(root: str, path: str) -> str:
    scheme, _, rest = root.partition("://")
    return f"{scheme}://{posixpath.normpath(f'{rest}/{path}')}"


def parent(location: str) -> str:
    """The folder that holds a file or a folder."""
    if not is_url(location):
        return os.path.dirname(location)
    scheme, _, rest = (location.partition("?")[0] if is_web(location) else location).partition(
        "://"
    )
    return f"{scheme}://{posixpath.dirname(rest.rstrip('/')) or rest}"


def download_prefix(process: int) -> str:
    """Of a worker's temporary copies, by which its supervisor finds what a killed one left."""
    return f"preflight-download-{process}-"
