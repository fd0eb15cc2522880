"""Where the files of an export may come from: a folder, or one zip."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress

from preflight.errors import PreflightError
from preflight.message import FilePath
from preflight.model.observations import Failure
from preflight.model.wording import shorten
from preflight.storage.container import Member
from preflight.storage.finder import Finder
from preflight.storage.locations import is_url, split_member
from preflight.storage.zip_archive import ZipArchive


def archive_of(root: str, paths: Iterable[str]) -> str:
    """Find the one zip that holds all these items, or "" for plain files. Refuse all else."""
    stores: dict[str, str] = {}  # An item of each.
    for path in paths:
        if is_url(root) or is_url(path):
            raise cannot_export(
                path,
                "it lies behind a URL.",
                "Download the dataset and check that copy, or train on the cleaned manifest.",
            )
        split = ("::" in path or "::" in root) and split_member(os.path.join(root, path))
        stores.setdefault(split[0] if split else "", path)
    for store, path in stores.items():
        if store and not (len(stores) == 1 and _is_in_zip(os.path.join(root, path))):
            raise cannot_export(
                path,
                "it lies inside a store, and only a zip that holds all the files is unpacked.",
                "Unpack the store and check that folder, or train on the cleaned manifest.",
            )
    return next(iter(stores), "")


def cannot_export(path: str, why: str, remedy: str) -> PreflightError:
    return PreflightError("Cannot export ", FilePath(shorten(path)), f": {why}", remedy=remedy)


def _is_in_zip(location: str) -> bool:
    with closing(Finder({})) as finder, suppress(Failure):
        item = finder.find(location)
        return isinstance(item, Member) and type(item.container) is ZipArchive
    return False
