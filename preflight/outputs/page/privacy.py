"""The page gets sent around, so it names no place outside the dataset's root."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from itertools import islice, pairwise
from typing import Any

from preflight.model.result import Result
from preflight.model.review import ELSEWHERE, path_ending
from preflight.model.wording import redact
from preflight.outputs.escaping import last_part

_START = r"(?:[A-Za-z][\w+.-]*:[/\\]|~?[/\\]|\.\.[/\\])"
_OUTSIDE = re.compile(_START)
_BEFORE_A_PATH = r"""\s'"`(\[=,"""
_WORD_START = rf"(?<![^{_BEFORE_A_PATH}])"
_FOLDER_END = r"(?:[/\\]|\.\.\.)"  # A long path may have been cut inside a folder's name.
_FOLDERS_IN_TEXT = re.compile(
    rf"""(?<=(['"`])){_START}[^'"`]*{_FOLDER_END}(?=[^'"`]*\1)"""  # Between quotes, with spaces.
    rf"""|{_WORD_START}{_START}(?:[^\s'"]*{_FOLDER_END}|(?=\w))"""
)
_MAY_START_A_PATH = re.compile(rf"[/\\](?<![^{_BEFORE_A_PATH}:.~][/\\])")  # Several times quicker.
_PLACE_SETTINGS = ("root", "against", "annotations", "cache", "reviewed")


def shareable(result: Result) -> Result:
    """The same result, with paths that start at the root or else are cut to their ends."""
    summary, findings = result.summary, result.findings
    folders, decided = findings.folders, [each.path for each in result.decisions]
    cut = _cut_paths(result.root, [*result.paths, *folders.values(), *decided])
    settings = {name: _option(name, value) for name, value in summary.settings.items()}
    flags = [_option(name.lstrip("-"), flag) for name, flag in pairwise(["", *summary.flags])]
    inside = redact(result.root).rstrip("/\\")
    # Only a folder that is known can be told from a sentence, if its name has spaces.
    places = [inside, summary.manifest, *islice(cut, 50)]
    known = {inside, os.path.expanduser("~"), *map(_folder, places)}
    spaced = sorted((folder for folder in known if " " in folder), key=len, reverse=True)
    own = re.compile(rf"{_WORD_START}{re.escape(inside)}[/\\](?=\w)")

    def text(sentence: str) -> str:
        if not _MAY_START_A_PATH.search(sentence):
            return sentence
        if sentence in cut:
            return cut[sentence]
        sentence = own.sub("", redact(sentence)) if inside else redact(sentence)
        for folder in spaced:
            sentence = sentence.replace(folder, folder.replace(" ", "_"))
        return _FOLDERS_IN_TEXT.sub(ELSEWHERE, sentence)

    manifest, root = last_part(summary.manifest), last_part(summary.root)
    summary = replace(summary, settings=settings, flags=flags, manifest=manifest, root=root)
    return replace(
        result,
        paths=[cut.get(path, path) for path in result.paths] if cut else result.paths,
        findings=replace(
            findings,
            messages=[text(str(message)) for message in findings.messages],
            folders={key: cut.get(path, path) for key, path in folders.items()},
        ),
        decisions=tuple(
            each._replace(path=cut.get(each.path, each.path)) for each in result.decisions
        ),
        summary=_each_text(summary, text),
    )


def _cut_paths(root: str, paths: Sequence[str]) -> dict[str, str]:
    """Those outside the root keep as few of their last parts as tell all the paths apart."""
    inside = redact(root).replace("\\", "/").rstrip("/") + "/"
    cut, outside = {}, []
    for path in filter(_OUTSIDE.match, paths):
        plain = redact(path).replace("\\", "/")
        if plain.startswith(inside) and not _OUTSIDE.match(rest := plain[len(inside) :]):
            cut[path] = rest
        else:
            outside.append(path)
    if outside:
        distinct = {path_ending(path, 99) for path in paths}
        depth = next(
            depth
            for depth in range(1, 100)
            if len({path_ending(path, depth) for path in distinct}) == len(distinct)
        )
        for path in outside:
            ending = path_ending(path, depth)
            # ".../../a.png" would be read back as "a.png", and hides no folder.
            cut[path] = path if path.startswith("..") and "/../" in ending else ending
    return cut


def _folder(path: str) -> str:
    return path[: max(path.rfind("/"), path.rfind("\\"), 0)]


def _option(name: str, value: Any) -> Any:
    """A place is typed from the working folder, so even a relative one may lie outside the root."""

    def cut(text: str) -> str:
        is_place = name in _PLACE_SETTINGS or _OUTSIDE.match(text)
        return ELSEWHERE + last_part(text) if is_place and last_part(text) != text else text

    return _each_text(value, cut)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Keys stay, since they name rules, roles and classes."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [_each_text(each, change) for each in value]
    if isinstance(value, dict):
        return {key: _each_text(each, change) for key, each in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        changed = {
            part.name: _each_text(getattr(value, part.name), change) for part in fields(value)
        }
        return replace(value, **changed)
    return value
