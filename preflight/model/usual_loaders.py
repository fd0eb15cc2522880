"""What each usual loader accepts, and which habits it minds.

Rules, readers, exports and the manual all read this. tests/differential holds it against the real
loaders.
"""

import json
from collections.abc import Callable
from enum import Enum, IntFlag, StrEnum
from functools import partial
from typing import NamedTuple

from preflight.message import Message, Piece


class LayoutKind(StrEnum):
    """A way to lay out a dataset that some usual loader reads as it is."""

    CLASS_FOLDERS = "class folders"
    METADATA = "a folder with metadata"
    YOLO = "YOLO"
    COCO = "COCO"
    VOC = "Pascal VOC"
    SHARDS = "WebDataset shards"


class Quirk(IntFlag):
    """A trait of a whole picture that only some loaders mind. Decoders record it."""

    BAD_CHECKSUM = 1
    PACKED_BMP = 2
    PALETTE_BMP = 4
    PADDED_BMP = 8
    ANIMATED_WEBP = 16
    LOSSLESS_JPEG = 32


QUIRK_NAMES = {
    Quirk.BAD_CHECKSUM: "a PNG with a wrong checksum",
    Quirk.PACKED_BMP: "a BMP that is compressed or has 1, 4 or 16 bits",
    Quirk.PALETTE_BMP: "a BMP with a palette of colours",
    Quirk.PADDED_BMP: "a BMP whose length differs from that of its pixels",
    Quirk.ANIMATED_WEBP: "an animated WebP",
    Quirk.LOSSLESS_JPEG: "a lossless JPEG",
}


class Harm(StrEnum):
    """What a loader does with a file that it does not accept. Each follows its name."""

    PASSES_OVER = "silently passes over"
    LEAVES_OUT = "leaves out"
    STOPS = "stops on"
    MISREADS = "gives wrong pixels for"
    LEAVES_UNDECODED = "gives bytes and no picture for"


class Objection(NamedTuple):
    harm: Harm
    what: str  # The kind of file, as in "a file named .gif".


class UsualLoader(NamedTuple):
    name: str  # As messages call it.
    call: str
    layout: LayoutKind
    # The built-in choices of --loader that decode as it does.
    decoders: tuple[str, ...] = ("pillow", "torchvision")
    owns_layout: bool = False  # Whoever has this layout trains with it.
    endings: tuple[str, ...] = ()  # Empty where it opens whatever the annotations name.
    minds_case: bool = False
    on_other_ending: Harm = Harm.PASSES_OVER
    formats: tuple[str, ...] = ()  # As decoders name them. Empty for all that Pillow loads.
    least_side: int = 0
    on_other_content: Harm = Harm.STOPS
    refused_quirks: tuple[Quirk, ...] = ()
    misread_quirks: tuple[Quirk, ...] = ()
    needs_every_class: bool = False  # It stops on a class folder in which it takes no file.

    def takes_name(self, path: str) -> bool:
        name = path if self.minds_case else path.lower()
        return not self.endings or name.endswith(self.endings)

    def name_objection(self, path: str) -> Objection | None:
        if self.takes_name(path):
            return None
        return Objection(self.on_other_ending, f"a file named {ending_of(path)}")

    def content_objection(self, format: str, quirks: int, short_side: int) -> Objection | None:
        """The arguments are the facts of a picture that decoded whole."""
        if self.formats and format not in self.formats:
            return Objection(self.on_other_content, f"a file that holds {format}")
        if short_side < self.least_side:
            what = f"an image with a side under {self.least_side} pixels"
            return Objection(self.on_other_content, what)
        for quirk in (*self.refused_quirks, *self.misread_quirks):
            if quirks & quirk:
                harm = self.on_other_content if quirk in self.refused_quirks else Harm.MISREADS
                return Objection(harm, QUIRK_NAMES[quirk])
        return None


def ending_of(path: str) -> str:
    """The last dot of a file's name and what follows it, in its own letter case."""
    _, dot, last = path.rpartition("/")[2].rpartition(".")
    return dot + last if dot else "without an ending"


def _endings(text: str) -> tuple[str, ...]:
    return tuple(f".{ending}" for ending in text.split())


# Whoever has a file of such a name expects Pillow to load it.
EVERYDAY_ENDINGS = _endings("jpg jpeg png bmp gif webp avif")
# Hugging Face and webdataset each copied Pillow's list before it gained AVIF. These are those of
# its endings that preflight takes for pictures.
_OLD_PILLOW_ENDINGS = _endings(
    "jpg jpeg jpe jfif png apng gif bmp dib webp tif tiff jp2 j2k j2c jpc jpx jpf "
    "ppm pgm pbm pnm tga pcx dcx sgi ras dds blp psd ico icns xbm xpm fits"
)

IMAGE_FOLDER = UsualLoader(
    "ImageFolder",
    "torchvision.datasets.ImageFolder",
    LayoutKind.CLASS_FOLDERS,
    endings=_endings("jpg jpeg png bmp webp tif tiff ppm pgm"),
    needs_every_class=True,
)
KERAS = UsualLoader(
    "Keras",
    "keras.utils.image_dataset_from_directory",
    LayoutKind.CLASS_FOLDERS,
    decoders=("tensorflow",),
    endings=_endings("jpg jpeg png bmp gif"),
    formats=("JPEG", "PNG", "BMP", "GIF", "WEBP"),
    refused_quirks=(Quirk.PACKED_BMP, Quirk.PADDED_BMP, Quirk.ANIMATED_WEBP, Quirk.LOSSLESS_JPEG),
    misread_quirks=(Quirk.PALETTE_BMP,),
)
HUGGING_FACE = UsualLoader(
    "Hugging Face's imagefolder",
    'datasets.load_dataset("imagefolder")',
    LayoutKind.CLASS_FOLDERS,
    endings=_OLD_PILLOW_ENDINGS,
)
ULTRALYTICS = UsualLoader(
    "Ultralytics",
    "ultralytics.data.YOLODataset",
    LayoutKind.YOLO,
    decoders=("opencv",),
    owns_layout=True,
    endings=_endings("jpg jpeg mpo png bmp webp tif tiff dng jp2 avif heic heif"),
    formats=("JPEG", "PNG", "BMP", "WEBP", "TIFF", "OME-TIFF", "JPEG2000", "AVIF", "HEIF"),
    least_side=10,
    on_other_content=Harm.LEAVES_OUT,
    refused_quirks=(Quirk.BAD_CHECKSUM,),
)
YOLO_LIMITS = (-0.01, 1.01)  # Ultralytics leaves out an image with a value beyond these.
COCO_DETECTION = UsualLoader("CocoDetection", "torchvision.datasets.CocoDetection", LayoutKind.COCO)
VOC_DETECTION = UsualLoader(
    "VOCDetection",
    "torchvision.datasets.VOCDetection",
    LayoutKind.VOC,
    endings=_endings("jpg"),
    minds_case=True,
    on_other_ending=Harm.STOPS,
)
WEBDATASET = UsualLoader(
    "webdataset",
    "webdataset.WebDataset",
    LayoutKind.SHARDS,
    endings=(*_OLD_PILLOW_ENDINGS, ".npy"),
    on_other_ending=Harm.LEAVES_UNDECODED,
)
# By ending, what its decode takes a member for, and the parser. Its docstring lists more.
WEBDATASET_FIELDS: dict[str, tuple[str, Callable[[bytes], object]]] = {
    **dict.fromkeys(("cls", "cls2", "index", "inx", "id"), ("a whole number", int)),
    **dict.fromkeys(("txt", "text", "transcript"), ("UTF-8 text", bytes.decode)),
    **dict.fromkeys(("json", "jsn"), ("JSON", json.loads)),
}

LOADERS = (
    IMAGE_FOLDER,
    KERAS,
    HUGGING_FACE,
    ULTRALYTICS,
    COCO_DETECTION,
    VOC_DETECTION,
    WEBDATASET,
)


def loaders_of(layout: LayoutKind | None) -> tuple[UsualLoader, ...]:
    return tuple(loader for loader in LOADERS if loader.layout == layout)


class Said(StrEnum):
    """How a habit is reported. Where most have it, it is always said only once."""

    ERROR = "An error of the whole file"
    WARNING = "A warning"
    NOTE_IF_MOST = "A note if most do, or else a warning"
    NOTE = "A note"


class _Habit(NamedTuple):
    layout: LayoutKind
    whose: str
    trait: str
    harm: str
    remedy: str = ""
    said: Said = Said.WARNING

    def of(self, name: Piece, aside: Piece = "") -> Message:
        return Message(name, f" {self.trait}", aside, f", so {self.harm}.", remedy=self.remedy)


_ANNOTATION = partial(_Habit, LayoutKind.COCO, "An annotation")
_COCO_IMAGE = partial(_Habit, LayoutKind.COCO, "An image")
_COCO_FILE = partial(_Habit, LayoutKind.COCO, "The file")
_VOC_XML = partial(_Habit, LayoutKind.VOC, "A label file")
_VOC_LIST = partial(_Habit, LayoutKind.VOC, "An image set")
_YOLO_LIST = partial(_Habit, LayoutKind.YOLO, "A list of images")
_TREE = partial(_Habit, LayoutKind.CLASS_FOLDERS, said=Said.NOTE)
_METADATA = partial(_Habit, LayoutKind.METADATA, "The table")
_MEMBER = partial(_Habit, LayoutKind.SHARDS, "A member")
_AS_NUMBER = "Write it as a whole number."


class Habit(Enum):
    """A way to write labels or to lay out files that some loader minds. Readers spot them."""

    NO_AREA = _ANNOTATION("has no area", "COCOeval and mmdetection stop with KeyError")
    ODD_AREA = _ANNOTATION("has an area that is no number", "COCOeval stops with TypeError")
    NO_CROWD = _ANNOTATION("has no iscrowd", "COCOeval stops with KeyError")
    ODD_CROWD = _ANNOTATION(
        "has an iscrowd that is no number",
        "COCOeval stops or takes it for a crowd",
        "Write 0 or 1, without quotes.",
    )
    TEXT_ID = _ANNOTATION("has text for its id", "COCOeval stops with ValueError")
    ZERO_ID = _ANNOTATION(
        "has a zero for its id",
        "COCOeval scores its match as a false positive",
        "Number the annotations from 1.",
        Said.NOTE,
    )
    TEXT_CATEGORY = _ANNOTATION(
        "has text for its category_id", "CocoDetection's labels make no tensor", said=Said.NOTE
    )
    NO_OUTLINE = _ANNOTATION("has no segmentation", "pycocotools stops where masks are wanted")
    ODD_KEYPOINTS = _ANNOTATION(
        "has keypoints that are not finite triples", "detectron2 stops on them, or learns NaN"
    )
    ODD_IMAGE_ID = _COCO_IMAGE("has text or decimals for its id", "CocoDetection stops", _AS_NUMBER)
    NO_SIZE = _COCO_IMAGE(
        "states no width and height", "detectron2, mmdetection and pycocotools' masks stop"
    )
    TEXT_SIZE = _COCO_IMAGE("has text for its size", "pycocotools' masks stop", _AS_NUMBER)
    MARKED_JSON = _COCO_FILE("starts with a byte-order mark", "pycocotools stops")
    NOT_UTF8 = _COCO_FILE(
        "is not UTF-8", "pycocotools stops", "Use the cleaned file, which is UTF-8.", Said.ERROR
    )
    NOT_A_LIST = _Habit(
        LayoutKind.COCO,
        "A part such as `images`",
        "is not a list",
        "pycocotools stops",
        "Write it as a list.",
        Said.ERROR,
    )
    NO_CATEGORIES = _COCO_FILE("has no categories", "COCOeval stops with KeyError")
    CATEGORY_WITHOUT_ID = _COCO_FILE("has a category with no id", "pycocotools stops")

    NO_XML_SIZE = _VOC_XML("states no <width> and <height> in <size>", "detectron2 stops")
    DECIMAL_SIZE = _VOC_XML(
        "writes its <size> with decimals", "detectron2 and mmdetection stop", said=Said.NOTE_IF_MOST
    )
    DECIMAL_CORNERS = _VOC_XML(
        "has decimal corners", "torchvision's wrapper of VOCDetection stops", said=Said.NOTE
    )
    OTHER_ROOT = _VOC_XML(
        "has another root than <annotation>",
        "VOCDetection gives its objects under another key",
        said=Said.NOTE_IF_MOST,
    )
    CAPITAL_XML = _VOC_XML(
        "has capitals in its ending", "VOCDetection misses it on Linux", "Rename it."
    )
    NO_STEM = _VOC_LIST(
        "has a line that is more than a stem", "VOCDetection stops", said=Said.NOTE_IF_MOST
    )
    LOOSE_LIST = _VOC_LIST(
        "has a blank line or a byte-order mark", "VOCDetection stops", "Use its cleaned copy."
    )
    IN_NO_SET = _Habit(
        LayoutKind.VOC,
        "A labelled image",
        "is in no image set",
        "VOCDetection passes over it",
        said=Said.NOTE,
    )

    BACKSLASHES = _Habit(
        LayoutKind.YOLO,
        "`data.yaml` or a list",
        "has backslashes in a path",
        "Ultralytics finds nothing there on Linux and macOS",
        "Write / instead.",
    )
    OUTER_SPACES = _YOLO_LIST(
        "has spaces around a path", "Ultralytics passes over that image", "Remove them."
    )
    BARE_IMAGES = _YOLO_LIST(
        "has paths that start with images/",
        "Ultralytics misses their labels and learns only background",
        "Write the paths from the list's folder, with ./",
    )

    OTHER_BASE = _YOLO_LIST(
        "has paths that start from another folder than the current one",
        "Ultralytics does not find them from here",
        "Write the paths from the list's folder, with ./",
    )

    NO_ENDING = _TREE(
        "A picture", "has no ending", "preflight, ImageFolder, Keras and Hugging Face pass over it"
    )
    SPLIT_IN_NAME = _TREE(
        "A file or a folder",
        "is named like a split",
        "Hugging Face's imagefolder passes over the images that are not",
    )
    OTHER_DEPTH = _TREE(
        "An image",
        "lies at another depth than most",
        "Hugging Face's imagefolder gives no labels at all",
    )
    LINKED_CLASS = _TREE("A class folder", "is a link", "Hugging Face's imagefolder passes over it")

    MISNAMED_TABLE = _METADATA(
        "has nearly the name of a table of metadata",
        "Hugging Face's imagefolder silently passes over it",
        "Name it metadata.jsonl or metadata.csv.",
    )
    NO_FILE_NAME = _METADATA(
        "has no column file_name", "Hugging Face's imagefolder stops", said=Said.NOTE
    )
    OTHER_START = _METADATA(
        "has a file_name that is no path below its own folder",
        "Hugging Face's imagefolder stops",
        "Start each file_name from this table's folder.",
    )
    UNLIKE_TABLES = _METADATA(
        "has other columns or another ending than the first table",
        "Hugging Face's imagefolder stops",
        "Write them all alike.",
    )
    MIXED_COLUMN = _METADATA(
        "has a column with values of several types",
        "Hugging Face's imagefolder stops",
        "Give each column one type.",
    )

    HIDDEN_MEMBER = _MEMBER(
        "is a hidden file in a folder",
        "webdataset takes it for a sample",
        "Pack the folder again with tar --exclude='.?*', and on macOS with COPYFILE_DISABLE=1.",
        Said.ERROR,
    )
    SCATTERED_SAMPLE = _MEMBER(
        "lies apart from others of its key",
        "webdataset splits their sample",
        "Pack the folder again with tar --sort=name. If you only unpack the tar, no harm is done.",
        Said.ERROR,
    )
    REPEATED_MEMBER = _MEMBER(
        "occurs twice",
        "webdataset stops if the two lie side by side, and only one is checked",
        "Write the tar again, with a key of its own for each sample.",
        Said.ERROR,
    )
    LINKED_MEMBER = _MEMBER(
        "is a link",
        "webdataset leaves it out of its sample",
        "Pack the folder again with tar --dereference --hard-dereference.",
    )
    DOTTED_KEY = _MEMBER(
        "has several dots",
        "webdataset names its field by all that follows the first",
        "Keep dots out of the keys.",
        Said.NOTE_IF_MOST,
    )
