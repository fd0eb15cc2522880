"""What a file's name says where its content cannot: the file is empty, or is not opened."""

import re

_SHARD = re.compile(
    r"(?i).*(\.(parquet|arrow|tar|tgz|tfrec|tfrecords?|records?)(\.gz|\.bz2|\.xz)?|-\d+-of-\d+)"
)
_OTHER_STORE = re.compile(r"(?i).*\.(zip|npy|npz|h5|hdf5)")
# zstd, 7-Zip and RAR archives, then the stores of LMDB, MXNet, Mosaic and FFCV.
_UNREADABLE_STORE = re.compile(r"(?i).*\.(tar\.zst|tzst|7z|rar|lmdb|rec|mds|beton)|(.*/)?data\.mdb")


def is_named_like_a_shard(name: str) -> bool:
    return _SHARD.fullmatch(name) is not None


def is_named_like_a_store(name: str) -> bool:
    return is_named_like_a_shard(name) or _OTHER_STORE.fullmatch(name) is not None


def is_unreadable_store(name: str) -> bool:
    return _UNREADABLE_STORE.fullmatch(name) is not None
