"""Label files, which hold the objects of one image. They are parsed here, and judged elsewhere."""

from preflight.decode.labels.voc_xml import parse_voc
from preflight.decode.labels.yolo_text import parse_yolo
from preflight.model.annotations import LabelFile
from preflight.model.job import Decoded
from preflight.model.observations import Observation
from preflight.storage.source import BLOCK_BYTES, Source

LARGEST_BYTES = 8 * BLOCK_BYTES


def parse_labels(name: str, content: bytes) -> LabelFile:
    suffix = name[-4:].lower()
    is_xml = suffix == ".xml" or (suffix != ".txt" and b"<" in content[:64])
    return parse_voc(content) if is_xml else parse_yolo(content)


def examine_labels(source: Source) -> Decoded:
    if source.size > LARGEST_BYTES:
        message = "It is over 64 MB, which is the limit for a label file."
        return Decoded(observed=[(Observation.UNREADABLE_FILE, message)])
    return Decoded(whole=True, labels=parse_labels(source.name, source.read_all()).pack())
