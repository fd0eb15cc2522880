"""Pictures with a third axis: NIfTI files, and series of files."""
