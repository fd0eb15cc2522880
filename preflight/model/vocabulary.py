"""What the names of columns, folders and files usually mean."""

import re
from collections.abc import Set
from functools import lru_cache
from typing import Literal, NamedTuple

from preflight.model.extensions import IMAGE_EXTENSIONS, has_image_extension


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Not pictures that preflight decodes, but what a row may name for the user's own loader.
OTHER_DATA_EXTENSIONS = _word_set(
    "npy npz nii.gz nrrd mha fits czi nd2 dng cr2 cr3 nef arw mp4 avi mov mkv"
)
SPLITS = ("train", "val", "test")
# In English, and as people write them in other languages.
_WORDS_OF_SPLITS = (
    "train training entrenamiento entrenar treino treinamento latih pelatihan entrainement egitim "
    "训练 训练集",
    "val valid validate validation validacion validacao validasi validazione dogrulama 验证 验证集",
    "test testing prueba teste uji pengujian 测试 测试集",
)
SPLIT_WORDS = {
    word: split
    for split, text in zip(SPLITS, _WORDS_OF_SPLITS, strict=True)
    for word in text.split()
}
CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
CAPTION_COLUMNS = (
    *("caption", "captions", "text", "prompt", "description", "sentence", "words"),
    *("transcription", "latex", "answer", "conversations", "messages"),
)
HUGGING_FACE_TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_LIKE_METADATA = re.compile(r"meta_?data\b.*", re.IGNORECASE)
_DESCRIPTION = re.compile(
    r"dataset\.json|_darknet\.labels|.+\.names|.*(class|label_?map).*\.(txt|csv|json|pbtxt)", re.I
)
_NO_DATA = re.compile(
    r"(readme|licen[cs]e|requirements|cleaned|reviewed|fixes|mask-classes)(\.|$)", re.IGNORECASE
)
_CAMERA_FOLDER = re.compile(r"(?:^|/)(?:calib|planes)/")
_DECATHLON_FOLDERS = {"imagesTr": "train", "imagesVal": "val", "imagesTs": "test"}
# These mean other things too, so they count only in a name that has no plainer word.
_OTHER_WORDS_FOR_VAL = _word_set("dev eval evaluation holdout")
# A split's word may be run together with these, as in isvalid, minival, testdev and trainval.
_SPLIT_IN_WORD = re.compile(
    r"(?:is|in|use|for|public|private|hidden|final|mini|sub|pre|cross|ood|x)?"
    r"(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?)"
    r"|(?P<val>e?val|valid|validate|validation|evaluation|dev|devel|development|holdout))"
    r"(?:set|data|split|fold|image|img|public|private|seen|unseen|dev|std|val|test|[a-d])?"
)
_SPLIT_HINT = re.compile(r"train|test|val|dev|holdout", re.IGNORECASE)
CHANNEL_ENDING = re.compile(r"_000\d\Z")  # nnU-Net has a file for each channel of a case.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\x00-\x7f]+")
# Words for pictures. A field of a store holds pixels, while a column may hold their file names.
_PIXEL_WORDS = _word_set("image img photo picture pic slide scan frame tile")
_PICTURE_WORDS = _PIXEL_WORDS | _word_set("file filename filepath fname path")
_PICTURE_FIELD_WORDS = _PIXEL_WORDS | _word_set("x data")
# Any of these hints that a folder has pictures. That is enough to prefer it to another.
_PICTURE_FOLDER_WORDS = _PICTURE_WORDS | _word_set("data dataset rgb im") | frozenset(SPLIT_WORDS)
# Only these never name a class or a whole dataset, as `slide` and `photos` may.
_PLAIN_FOLDER_WORDS = _word_set("image img jpeg rgb") | frozenset(SPLITS)
# What a split's folder may have beside the split, as in test_images and train_v2.
_SPLIT_FOLDER_WORDS = _word_set("image img set data v")
_ID_WORDS = _word_set("id uid uuid name imageid imagename")
_MASK_WORDS = _word_set(
    "mask label seg segmentation annotation gt groundtruth truth trimap "
    "ann anno annot labelmap segmap semantic instance panoptic mascara masque maske"
)
# Of a folder, these say that it holds something else than ids, or photos of a class.
_NOT_MASK_WORDS = _word_set(
    "depth disp disparity flow normal with without no non not wear wearing worn incorrect"
)
# The words of each role. Those that are not sure name classes of photos too.
_TRUTH_WORDS = _word_set("gt groundtruth truth")
_DEPTH_WORDS = _word_set("depth disp disparity flow")
_SURE_TARGET_WORDS = _word_set("target hr hq")
_TARGET_WORDS = _word_set(
    "b high clean cleaned denoised enhanced restored clear sharp norain normal ref reference "
    "output after"
)
_PREDICTION_WORDS = _word_set("pred predict predicted prediction")
_OUTPUT_PLACE = re.compile(r"(?:^|/)(?:runs/|results?[/.])", re.IGNORECASE)
_PREVIEW_WORDS = _word_set(
    "viz visualization overlay preview thumb thumbnail predict prediction result"
)
# Unlabelled pictures in folders with these words went into a set, or came out of it.
_BY_PRODUCT_WORDS = _PREVIEW_WORDS | _word_set(
    "raw original source backup old temp tmp crop cropped resized output debug "
    "screenshot demo example doc asset figure plot infer inference"
)
# A file's name that starts with one of these says how its picture was taken or saved.
_SOURCE_WORDS = _word_set(
    "dsc dscn dscf pxl dji gopr imag pict cimg cam camera capture snap snapshot shot download "
    "untitled video vid clip seq sequence scene page sample copy aug augmented batch part patch"
)
_WITHOUT_LABELS = re.compile(r"un_?label|no_?label|unsup|unannot", re.IGNORECASE)
_NEGATIVE_WORDS = _word_set("negative neg background bg")
_INPUT_WORDS = _word_set(
    "input lr lq low noisy noise hazy haze blur blurry blurred rain rainy degraded raw left before "
    "gray grey grayscale bw watermarked damaged corrupted distorted foggy"
)
_SECOND_CAMERA_WORDS = _word_set("right thermal infrared ir nir")
_FOR_THE_EYE = _word_set("color colour rgb vis") | _PREVIEW_WORDS
_BY_INSTANCE = _word_set("instance object panoptic")
_NUMBERED_CLASS = re.compile(r"label[ _-]?\d+/?", re.IGNORECASE)
_SCALE = re.compile(r"x[2348]", re.IGNORECASE)
_MASK_HINT = re.compile("|".join(_MASK_WORDS), re.IGNORECASE)
_USUAL_WORDS = frozenset().union(
    ["im", "rgb", "right", *SPLIT_WORDS],
    _PICTURE_WORDS,
    _MASK_WORDS,
    _DEPTH_WORDS,
    _SURE_TARGET_WORDS,
    _INPUT_WORDS,
)
_SPLIT_AND_MORE = re.compile(
    r"(train|val|test)(?:ing|idation)?(annot|mask|label|seg|gt|image|img|set|data)(?:set)?"
)
_AFFIX = r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|images?|imgs?"
_AFFIXED = re.compile(rf"(?:({_AFFIX})[ _.-]?)?(.{{2,255}}?)(?:[ _.-]?({_AFFIX}))?", re.IGNORECASE)
_MASK_STEM = re.compile("mask|segm", re.IGNORECASE)
# Words for labels. A field with one of these is read as the class.
_LABEL_WORDS = _word_set("label class target")
# A column with one of these sorts rows into groups, so it is no id.
_GROUPING_WORDS = _LABEL_WORDS | _word_set("category split fold grade score")
# A field with one of these holds some annotation, though not always one class.
_ANNOTATION_WORDS = frozenset(
    word.removesuffix("s")  # To match what `words` gives.
    for word in _word_set(
        "classes cls category categories y breed species diagnosis grade box boxes bbox bboxes"
    )
)
_ABOUT_LABELS = _word_set("name map weight count num size format")  # As in class_names.
_MEASURE_WORDS = _word_set(
    "width height x y w h xmin xmax ymin ymax bbox area age count size unnamed"
)
_QUANTITY_WORDS = _word_set("age count score price angle steering throttle speed distance")
_BOOKKEEPING_WORDS = _word_set(
    "time timestamp date created updated url link license licence author annotator photographer "
    "credit hash md sha checksum byte"
)
_FILE_COLUMN = re.compile(
    r"(?:image|img|photo|picture|slide|mask|rel|relative|full)?s?(?:file)?s?"
    r"(?:id|name|fname|path|url|index)?s?"
)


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


def words(name: str) -> set[str]:
    """The words of `trainLabels` or `train_labels`, in lower case and without a plural's s."""
    found = set()
    for spelled in _WORD.findall(name):
        word = spelled.lower()
        if word != "s" and not word.endswith("ss"):
            word = word.removesuffix("s")
        found.add(SPLIT_WORDS.get(word, word))
    return found


def distinguishing_words(column: str) -> set[str]:
    """The words that set a column apart from other columns of files, as `left` does."""
    return {word for word in words(column) - _PICTURE_WORDS - _ID_WORDS if word.isalpha()} - {"col"}


def is_file_column(name: str) -> bool:
    """Whether this is a usual name for the column of files, such as `path` or `Image ID`."""
    plain = re.sub(r"[ _.-]", "", name.strip().lower())
    return len(plain) > 1 and _FILE_COLUMN.fullmatch(plain) is not None


@lru_cache(1024)
def is_usual_column(name: str) -> bool:
    plain = name.strip().lower()
    return (
        is_file_column(name)
        or plain in _GROUPING_WORDS
        or plain.removesuffix("s") in _GROUPING_WORDS
    )


def is_mask_field(name: str) -> bool:
    """Whether a store's field is named like masks. Such names often run words together."""
    return is_like_masks(name) or _MASK_STEM.search(name) is not None


def is_class_field(name: str) -> bool:
    """Whether a store's field is named like the class of each record."""
    return name == "cls" or not _LABEL_WORDS.isdisjoint(words(name))


def is_annotation_field(name: str) -> bool:
    """Whether a field or a store is named like classes, boxes or masks."""
    found = words(name)
    if found & _ABOUT_LABELS:
        return False
    return is_mask_field(name) or is_class_field(name) or bool(found & _ANNOTATION_WORDS)


def names_quantity(column: str) -> bool:
    """Whether a model would predict this column's numbers, however few of them there are."""
    return not words(column).isdisjoint(_QUANTITY_WORDS)


def is_bookkeeping(column: str) -> bool:
    """Whether a column says where a picture is from, and not what it shows."""
    return not words(column).isdisjoint(_BOOKKEEPING_WORDS)


def is_picture_field(name: str) -> bool:
    """Whether a store's field is named like pictures, and not like their file names."""
    return not words(name).isdisjoint(_PICTURE_FIELD_WORDS)


def spelled_split(path: str) -> str:
    """The split of a path in the path's own word, so that `validation` does not become `val`."""
    split = split_in_path(path)
    for word in reversed(re.findall(r"[a-z]+", path.lower())):
        if SPLIT_WORDS.get(word) == split:
            return word
    return split


def _folder_words(name: str) -> set[str]:
    """The words of a folder's name, where `trainannot` counts as `train` and `annot`."""
    found: set[str] = set()
    for word in words(name):
        run_together = _SPLIT_AND_MORE.fullmatch(word)
        found.update(run_together.groups() if run_together else [word])
    return found


def is_like_masks(name: str) -> bool:
    """Whether a folder, a file or a column of this name holds masks."""
    if not _MASK_HINT.search(name):
        return False
    found = _folder_words(name)
    return not found.isdisjoint(_MASK_WORDS) and found.isdisjoint(_NOT_MASK_WORDS)


def mentions_mask(name: str) -> bool:
    """Whether `mask` is anywhere in it. Beside with_mask/ or unmasked/, mask/ is a class."""
    return "mask" in name.lower()


def is_like_labels(name: str) -> bool:
    """Whether a file of this name holds labels of any kind."""
    return re.search(r"label|caption|anno|truth|\bgt\b", name, re.IGNORECASE) is not None


# What a picture is to its sample. Here `image` means a further image, and a preview is in no row.
PictureKind = Literal["image", "mask", "target", "preview"]


class NamedRole(NamedTuple):
    kind: PictureKind
    is_sure: bool  # Beside a folder of images, the pixels need not agree.
    may_be_masks: bool = False


@lru_cache(4096)
def role_of(name: str) -> NamedRole | None:
    """What a folder's name, or a word of a file's name, says of the pictures that have it."""
    found = _folder_words(name)
    if found & _PREVIEW_WORDS:
        return NamedRole("preview", True)
    if found & _DEPTH_WORDS:
        return NamedRole("target", True)
    if is_like_masks(name) and not _NUMBERED_CLASS.fullmatch(name):
        return NamedRole("mask", found.isdisjoint(_TRUTH_WORDS))
    if found & (_SURE_TARGET_WORDS | _TARGET_WORDS):
        return NamedRole("target", bool(found & _SURE_TARGET_WORDS), may_be_masks=True)
    if CHANNEL_ENDING.fullmatch(name) and name != "_0000":
        return NamedRole("image", True)
    return NamedRole("image", False) if found & _SECOND_CAMERA_WORDS else None


def is_models_output(path: str) -> bool:
    """Whether a path is named like a model's output: predictions.csv or runs/detect/labels/."""
    return bool(words(path) & _PREDICTION_WORDS or _OUTPUT_PLACE.search(path))


def is_by_product(top: str) -> bool:
    """Whether a folder is named like what is left over from making or using a set."""
    return is_models_output(top) or not words(top).isdisjoint(_BY_PRODUCT_WORDS)


def may_name_class(start: str) -> bool:
    """Whether the start of a file's name says what is in the picture. `IMG` and `left` do not."""
    says_where_from = words(start) & _SOURCE_WORDS or is_by_product(start)
    says_role = is_like_pictures(start) or is_usual_word(start)
    return len(start) > 1 and not start.isdigit() and not (says_where_from or says_role)


def names_no_class(name: str) -> bool:
    """Whether a folder's name only fills the place of a class, as `unknown` and `test_dir` do."""
    says_unknown = words(name) & {"unknown", "all", "dummy"} or is_unlabelled_on_purpose(name)
    return bool(says_unknown) or is_like_pictures(name)


def is_unlabelled_on_purpose(name: str) -> bool:
    return _WITHOUT_LABELS.search(name) is not None


def needs_no_labels(top: str) -> bool:
    """Whether a folder is named like samples that a model trains on without any label."""
    return is_unlabelled_on_purpose(top) or not words(top).isdisjoint(_NEGATIVE_WORDS)


def is_submission(path: str) -> bool:
    """Whether it is a competition's sample answer, whose labels are placeholders."""
    return "submission" in path.rpartition("/")[2].lower()


def is_input_word(name: str) -> bool:
    """Whether it names degraded pictures, such as `hazy` or `LR`, whose target is a better one."""
    return not words(name).isdisjoint(_INPUT_WORDS)


def is_role_word(word: str) -> bool:
    """Whether it is one word in lower case that names a role, such as `masks`."""
    singular = word.removesuffix("s") or word
    return role_of(word) is not None and words(word) == {singular}


@lru_cache(4096)
def is_usual_word(word: str) -> bool:
    """Whether it says what a file is, and so cannot be the name of one sample."""
    plain = word.lower()
    plain = plain if len(plain) < 4 else plain.removesuffix("s")
    return plain in _USUAL_WORDS or _SCALE.fullmatch(word) is not None


def mask_drawback(found: Set[str]) -> int:
    """The rank of masks with these words: 0 for class ids, 1 for instances, 2 for colours."""
    if found & _FOR_THE_EYE:
        return 2
    return 1 if found & _BY_INSTANCE else 0


def channel_of(folder_name: str, stem: str) -> str:
    """The end of an nnU-Net file's stem that numbers its channel, or nothing."""
    ending = CHANNEL_ENDING.search(stem) if folder_name in _DECATHLON_FOLDERS else None
    return ending[0] if ending else ""


def split_words(name: str) -> set[str]:
    return _folder_words(name) & set(SPLIT_WORDS.values())


def split_of(name: str) -> str:
    """train, val or test, if the name speaks of just one of them."""
    if name in _DECATHLON_FOLDERS:
        return _DECATHLON_FOLDERS[name]
    found = split_words(name)
    if not found and words(name) & _OTHER_WORDS_FOR_VAL:
        return "val"
    return found.pop() if len(found) == 1 else ""


def splits_named_in(value: str) -> set[str]:
    """The splits that a split column's name or value speaks of. `interval` speaks of none."""
    matches = map(_SPLIT_IN_WORD.fullmatch, words(value))
    return {match.lastgroup for match in matches if match and match.lastgroup}


def may_name_split(value: str) -> bool:
    """Whether a split's word is anywhere in it. This is loose, as a missed column hides leaks."""
    return _SPLIT_HINT.search(value) is not None


def split_in_path(path: str) -> str:
    """The split of the innermost name that speaks of any."""
    for name in reversed(path.split("/")):
        if split_of(name) or split_words(name):
            return split_of(name)
    return ""


@lru_cache(4096)
def class_and_split(name: str) -> tuple[str, str]:
    """The class and the split that `train_cats` or `catstest` would name. So would `contest`."""
    match = _AFFIXED.fullmatch(name)
    if match is None or only_says_pictures(name):
        return name, ""
    return match[2], split_of(match[1] or "") or split_of(match[3] or "")


def without_split(name: str) -> frozenset[str]:
    """The words that `seg_train` and `seg_test` share."""
    return frozenset(_folder_words(name) - {*SPLITS, *_OTHER_WORDS_FOR_VAL})


def case_of(path: str) -> str:
    """What the files of one nnU-Net case share. Any other path is a case of its own."""
    folder, _, name = path.rpartition("/")
    if folder.rpartition("/")[2].rpartition(":")[2] not in _DECATHLON_FOLDERS:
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


def is_camera_file(path: str) -> bool:
    """Whether it lies in a folder of calibrations, which have their images' names too."""
    return _CAMERA_FOLDER.search(path) is not None


def is_split_folder(name: str) -> bool:
    """Whether it names only a split: `val`, `test_images` or `train2017`, but not `test tube`."""
    if name in _DECATHLON_FOLDERS:
        return True
    splits = split_words(name)
    rest = _folder_words(name) - splits - _SPLIT_FOLDER_WORDS
    return bool(splits) and all(map(str.isdigit, rest))


def is_in_test_set(top: str) -> bool:
    """Whether a folder is or lies in a test split. `sample test` and `test_model` are try-outs."""
    return split_in_path(top) == "test" and any(map(is_split_folder, top.split("/")))


def only_says_pictures(name: str) -> bool:
    """Whether a folder's name, such as `images` or `train`, makes it one part of a dataset."""
    found = {word for word in _folder_words(name) if not word.isdigit()}
    return bool(found) and found <= _PLAIN_FOLDER_WORDS


def is_like_pictures(name: str) -> bool:
    return not words(name).isdisjoint(_PICTURE_FOLDER_WORDS)


def id_likelihood(column: str) -> int:
    """How strongly a column's name says that it identifies the picture: from 0 (not) to 3."""
    found = words(column)
    if not found or found & _GROUPING_WORDS or found & _MEASURE_WORDS:
        return 0
    if found & _PICTURE_WORDS or found & {"imageid", "imagename"}:
        return 3
    return 2 if found & _ID_WORDS else 1
