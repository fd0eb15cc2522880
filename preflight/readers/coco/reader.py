"""Tell COCO files from other JSON."""

import json
import re

from preflight.errors import PreflightError
from preflight.message import FilePath, Message
from preflight.model.observations import Failure
from preflight.model.table import Move
from preflight.model.usual_loaders import LayoutKind
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.wording import shorten
from preflight.readers.coco.coco_file import CocoFile
from preflight.readers.coco.json_text import InvalidJson
from preflight.readers.file_per_set.protocol import FileFormat
from preflight.readers.file_per_set.reading import SetReader
from preflight.readers.manifest_file import ManifestFile, starts_as_object
from preflight.readers.protocol import Folder, Unread
from preflight.storage.file_index import folder_of
from preflight.storage.source import MAX_WHOLE_BYTES

_FIRST_KEY = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:info|licenses|images|annotations|categories)"'
)
_OTHER_TASKS = re.compile(r"caption|keypoint|panoptic|stuff|image_info|predict|preds|dets")


class _Coco(FileFormat):
    name, suffix = "COCO", ".json"
    layout = LayoutKind.COCO

    def read_named(self, file: ManifestFile, encoding: str | None) -> CocoFile | None:
        if file.suffix in (".jsonl", ".ndjson"):
            return None
        if not starts_as_object(file.source.read_at(0, 4096)):
            return None
        coco = CocoFile(file.name, file.latin_text(), encoding)
        return coco if coco.read() else None

    def read_found(self, folder: Folder, path: str, encoding: str | None) -> CocoFile | None:
        is_in_split = bool(split_in_path(path)) and is_like_masks(folder_of(path))
        is_expected = self.has_usual_name(path) or is_in_split
        (content,) = folder.index.contents([path], MAX_WHOLE_BYTES)
        if isinstance(content, Failure) or not starts_as_object(content):
            if is_expected and (problem := _why_no_json(content)):
                raise Unread(path, FilePath(shorten(path)), problem, stops_loaders=True)
            return None
        starts_as_coco = bool(_FIRST_KEY.match(content))
        try:
            file = CocoFile(shorten(path), content.decode("latin-1"), encoding)
            del content
            return file if file.read() else None
        except InvalidJson as error:
            if starts_as_coco:
                raise Unread(path, error.message, stops_loaders=True) from None
            return None
        except PreflightError:  # Exports write a file even for a split with no image.
            return None

    def has_usual_name(self, path: str) -> bool:
        return re.search("coco|instances|annotations", path.rpartition("/")[2].lower()) is not None

    def is_second_choice(self, path: str) -> bool:
        return bool(_OTHER_TASKS.search(path))

    def with_moved_images(self, cleaned: bytes, move: Move) -> bytes:
        document = json.loads(cleaned)
        for image in document["images"]:
            image["file_name"] = move(image["file_name"])
        return json.dumps(document).encode()


def _why_no_json(content: bytes | Failure) -> Message | None:
    if isinstance(content, Failure):
        return Message(" cannot be read. ", content.message)
    if content.lstrip().startswith(b"["):  # A model's results are a list.
        return None
    problem = " is not JSON." if content.strip() else " is empty."
    return Message(problem, remedy="Copy or export it again.")


READER = SetReader(_Coco())
