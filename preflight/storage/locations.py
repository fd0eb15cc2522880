"""Parse and join paths, URLs and the members of stores."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

from preflight.storage.system_paths import absolute

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")

# fsspec joins its own layers with "::" too, as in zip://a.jpg::s3://bucket/train.zip.
_CHAIN = re.compile(r"(?:zip|tar|libarchive|dir|reference|\w*cached?)://|.*::\w+://")

INSIDE = "::"  # STORE::ITEM names a member of a container.


@dataclass(frozen=True, slots=True)
class Location:
    """A path or a URL, and perhaps a member of the store that lies there. Parse it once.

    Large tables of paths stay strings, and are joined to their root with `join`.
    """

    text: str
    store: str  # The file that holds its bytes. Outside a store, the same as text.
    member: str | None  # Inside a store. Its top is the empty name.
    is_url: bool
    is_web: bool  # A web server cannot be listed, and its addresses may have a query.

    @classmethod
    def parse(cls, text: str) -> "Location":
        store, member = split_member(text) or (text, None)
        return cls(text, store, member, is_url(text), is_web(text))

    @classmethod
    def typed(cls, text: str) -> "Location":
        """Parse what a person typed: a path may be relative, or start with ~."""
        return cls.parse(text if is_url(text) else absolute(os.path.expanduser(text)))

    @property
    def is_on_disk(self) -> bool:
        """Whether the operating system can open it by its text."""
        return not self.is_url and self.member is None

    @property
    def can_be_listed(self) -> bool:
        """Whether a listing may work. On a web server it does only inside a store."""
        return not self.is_web or self.member is not None

    @property
    def name(self) -> str:
        return split_name(self.text)[1] if self.member is None else posixpath.basename(self.member)

    @property
    def parent(self) -> "Location":
        return Location.parse(parent(self.text))

    def __truediv__(self, path: str) -> "Location":
        return Location.parse(join(self.text, path)) if path else self

    def __str__(self) -> str:
        return self.text


def is_url(location: str) -> bool:
    return "://" in location and _URL.match(location) is not None


def is_web(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


def split_query(location: str) -> tuple[str, str]:
    """Split a web address before its question mark. Other locations have no query."""
    if not is_web(location):
        return location, ""
    address, mark, query = location.partition("?")
    return address, mark + query


def join(root: str, path: str) -> str:
    """Resolve a manifest's path against the root. An absolute path or a URL ignores the root."""
    if is_url(path):
        return path
    if not is_url(root):
        return os.path.join(root, path)
    if is_web(root):
        base, query = split_query(root)
        return _join_url(base, quote(path, errors="surrogateescape")) + query
    return _join_url(root, path)


def join_all(root: str, paths: Iterable[str]) -> Iterator[str]:
    """Join many paths to one root, over three times as fast as `join`. Cached runs notice it."""
    prefix = "" if is_url(root) else os.path.join(root, "")
    for path in paths:
        is_plain = prefix and ":" not in path and not path.startswith(("/", "\\"))
        yield prefix + path if is_plain else join(root, path)


def _join_url(root: str, path: str) -> str:
    scheme, _, rest = root.partition("://")
    if is_web(root):  # No ".." may lead to another server, which would get the root's query.
        host, _, folder = rest.partition("/")
        below_host = posixpath.normpath("/" + f"{folder}/{path}".lstrip("/"))
        return f"{scheme}://{host}{below_host}".removesuffix("/")
    return f"{scheme}://{posixpath.normpath(f'{rest}/{path}')}"


def parent(location: str) -> str:
    """The folder that holds a file or a folder."""
    if not is_url(location):
        return os.path.dirname(location)
    scheme, _, rest = split_query(location)[0].partition("://")
    return f"{scheme}://{posixpath.dirname(rest.rstrip('/')) or rest}"


def split_name(location: str) -> tuple[str, str]:
    """Split a file's location into a root and a name that `join` puts together again."""
    address, query = split_query(location)
    name = os.path.basename(unquote(address) if is_web(location) else address)
    return parent(location) + query, name


def split_member(location: str) -> tuple[str, str] | None:
    """Split STORE::MEMBER in two. None for other locations, and if a file has that literal name."""
    if ":" not in location:
        return None
    if is_web(location):
        address, query = split_query(location)
        found = re.fullmatch(r"(\w+://[^/]*/.*?)(?:::|%3A%3A)(.*)", address, re.DOTALL)
        return (found[1] + query, member_name(unquote(found[2]))) if found else None
    store, inside, member = location.partition(INSIDE)
    if not inside or _CHAIN.match(location):
        return None
    if may_hold_colons(os.path.dirname(store)) and os.path.lexists(location):
        return None
    return store, member_name(member)


@lru_cache(4096)
def may_hold_colons(folder: str) -> bool:
    """Whether a name in this folder may hold `::`. One listing saves a stat for each member."""
    try:
        return any(INSIDE in name for name in os.listdir(folder or "."))
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)


def inside(store: str) -> str:
    """Name the top of a store, which then acts as a folder."""
    address, query = split_query(store)
    return address + INSIDE + query


def member_name(path: str) -> str:
    """Normalize a member's path. The top of the store is the empty name."""
    return posixpath.normpath("/" + path.replace("\\", "/").lstrip("/"))[1:]


def tidy_member(path: str) -> str:
    """Remove the slash that `join` puts after the `::` of a store."""
    return path.replace(INSIDE + "/", INSIDE, 1)


def named_stores(paths: Iterable[str]) -> Counter[str]:
    """Count the paths that lead into each possible store, as the paths spell it."""
    inner = (path for path in paths if INSIDE in path and not _CHAIN.match(path))
    return Counter(path.partition(INSIDE)[0] for path in inner)


def store_of(location: str) -> str:
    """The file that holds this item's bytes: its container, or the item itself."""
    split = split_member(location)
    return split[0] if split else location


def download_prefix(process: int) -> str:
    """Name a worker's temporary copies, so that its supervisor can remove them after a kill."""
    return f"preflight-download-{process}-"
