"""The words of a name, and those that say pictures."""

import re


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
CHANNEL_ENDING = re.compile(r"_000\d\Z")  # nnU-Net has a file for each channel of a case.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\x00-\x7f]+")
# Words for pictures. A field of a store holds pixels, while a column may hold their file names.
PIXEL_WORDS = word_set("image img photo picture pic slide scan frame tile")
PICTURE_WORDS = PIXEL_WORDS | word_set("file filename filepath fname path")
# Any of these hints that a folder has pictures. That is enough to prefer it to another.
_PICTURE_FOLDER_WORDS = PICTURE_WORDS | word_set("data dataset rgb im") | frozenset(SPLIT_WORDS)
# Only these never name a class or a whole dataset, as `slide` and `photos` may.
_PLAIN_FOLDER_WORDS = word_set("image img jpeg rgb") | frozenset(SPLITS)
_SPLIT_AND_MORE = re.compile(
    r"(train|val|test)(?:ing|idation)?(annot|mask|label|seg|gt|image|img|set|data)(?:set)?"
)


def words(name: str) -> set[str]:
    """The words of `trainLabels` or `train_labels`, in lower case and without a plural's s."""
    found = set()
    for spelled in _WORD.findall(name):
        word = spelled.lower()
        if word != "s" and not word.endswith("ss"):
            word = word.removesuffix("s")
        found.add(SPLIT_WORDS.get(word, word))
    return found


def folder_words(name: str) -> set[str]:
    """The words of a folder's name, where `trainannot` counts as `train` and `annot`."""
    found: set[str] = set()
    for word in words(name):
        run_together = _SPLIT_AND_MORE.fullmatch(word)
        found.update(run_together.groups() if run_together else [word])
    return found


def only_says_pictures(name: str) -> bool:
    """Whether a folder's name, such as `images` or `train`, makes it one part of a dataset."""
    found = {word for word in folder_words(name) if not word.isdigit()}
    return bool(found) and found <= _PLAIN_FOLDER_WORDS


def says_images(name: str) -> bool:
    """Whether it has that very word, as `labelled_images` does. `train` and `data` do not."""
    return not words(name).isdisjoint(["image", "img"])


def is_like_pictures(name: str) -> bool:
    return not words(name).isdisjoint(_PICTURE_FOLDER_WORDS)
