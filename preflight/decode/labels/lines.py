"""Label files of text, with one object on each line."""

from codecs import BOM_UTF8
from collections.abc import Callable

from preflight.model.annotations import Label, LabelFile
from preflight.model.wording import shorten

# From a line's words to its class, its numbers and its problem. None if it is no object.
ParseLine = Callable[[list[str]], tuple[str, list[float], str] | None]


def parse_lines(format: str, content: bytes, parse_line: ParseLine) -> LabelFile:
    labels = []
    start = len(BOM_UTF8) * content.startswith(BOM_UTF8)
    for number, line in enumerate(content[start:].splitlines(keepends=True), 1):
        try:
            words = line.decode().split()
        except UnicodeDecodeError:
            return LabelFile(format, [], problem=f"is not UTF-8 text, from line {number} on")
        parsed = parse_line(words) if words else None
        if parsed:
            labels.append(Label(*parsed, number, start, start + len(line)))
        start += len(line)
    return LabelFile(format, labels)


def parse_numbers(words: list[str]) -> tuple[list[float], str]:
    """The numbers, or none and the problem."""
    numbers = []
    for word in words:
        try:
            numbers.append(float(word))
        except ValueError:
            hint = " (use spaces between numbers, and points in them)" if "," in word else ""
            return [], f"holds '{shorten(word, 40)}', which is not a number{hint}"
    return numbers, ""
