"""What a file's name says of its kind."""

import re

from preflight.model.extensions import IMAGE_EXTENSIONS, has_image_extension
from preflight.model.vocabulary.words import CHANNEL_ENDING, word_set, words

# Not pictures that preflight decodes, but what a row may name for the user's own loader.
OTHER_DATA_EXTENSIONS = word_set(
    "npy npz nii.gz nrrd mha fits czi nd2 dng cr2 cr3 nef arw mp4 avi mov mkv"
)
CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
HUGGING_FACE_TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_LIKE_METADATA = re.compile(r"meta_?data\b.*", re.IGNORECASE)
_DESCRIPTION = re.compile(
    r"dataset\.json|_darknet\.labels|.+\.names|.*(class|label_?map).*\.(txt|csv|json|pbtxt)", re.I
)
_NO_DATA = re.compile(
    r"(readme|licen[cs]e|requirements|cleaned|reviewed|fixes|mask-classes)(\.|$)", re.IGNORECASE
)
_ANSWER_WORDS = word_set("y lable answer target text line word transcript transcription")
_CODE = re.compile(r"\.(py|ipynb|m|r|jl|js|ts|php|java|cs|c|cpp|html|css)\Z", re.IGNORECASE)
_CAMERA_FOLDER = re.compile(r"(?:^|/)(?:calib|planes)/")
DECATHLON_FOLDERS = {"imagesTr": "train", "imagesVal": "val", "imagesTs": "test"}


def split_extension(name: str) -> tuple[str, str]:
    """A file name's stem, and its extension with the dot if that is one of image data."""
    stem, _, last = name.rpartition(".")
    if last.lower() == "gz" and stem.lower().endswith(".nii"):
        return name[:-7], name[-7:]
    if stem and (last.lower() in IMAGE_EXTENSIONS or last.lower() in OTHER_DATA_EXTENSIONS):
        return stem, f".{last}"
    return name, ""


def names_file(cell: str) -> bool:
    return bool(split_extension(cell.strip())[1])


def names_image(cell: str) -> bool:
    return has_image_extension(cell.rstrip())


def is_like_labels(name: str) -> bool:
    """Whether a file of this name holds labels of any kind."""
    return re.search(r"label|caption|anno|truth|\bgt\b", name, re.IGNORECASE) is not None


def may_list_answers(path: str) -> bool:
    """Whether a text file is named like what is to be learned, unlike notes.txt and urls.txt."""
    name = path.rpartition("/")[2]
    says_answers = is_like_labels(name) or "cls" in name.lower() or words(name) & _ANSWER_WORDS
    return name.lower().endswith(".txt") and bool(says_answers)


def is_submission(path: str) -> bool:
    """Whether it is a competition's sample answer, whose labels are placeholders."""
    return "submission" in path.rpartition("/")[2].lower()


def channel_of(folder_name: str, stem: str) -> str:
    """The end of an nnU-Net file's stem that numbers its channel, or nothing."""
    ending = CHANNEL_ENDING.search(stem) if folder_name in DECATHLON_FOLDERS else None
    return ending[0] if ending else ""


def case_of(path: str) -> str:
    """What the files of one nnU-Net case share. Any other path is a case of its own."""
    folder, _, name = path.rpartition("/")
    if folder.rpartition("/")[2].rpartition(":")[2] not in DECATHLON_FOLDERS:
        return path
    return f"{folder}/{CHANNEL_ENDING.sub('', split_extension(name)[0])}"


def is_sought_by_loaders(name: str) -> bool:
    """Whether a loader looks for a manifest of this name, as Hugging Face's and Roboflow's do."""
    return re.fullmatch(r"metadata\.\w+|_[\w.]+|via_region_data\.json", name) is not None


def is_misnamed_metadata(name: str) -> bool:
    """Whether it is close to a name that Hugging Face looks for, but is none of them."""
    return _LIKE_METADATA.fullmatch(name) is not None and name not in HUGGING_FACE_TABLES


def is_description(name: str) -> bool:
    """Whether a file of this name describes the whole dataset, as a list of classes does."""
    return _DESCRIPTION.fullmatch(name) is not None


def is_no_data(name: str) -> bool:
    """Whether it names a project's file, such as a licence, or one of preflight's outputs."""
    return _NO_DATA.match(name) is not None


def is_outdated(path: str) -> bool:
    """Whether it is named like an earlier version that was kept, as old_labels.json is."""
    return not words(path).isdisjoint(["old", "backup", "bak"])


def is_code(name: str) -> bool:
    return _CODE.search(name) is not None


def may_label_one_image(name: str) -> bool:
    return name.lower().endswith((".xml", ".json", ".txt"))


def builds_code(name: str) -> bool:
    """Whether it lies at the top of a library's source."""
    return name in ("setup.py", "pyproject.toml", "CMakeLists.txt", "Makefile", "package.json")


def is_camera_file(path: str) -> bool:
    """Whether it lies in a folder of calibrations, which have their images' names too."""
    return _CAMERA_FOLDER.search(path) is not None
