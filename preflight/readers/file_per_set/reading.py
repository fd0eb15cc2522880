"""A reader's two steps, whether the user names the file or its folder."""

from preflight.model.dataset import Dataset
from preflight.readers.file_per_set.in_folder import FoundFiles, find_files, folder_dataset
from preflight.readers.file_per_set.named import named_dataset
from preflight.readers.file_per_set.protocol import AnnotationFile, FileFormat
from preflight.readers.protocol import Input


class SetReader:
    """The reader of one format, as the registry takes it."""

    def __init__(self, format: FileFormat) -> None:
        self._format = format

    def detect(self, at: Input) -> AnnotationFile | FoundFiles | None:
        if at.file is not None:
            return self._format.read_named(at.file, at.options.encoding)
        return find_files(self._format, at)

    def read(self, match: AnnotationFile | FoundFiles, at: Input) -> Dataset:
        if isinstance(match, FoundFiles):
            return folder_dataset(match, at)
        return named_dataset(self._format, match, at)
