"""YOLO's text files: a class and some numbers on each line."""

from codecs import BOM_UTF8

from preflight.model.annotations import Label, LabelFile
from preflight.model.wording import shorten


def parse_yolo(content: bytes) -> LabelFile:
    """What the numbers mean depends on data.yaml, which cached facts must not."""
    labels = []
    start = len(BOM_UTF8) * content.startswith(BOM_UTF8)
    for number, line in enumerate(content[start:].splitlines(keepends=True), 1):
        try:
            words = line.decode().split()
        except UnicodeDecodeError:
            return LabelFile("YOLO", [], problem=f"is not UTF-8 text, from line {number} on")
        if words:
            labels.append(Label(*_parse_line(words), number, start, start + len(line)))
        start += len(line)
    return LabelFile("YOLO", labels)


def _parse_line(words: list[str]) -> tuple[str, list[float], str]:
    numbers = []
    for word in words:
        try:
            numbers.append(float(word))
        except ValueError:
            hint = " (use spaces between numbers, and points in them)" if "," in word else ""
            return "", [], f"holds '{shorten(word, 40)}', which is not a number{hint}"
    index = numbers[0]
    return str(int(index)) if index.is_integer() else str(index), numbers[1:], ""
