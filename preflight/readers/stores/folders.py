"""Tell a store that is a folder from a folder of pictures."""

from preflight.readers.manifest_file import suffix_of
from preflight.storage.arrays.folder import BCOLZ_MARKER, ZARR_MARKERS, is_named_like_a_folder_store
from preflight.storage.locations import is_url, is_web, join, split_member
from preflight.storage.storage import Storage


def is_folder_store(location: str, storage: Storage) -> bool:
    """From listings that a folder needs anyway or, behind a URL, from the name."""
    if split_member(location):
        return False
    if is_url(location) and is_named_like_a_folder_store(location):
        return storage.catalogues([location.rstrip("/")])[0] is not None
    if is_web(location) or (is_url(location) and suffix_of(location)):
        return False
    if not (listing := storage.list_folder(location)):
        return False
    folder, file = BCOLZ_MARKER.split("/")
    inner = storage.list_folder(join(location, folder)) if folder in listing.folders else None
    return bool(inner and file in inner.files) or any(n in listing.files for n in ZARR_MARKERS)
