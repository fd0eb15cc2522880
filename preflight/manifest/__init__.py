"""Read a manifest, find the files that its rows name, and write it back without some rows."""

from preflight.manifest.layout import locate_files
from preflight.manifest.reading import read_manifest

__all__ = ["locate_files", "read_manifest"]
