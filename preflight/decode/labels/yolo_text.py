"""YOLO's text files: a class and some numbers on each line."""

from preflight.decode.labels.lines import parse_lines, parse_numbers
from preflight.model.annotations import LabelFile


def parse_yolo(content: bytes) -> LabelFile:
    """What the numbers mean depends on data.yaml, which cached facts must not."""
    return parse_lines("YOLO", content, _parse_line)


def _parse_line(words: list[str]) -> tuple[str, list[float], str]:
    numbers, problem = parse_numbers(words)
    if problem:
        return "", [], problem
    index = numbers[0]
    return str(int(index)) if index.is_integer() else str(index), numbers[1:], ""
